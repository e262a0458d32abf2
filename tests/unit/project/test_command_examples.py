"""Runs each page's `airflow-lineage` examples in order, and holds them to the output that the page shows."""

import argparse
import glob
import gzip
import importlib
import json
import re
import shlex
from pathlib import Path

import airflow  # noqa: F401  (here, or a command would set it up in a folder that is then deleted)
import pytest

from airflow_lineage_provider.cli.main import main
from airflow_lineage_provider.store import Store
from devtools.examples import EXAMPLES
from devtools.golden import golden_events
from devtools.processes import free_port
from tests.unit.project.test_docs import PAGES, blocks
from tests.unit.questions import shop

_EXAMPLE = re.compile(r"^\$ airflow-lineage (.*)\n((?:(?!\$ ).*\n)*)|^airflow-lineage (.*)", re.MULTILINE)
_SHOWN_FILE = re.compile(r"^`([\w-]+\.\w+)`.*:\n\n```\w+\n((?s:.*?))^```", re.MULTILINE)


def examples(page):
    """Each one's words, and its output if the page shows it."""
    found = (match for block in blocks(page, "", "sh", "bash", "console") for match in _EXAMPLE.finditer(block))
    return [(shlex.split(match[1] or match[3], comments=True), match[2]) for match in found]


def events_for(page):
    """The README asks about the example DAGs, whose recorded events have no times."""
    if page.name != "README.md":
        return shop.events()
    return [event | {"eventTime": f"2026-01-05T00:00:00.{at:03}Z"} for at, event in enumerate(golden_events())]


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_command_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path))
    monkeypatch.setenv("AIRFLOW_CONN_SHOP", f"postgres://127.0.0.1:{free_port()}/shop")
    store_url, events = f"sqlite:///{tmp_path}/lineage.db", events_for(page)
    with Store.open(store_url) as store:
        store.ingest(events)
    for name in ("dags", "dags_examples"):
        Path(name).symlink_to(EXAMPLES)
    Path("events.jsonl").write_text(json.dumps(events[0]))
    Path("archive").mkdir()
    Path("archive/old.json.gz").write_bytes(gzip.compress(json.dumps(events[1:3]).encode()))
    for name, text in _SHOWN_FILE.findall(page.read_text()):
        Path(name).write_text(text)

    for words, shown in examples(page):
        if words[0] in ("serve", "sender") or "--kafka" in words:  # they never end, and have tests of their own
            parser = argparse.ArgumentParser()
            importlib.import_module(f"airflow_lineage_provider.cli.{words[0]}").add_arguments(parser)
            assert parser.parse_known_args(words[1:])[1] == []
            continue
        if "--store" in words:
            words[words.index("--store") + 1] = store_url
        status = main([each for word in words for each in glob.glob(word) or [word]])  # noqa: PTH207 (as a shell does)
        output, error = capsys.readouterr()
        assert (status, error) == (0, ""), (words, output)
        assert output if shown is None else output == shown, words
