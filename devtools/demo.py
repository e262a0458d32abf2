"""`make demo`: runs dags_examples/ on a real Airflow with nothing set, then asks the store some questions."""

from __future__ import annotations

import argparse
import contextlib
import json
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

from rich.console import Console
from rich.table import Table

from devtools.airflow import PASSWORDS, Airflow, airflow_home, start_components
from devtools.collector import Event
from devtools.examples import EXAMPLE_DAGS, EXAMPLES, prepare_examples
from devtools.postgres import postgres_server
from devtools.processes import exit_on_sigterm, wait_for
from devtools.s3 import s3_server

QUESTIONS = {
    "What breaks if I drop this column?": ["impact", "raw.customers.email"],
    "Why is this table stale?": ["why", "mart.revenue"],
    "Where did personal data go?": ["pii"],
}
console = Console(highlight=False, markup=False)


def run_dag(airflow: Airflow, dag_id: str) -> None:
    shown: set[str] = set()

    def show_progress() -> bool:
        states = airflow.task_states(dag_id)
        for task_id, state in states.items():
            if state in ("success", "failed", "upstream_failed") and task_id not in shown:
                shown.add(task_id)
                console.print(f"  {dag_id}.{task_id}: {state}", style="green" if state == "success" else "red")
        return bool(states) and shown == set(states)

    airflow.unpause(dag_id)
    wait_for(show_progress, f"the tasks of {dag_id}", 600, 0.3)
    if airflow.wait_for_dag(dag_id) != "success":
        failed = [task_id for task_id, state in airflow.task_states(dag_id).items() if state == "failed"]
        sys.exit(f"{dag_id} should have succeeded.\n{airflow.task_log(dag_id, failed[0])[-3000:]}")


def stored_ends(airflow: Airflow) -> list[Event]:
    """The terminal events in the default store, once there is one for each task and DAG."""
    owed = sum(len(airflow.task_states(dag_id)) + 1 for dag_id in EXAMPLE_DAGS)
    with contextlib.closing(sqlite3.connect(airflow.home / "lineage.db")) as store:
        rows = store.execute("SELECT body FROM lineage_events WHERE type != 'START' ORDER BY at").fetchall()
    return [json.loads(body) for (body,) in rows] if len(rows) >= owed else []


def lineage_table(events: list[Event]) -> Table:
    def short(dataset: Event) -> str:
        is_table = dataset["namespace"].startswith("postgres")
        return dataset["name"].removeprefix("shop.") if is_table else f"{dataset['namespace']}/{dataset['name']}"

    table = Table(box=None, header_style="bold", pad_edge=False)
    for heading in ("Task", "Read", "Wrote", "Columns"):
        table.add_column(heading, overflow="fold")
    for event in events:
        inputs, outputs = event.get("inputs", []), event.get("outputs", [])
        if inputs or outputs:
            columns = sum(len(each["facets"].get("columnLineage", {}).get("fields", ())) for each in outputs)
            name = event["job"]["name"].partition(".")[2] + " (failed)" * (event["eventType"] == "FAIL")
            table.add_row(name, "\n".join(map(short, inputs)), "\n".join(map(short, outputs)), str(columns or ""))
    return table


def offer_page(airflow: Airflow) -> None:
    console.rule("The page")
    if sys.stdin.isatty():
        console.print(f"Open {airflow.url}/plugin/lineage and log in as admin with the password {PASSWORDS['admin']}.")
        with contextlib.suppress(EOFError):
            input("Press Enter to stop everything and clean up. ")
    else:
        console.print("Run `make demo` in a terminal, and Airflow stays up for you to explore its Lineage page.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep-store", type=Path, metavar="FILE", help="copy the SQLite store here at the end")
    args = parser.parse_args()
    with contextlib.ExitStack() as stack:
        console.print("Starting PostgreSQL, an S3 server and Airflow on 127.0.0.1 ...")
        postgres, s3 = stack.enter_context(postgres_server()), stack.enter_context(s3_server())
        airflow = stack.enter_context(airflow_home(postgres, [EXAMPLES], prepare_examples(postgres, s3)))
        start_components(airflow)
        console.print("Running dags_examples/ (stage_refunds fails on purpose) ...")
        for dag_id in EXAMPLE_DAGS:
            run_dag(airflow, dag_id)
        console.rule("The lineage that arrived")
        console.print(lineage_table(wait_for(lambda: stored_ends(airflow), "the last events", 60)))
        for question, arguments in QUESTIONS.items():
            console.rule(question)
            console.print(f"$ airflow-lineage {' '.join(arguments)}\n", style="bold")
            subprocess.run([airflow.venv / "bin" / "airflow-lineage", *arguments], env=airflow.environment, check=True)
        if args.keep_store:
            with contextlib.closing(sqlite3.connect(airflow.home / "lineage.db")) as store:
                store.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            shutil.copy(airflow.home / "lineage.db", args.keep_store)
        offer_page(airflow)


if __name__ == "__main__":
    exit_on_sigterm()
    with contextlib.suppress(KeyboardInterrupt):
        main()
