import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.airflow2

LOAD = """
import sys, threading
import airflow.plugins_manager
before, threads = set(sys.modules), threading.active_count()
from airflow_lineage_provider.capture.plugin import LineageProviderPlugin
LineageProviderPlugin.on_load()
print(len(LineageProviderPlugin.listeners), threading.active_count() - threads)
print(*{name.partition(".")[0] for name in set(sys.modules) - before})
"""


def load_plugin(home, **variables):
    environment = {**os.environ, "AIRFLOW_HOME": str(home), **variables}
    output = subprocess.check_output([sys.executable, "-c", LOAD], env=environment, text=True)
    counts, packages = output.splitlines()[-2:]
    return counts, set(packages.split())


def test_loading_the_plugin_imports_nothing_heavy_and_starts_nothing(tmp_path):
    counts, packages = load_plugin(tmp_path, AIRFLOW__OPENLINEAGE__TRANSPORT="http://127.0.0.1:9")
    assert counts == "1 0"
    assert "airflow_lineage_provider" in packages
    assert not packages & {"sqlglot", "openlineage", "sqlalchemy", "fastapi", "requests", "rich", "psycopg2", "psycopg"}
    assert not (tmp_path / "lineage-outbox").exists()


def test_with_several_hosts_and_no_destination_no_listener_is_registered(tmp_path):
    counts, _ = load_plugin(tmp_path, AIRFLOW__CORE__EXECUTOR="KubernetesExecutor")
    assert counts == "0 0"
