"""Tasks that put secrets where careless tasks do."""

from airflow.providers.common.compat.sdk import DAG, task
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.providers.standard.operators.bash import BashOperator

from airflow_lineage_provider import declare

with DAG("secrets", schedule=None, default_args={"conn_id": "vault"}):
    SQLExecuteQueryOperator(
        task_id="templated_sql",
        sql="INSERT INTO postgres.keys SELECT id, '{{ conn.vault.password }}', '{{ var.value.api_key }}' FROM people",
    )
    SQLExecuteQueryOperator(task_id="role", sql="CREATE ROLE reader LOGIN PASSWORD 'planted-in-clause'")
    SQLExecuteQueryOperator(task_id="duplicate", sql="INSERT INTO people SELECT * FROM people")
    SQLExecuteQueryOperator(
        task_id="parameters", sql="DELETE FROM people WHERE id = %(id)s", parameters={"id": "planted-" + "parameter"}
    )
    SQLExecuteQueryOperator(
        task_id="plain_password", conn_id="plain", sql="INSERT INTO postgres.keys SELECT id FROM people"
    )
    declare(
        BashOperator(
            task_id="bash",
            bash_command="true {{ conn.vault.password }} {{ var.value.api_key }} --password planted-in-flag; "
            "DB_TOKEN=planted-in-pair true postgresql://etl:planted-in-url@db.example/app",
        ),
        outputs=["s3://exports/{{ var.value.api_key }}/out.csv"],
    )

    @task
    def python():
        url = "mysql://etl:planted-in-source@db.example/app"
        raise ConnectionError(f"cannot reach {url}")

    python()
