"""BashOperator and `@task.bash`: writes down the rendered command and its surroundings, and runs nothing."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from airflow_lineage_provider.facts import Facts, ShellScript, combine_facts

if TYPE_CHECKING:
    from airflow_lineage_provider.capture.task_view import Extractor, TaskView
    from airflow_lineage_provider.extractors.bash_surroundings import Surroundings

MAX_COMMAND_CHARACTERS = 256_000


def extract_bash(task: TaskView) -> Facts:
    # Imported here: every Airflow process loads this module, and few of them run a Bash task.
    from airflow_lineage_provider.extractors import dbt

    command = task.operator.bash_command
    if not isinstance(command, str):
        if task.phase == "start":
            _prepare_at_launch(task)
        is_unknowable = task.phase == "explain"
        return Facts.gap("@task.bash knows its command only once it runs.") if is_unknowable else Facts()
    if len(command) > MAX_COMMAND_CHARACTERS:
        return Facts.gap(f"The command is longer than the limit of {MAX_COMMAND_CHARACTERS:,} characters.")
    found = _survey(task)
    if task.phase == "start" and dbt.is_mentioned(found):
        _prepare_at_launch(task)
    directory = None if task.operator.cwd is None else found.directory
    script = ShellScript(command, found.variables(), directory, found.texts(), task.notes["shell folders"])
    return combine_facts([Facts(shell=[script]), dbt.collect(task, found)])


def _survey(task: TaskView) -> Surroundings:
    from airflow_lineage_provider.extractors.bash_surroundings import Surroundings

    operator = task.operator
    inherited = os.environ if operator.env is None or operator.append_env else {}
    environment = {name: str(value) for name, value in {**inherited, **(operator.env or {})}.items()}
    # Files and folders are kept as first seen, since the command itself may move or make them.
    found = Surroundings(operator.bash_command, environment, operator.cwd, task.notes.setdefault("shell files", {}))
    if "shell folders" not in task.notes:
        task.notes["shell folders"] = found.folders()
    return found


def _prepare_at_launch(task: TaskView) -> None:
    """`get_env` is the one call that the operator makes between knowing its command and running it."""
    from airflow_lineage_provider.capture.patching import watch_method

    owner = next(each for each in type(task.operator).__mro__ if "get_env" in vars(each))
    _launching[:] = [task]
    watch_method(owner, "get_env", _on_launch)


_launching: list[TaskView] = []


def _on_launch(call: Any) -> None:
    from airflow_lineage_provider.extractors import dbt

    if _launching and _launching[0].operator is call.instance and call.error is None:
        task = _launching.pop()
        dbt.prepare(task, _survey(task), call.result)


EXTRACTORS: dict[str, Extractor] = {"BashOperator": extract_bash}
