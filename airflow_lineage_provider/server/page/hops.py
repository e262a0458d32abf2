"""The steps on one side of a dataset, a job or a DAG: those of up to `limit` jobs, and up to `limit` of each."""

from __future__ import annotations

from collections.abc import Iterable

from sqlalchemy import select

from airflow_lineage_provider.server.page.keys import dag_in, dataset_key, ids_in, job_key
from airflow_lineage_provider.server.page.shapes import Direction, Hop, Reach
from airflow_lineage_provider.store.graph import ROLES, Graph
from airflow_lineage_provider.store.questions.links import Link, Node, Wiring
from airflow_lineage_provider.store.shape import Shape
from airflow_lineage_provider.store.tables import jobs

_ROLES = {"up": ROLES["upstream"], "down": ROLES["downstream"]}


def hops_around(graph: Graph, reaches: list[Reach]) -> list[list[Hop]]:
    graph.uses(ids_in((reach.id for reach in reaches), "dataset"))  # one read for all
    return [list(dict.fromkeys(_hops(graph, reach))) for reach in reaches]


def jobs_next_to(graph: Graph, dataset_id: int, direction: Direction) -> dict[int | None, list[int]]:
    """The shapes of its writers or readers, by job. Under None are those that only define a view."""
    found: dict[int | None, list[int]] = {}
    for use in graph.uses([dataset_id])[dataset_id]:
        # An event about a dataset is filed under a job of the dataset's name, and so of its id.
        if use.role in _ROLES[direction] and (use.job_id, use.role) != (dataset_id, "input"):
            found.setdefault(use.job_id if use.role in ("input", "output") else None, []).append(use.shape_id)
    return found


def count_neighbours(graph: Graph, dataset_id: int, direction: Direction) -> int:
    """Each job counts as one, and so do all the steps that have no job."""
    job_ids = jobs_next_to(graph, dataset_id, direction)
    return len(job_ids) + bool(None not in job_ids and _namesake_hops(graph, dataset_id, direction))


def jobs_of_dag(graph: Graph, dag_id: str) -> list[int]:
    query = select(jobs.c.id).where(jobs.c.dag_id == dag_id, jobs.c.dag_id != "", graph.is_visible)
    return [row.id for row in graph.rows(query.order_by(jobs.c.name))]


def _hops(graph: Graph, reach: Reach) -> Iterable[Hop]:
    for key in ids_in([reach.id], "dataset"):
        yield from _namesake_hops(graph, key, reach.direction)
        by_job = jobs_next_to(graph, key, reach.direction)
        chosen = sorted(by_job, key=lambda job_id: job_id or 0)[: reach.limit]
        shapes = graph.shapes(shape_id for job_id in chosen for shape_id in by_job[job_id])
        for job_id in chosen:
            hops = (hop for each in by_job[job_id] for hop in _through(Wiring(shapes[each]), key, reach.direction))
            yield from _first((hop for hop in hops if (hop[1] is None) == (job_id is None)), reach.limit)
    for own in graph.shapes_of_jobs(ids_in([reach.id], "job")).values():
        if reach.direction == "up":
            yield from _first(((dataset_key(k), reach.id, None, False) for s in own for k in s.inputs), reach.limit)
        else:
            yield from _first(((None, reach.id, dataset_key(k), False) for s in own for k in s.outputs), reach.limit)
    if dag_id := dag_in(reach.id):
        by_task = graph.shapes_of_jobs(jobs_of_dag(graph, dag_id))
        for job_id in sorted(by_task)[: reach.limit]:
            yield from _first((hop for shape in by_task[job_id] for hop in _all_hops(shape)), reach.limit)


def _through(wiring: Wiring, dataset_id: int, direction: Direction) -> list[Hop]:
    links = wiring.upstream(Node(dataset_id)) if direction == "up" else wiring.downstream(Node(dataset_id))
    return [_hop(link, direction) for link in links]


def _hop(link: Link, direction: Direction) -> Hop:
    near, far = dataset_key(link.start.dataset), dataset_key(link.end.dataset) if link.end else None
    job, is_guess = None if link.job_id is None else job_key(link.job_id), link.certainty == "possible"
    return (far, job, near, is_guess) if direction == "up" else (near, job, far, is_guess)


def _all_hops(shape: Shape) -> Iterable[Hop]:
    wiring = Wiring(shape)
    for key in shape.outputs:
        yield from _through(wiring, key, "up")
    for key in shape.inputs:
        yield from _through(wiring, key, "down")


def _namesake_hops(graph: Graph, dataset_id: int, direction: Direction) -> list[Hop]:
    """Data that goes by two names flows from the one that is written to the one that is only read."""
    others = sorted(graph.namesakes([dataset_id]).get(dataset_id, ()))
    pairs = [(other, dataset_id) if direction == "up" else (dataset_id, other) for other in others]
    return [
        (dataset_key(source), None, dataset_key(target), False)
        for source, target in pairs
        if jobs_next_to(graph, source, "up") and not jobs_next_to(graph, target, "up")
    ]


def _first(hops: Iterable[Hop], limit: int) -> list[Hop]:
    found: dict[Hop, None] = {}
    for hop in hops:
        found[hop] = None
        if len(found) == limit:
            break
    return list(found)
