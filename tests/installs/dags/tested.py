"""A DAG for `dag.test()`."""

from datetime import timedelta

from airflow.exceptions import AirflowSkipException
from airflow.providers.common.compat.sdk import DAG, BaseOperator, task
from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.triggers.temporal import TimeDeltaTrigger

from airflow_lineage_provider import declare


class DeferOnce(BaseOperator):
    def execute(self, context, event=None):
        if event is None:
            self.defer(trigger=TimeDeltaTrigger(timedelta(0)), method_name="execute")


with DAG("tested", schedule=None) as dag:

    @task
    def skips_itself():
        raise AirflowSkipException("nothing to do")

    declare(
        BashOperator(task_id="bash", bash_command="true"),
        inputs="s3://tested/in",
        outputs="s3://tested/{{ dag.dag_id }}",
    )
    skips_itself()
    DeferOnce(task_id="defers")

if __name__ == "__main__":
    print("The DAG run ended as", dag.test().state)
