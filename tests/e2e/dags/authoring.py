"""What authors declare, and custom extractors good and bad."""

import time

from airflow.providers.common.compat.sdk import DAG, Asset, BaseOperator, task
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.providers.standard.operators.bash import BashOperator
from team_extractors import ShipOperator

from airflow_lineage_provider import TaskLineage, dataset, declare, extractor, report


class TeamBash(BashOperator):
    pass


class ExpressShip(ShipOperator):
    pass


class Works(BaseOperator):
    def execute(self, context):
        self.log.info("The work was done")


class Heavy(Works):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.ballast = "ballast " * 400_000


class Raising(Works):
    pass


class Hanging(Works):
    pass


@extractor(Heavy)
def heavy(operator):
    return TaskLineage(inputs="s3://heavy/in", outputs="s3://heavy/out")


@extractor(Raising)
def raising(operator):
    raise SystemExit("the extractor gave up")


@extractor(Hanging)
def hanging(operator):
    time.sleep(600)


with DAG("authoring", schedule=None, params={"region": "eu"}):
    TeamBash(task_id="heir", bash_command="cp /data/in.csv /data/out.csv || true")
    TeamBash.partial(task_id="mapped_heir").expand(
        bash_command=[f"cp /data/{n}.csv /data/all.csv || true" for n in "ab"]
    )
    ExpressShip(task_id="custom_heir", parcel="one")
    declare(
        ExpressShip.partial(task_id="mapped_custom_heir").expand(parcel=["two"]),
        inputs=["s3://parcels/{{ task.parcel }}-{{ ti.map_index }}"],
    )
    Heavy(task_id="heavy")
    Raising(task_id="raising")
    declare(Hanging(task_id="hanging"), outputs=["s3://known/anyway"])
    declare(
        BashOperator(
            task_id="added_up",
            bash_command="cp /data/in.csv /data/out.csv || true",
            inlets=[Asset("s3://assets/in")],
            outlets=[Asset("s3://assets/out")],
        ),
        inputs=["s3://declared/{{ params.region }}/query.sql"],
    )
    declare(
        BashOperator(task_id="by_function", bash_command="true"), lambda op: TaskLineage(outputs=f"s3://f/{op.task_id}")
    )
    SQLExecuteQueryOperator(task_id="unreadable", conn_id="authoring", sql="SELEC nothing FORM ((")
    SQLExecuteQueryOperator(task_id="f24", conn_id="authoring", sql="INSERT INTO b (x) SELECT x FROM a")

    @task
    def reports(rows):
        report(inputs="s3://said/in", facets={"team": {"batch": 7}})
        report(outputs=dataset("s3://said/out", rows=len(rows), owners="crm", column_tags={"email": "pii"}))

    reports(["a-data-value", "another"])
