"""Where Airflow 3 and Airflow 2.11 differ."""

from __future__ import annotations

import sys
from datetime import datetime
from typing import Any

import airflow

AIRFLOW_VERSION: str = airflow.__version__
IS_AIRFLOW_3 = not AIRFLOW_VERSION.startswith("2.")


def read_option(section: str, name: str) -> str | None:
    from airflow.configuration import conf

    value: str | None = conf.get(section, name, fallback=None, suppress_warnings=True)
    return value


def dag_run_of(task_instance: Any) -> Any:
    if server_context := getattr(task_instance, "_ti_context_from_server", None):
        return server_context.dag_run
    return getattr(task_instance, "dag_run", None) or task_instance.get_template_context()["dag_run"]


def logical_date_of(dag_run: Any) -> datetime:
    """The logical date, or the time that a run without one was due."""
    moment: datetime = (dag_run.logical_date or dag_run.run_after) if IS_AIRFLOW_3 else dag_run.execution_date
    return moment


def map_index_of(task_instance: Any) -> int:
    index: int | None = task_instance.map_index
    return -1 if index is None else index


def session_of(row: Any) -> Any:
    """The session that loaded an ORM object. Opening another would commit the scheduler's transaction."""
    if not hasattr(row, "_sa_instance_state"):
        return None
    return sys.modules["sqlalchemy.orm"].object_session(row)


def state_name(state: Any) -> str | None:
    return None if state is None else str(getattr(state, "value", state))
