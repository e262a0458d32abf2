"""Airflow's real plugin loader, with the official provider installed (Airflow 3) and without it (2.11)."""

import importlib.util
import json
import os
import subprocess
import sys

import pytest

from airflow_lineage_provider.capture.official import macros
from airflow_lineage_provider.capture.official.coexistence import _with_parent
from devtools.processes import ROOT, free_port
from tests.unit.official.views import DAG_RUN, TASK_RUN, task_instance

pytestmark = pytest.mark.airflow2

HAS_OFFICIAL = importlib.util.find_spec("airflow.providers.openlineage") is not None
URL = f"http://127.0.0.1:{free_port()}"
ELSEWHERE = {"parentJobNamespace": "other", "parentJobName": "a.b", "parentRunId": DAG_RUN.replace("c40", "000")}


def load_plugins(order, **options):
    variables = {f"AIRFLOW__OPENLINEAGE__{name.upper()}": value for name, value in options.items()}
    command = [sys.executable, "-m", "tests.unit.official.plugin_probe", order]
    done = subprocess.run(command, env=os.environ | variables, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Failed to import plugin" not in done.stdout + done.stderr
    found = json.loads(done.stdout.splitlines()[-1])
    assert found.pop("macro") == f"default/d.t/{TASK_RUN}"
    return found


def test_only_our_listener_hears_and_the_official_one_is_never_imported():
    assert load_plugins("as found", transport=URL) == {"listeners": ["LineageListener"], "official is loaded": False}


@pytest.mark.skipif(not HAS_OFFICIAL, reason="needs the official provider")
def test_an_official_plugin_that_loaded_first_is_silenced():
    found = load_plugins("official first", transport=json.dumps({"type": "http", "url": URL}))
    assert found == {"listeners": ["LineageListener"], "official is loaded": True}


def test_a_bare_url_reaches_operators_imported_earlier_and_the_official_library():
    found = load_plugins("operators first", transport=URL)
    assert f"spark.openlineage.transport.url={URL} " in found["glue"]
    assert found.get("official client") == (URL if HAS_OFFICIAL else None)


def test_macros_still_render_when_lineage_is_disabled():
    assert load_plugins("as found", transport=URL, disabled="True")["listeners"] == []


@pytest.mark.parametrize("conf", [None, {"openlineage": ELSEWHERE}, {"openlineage": {"parentJobName": "half"}}])
def test_each_macro_gives_what_the_official_one_does(conf):
    official = pytest.importorskip("airflow.providers.openlineage.plugins.macros")
    ti = task_instance(conf)
    ti.get_template_context = dict
    assert {macro.__name__ for macro in macros.MACROS} == {name for name in vars(official) if name[:8] == "lineage_"}
    for macro in macros.MACROS:
        arguments = [ti][: macro.__code__.co_argcount]
        assert macro(*arguments) == getattr(official, macro.__name__)(*arguments)


def test_a_triggered_run_gets_the_task_as_its_parent_unless_the_author_named_one():
    conf = _with_parent({"day": 1, "openlineage": {"note": "x"}}, task_instance({"openlineage": ELSEWHERE}))
    assert conf["day"] == 1
    assert conf["openlineage"].items() >= {"note": "x", "parentRunId": TASK_RUN, "rootParentJobName": "a.b"}.items()
    for kept in ({"openlineage": ELSEWHERE}, {"openlineage": "text"}, ["a list"]):
        assert _with_parent(kept, task_instance()) is kept
