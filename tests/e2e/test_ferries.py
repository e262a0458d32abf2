"""A pipeline unlike the examples, against its true lineage in ferries.yml; then broken in three ways."""

import atexit
import contextlib
import gzip
import io
import shutil
import tempfile
from pathlib import Path

import pytest
import yaml

from airflow_lineage_provider.cli.main import main
from devtools.collector import dataset_names
from devtools.postgres import Postgres
from devtools.processes import wait_for

pytestmark = pytest.mark.airflow2

TRUTH = yaml.safe_load(Path(__file__).with_name("ferries.yml").read_text())
DAGS = ["ferries_intake", "ferries_model", "ferries_publish"]
BREAKS = [
    ("public.alerts", "ferries_intake.weather", ["404"]),
    ("web/prices.csv", "ferries_model.price_list", ['column "net" does not exist', "dropped net, added net_pence"]),
    ("board/cabins.json", "ferries_model.check_fares", ["FARE", "Failed checks on the way"]),
]
TABLES = """
    CREATE SCHEMA "Landing"; CREATE SCHEMA ops; CREATE SCHEMA fin;
    CREATE TABLE "Landing"."Bookings" (
        "BookingRef" text, "SailingId" int, "PassengerEmail" text, "Fare" text, "Extras" jsonb);
    CREATE TABLE "Landing".sailings (sailing_id int, vessel text, from_port text, to_port text, departed timestamp);
    CREATE TABLE "Landing".fuel (code text, litres numeric, price numeric);
    CREATE TABLE "Landing".weather (port text, report jsonb);
    CREATE TABLE ops.vessel (code text, name text, capacity int);
    CREATE TABLE ops.sailing (id int, vessel_code text, route text, departed_at timestamptz, pax int);
    CREATE TABLE ops.ticket (ref text PRIMARY KEY, sailing_id int, email text, fare numeric, cabin text);
    CREATE TABLE ops.crew (name text, rank text, last_year int);
    CREATE TABLE ops.former_crew (name text, left_in int);
    CREATE TABLE ops.warning (port text, gust int);
    CREATE TABLE fin.tariff (route text, net numeric, vat numeric);
    CREATE TABLE fin.price_list (route text, gross numeric);
    CREATE TABLE fin.fuel_cost (vessel text, cost numeric);
    CREATE TABLE public.ticket (decoy int);
"""
OBJECTS = {
    "met/oban.json": '{"gusts": [12, 41]}',
    "met/tiree.json": '{"gusts": [55]}',
    "fleet/vessels.tsv": "CL\tClansman\t638\n",
    "fleet/tariffs.csv": "oban-tiree,10,0.2\n",
    "fleet/crew.csv": "name,rank,last_year\nmorag,mate,2018\niain,master,2019\n",
}
FILES = {
    "in/sailings.csv": "1;cl;oban;tiree;2025-06-01 07:00\n",
    "in/fuel.csv": "code,litres,price\nCL,900,0.7\n",
    "in/notice.txt": "No sailings on Sunday\n",
    "bin/load.sh": r"""#!/usr/bin/env bash
set -euo pipefail
HERE="$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)"
TABLE=${1:?usage: load.sh TABLE}
log() { echo "[$(date +%T)] $*" >&2; }
run_sql() { psql -X -v ON_ERROR_STOP=1 "$@"; }

CLEAN=$(mktemp)
trap 'rm -f "$CLEAN"' EXIT
log "loading $TABLE"
sed -e 1d -e 's/\r$//' "$HERE/../in/$TABLE.csv" > "$CLEAN"
run_sql -c "TRUNCATE \"Landing\".$TABLE" -c "\\copy \"Landing\".$TABLE FROM '$CLEAN' CSV"
""",
    "fuel.sql": r"""\echo Costing fuel
CREATE TEMP TABLE BURNT ON COMMIT DROP AS
SELECT CODE, SUM(LITRES * PRICE) * :duty AS COST FROM "Landing".FUEL GROUP BY CODE;
TRUNCATE FUEL_COST;
INSERT INTO FUEL_COST SELECT NAME, COST FROM BURNT JOIN VESSEL USING (CODE);
""",
}


def airflow_settings(postgres, s3):
    ferries, bi = postgres.create_database("ferries"), postgres.create_database("ferries_bi")
    ferries.execute(TABLES)
    bi.execute("CREATE TABLE costs (ship text, pounds numeric); CREATE TABLE alerts (place text, knots int)")
    s3.client().create_bucket(Bucket="ferries")
    for key, text in OBJECTS.items():
        s3.client().put_object(Bucket="ferries", Key=key, Body=text.encode())
    work = Path(tempfile.mkdtemp(prefix="lineage-ferries-")).resolve()
    atexit.register(shutil.rmtree, work)
    for folder in ("in", "out", "bin"):
        (work / folder).mkdir()
    for name, text in FILES.items():
        (work / name).write_text(text)
    (work / "bin/load.sh").chmod(0o755)
    bookings = b"ref,sailing,email,fare,extras\nB1,1,Ann@example.com,12,{}\n"
    (work / "in/bookings.csv.gz").write_bytes(gzip.compress(bookings))
    return {
        "FERRIES_DIR": str(work),
        "FERRIES_URL": ferries.url,
        "AIRFLOW_CONN_FERRIES": f"{ferries.connection_uri}?options=-c%20search_path%3Dops,public",
        "AIRFLOW_CONN_FERRIES_BI": bi.connection_uri,
    }


