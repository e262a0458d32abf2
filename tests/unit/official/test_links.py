"""Links between DAGs. tests/e2e/test_drop_in.py checks the ids against real triggered and asset-scheduled runs."""

import pytest
from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.providers.standard.sensors.external_task import ExternalTaskSensor

from airflow_lineage_provider.extractors.links import EXTRACTORS
from tests.unit.official.views import DAG_RUN, DAY, view

pytestmark = pytest.mark.airflow2


def dependencies(task):
    return EXTRACTORS[type(task.operator).__name__](task).known.run_facets["jobDependencies"]


@pytest.mark.parametrize(
    ("arguments", "state", "is_certain"),
    [
        ({}, "success", True),
        ({"reset_dag_run": True}, "success", True),
        ({"logical_date": DAY}, "success", True),
        ({"logical_date": "2024-01-01T01:00:00+01:00", "trigger_run_id": "mine"}, "success", True),
        ({"logical_date": "2024-01-01"}, "success", False),
        ({"logical_date": DAY, "reset_dag_run": True}, "success", False),
        ({"logical_date": DAY}, "skipped", False),
        ({"logical_date": DAY}, "failed", False),
        ({"trigger_run_id": f"manual__{DAY.isoformat()}"}, "success", False),
    ],
)
def test_a_triggered_run_is_named_only_where_its_id_is_certain(arguments, state, is_certain):
    task = view(TriggerDagRunOperator(task_id="t", trigger_dag_id="d", **arguments))
    link = {"job": {"namespace": "default", "name": "d"}, "dependency_type": "DIRECT_INVOCATION"}
    assert dependencies(task) == {"downstream": [link]}
    task.operator.trigger_run_id = task.operator.trigger_run_id or f"manual__{DAY.isoformat()}"  # as execute does
    task.phase, task.task_instance.state = "fail" if state == "failed" else "complete", state
    assert dependencies(task) == {"downstream": [link | {"run": {"runId": DAG_RUN}} if is_certain else link]}


@pytest.mark.parametrize(
    ("arguments", "jobs", "rule"),
    [
        ({}, ["a"], "EXECUTE_ON_SUCCESS"),
        ({"external_task_id": "x", "allowed_states": ["failed"]}, ["a.x"], "EXECUTE_ON_FAILURE"),
        ({"external_task_ids": {"y", "x"}, "allowed_states": ["success", "running"]}, ["a.x", "a.y"], None),
        ({"external_task_group_id": "g"}, ["a"], "EXECUTE_ON_SUCCESS"),
    ],
)
def test_a_sensor_names_the_jobs_that_it_waits_for(arguments, jobs, rule):
    links = dependencies(view(ExternalTaskSensor(task_id="t", external_dag_id="a", **arguments)))["upstream"]
    assert [(link["job"]["name"], link.get("status_trigger_rule"), link.get("run")) for link in links] == [
        (job, rule, None) for job in jobs
    ]
