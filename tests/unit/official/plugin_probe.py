"""Loads Airflow's plugins in a new process, in the order given as its argument, and prints what came of it."""

import contextlib
import importlib
import json
import sys

from airflow import __version__, plugins_manager
from airflow.providers_manager import ProvidersManager

OFFICIAL = "airflow.providers.openlineage"

ProvidersManager().initialize_providers_configuration()  # as every Airflow command does first
if sys.argv[1] == "official first":
    del sys.modules[f"{OFFICIAL}.plugins.openlineage"]
    importlib.import_module(f"{OFFICIAL}.plugins.openlineage")
elif sys.argv[1] == "operators first":
    importlib.import_module("airflow.providers.amazon.aws.operators.glue")

plugins_manager.integrate_macros_plugins()
listeners = importlib.import_module("airflow.listeners.listener").get_listener_manager().pm.get_plugins()
found = {
    "listeners": [type(each).__name__ for each in listeners],
    "official is loaded": f"{OFFICIAL}.plugins.listener" in sys.modules,
}

ti = importlib.import_module("tests.unit.official.views").task_instance()
macros = importlib.import_module("airflow.macros" if __version__[0] == "2" else "airflow.sdk.execution_time.macros")
found["macro"] = macros.OpenLineageProviderPlugin.lineage_parent_id(ti)
if sys.argv[1] == "operators first":
    glue = sys.modules["airflow.providers.amazon.aws.operators.glue"]
    found["glue"] = glue.inject_transport_information_into_glue_arguments({}, {"ti": ti})["--conf"]
    with contextlib.suppress(ImportError):
        client = importlib.import_module(f"{OFFICIAL}.plugins.listener").get_openlineage_listener().adapter
        found["official client"] = client.get_or_create_openlineage_client().transport.url
print(json.dumps(found))
