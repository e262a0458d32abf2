"""DAGs as they were written for the official provider, and links between DAGs."""

import importlib.util
from datetime import datetime, timezone
from types import SimpleNamespace

from airflow.providers.common.compat.assets import Asset
from airflow.providers.common.compat.sdk import DAG, BaseOperator, task
from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from openlineage.client.event_v2 import Dataset

DAY = datetime(2026, 1, 5, tzinfo=timezone.utc)
FEED = Asset("s3://drop-in/feed.csv")
MACROS = "macros.OpenLineageProviderPlugin"


class ExportOperator(BaseOperator):
    def execute(self, context):
        self.written = "exports/1.csv"

    def get_openlineage_facets_on_complete(self, task_instance):
        return SimpleNamespace(inputs=[], outputs=[Dataset("gs://b", self.written)], run_facets={}, job_facets={})


with DAG("drop_in", schedule=None, start_date=DAY):
    BashOperator(
        task_id="macros",
        bash_command=f"echo {{{{ {MACROS}.lineage_parent_id(ti) }}}} {{{{ {MACROS}.lineage_root_run_id(ti) }}}}",
        outlets=[FEED],
    )
    ExportOperator(task_id="methods")
    TriggerDagRunOperator(task_id="trigger", trigger_dag_id="drop_in_triggered", conf={"day": 1})

    @task
    def emits():
        if importlib.util.find_spec("airflow.providers.openlineage"):
            from airflow.providers.openlineage.api import emit_dataset_lineage, emit_query_lineage

            emit_dataset_lineage(inputs=[Dataset("s3://drop-in", "emitted.csv")], raise_on_error=True)
            emit_query_lineage(query_text="ALTER USER u PASSWORD '" + "Qz7" * 3 + "'", raise_on_error=True)

    emits()

with DAG("drop_in_triggered", schedule=None, start_date=DAY):
    BashOperator(task_id="work", bash_command="true")

with DAG("drop_in_scheduled", schedule=[FEED], start_date=DAY):
    BashOperator(task_id="work", bash_command="true")
