"""Under a real scheduler: beside the official provider on Airflow 3, and without it on 2.11."""

import json

import pytest

from devtools.collector import dataset_names
from devtools.processes import wait_for

pytestmark = [pytest.mark.airflow2, pytest.mark.usefixtures("finished")]

STARTED_BY_IT = ("drop_in_triggered", "drop_in_scheduled")


@pytest.fixture(scope="module")
def finished(airflow, run_dags, wait_for_events):
    for dag_id in STARTED_BY_IT:
        airflow.unpause(dag_id)
    assert run_dags("drop_in") + [wait_for_events(dag_id) for dag_id in STARTED_BY_IT] == ["success"] * 3


def run_id(collector, job):
    return collector.last(job)["run"]["runId"]


def links(event, side):
    found = event["run"]["facets"]["jobDependencies"][side]
    return [(link["job"]["name"], link["run"]["runId"], link["dependency_type"]) for link in found]


def test_each_event_is_sent_once(collector):
    for job in ("drop_in", "drop_in.macros", "drop_in.trigger", *STARTED_BY_IT):
        assert collector.types(job) == [["START", "COMPLETE"]]


def test_macros_give_the_ids_of_the_events(airflow, collector):
    printed = f"default/drop_in.macros/{run_id(collector, 'drop_in.macros')} {run_id(collector, 'drop_in')}"
    assert printed in airflow.task_log("drop_in", "macros")


def test_an_operators_method_sees_what_execute_left(collector):
    assert dataset_names(collector.last("drop_in.methods"), "outputs") == {"gs://b/exports/1.csv"}


def test_a_trigger_and_its_run_name_each_other(collector):
    trigger, triggered = "drop_in.trigger", "drop_in_triggered"
    [[start, _]] = collector.runs(triggered)
    assert links(collector.last(trigger), "downstream") == [(triggered, start["run"]["runId"], "DIRECT_INVOCATION")]
    assert links(start, "upstream") == [(trigger, run_id(collector, trigger), "DIRECT_INVOCATION")]
    parent = collector.last("drop_in_triggered.work")["run"]["facets"]["parent"]
    assert parent["root"]["run"]["runId"] == run_id(collector, "drop_in")


def test_an_asset_scheduled_run_names_the_task_run_that_updated_the_asset(collector):
    [[start, _]] = collector.runs("drop_in_scheduled")
    producer = "drop_in.macros"
    assert links(start, "upstream") == [(producer, run_id(collector, producer), "IMPLICIT_ASSET_DEPENDENCY")]


def test_direct_emits_arrive_in_order_and_redacted(airflow, collector):
    if not airflow.is_airflow_3:
        pytest.skip("needs the official provider")
    query = "drop_in.emits.manual_query.1"
    wait_for(lambda: collector.types(query) == [["START", "COMPLETE"]], "the query's events")
    assert collector.types("drop_in.emits") == [["START", "RUNNING", "COMPLETE"]]
    assert dataset_names(collector.last("drop_in.emits"), "inputs") == {"s3://drop-in/emitted.csv"}
    assert collector.last(query)["job"]["facets"]["sql"]["query"] == "ALTER USER u PASSWORD '***'"
    assert "Qz7Qz7" not in json.dumps(collector.of_dag("drop_in"))
