"""Decides, once for each process, whether lineage is on and where it goes."""

from __future__ import annotations

import functools
import sys

from airflow_lineage_provider.capture import redaction
from airflow_lineage_provider.capture.airflow_versions import read_option
from airflow_lineage_provider.capture.credentials import lookup_connection
from airflow_lineage_provider.capture.logs import inform, warn
from airflow_lineage_provider.capture.official import policy
from airflow_lineage_provider.capture.reporter import Reporter
from airflow_lineage_provider.delivery.dispatch import Dispatcher, stop_senders
from airflow_lineage_provider.errors import LineageError
from airflow_lineage_provider.options import IGNORED_OFFICIAL_OPTIONS, OFFICIAL
from airflow_lineage_provider.settings import Settings, load_settings


@functools.cache
def airflow_settings() -> Settings:
    return load_settings(read_option)


@functools.cache
def active_reporter() -> Reporter | None:
    """None when lineage is off: disabled, with nowhere to go, or with a destination that cannot be read."""
    settings = airflow_settings()
    if settings.disabled:
        stop_senders(settings)
        return None
    redaction.prepare(settings)
    for problem in [*settings.problems, *policy.problems(settings)]:
        warn(problem)
    try:
        dispatcher = Dispatcher.open(settings, lookup_connection)
    except LineageError as error:
        warn(f"{error} Until then, lineage is off.")
        return None
    # Advice goes to the scheduler's log alone, not to that of every command and task.
    if "scheduler" in sys.argv[1:2]:
        _advise(dispatcher)
    backends = [read_option("metrics", f"{name}_on") for name in ("statsd", "statsd_datadog", "otel")]
    has_metrics = any((text or "").strip().lower() in ("true", "t", "1") for text in backends)
    return Reporter(settings, dispatcher, has_metrics) if dispatcher else None


def _advise(dispatcher: Dispatcher | None) -> None:
    if dispatcher is None:
        warn(
            "off, since tasks may run on several hosts and events have nowhere to go. "
            "Set [openlineage] transport to a collector, or [lineage_provider] store_url to a PostgreSQL database."
        )
        return
    inform(f"events go to {dispatcher.description}")
    for name, reason in IGNORED_OFFICIAL_OPTIONS.items():
        if (read_option(OFFICIAL, name) or "false").strip().lower() not in ("false", "0", "1"):
            inform(f"[openlineage] {name} is ignored: {reason}.")
