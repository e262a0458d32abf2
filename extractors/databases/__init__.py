"""From an Airflow connection to a database's names and its catalog."""
