from airflow_lineage_provider.capture.task_view import TaskView
from airflow_lineage_provider.facts import Facts


def begin(task: TaskView) -> None:
    pass


def end(task: TaskView) -> Facts:
    return Facts()
