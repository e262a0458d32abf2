"""Sends the marts onward.

The transfer and the `psql` command need no annotation. `sync_crm` stands for a program that we cannot
see into, so its author declares what it reads and writes.
"""

from datetime import datetime, timezone

from airflow.providers.amazon.aws.transfers.sql_to_s3 import SqlToS3Operator
from airflow.providers.common.compat.sdk import DAG
from airflow.providers.standard.operators.bash import BashOperator

from airflow_lineage_provider import dataset, declare

DAY = datetime(2026, 1, 5, tzinfo=timezone.utc)

with DAG(
    "shop_exports",
    description="Feeds the CRM and the board's report",
    schedule="@daily",
    start_date=DAY,
    end_date=DAY,
    catchup=True,
    default_args={"owner": "marketing"},
    tags=["shop"],
):
    export_customers = SqlToS3Operator(
        task_id="export_customers",
        sql_conn_id="shop",
        query="SELECT email, spent FROM mart.customer_value WHERE spent > 5",
        s3_bucket="shop-exports",
        s3_key="top_customers.csv",
        replace=True,
    )
    sync_crm = declare(
        BashOperator(task_id="sync_crm", bash_command="echo 'Synced the contacts of {{ ds }}'"),
        inputs=["s3://shop-exports/top_customers.csv"],
        outputs=[dataset("https://crm.example/contacts", owners=["sales"], column_tags={"address": ["pii"]})],
        columns={"address": ["email"], "lifetime_value": ["spent"]},
    )
    board_report = BashOperator(
        task_id="board_report",
        owner="finance",
        bash_command="""
            psql -v ON_ERROR_STOP=1 <<SQL
INSERT INTO report.weekly_revenue (week, revenue)
SELECT date_trunc('week', day), sum(revenue) FROM mart.revenue GROUP BY 1;
SQL
        """,
        env={
            "PGHOST": "{{ conn.shop.host }}",
            "PGPORT": "{{ conn.shop.port }}",
            "PGDATABASE": "{{ conn.shop.schema }}",
            "PGUSER": "{{ conn.shop.login }}",
            "PGPASSWORD": "{{ conn.shop.password }}",
        },
        append_env=True,
    )

    export_customers >> sync_crm
