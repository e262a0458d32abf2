from collections.abc import Iterable

from airflow_lineage_provider.capture.task_view import Extractor, TaskView
from airflow_lineage_provider.facts import Facts

EXTRACTORS: dict[str, Extractor] = {}


def script_for(task: TaskView, sql: str | Iterable[str], conn_id: str) -> Facts:
    return Facts()
