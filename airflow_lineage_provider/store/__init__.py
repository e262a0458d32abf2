"""The lineage store: OpenLineage events from any producer, the graph that follows from them, and questions on it."""

from airflow_lineage_provider.store.graph import Graph
from airflow_lineage_provider.store.store import IngestReport, Refusal, Store

__all__ = ["Graph", "IngestReport", "Refusal", "Store"]
