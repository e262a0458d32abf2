"""Finds datasets, columns and jobs by the names that people type."""

from __future__ import annotations

import contextlib
import difflib
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from sqlalchemy import case, func, select

from airflow_lineage_provider.dataset_names import dataset_id, dataset_uri
from airflow_lineage_provider.errors import LineageError
from airflow_lineage_provider.model import DatasetId
from airflow_lineage_provider.store import loose
from airflow_lineage_provider.store.graph import Graph, Job
from airflow_lineage_provider.store.ids import id_of, leaf_of
from airflow_lineage_provider.store.questions.history import schema_of
from airflow_lineage_provider.store.questions.links import Node
from airflow_lineage_provider.store.tables import datasets, jobs, shapes, uses

_PATH_SCHEMES = {"s3", "gs", "abfss", "wasbs", "hdfs", "file", "sftp", "ftp"}
_MAX_CHOICES = 10
_MAX_NESTING = 4


class NotFound(LineageError):
    def __init__(self, message: str, choices: list[str]) -> None:
        super().__init__("\n  ".join([message, *choices]))
        self.choices = choices


class Ambiguous(NotFound):
    """The name fits several things."""


class Hit(NamedTuple):
    kind: Literal["dataset", "column", "job"]
    id: int
    """The dataset's or the job's."""
    namespace: str
    name: str
    column: str | None = None


def is_path(name: DatasetId) -> bool:
    return "/" in name.name or name.namespace.partition(":")[0] in _PATH_SCHEMES


def labels(names: dict[int, DatasetId]) -> dict[int, str]:
    """Names for display that `find_node` takes back: a table's bare name unless two have it, else the URI."""
    bare = [name.name for name in names.values()]
    shared = {name for name, following in zip(sorted(bare), sorted(bare)[1:], strict=False) if name == following}
    return {key: dataset_uri(n) if is_path(n) or n.name in shared else n.name for key, n in names.items()}


def find_node(graph: Graph, text: str) -> Node:
    """The dataset or `dataset.column` that `text` names: in full, as a URI, or by its last parts, in any case."""
    text = _typed(text)
    splits = [(text, "")]
    while len(splits) <= _MAX_NESTING and "." in splits[-1][0]:
        head = splits[-1][0].rpartition(".")[0]
        splits.append((head, text[len(head) + 1 :]))
    matches = [(key, column) for name, column in splits for key in _matching_datasets(graph, name)]
    nodes = [node for key, column in matches if (node := _with_column(graph, key, column))]
    if not nodes:
        # A dataset whose columns are not all known may well have this one.
        nodes = [Node(key, column) for key, column in matches if "." not in column and _lacks_schema(graph, key)]
    if len(nodes) > 1:
        nodes = _best(graph, nodes, text)
    if len(nodes) == 1:
        return nodes[0]
    if nodes:
        names = graph.datasets(node.dataset for node in nodes)
        choices = sorted(".".join(filter(None, (dataset_uri(names[key]), column))) for key, column in nodes)
        raise Ambiguous(f"{text} fits {len(nodes)} names. Use one of these, or enough of its end:", _some(choices))
    if matches:
        key, column = matches[0]
        columns, name = graph.columns(key), graph.datasets([key])[key].name
        close = _closest(column, columns)
        question = "Did you mean:" if close else "Its columns are:"
        raise NotFound(f"{name} has no column {column}. {question}", _some([f"{name}.{c}" for c in close or columns]))
    raise _not_found(graph, "dataset or column", text, _suggest_datasets(graph, splits[:2]))


def find_job(graph: Graph, text: str) -> Job:
    """The job that `text` names: in full, by its last parts, or as `namespace:name`."""
    text = _typed(text)
    query = select(jobs.c.id).where(
        jobs.c.folded_name.endswith(text.rpartition(":")[2].lower(), autoescape=True), graph.is_visible
    )
    found = [
        job
        for job in graph.jobs(row.id for row in graph.rows(query)).values()
        if _ends_with(job.name, text) or text == f"{job.namespace}:{job.name}"
    ]
    found = [job for job in found if job.name == text] or found
    if len(found) == 1:
        return found[0]
    if found:
        choices = _some(sorted(f"{job.namespace}:{job.name}" for job in found))
        raise Ambiguous(f"{text} fits {len(found)} jobs. Use one of these:", choices)
    known = [row.name for row in graph.rows(select(jobs.c.name).where(graph.is_visible))]
    raise _not_found(graph, "job", text, _closest(text, known))


def search(graph: Graph, text: str, limit: int = 20) -> list[Hit]:
    """Up to `limit` each of the current datasets, columns and jobs whose names hold every word, the closest first."""
    words = _typed(text).lower().split()[:8]
    if not words:
        return []
    hits = [Hit("dataset", *row) for row in _named_like(graph, datasets, graph.is_known(True), words, limit)]
    hits += _search_columns(graph, words, limit)
    is_job = graph.is_visible & (jobs.c.kind != "DATASET")
    return hits + [Hit("job", *row) for row in _named_like(graph, jobs, is_job, words, limit)]


def _named_like(graph: Graph, table: Any, condition: Any, words: list[str], limit: int) -> list[Any]:
    name = table.c.folded_name
    # A word with a scheme or a slash may span the namespace and the name.
    whole = func.lower(table.c.namespace).concat("/").concat(name)
    holds_all = [(whole if "/" in word else name).contains(word, autoescape=True) for word in words]
    is_its_end = case((name == words[-1], 0), (name.endswith("." + words[-1], autoescape=True), 1), else_=2)
    query = select(table.c.id, table.c.namespace, table.c.name).where(*holds_all, condition)
    return graph.rows(query.order_by(is_its_end, func.length(name), name, table.c.id).limit(limit))


