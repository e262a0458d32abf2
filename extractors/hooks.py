"""What a task did through hooks, seen by watching a listed set of their methods.

Airflow's own hook lineage stays off: it hashes every call's parameters, stops at 100 datasets without a word in the
event, and misses reads. What other providers report to it is heard all the same.
"""

from __future__ import annotations

from airflow_lineage_provider.capture.task_view import TaskView
from airflow_lineage_provider.extractors.hook_calls import journal, watched
from airflow_lineage_provider.facts import Facts
from airflow_lineage_provider.settings import Settings


def prepare(settings: Settings) -> None:
    """Done once in a worker, it need not be done in each task that is forked from it."""
    if settings.wrap_hooks:
        watched.install()


def begin(task: TaskView) -> None:
    prepare(task.settings)
    if task.settings.wrap_hooks:
        task.notes["hook_journal"] = journal.current = journal.Journal()


def end(task: TaskView) -> Facts:
    if (calls := task.notes.get("hook_journal")) is None:
        return Facts()
    journal.current = None if journal.current is calls else journal.current
    if task.phase == "fail":
        calls.add_fatal_call(task.error)
    # What the operator's own class did is left to its extractor.
    extracted = task.notes.get("has_extractor")
    origins = {origin for origin in calls.origins() if not (extracted and origin.is_part_of(extracted))}
    if not origins:
        return Facts()
    from airflow_lineage_provider.extractors.hook_calls.report import facts_of

    return facts_of(calls, origins, task)
