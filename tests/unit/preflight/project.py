"""A user's DAG folder, and the commands run on it in this process."""

import json
import textwrap

import airflow  # noqa: F401  (here, or the first command would set it up in a folder that is then deleted)

from airflow_lineage_provider.cli.main import main
from devtools.processes import free_port
from tests.unit.store.pipelines import DB

HEAD = """
from airflow.providers.amazon.aws.operators.s3 import S3CopyObjectOperator
from airflow.providers.common.compat.sdk import DAG, task, task_group
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator as Sql
from airflow.providers.standard.operators.bash import BashOperator as Bash
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.timetables.interval import CronDataIntervalTimetable
from airflow_lineage_provider import declare
from datetime import datetime

def Copy(task_id, source, target):
    return S3CopyObjectOperator(task_id=task_id, source_bucket_key=source, dest_bucket_key=target)

"""
PASSWORD = "Unshown-Pw-4471"


class Project:
    """Its connection `db` reaches nothing, and goes by the name that tests.unit.store.pipelines gives tables."""

    def __init__(self, folder, monkeypatch, capsys):
        self.dags, self.golden = folder / "dags", folder / "lineage.json"
        self.dags.mkdir()
        self._monkeypatch, self._capsys = monkeypatch, capsys
        self.connect(f"postgres://etl:{PASSWORD}@127.0.0.1:{free_port()}/shop")

    def connect(self, uri):
        namespace = "postgres://" + uri.partition("@")[2].partition("/")[0]
        self._monkeypatch.setenv("AIRFLOW_CONN_DB", uri)
        self._monkeypatch.setenv("AIRFLOW__LINEAGE_PROVIDER__NAMESPACE_ALIASES", json.dumps({namespace: DB}))

    def write(self, body, dag_id="etl", options="schedule=None"):
        head = f"with DAG({dag_id!r}, start_date=datetime(2025, 1, 1), default_args={{'conn_id': 'db'}}, {options}):\n"
        (self.dags / f"{dag_id}.py").write_text(HEAD + head + textwrap.indent(textwrap.dedent(body), "    "))

    def sql(self, dag_id="etl", **tasks):
        self.write("\n".join(f"Sql(task_id={name!r}, sql={text!r})" for name, text in tasks.items()), dag_id)

    def run(self, *arguments):
        self._capsys.readouterr()
        status = main([*arguments, "--dags", str(self.dags)])
        return status, "".join(self._capsys.readouterr())

    def check(self, *arguments):
        return self.run("check", "--golden", str(self.golden), *arguments)

    def explain(self, *arguments):
        status, output = self.run("explain", "etl", "--json", "--date", "2026-03-03T19:00-05:00", *arguments)
        assert status == 0, output
        return {task["task_id"]: task for task in json.loads(output)["tasks"]}


def summary(task):
    return task["status"], *([each["name"] for each in task[side]] for side in ("inputs", "outputs"))
