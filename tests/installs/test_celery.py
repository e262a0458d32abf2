"""The CeleryExecutor on real Redis, with two workers that each have an outbox of their own."""

import json
from pathlib import Path

import pytest

from devtools.airflow import airflow_home, start_components
from devtools.collector import collector_server, dataset_names
from devtools.processes import find_program, free_port, running, wait_for

pytest.importorskip("airflow.providers.celery")


def test_every_run_is_whole_across_workers(postgres, tmp_path):
    port = free_port()
    redis = [find_program("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with running(redis, tmp_path / "redis.log", port, cwd=tmp_path), collector_server() as collector:
        settings = {
            "AIRFLOW__CORE__EXECUTOR": "CeleryExecutor",
            "AIRFLOW__CELERY__BROKER_URL": f"redis://127.0.0.1:{port}/0",
            "AIRFLOW__CELERY__RESULT_BACKEND": f"redis://127.0.0.1:{port}/1",
            "AIRFLOW__OPENLINEAGE__TRANSPORT": json.dumps({"type": "http", "url": collector.url}),
            "AIRFLOW__LINEAGE_PROVIDER__SENDER_IDLE_SECONDS": "600",  # so that both are there to be counted
        }
        with airflow_home(postgres, [Path(__file__).parent / "dags" / "two_workers.py"], settings) as airflow:
            for worker in ("east", "west"):
                options = ["--queues", worker, "--celery-hostname", worker, "--concurrency", "2", "--skip-serve-logs"]
                options += ["--pid", str(airflow.home / f"{worker}.pid")]
                outbox = {"AIRFLOW__LINEAGE_PROVIDER__OUTBOX_DIR": str(airflow.home / worker)}
                airflow.start(worker, "celery", "worker", *options, **outbox)
            start_components(airflow)
            airflow.trigger("two_workers")
            assert airflow.wait_for_dag("two_workers") == "failed"
            wait_for(lambda: collector.runs("two_workers") and not collector.open_runs("two_workers"), "the ends")
            outboxes = {Path(sender.cmdline()[-2]).parent.name for sender in airflow.senders()}

    assert outboxes >= {"east", "west"}
    assert collector.types("two_workers") == [["START", "FAIL"]]
    assert collector.types("two_workers.extract") == [["START", "COMPLETE"]]
    assert collector.types("two_workers.flaky") == [["START", "FAIL"], ["START", "COMPLETE"]]
    assert dataset_names(collector.last("two_workers.flaky"), "inputs") == {"s3://workers/extracted"}
    # The dead task's host and the scheduler may both report its end.
    assert collector.types("two_workers.killed") in ([["START", "FAIL"]], [["START", "FAIL", "FAIL"]])
    tasks = [event for event in collector.events if event["job"]["name"] != "two_workers"]
    parents = {event["run"]["facets"]["parent"]["run"]["runId"] for event in tasks}
    assert parents == {collector.last("two_workers")["run"]["runId"]}
