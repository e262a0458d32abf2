"""Operators and hooks, with no annotation."""

from pathlib import Path

from airflow.providers.amazon.aws.operators.s3 import S3CopyObjectOperator
from airflow.providers.common.compat.sdk import DAG, task
from airflow.providers.common.sql.operators.generic_transfer import GenericTransfer
from airflow.providers.common.sql.operators.sql import SQLColumnCheckOperator, SQLExecuteQueryOperator


class AnswersByItself(SQLExecuteQueryOperator):
    def execute(self, context):
        self.log.info("The work was done")


@task
def load():
    from airflow.providers.amazon.aws.hooks.s3 import S3Hook
    from airflow.providers.postgres.hooks.postgres import PostgresHook

    path = S3Hook().download_file("in/orders.csv", "operators")
    PostgresHook("operators").copy_expert("COPY landed FROM STDIN WITH CSV", path)
    Path(path).unlink()
    return ["a value for the XCom backend"]


@task
def fails_halfway(values):
    from airflow.providers.postgres.hooks.postgres import PostgresHook

    PostgresHook("operators").run("INSERT INTO totals SELECT email, amount FROM orders WHERE email <> %s", True, values)
    raise ValueError("halfway")


@task.sql(conn_id="operators")
def decorated():
    return "INSERT INTO totals SELECT email, amount FROM orders"


with DAG("operators", schedule=None, params={"bucket": "operators", "table": "orders"}):
    SQLExecuteQueryOperator(
        task_id="templated",
        conn_id="operators",
        sql=["DROP TABLE IF EXISTS made", "CREATE TABLE made AS SELECT * FROM {{ params.table }} WHERE id > %(id)s"],
        parameters={"id": 0},
    )
    AnswersByItself(task_id="hanging_catalog", conn_id="operators_silent", sql="INSERT INTO b (x) SELECT x FROM a")
    S3CopyObjectOperator(
        task_id="copy",
        source_bucket_key="s3://{{ params.bucket }}/in/orders.csv",
        dest_bucket_name="{{ params.bucket }}",
        dest_bucket_key="kept/orders.csv",
    )
    GenericTransfer(
        task_id="transfer",
        sql="SELECT email, amount FROM orders",
        source_conn_id="operators",
        destination_conn_id="operators_other",
        destination_table="sales",
    )
    SQLColumnCheckOperator(
        task_id="check", conn_id="operators", table="orders", column_mapping={"email": {"null_check": {"equal_to": 0}}}
    )
    decorated()
    fails_halfway(load())

with DAG("operators_in_one_process", schedule=None):
    fails_halfway(load())
