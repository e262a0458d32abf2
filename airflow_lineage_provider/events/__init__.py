"""Lineage to OpenLineage events. Pure: the same record always gives the same plain dicts."""

from airflow_lineage_provider.events.build import build_events
from airflow_lineage_provider.events.shedding import shed

__all__ = ["build_events", "shed"]
