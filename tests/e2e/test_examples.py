"""dags_examples/ under a real scheduler. `UPDATE_GOLDEN=1` rewrites the golden events."""

import json
import os
import subprocess
import sys

import pytest

from devtools.collector import dataset_names
from devtools.golden import GOLDEN, comparable, golden_events

pytestmark = pytest.mark.airflow2


def test_the_examples_give_the_golden_events(examples):
    if os.environ.get("UPDATE_GOLDEN"):
        GOLDEN.write_text("[\n" + ",\n".join(json.dumps(event) for event in comparable(examples)) + "\n]\n")
    for event, golden in zip(comparable(examples), golden_events(), strict=True):
        assert event == golden


def test_every_event_fits_the_spec_and_every_run_is_whole(examples, shared, tmp_path):
    (path := tmp_path / "events.jsonl").write_text("\n".join(map(json.dumps, examples)))
    check = subprocess.run([sys.executable, shared / "openlineage" / "check_events.py", path], capture_output=True)
    assert check.returncode == 0, check.stdout.decode()


def test_a_start_names_no_dataset_that_the_end_corrects(examples, collector):
    for job in {event["job"]["name"] for event in examples}:
        [[start, end]] = collector.runs(job)
        for side in ("inputs", "outputs"):
            assert dataset_names(start, side) <= dataset_names(end, side), job


def test_the_airflow_facets_say_what_consumers_read(examples, collector):
    facet = collector.last("shop_marts.build_revenue")["run"]["facets"]["airflow"]
    assert facet["dag"]["schedule"] == "0 0 * * *"
    assert facet["dag"]["tags"] == "['shop']"
    assert facet["task"]["upstream_task_ids"] == ["stage_orders", "stage_refunds"]
    assert (facet["taskInstance"]["try_number"], facet["taskInstance"]["pool"]) == (1, "default_pool")
    graph = collector.last("shop_marts")["job"]["facets"]["airflow"]["tasks"]
    assert graph["stage_orders"]["downstream_task_ids"] == ["build_customer_value", "build_revenue"]
    assert graph["stage_orders"]["operator"].endswith("sql.SQLExecuteQueryOperator")


def test_airflow_lists_the_provider_its_plugin_and_its_options(airflow):
    assert "airflow-lineage-provider" in airflow.run("airflow", "providers", "list", "-o", "plain")
    assert "lineage_provider" in airflow.run("airflow", "plugins", "-o", "plain")
    assert "outbox_max_mb" in airflow.run("airflow", "config", "list", "--section", "lineage_provider")
