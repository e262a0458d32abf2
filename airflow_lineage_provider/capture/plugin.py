"""The Airflow plugin. With lineage off it registers no listener and starts nothing."""

from __future__ import annotations

import functools
from typing import Any

from airflow.plugins_manager import AirflowPlugin

from airflow_lineage_provider.capture.activation import active_reporter, airflow_settings
from airflow_lineage_provider.capture.airflow_versions import IS_AIRFLOW_3, entry_points, lock_supervisor_calls
from airflow_lineage_provider.capture.listener import LineageListener
from airflow_lineage_provider.capture.logs import never_raises
from airflow_lineage_provider.capture.official import stand_in
from airflow_lineage_provider.capture.official.coexistence import take_over
from airflow_lineage_provider.capture.official.macros import MACROS
from airflow_lineage_provider.capture.patching import when_imported
from airflow_lineage_provider.capture.registry import ENTRY_POINT_GROUP, Registry
from airflow_lineage_provider.extractors import hooks
from airflow_lineage_provider.server.airflow_mount import ui_extensions


def _listeners() -> list[LineageListener]:
    if (reporter := active_reporter()) is None:
        return []
    listener = LineageListener(reporter, Registry([*entry_points(ENTRY_POINT_GROUP), *reporter.settings.extractors]))
    when_imported("airflow.models.taskinstance", listener.outside_changes.watch_tasks)
    when_imported("airflow.models.dagrun", listener.outside_changes.watch_dag_runs)
    when_imported("airflow.sdk.execution_time.comms", lock_supervisor_calls)
    hooks.prepare(reporter.settings)
    return [listener]


stand_in.install()
_ui = ui_extensions(airflow_settings()) if IS_AIRFLOW_3 and not airflow_settings().disabled else {}


class LineageProviderPlugin(AirflowPlugin):  # type: ignore[misc]
    name = "lineage_provider"
    listeners = _listeners()
    macros = list(MACROS)
    fastapi_apps = _ui.get("fastapi_apps", [])
    external_views = _ui.get("external_views", [])

    @classmethod
    @never_raises
    def on_load(cls, *args: Any, **kwargs: Any) -> None:
        reporter = active_reporter()
        take_over(airflow_settings(), functools.partial(reporter.submit, in_task=True) if reporter else None)
