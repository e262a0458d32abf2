from datetime import datetime

from airflow import DAG
from airflow.providers.standard.operators.bash import BashOperator

with DAG("outage", schedule="@once", start_date=datetime(2025, 1, 1)):
    BashOperator(task_id="work", bash_command="true")
