"""What lets DAGs, extractors and settings written for apache-airflow-providers-openlineage work unchanged."""
