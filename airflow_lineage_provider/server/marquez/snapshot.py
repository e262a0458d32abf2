"""One request's view of the store, and the look-ups that all of Marquez's answers share."""

from __future__ import annotations

import uuid
from collections.abc import Collection
from typing import Any, NamedTuple

import msgspec
from fastapi import HTTPException
from sqlalchemy import Table, func, select
from sqlalchemy.engine import Connection

from airflow_lineage_provider.model import Json
from airflow_lineage_provider.store.database import among, rows_among
from airflow_lineage_provider.store.event import DATASET_EVENT
from airflow_lineage_provider.store.ids import id_of
from airflow_lineage_provider.store.shape import Shape
from airflow_lineage_provider.store.tables import datasets, jobs, shapes, uses
from airflow_lineage_provider.store.times import to_datetime

IS_JOB = jobs.c.kind != DATASET_EVENT
"""The store files an event about a dataset alone under a job of that name."""


class Page(NamedTuple):
    limit: int
    offset: int


class Snapshot:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._shapes: dict[int, Shape] = {}
        self._names: dict[int, Json] = {}

    def all(self, query: Any) -> list[Any]:
        return list(self.connection.execute(query).all())

    def among(self, query: Any, column: Any, keys: Collection[Any]) -> list[Any]:
        return rows_among(self.connection, query.where(among(column)), keys)

    def page(self, query: Any, page: Page) -> tuple[list[Any], int]:
        """The page's rows, and how many there are in all."""
        total = self.all(select(func.count()).select_from(query.order_by(None).subquery()))[0][0]
        return self.all(query.limit(page.limit).offset(page.offset)), total

    def find(self, table: Table, namespace: str, name: str) -> int | None:
        query = select(table.c.id).where(table.c.id == id_of(namespace, name))
        return self.connection.execute(query.where(IS_JOB) if table is jobs else query).scalar()

    def require(self, table: Table, namespace: str, name: str) -> int:
        found = self.find(table, namespace, name)
        if found is None:
            raise not_found(f"{'Job' if table is jobs else 'Dataset'} {name!r} in namespace {namespace!r}")
        return found

    def dataset_names(self, ids: Collection[int]) -> dict[int, Json]:
        query = select(datasets.c.id, datasets.c.namespace, datasets.c.name)
        for row in self.among(query, datasets.c.id, {each for each in ids if each not in self._names}):
            self._names[row.id] = {"namespace": row.namespace, "name": row.name}
        return self._names

    def shapes(self, ids: Collection[int]) -> dict[int, Shape]:
        missing = {each for each in ids if each not in self._shapes}
        for row in self.among(select(shapes.c.id, shapes.c.body), shapes.c.id, missing):
            self._shapes[row.id] = msgspec.json.decode(row.body, type=Shape)
        return {each: self._shapes[each] for each in sorted(ids)}

    def shapes_of_jobs(self, job_ids: Collection[int]) -> list[Shape]:
        rows = self.among(select(shapes.c.id).where(shapes.c.is_current), shapes.c.job_id, job_ids)
        return list(self.shapes({row.id for row in rows}).values())

    def shapes_using(self, dataset_ids: Collection[int], *roles: str) -> list[Shape]:
        """The current shapes that have one of these datasets in one of these roles."""
        query = select(shapes.c.id).join(uses, uses.c.shape_id == shapes.c.id)
        rows = self.among(query.where(shapes.c.is_current, uses.c.role.in_(roles)), uses.c.dataset_id, dataset_ids)
        return list(self.shapes({row.id for row in rows}).values())


def not_found(what: str) -> HTTPException:
    return HTTPException(404, f"{what} not found.")


def iso(micros: int | None) -> str | None:
    return None if micros is None else to_datetime(micros).isoformat().replace("+00:00", "Z")


def version_of(owner_id: int, key: int | None) -> str:
    """Marquez names versions by UUID. Ours holds a dataset's id and the writing run's key, or a job's and a shape's."""
    return str(uuid.UUID(int=owner_id << 64 | (key or 0)))
