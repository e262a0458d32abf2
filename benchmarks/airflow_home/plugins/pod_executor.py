"""Runs each task as KubernetesExecutor runs it inside a pod: in a fresh process, with an empty outbox.

A task's id begins with the name of its arm, whose variables are in BENCHMARK_ARMS.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import psutil
from airflow.executors.base_executor import BaseExecutor


class PodExecutor(BaseExecutor):
    def _process_workloads(self, workloads):
        home = Path(os.environ["AIRFLOW_HOME"])
        for workload in workloads:
            task_id = workload.ti.task_id
            outbox = home / "pods" / task_id
            environment = {
                **os.environ,
                **json.loads(os.environ["BENCHMARK_ARMS"])[task_id.partition("_")[0]],
                "AIRFLOW__CORE__EXECUTOR": "LocalExecutor",
                "AIRFLOW_IS_K8S_EXECUTOR_POD": "True",
                "AIRFLOW__LINEAGE_PROVIDER__OUTBOX_DIR": str(outbox),
            }
            module = "airflow.sdk.execution_time.execute_workload"
            command = [sys.executable, "-m", module, "--json-string", workload.model_dump_json()]
            status = subprocess.run(command, env=environment, check=False).returncode
            with (home / "pods.jsonl").open("a") as file:
                file.write(json.dumps({"task_id": task_id, "helpers_kb": end_pod(outbox)}) + "\n")
            del self.queued_tasks[workload.ti.key]
            self.fail(workload.ti.key) if status else self.success(workload.ti.key)

    def end(self):
        pass


def end_pod(outbox):
    """Nothing outlives a pod. Gives the memory of what was left in it."""
    kilobytes = 0
    for process in psutil.process_iter(["cmdline"]):
        if any(part.startswith(f"{outbox}/") for part in process.info["cmdline"] or ()):
            for each in [*process.children(recursive=True), process]:
                kilobytes += each.memory_info().rss // 1024
                each.kill()
    return kilobytes
