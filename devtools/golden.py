"""The examples' events in a form that can be compared across runs, machines and versions of Airflow."""

from __future__ import annotations

import json
import re
from typing import Any

from devtools.collector import Event
from devtools.processes import ROOT

GOLDEN = ROOT / "tests" / "e2e" / "golden" / "examples.json"

# What differs between Airflow 3 and 2.11, or from run to run. Only its presence is compared.
_VARYING = {"airflow", "airflowDagRun", "tasksDuration", "stackTrace", "nominalEndTime", "version", "eventTime"}
_VARYING |= {"openlineageAdapterVersion"}


def comparable(events: list[Event]) -> list[Event]:
    text = json.dumps(sorted(events, key=lambda event: (event["job"]["name"], event["eventType"] != "START")))
    text = re.sub(r"127\.0\.0\.1:\d+", "127.0.0.1:PORT", text)
    text = re.sub(r'[^"]*/lineage-airflow-[^/"]+', "AIRFLOW_HOME", text)
    text = re.sub(r"psycopg2?\.errors", "psycopg.errors", text)
    return [_steady(event) for event in json.loads(text)]


def golden_events() -> list[Event]:
    return list(json.loads(GOLDEN.read_text()))


def _steady(value: Any) -> Any:
    if isinstance(value, list):
        return [_steady(each) for each in value]
    if not isinstance(value, dict):
        return value
    return {key: "..." if key in _VARYING else _steady(each) for key, each in value.items() if key != "_producer"}
