"""`URL COUNT NAME...`: a process for each name ingests COUNT DAG runs, and prints each that the store acknowledged."""

import multiprocessing
import os
import sys

import airflow_lineage_provider.store.migrations  # noqa: F401 (loaded once, so that the writers set off together)
from airflow_lineage_provider.store import Store
from tests.unit.store.pipelines import one_task, query


def events_of(name, day):
    """Writers share a job and a table, as workers do."""
    shared = one_task("shared", query("all", sources=["hub"]), day=day)
    return shared + one_task("t", query(f"{name}_{day}", "x <- hub.x"), dag_id=name, day=day)


def write(url, count, name):
    store = Store.open(url)
    for day in range(int(count)):
        store.ingest(events_of(name, day))
        os.write(1, f"{name} {day}\n".encode())


if __name__ == "__main__":
    url, count, first, *others = sys.argv[1:]
    for name in others:
        multiprocessing.get_context("fork").Process(target=write, args=(url, count, name)).start()
    write(url, count, first)
