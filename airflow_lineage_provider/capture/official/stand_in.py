"""Gives Airflow a stand-in for the official plugin, whose import is slow and fails on a bare-URL transport.

This must happen before Airflow loads its plugins, while it may still be importing itself: import nothing here.
"""

from __future__ import annotations

import functools
import sys
from types import ModuleType
from typing import Any

PLUGIN_MODULE = "airflow.providers.openlineage.plugins.openlineage"
PLUGIN_NAME = "OpenLineageProviderPlugin"


def install() -> None:
    """Changes nothing where the official plugin is loaded already, or is not installed and so never asked for."""
    module = ModuleType(PLUGIN_MODULE, __doc__)
    vars(module)["__getattr__"] = _attribute
    sys.modules.setdefault(PLUGIN_MODULE, module)


@functools.cache
def _attribute(name: str) -> Any:
    if name != PLUGIN_NAME:
        raise AttributeError(f"module {PLUGIN_MODULE!r} has no attribute {name!r}")
    from airflow.plugins_manager import AirflowPlugin

    from airflow_lineage_provider.capture.official.macros import MACROS

    return type(name, (AirflowPlugin,), {"name": name, "macros": MACROS, "__module__": PLUGIN_MODULE})
