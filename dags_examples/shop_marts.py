"""Builds the shop's marts in SQL. Tables and columns are found from the SQL and the live catalog.

`stage_refunds` fails on purpose: the till exported an amount as "4,50".
"""

from datetime import datetime, timezone

from airflow.providers.common.compat.sdk import DAG
from airflow.providers.common.sql.operators.sql import SQLColumnCheckOperator, SQLExecuteQueryOperator
from airflow.providers.standard.sensors.external_task import ExternalTaskSensor

DAY = datetime(2026, 1, 5, tzinfo=timezone.utc)

with DAG(
    "shop_marts",
    description="Builds revenue and customer value",
    schedule="@daily",
    start_date=DAY,
    end_date=DAY,
    catchup=True,
    default_args={"owner": "analytics", "conn_id": "shop"},
    tags=["shop"],
):
    wait_for_ingest = ExternalTaskSensor(task_id="wait_for_ingest", external_dag_id="shop_ingest", poke_interval=2)
    stage_orders = SQLExecuteQueryOperator(
        task_id="stage_orders",
        doc_md="Paid orders, with amounts in **euros**.",
        sql="sql/stage_orders.sql",
    )
    stage_refunds = SQLExecuteQueryOperator(
        task_id="stage_refunds",
        sql="INSERT INTO staging.refunds SELECT order_id, amount::numeric FROM raw.refunds",
    )
    build_revenue = SQLExecuteQueryOperator(
        task_id="build_revenue",
        owner="finance",
        trigger_rule="all_done",
        sql="""
            INSERT INTO mart.revenue (day, orders, revenue)
            SELECT o.day, count(order_id), sum(amount_eur - coalesce(refunded, 0))
            FROM staging.orders o LEFT JOIN staging.refunds USING (order_id)
            WHERE o.day = %(day)s
            GROUP BY o.day
        """,
        parameters={"day": "{{ ds }}"},
    )
    build_customer_value = SQLExecuteQueryOperator(
        task_id="build_customer_value",
        sql=[
            "DROP TABLE IF EXISTS mart.customer_value",
            """
            CREATE TABLE mart.customer_value AS
            SELECT customer_id, lower(email) AS email, md5(full_name) AS name_hash, sum(amount_eur) AS spent
            FROM raw.customers JOIN staging.orders USING (customer_id)
            WHERE opted_in
            GROUP BY customer_id, email, full_name
            """,
        ],
    )
    check_revenue = SQLColumnCheckOperator(
        task_id="check_revenue",
        table="mart.revenue",
        column_mapping={"revenue": {"null_check": {"equal_to": 0}, "min": {"geq_to": 0}}},
    )

    wait_for_ingest >> [stage_orders, stage_refunds] >> build_revenue >> check_revenue
    stage_orders >> build_customer_value
