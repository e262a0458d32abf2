"""`URL NAME COUNT`: ingests COUNT DAG runs, and prints the number of each once the store has acknowledged it."""

import sys

from airflow_lineage_provider.store import Store
from tests.unit.store.pipelines import one_task, query


def events_of(name, day):
    """Writers share a job and a table, as workers do."""
    shared = one_task("shared", query("all", sources=["hub"]), day=day)
    return shared + one_task("t", query(f"{name}_{day}", "x <- hub.x"), dag_id=name, day=day)


if __name__ == "__main__":
    url, name, count = sys.argv[1:]
    store = Store.open(url)
    for day in range(int(count)):
        store.ingest(events_of(name, day))
        print(day, flush=True)
