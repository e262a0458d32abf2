"""What a task did through hooks, seen by watching a listed set of their methods.

Airflow's own hook lineage stays off: it hashes every call's parameters, stops at 100 datasets without a word in the
event, and misses reads. What other providers report to it is heard all the same.
"""

from __future__ import annotations

from airflow_lineage_provider.capture.task_view import TaskView
from airflow_lineage_provider.extractors.hook_calls import journal, sql_calls, storage_calls
from airflow_lineage_provider.facts import Facts


def begin(task: TaskView) -> None:
    if task.settings.wrap_hooks:
        sql_calls.install()
        storage_calls.install()
        task.notes["hook_journal"] = journal.start()


def end(task: TaskView) -> Facts:
    if (calls := task.notes.get("hook_journal")) is None:
        return Facts()
    journal.stop(calls, task.error, task.phase == "fail")
    if calls.is_empty:
        return Facts()
    from airflow_lineage_provider.extractors.hook_calls.report import facts_of

    return facts_of(calls, task)
