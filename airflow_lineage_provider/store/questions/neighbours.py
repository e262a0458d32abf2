"""The steps next to a dataset or a job, a page at a time."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from airflow_lineage_provider.store.graph import ROLES, Direction, Graph
from airflow_lineage_provider.store.shape import Shape


class Hop(NamedTuple):
    """With no source or no target, the job only writes or only reads. With no job, the target is a view."""

    source: int | None
    job_id: int | None
    target: int | None


class Neighbours(NamedTuple):
    hops: list[Hop]
    total: int
    """How many jobs lie on that side, on all pages."""


def hops_of(shape: Shape) -> list[Hop]:
    """An output of unknown sources gets no hop from each input, which would be false and quadratic:
    the inputs lead to the job, and the job leads to the output.
    """
    outputs, feeding = set(shape.outputs), set()
    hops = []
    for target, sources in shape.sources.items():
        job_id = shape.job_id if target in outputs else None
        hops += [Hop(source, job_id, target) for source in sources]
        if job_id:
            feeding.update(sources)
    hops += [Hop(None, shape.job_id, target) for target in shape.outputs if not shape.sources.get(target)]
    if not shape.is_jobless:
        has_open_output = not outputs <= shape.sources.keys()
        hops += [Hop(key, shape.job_id, None) for key in shape.inputs if has_open_output or key not in feeding]
    return hops


def neighbours(
    graph: Graph, dataset_ids: Iterable[int], direction: Direction, limit: int, offset: int = 0
) -> dict[int, Neighbours]:
    """For each dataset, the hops of up to `limit` of its writers or readers. Only their shapes are read.

    A hop through a job whose sources are unknown stops at the job; `job_hops` has its other side.
    """
    pages, totals = {}, {}
    for key, uses in graph.uses(dataset_ids).items():
        ahead = [use for use in uses if use.role in ROLES[direction]]
        job_ids = sorted({use.job_id for use in ahead})
        shown = set(job_ids[offset : offset + limit])
        pages[key], totals[key] = [use.shape_id for use in ahead if use.job_id in shown], len(job_ids)
    shapes = graph.shapes(shape_id for page in pages.values() for shape_id in page)
    found = {}
    for key, page in pages.items():
        hops = (hop for shape_id in page for hop in hops_of(shapes[shape_id]))
        on_that_side = (hop for hop in hops if key == (hop.target if direction == "upstream" else hop.source))
        found[key] = Neighbours(list(dict.fromkeys(on_that_side)), totals[key])
    return found


def job_hops(graph: Graph, job_ids: Iterable[int] | None = None) -> dict[int, list[Hop]]:
    """The hops of these jobs or of all, those of the views that they read included."""
    shapes = graph.shapes_of_jobs(None if job_ids is None else list(job_ids))
    return {key: list(dict.fromkeys(hop for each in group for hop in hops_of(each))) for key, group in shapes.items()}
