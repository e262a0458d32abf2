"""Airflow's hooks. They choose who reports, and never raise.

pluggy fills only the arguments that have no default, and Airflow 2.11's extra `session` may be left out.
"""

from __future__ import annotations

import os
import sys
from typing import Any

from airflow_lineage_provider.capture.airflow_versions import dag_run_of, hookimpl, session_of, state_name
from airflow_lineage_provider.capture.dag_runs import DagRuns
from airflow_lineage_provider.capture.logs import never_raises
from airflow_lineage_provider.capture.outside_changes import REPORTED, OutsideChanges
from airflow_lineage_provider.capture.registry import Registry
from airflow_lineage_provider.capture.reporter import Reporter
from airflow_lineage_provider.capture.task_runs import TaskRuns

_TASK_PROCESSES = ("TaskRunnerMarker", "TaskCommandMarker")


class LineageListener:
    def __init__(self, reporter: Reporter, registry: Registry) -> None:
        self._reporter = reporter
        self._task_runs = TaskRuns(reporter, registry)
        self._dag_runs = DagRuns(reporter)
        self.outside_changes = OutsideChanges(reporter, self._task_runs, self._dag_runs)
        self._is_component = False
        """False under `dag.test()`, where one plain process runs everything and no DAG run gets a start hook."""
        self._tested_runs: set[tuple[str, str]] = set()
        self._reporting_pid = 0

    @hookimpl
    @never_raises
    def on_starting(self, component: Any) -> None:
        self._is_component = True
        # A job announces itself before it knows its type, so any job on this host may wake the sender.
        if type(component).__name__ not in _TASK_PROCESSES:
            self._reporter.dispatcher.wake()

    @hookimpl
    @never_raises
    def before_stopping(self, component: Any) -> None:
        if type(component).__name__ in _TASK_PROCESSES and self._reporting_pid == os.getpid():
            self._task_runs.leave()
            if self._is_component:
                self._reporter.dispatcher.finish()

    @hookimpl
    @never_raises
    def on_task_instance_running(self, previous_state: Any, task_instance: Any) -> None:
        if self._enter_task(task_instance):
            self._task_runs.start(task_instance)

    @hookimpl
    @never_raises
    def on_task_instance_success(self, previous_state: Any, task_instance: Any) -> None:
        # No previous state means a mark by a user. It ends a run only if one is open, which outside_changes sees.
        if previous_state is not None and self._enter_task(task_instance):
            self._task_runs.end(task_instance, "success")

    @hookimpl(optionalhook=True)
    @never_raises
    def on_task_instance_skipped(self, previous_state: Any, task_instance: Any) -> None:
        if previous_state is not None and self._enter_task(task_instance):
            self._task_runs.end(task_instance, "skipped")

    @hookimpl
    @never_raises
    def on_task_instance_failed(self, previous_state: Any, task_instance: Any, error: Any) -> None:
        if previous_state is None:
            return
        is_row = hasattr(task_instance, "_sa_instance_state")
        if is_row and not isinstance(error, BaseException) and not self._task_runs.is_running(task_instance):
            self.outside_changes.task_died(task_instance, error)
        elif self._enter_task(task_instance):
            will_retry = state_name(task_instance.state) == "up_for_retry"
            self._task_runs.end(task_instance, "up_for_retry" if will_retry else "failed", error)

    @hookimpl
    @never_raises
    def on_dag_run_running(self, dag_run: Any, msg: str) -> None:
        vars(dag_run)[REPORTED] = ("running", dag_run.clear_number)
        self._dag_runs.start(dag_run, dag_run.dag, with_links=True)

    @hookimpl
    @never_raises
    def on_dag_run_success(self, dag_run: Any, msg: str) -> None:
        self._end_dag_run(dag_run, msg)

    @hookimpl
    @never_raises
    def on_dag_run_failed(self, dag_run: Any, msg: str) -> None:
        self._end_dag_run(dag_run, msg)

    def _enter_task(self, task_instance: Any) -> bool:
        """Note that a task executes in this process. False for a rehearsal that Airflow itself does not record."""
        if getattr(task_instance, "test_mode", False) or sys.argv[1:3] == ["tasks", "test"]:
            return False
        self._reporting_pid = os.getpid()
        if not self._is_component:
            dag_run = dag_run_of(task_instance)
            if (key := (dag_run.dag_id, dag_run.run_id)) not in self._tested_runs:
                self._tested_runs.add(key)
                self._dag_runs.start(dag_run, task_instance.task.dag)
        return True

    def _end_dag_run(self, dag_run: Any, reason: str) -> None:
        # A mark is left to outside_changes: this hook is also called for a run that had ended, or that goes on
        # to its teardown. Before Airflow 3.3, the API server gives no reason.
        if "manually set" in (reason or "") or not (reason or self._is_component):
            return
        vars(dag_run)[REPORTED] = (state_name(dag_run.state), dag_run.clear_number)
        is_announced = self._is_component or (dag_run.dag_id, dag_run.run_id) in self._tested_runs
        if not self._is_component:
            self._tested_runs.discard((dag_run.dag_id, dag_run.run_id))
            self._task_runs.leave()
        self._dag_runs.end(dag_run, session_of(dag_run), reason, with_start=not is_announced)
        if not self._is_component:
            self._reporter.dispatcher.finish(always=True)
