"""Chains of small tasks, so that one runs at a time."""

import time

from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import DAG, chain

SQL = """
INSERT INTO totals (customer_id, email, spent)
SELECT c.id, lower(c.email), sum(o.amount) FROM customers c JOIN orders o ON o.customer_id = c.id
WHERE o.amount > {number} GROUP BY 1, 2
"""


def pause(seconds):
    time.sleep(seconds)


def python_task(task_id, seconds=0):
    return PythonOperator(task_id=task_id, python_callable=pause, op_args=[seconds])


def sql_task(task_id, number):
    # Each text differs, so that no cache spares the resolver.
    return SQLExecuteQueryOperator(task_id=task_id, conn_id="warehouse", sql=SQL.format(number=number))


with DAG("healthy", schedule=None):
    chain(*(task for n in range(10) for task in (python_task(f"python_{n}"), sql_task(f"sql_{n}", n))))

with DAG("five", schedule=None):
    chain(*(python_task(f"python_{n}") for n in range(5)))

with DAG("one", schedule=None):
    python_task("python_0")

with DAG("pods", schedule=None):
    chain(*(python_task(f"{arm}_{n}", 2) for n in range(3) for arm in ("none", "official", "ours")))
