from airflow_lineage_provider.capture.task_view import Extractor

EXTRACTORS: dict[str, Extractor] = {}