@pytest.fixture(scope="module")
def found(airflow, collector, run_dags, postgres):
    """Each task's datasets, direct column edges and gaps, spelled as in ferries.yml."""
    for dag_id in DAGS:
        assert run_dags(dag_id) == ["success"], airflow.task_states(dag_id)
    spellings = {
        f"{postgres.namespace}/ferries.": "",
        f"{postgres.namespace}/ferries_bi.": "bi:",
        f"file{airflow.environment['FERRIES_DIR']}/": "./",
    }

    def short(name):
        return next((to + name.removeprefix(at) for at, to in spellings.items() if name.startswith(at)), name)

    def name_of(dataset):
        return short(f"{dataset['namespace']}/{dataset['name'].lstrip('/')}")

    def lineage_of(job):
        ends = [run[-1] for run in collector.runs(job) if run[-1]["eventType"] == "COMPLETE"]
        return {
            "reads": {short(name) for end in ends for name in dataset_names(end, "inputs")},
            "writes": {short(name) for end in ends for name in dataset_names(end, "outputs")},
            "columns": {
                (f"{name_of(output)}.{column}", f"{name_of(source)}.{source['field']}")
                for end in ends
                for output in end["outputs"]
                for column, field in output["facets"].get("columnLineage", {}).get("fields", {}).items()
                for source in field["inputFields"]
                if any(step["type"] == "DIRECT" for step in source["transformations"])
            },
            "gaps": [
                error["errorMessage"]
                for end in ends
                for error in end["run"]["facets"].get("extractionError", {}).get("errors", [])
            ],
        }

    return {job: lineage_of(job) for job in TRUTH}


@pytest.mark.parametrize("job", TRUTH)
def test_a_task_has_its_true_lineage(found, job):
    truth, lineage = TRUTH[job], found[job]
    edges = {(column, source) for column, sources in truth.get("columns", {}).items() for source in sources}
    true = {"reads": set(truth["reads"]), "writes": set(truth.get("writes", [])), "columns": edges}
    assert lineage == {**true, "gaps": []}


def test_the_failed_try_has_only_what_it_did(found, collector):
    first, second = collector.runs("ferries_intake.vessels")
    assert (first[-1]["eventType"], second[-1]["eventType"]) == ("FAIL", "COMPLETE")
    assert dataset_names(first[-1], "inputs") == {"s3://ferries/fleet/vessels.tsv"}
    assert dataset_names(first[-1], "outputs") == set()


@pytest.fixture(scope="module")
def store_url(found, airflow, collector, wait_for_events, postgres, s3_session):
    """The store, after a second run with a missing file, a renamed column and a negative fare."""
    s3_session.client().delete_object(Bucket="ferries", Key="met/oban.json")
    Postgres(postgres.port, "ferries").execute(
        "ALTER TABLE fin.tariff RENAME net TO net_pence; INSERT INTO ops.ticket (ref, fare) VALUES ('B2', -12)"
    )
    for dag_id in DAGS[:2]:
        airflow.trigger(dag_id, "broken")
    assert [wait_for_events(dag_id) for dag_id in DAGS[:2]] == ["failed", "failed"]
    url = airflow.environment["AIRFLOW__LINEAGE_PROVIDER__STORE_URL"]
    runs = [collector.last(dag_id)["run"]["runId"] for dag_id in DAGS[:2]]
    wait_for(lambda: all("failed" in ask("run", run, "--store", url) for run in runs), "the store to catch up", 60)
    return url


def ask(*words):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        main(list(words))
    return " ".join(printed.getvalue().split())


@pytest.mark.parametrize(("stale", "task", "words"), BREAKS)
def test_why_finds_the_cause(store_url, stale, task, words):
    answer = ask("why", stale, "--store", store_url)
    assert f"Cause: {task} failed" in answer
    assert [each for each in words if each not in answer] == []


@pytest.fixture(scope="module")
def page(airflow, store_url):
    pytest.importorskip("airflow.api_fastapi")
    from devtools.browser import PATIENCE_MS, chromium

    login = {"Authorization": f"Bearer {airflow.login('admin')}"}
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1600, "height": 900}, extra_http_headers=login)
        page.set_default_timeout(PATIENCE_MS)
        yield page


@pytest.mark.parametrize(("stale", "task", "words"), BREAKS)
def test_the_page_finds_the_cause(airflow, page, stale, task, words):
    from devtools.browser import search, settle
    from tests.unit.page.looking import listed

    page.goto(f"{airflow.url}/lineage/")
    settle(page)
    search(page, stale)
    page.get_by_role("button", name="Why is this stale?").click()
    cause = listed(page, "Causes")[0]
    assert cause.startswith(task.partition(".")[2])
    assert words[0] in cause
