"""A DAG whose lineage comes from the official provider's extension points; see switching_plugins/."""

from datetime import datetime, timezone

from airflow.providers.common.compat.sdk import DAG, BaseOperator
from airflow.providers.openlineage.api.emission_policy import extend_global_openlineage_emission_policy
from airflow.providers.standard.operators.bash import BashOperator

DAY = datetime(2026, 1, 5, tzinfo=timezone.utc)


class ShipOperator(BaseOperator):
    def __init__(self, *, parcel, **kwargs):
        super().__init__(**kwargs)
        self.parcel = parcel

    def execute(self, context):
        pass


with DAG("switching", schedule="@daily", start_date=DAY, end_date=DAY, catchup=True):
    ShipOperator.partial(task_id="ship").expand(parcel=["a", "b"])
    BashOperator(task_id="quiet_by_rule", bash_command="true")
    extend_global_openlineage_emission_policy(BashOperator(task_id="quiet_by_author", bash_command="true"), emit=False)
