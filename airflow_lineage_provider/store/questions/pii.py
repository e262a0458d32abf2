"""Where personal data has flowed. Only values count: a column that filters or joins leaves none behind."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Collection, Iterable
from typing import Literal, NamedTuple

from sqlalchemy import or_

from airflow_lineage_provider.model import Tag
from airflow_lineage_provider.store.database import among
from airflow_lineage_provider.store.graph import Graph
from airflow_lineage_provider.store.ids import id_of
from airflow_lineage_provider.store.questions.links import Link, Node
from airflow_lineage_provider.store.questions.trace import Trace, Tracer
from airflow_lineage_provider.store.tables import shapes, tagged, uses

Exposure = Literal["clear", "possible", "masked"]
EXPOSURES: tuple[Exposure, ...] = ("clear", "possible", "masked")
"""By the grade of a path. Of several paths to one place, the one that shows the most counts."""

PII_TAG = "pii"
USUAL_NAMES = (
    *("email", "*_email", "email_address", "phone", "*_phone", "phone_number", "ssn", "social_security_number"),
    *("first_name", "last_name", "full_name", "date_of_birth", "birth_date", "birthdate", "street_address"),
    *("ip_address", "passport_number", "card_number", "credit_card*", "iban"),
)
_DENIALS = {"false", "no", "0", "none"}


class Source(NamedTuple):
    node: Node
    found_by: Literal["tag", "name", "request"]
    trace: Trace
    """Its grades index `EXPOSURES`."""


def is_personal(tag: Tag) -> bool:
    return tag.key.lower() == PII_TAG and tag.value.lower() not in _DENIALS


def by_exposure(link: Link) -> int | None:
    if link.certainty == "indirect":
        return None
    return EXPOSURES.index("masked" if link.masking else "possible" if link.certainty == "possible" else "clear")


def pii(
    graph: Graph,
    tags: Collection[str] = (PII_TAG,),
    patterns: Collection[str] = USUAL_NAMES,
    asked: Iterable[Node] = (),
) -> list[Source]:
    """Follow what has one of the tags, the columns whose names fit a pattern, and the nodes that were asked for."""
    tracer = Tracer(graph)
    marked, cleared = _tagged(graph, tags)
    sources: dict[Node, Source] = {}
    covered = {node.folded for node in cleared}
    groups: dict[Literal["tag", "name", "request"], Iterable[Node]]
    groups = {"request": asked, "tag": marked, "name": _named(graph, patterns)}
    for found_by, nodes in groups.items():
        for node in nodes:
            if node.folded in sources or (found_by == "name" and node.folded in covered):
                continue
            trace = tracer.trace([node], "downstream", grading=by_exposure)
            # A column that is known only by its name is no source of its own if it is a copy of another.
            for copy in (reached.node.folded for reached in trace.found):
                covered.add(copy)
                if copy in sources and sources[copy].found_by == "name":
                    del sources[copy]
            sources[node.folded] = Source(node, found_by, trace)
    return list(sources.values())


def _tagged(graph: Graph, keys: Collection[str]) -> tuple[list[Node], list[Node]]:
    """What has one of the tags, and what has it with a value such as `false`."""
    wanted = {key.lower() for key in keys}
    query = graph.select_shapes().where(tagged.c.shape_id == shapes.c.id, among(tagged.c.word_id))
    found: tuple[set[Node], set[Node]] = (set(), set())
    for shape in graph.shapes(row.id for row in graph.in_force(query, [id_of(key) for key in wanted])).values():
        for dataset_id, about in shape.about.items():
            for tag in about.tags:
                if tag.key.lower() in wanted:
                    found[tag.value.lower() in _DENIALS].add(Node(dataset_id, tag.column))
    return _in_order(graph, found[False]), list(found[True])


def _named(graph: Graph, patterns: Collection[str]) -> list[Node]:
    if not patterns:
        return []
    fits = re.compile("|".join(fnmatch.translate(pattern.lower()) for pattern in patterns)).match
    # The database narrows them down by each pattern's longest plain part.
    parts = {max(re.split(r"[*?]|\[.*\]", pattern.lower()), key=len) for pattern in patterns}
    parts = {part for part in parts if not any(other != part and other in part for other in parts)}
    holds_one = or_(*(uses.c.folded_columns.contains(part, autoescape=True) for part in sorted(parts)))
    query = graph.select_shapes(uses.c.dataset_id, uses.c.folded_columns).where(uses.c.shape_id == shapes.c.id)
    rows = graph.in_force(query.where(holds_one))
    dataset_ids = {row.dataset_id for row in rows if any(map(fits, row.folded_columns.split("\n")[1:-1]))}
    graph.about(dataset_ids)  # one read for all
    return _in_order(
        graph, {Node(key, name) for key in dataset_ids for name in graph.columns(key) if fits(name.lower())}
    )


def _in_order(graph: Graph, nodes: set[Node]) -> list[Node]:
    names = graph.datasets(node.dataset for node in nodes)
    return sorted(nodes, key=lambda node: (names[node.dataset][::-1], node.column or ""))
