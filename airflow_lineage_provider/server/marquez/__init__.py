"""Marquez's read routes over the store, so that scripts and clients written for Marquez work unchanged."""

from airflow_lineage_provider.server.marquez.routes import KeepEncodedSlashes, marquez_router

__all__ = ["KeepEncodedSlashes", "marquez_router"]
