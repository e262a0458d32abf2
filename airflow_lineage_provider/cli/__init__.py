"""The commands of `airflow-lineage`."""
