"""Bash, dbt and dlt tasks with no annotation."""

import os
from datetime import datetime

try:
    from airflow.providers.standard.operators.bash import BashOperator
    from airflow.sdk import DAG, task
except ImportError:
    from airflow import DAG
    from airflow.decorators import task
    from airflow.operators.bash import BashOperator

FOLDER = os.environ["TOOLS_FOLDER"]

with DAG("tools", start_date=datetime(2024, 1, 1), schedule=None, template_searchpath=[FOLDER]):
    export = BashOperator(
        task_id="export",
        bash_command="export.sh",
        env={"PGPASSWORD": "{{ conn.tools.password }}", "PGPORT": "{{ conn.tools.port }}"},
        append_env=True,
    )

    @task.bash(cwd=FOLDER)
    def load(name):
        return f'psql "$AIRFLOW_CONN_TOOLS" -v ON_ERROR_STOP=1 -f {name}.sql'

    export >> load("load")

    BashOperator(task_id="dbt", bash_command="cd $TOOLS_FOLDER/shop && $TOOLS_DBT run --target live")

    @task.bash
    def dbt_ol():
        return "$TOOLS_FOLDER/bin/dbt-ol run"

    dbt_ol()

    @task
    def dlt_load():
        from importlib.util import find_spec

        if find_spec("dlt"):
            import dlt

            destination = dlt.destinations.postgres(os.environ["AIRFLOW_CONN_TOOLS"])
            pipeline = dlt.pipeline("tools", f"{FOLDER}/dlt", destination=destination, dataset_name="landing")
            pipeline.run([{"id": 1}, {"id": 2}], table_name="events")

    dlt_load()
