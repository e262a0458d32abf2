"""The lineage page: its answers, the routes that give them, and the export that holds them in one file."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from airflow_lineage_provider.server.page.routes import page_router

__all__ = ["page_router"]


def __getattr__(name: str) -> Any:
    """The export works without FastAPI, so the routes load only when asked for."""
    if name != "page_router":
        raise AttributeError(name)
    from airflow_lineage_provider.server.page.routes import page_router

    return page_router
