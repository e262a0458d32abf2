"""With this folder on PYTHONPATH, Airflow runs as if only the official provider had a plugin.

The package itself stays importable, since DAGs may import `declare` and `extractor` from it.
"""

import sys
import types

for _name, _attributes in {
    "capture.official.stand_in": {"install": lambda: None},
    "capture.plugin": {"LineageProviderPlugin": None},
    "capture.cluster_policy": {},
}.items():
    _module = types.ModuleType(f"airflow_lineage_provider.{_name}")
    vars(_module).update(_attributes)
    sys.modules[_module.__name__] = _module
