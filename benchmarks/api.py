"""Ingest by HTTP and from a file, beside the store's own rate, and Marquez's read routes on 10,000 datasets."""

from __future__ import annotations

import json
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

import requests

from airflow_lineage_provider.cli.main import main as command
from airflow_lineage_provider.ingest.loader import collect_garbage_less_often
from airflow_lineage_provider.store import Store
from airflow_lineage_provider.store.database import chunks
from benchmarks import synthetic
from devtools.processes import free_port, running

DATASETS = 10_000
_TABLE = f"{synthetic.NAMESPACE}:{synthetic.table_name(500)}"
READS = (
    "namespaces",
    "jobs",
    f"namespaces/{quote(synthetic.NAMESPACE, safe='')}/datasets",
    "search?q=t50",
    "events/lineage",
    f"lineage?nodeId=dataset:{_TABLE}&depth=2",
    f"lineage?nodeId=dataset:{_TABLE}",
    f"column-lineage?nodeId=dataset:{_TABLE}",
)


def seconds(function: Callable[..., object], arguments: Iterable[object]) -> float:
    start = time.perf_counter()
    for argument in arguments:
        function(argument)
    return time.perf_counter() - start


def measure(folder: Path, url: str) -> None:
    session = requests.Session()
    session.trust_env = False
    session.mount("http://", requests.adapters.HTTPAdapter(pool_maxsize=16))
    events = list(synthetic.daily_runs(tasks=500, days=5))
    lines = [json.dumps(event) for event in events]
    (folder / "events.jsonl").write_text("\n".join(lines))

    def post(body: str) -> None:
        path = "lineage/batch" if body.startswith("[") else "lineage"
        session.post(f"{url}/{path}", body, headers={"Content-Type": "application/json"}).raise_for_status()

    def post_at_once(bodies: list[str]) -> None:
        with ThreadPoolExecutor(16) as pool:
            list(pool.map(post, bodies))

    collect_garbage_less_often()
    with Store.open(f"sqlite:///{folder}/direct.db") as store:
        direct = len(events) / seconds(store.ingest, chunks(events, 500))
    from_file = ["ingest", f"{folder}/events.jsonl", "--store", f"sqlite:///{folder}/file.db"]
    rates = {
        "Store.ingest, batches of 500": direct,
        "ingest FILE": len(events) / seconds(command, [from_file]),
        "HTTP, batches of 500": 3500 / seconds(post, [f"[{','.join(batch)}]" for batch in chunks(lines[:3500], 500)]),
        "HTTP, one event a request": 500 / seconds(post, lines[3500:4000]),
        "the same from 16 clients": 1000 / seconds(post_at_once, [lines[4000:]]),
    }
    print("Events of 7 KB a second, into SQLite (target: 1,000 in batches; Marquez is reported to struggle at 167)")
    for name, rate in rates.items():
        print(f"{name:32} {rate:8.0f} {rate / direct:6.2f}x")

    with Store.open(f"sqlite:///{folder}/served.db") as store:
        synthetic.fill(store, DATASETS)
    print(f"Reads on {DATASETS:,} datasets, in ms")
    for path in READS:
        best = min(seconds(lambda each: session.get(each).raise_for_status(), [f"{url}/{path}"]) for _ in range(3))
        print(f"{best * 1000:8.0f}  {path}")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        port, program = free_port(), Path(sys.executable).with_name("airflow-lineage")
        serve = [program, "serve", "--port", str(port), "--store", f"sqlite:///{name}/served.db"]
        with running(serve, Path(name, "log"), port):
            url = f"http://127.0.0.1:{port}/api/v1"
            requests.get(f"{url}/jobs").raise_for_status()
            measure(Path(name), url)


if __name__ == "__main__":
    main()