def _search_columns(graph: Graph, words: list[str], limit: int) -> list[Hit]:
    """The last word, or its part after a dot, is the column's; the rest are the dataset's."""
    table, _, wanted = words[-1].rpartition(".")
    if not wanted:
        return []
    query = (
        select(uses.c.dataset_id)
        .where(shapes.c.id == uses.c.shape_id, jobs.c.id == shapes.c.job_id, datasets.c.id == uses.c.dataset_id)
        .where(shapes.c.is_current, graph.is_visible)
        .where(*(datasets.c.folded_name.contains(word, autoescape=True) for word in [*words[:-1], table] if word))
    )
    found: dict[int, None] = {}
    for pattern in (f"\n{wanted}\n", wanted):
        if len(found) < limit:
            narrowed = query.where(uses.c.folded_columns.contains(pattern, autoescape=True)).limit(limit * 10)
            found |= dict.fromkeys(row.dataset_id for row in graph.rows(narrowed))
    names = graph.datasets(list(found)[:limit])
    graph.about(names)  # one read for all
    hits = [
        Hit("column", key, *names[key], column)
        for key in names
        for column in graph.columns(key)
        if wanted in column.lower()
    ]
    return sorted(hits, key=lambda hit: (len(hit.column or ""), hit.name, hit.column))[:limit]


def _matching_datasets(graph: Graph, text: str) -> list[int]:
    spellings = {text}
    if "://" in text:
        with contextlib.suppress(LineageError):
            spellings.add(dataset_uri(dataset_id(text)))
    query = select(datasets.c.id, datasets.c.namespace, datasets.c.name).where(graph.is_known())
    rows = graph.rows(query.where(datasets.c.leaf_id == id_of(leaf_of(text))))
    matches = [
        row.id
        for row in rows
        if _ends_with(row.name, text)
        or any(_ends_with(dataset_uri(DatasetId(row.namespace, row.name)), spelling) for spelling in spellings)
        or _ends_with(f"{row.namespace}/{row.name}", text)
    ]
    # A name that jobs gave only as an alias stands for the dataset that they did use.
    only_aliases = [key for key, group in graph.uses(matches).items() if {use.role for use in group} == {"alias"}]
    meant = graph.namesakes(only_aliases)
    return sorted({other for key in matches for other in meant.get(key, [key])})


def _ends_with(name: str, text: str) -> bool:
    name, text = name.lower().rstrip("/"), text.lower().rstrip("/")
    return name == text or name.endswith(("." + text, "/" + text))


def _with_column(graph: Graph, key: int, column: str) -> Node | None:
    if not column:
        return Node(key)
    return next((Node(key, known) for known in graph.columns(key) if known.lower() == column.lower()), None)


def _lacks_schema(graph: Graph, key: int) -> bool:
    return not schema_of(graph, key)


def _best(graph: Graph, nodes: list[Node], text: str) -> list[Node]:
    """Prefer what is in the graph to what once was, and then a name that was typed in full."""
    in_use = graph.uses(node.dataset for node in nodes)
    nodes = [node for node in nodes if in_use[node.dataset]] or nodes
    names = graph.datasets(node.dataset for node in nodes)
    return [node for node in nodes if ".".join(filter(None, (names[node.dataset].name, node.column))) == text] or nodes


def _suggest_datasets(graph: Graph, splits: list[tuple[str, str]]) -> list[str]:
    known = [row.name for row in graph.rows(select(datasets.c.name).where(graph.is_known(True)))]
    close = [name + (f".{column}" if column else "") for text, column in splits for name in _closest(text, known, 0.8)]
    if not close:
        hits = [hit for hit in search(graph, splits[0][0], 5) if hit.kind != "job"]
        close = [".".join(filter(None, (hit.name, hit.column))) for hit in hits]
    return list(dict.fromkeys(close or _closest(splits[0][0], known)))[:5]


def _closest(text: str, names: Iterable[str], cutoff: float = 0.7) -> list[str]:
    """Compares with as many of each name's last parts as were typed."""
    parts = text.count(".") + 1
    by_end: dict[str, list[str]] = {}
    for name in sorted(names):
        end = name if "/" in text else name.rpartition("/")[2]
        by_end.setdefault(".".join(end.lower().split(".")[-parts:]), []).append(name)
    return [name for end in difflib.get_close_matches(text.lower(), by_end, 3, cutoff) for name in by_end[end]][:5]


def _not_found(graph: Graph, what: str, text: str, close: list[str]) -> NotFound:
    if close:
        return NotFound(f"No {what} is named {text}. Did you mean:", close)
    advice = (
        "The store is empty: no run has reported yet." if graph.is_empty() else "Try `airflow-lineage search WORD`."
    )
    return NotFound(f"No {what} is named {text}. {advice}", [])


def _some(choices: list[str]) -> list[str]:
    rest = len(choices) - _MAX_CHOICES
    return choices[:_MAX_CHOICES] + ([f"... and {rest} more"] if rest > 0 else [])


def _typed(text: str) -> str:
    return loose.storable(text.strip()).encode(errors="replace").decode()
