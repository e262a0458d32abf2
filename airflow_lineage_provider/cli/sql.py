"""`airflow-lineage sql`: a script's lineage, from the code that builds events and without Airflow."""

from __future__ import annotations

import argparse
import json
import sys
from collections import defaultdict
from typing import Any

from airflow_lineage_provider.dataset_names import dataset_uri
from airflow_lineage_provider.delivery.resolver import Resolver
from airflow_lineage_provider.errors import LineageError
from airflow_lineage_provider.facts import CatalogTable, Database, Facts, SqlScript
from airflow_lineage_provider.model import DIRECT_KINDS, Column, ColumnEdge, Dataset, DatasetId, Json, Lineage
from airflow_lineage_provider.textfiles import decode_text, read_text

_MAX_SCRIPT_BYTES = 20_000_000
_MAX_CATALOG_BYTES = 100_000_000
_SECONDS = 20
_NAMESPACE = "sql"
_NO_DATABASE, _NO_SCHEMA = "<default database>", "<default schema>"
"""Stand for defaults that the user did not give, so that names are shown as the script has them."""
_CATALOG_FORM = 'a JSON object such as {"shop.public.orders": ["id", "amount"]}'


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", metavar="FILE", help="the script, or - for standard input")
    parser.add_argument("--dialect", default="postgres", help="such as snowflake, bigquery or tsql (default: postgres)")
    parser.add_argument("--database", help="the database of names that give none")
    parser.add_argument("--schema", help="the schema of names that give none; several, with commas, are a search path")
    parser.add_argument("--catalog", metavar="FILE", help=f"the tables' columns: {_CATALOG_FORM}")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("--batch", action="store_true", help="answer JSON requests on standard input, one a line")


def run(args: argparse.Namespace) -> int:
    if args.batch == bool(args.file):
        raise LineageError("Give either a FILE or --batch.")
    with Resolver(_SECONDS) as resolver:
        if args.batch:
            for line in sys.stdin.buffer:
                if line.strip():
                    print(json.dumps(_answer(line, resolver)), flush=True)
            return 0
        catalog = _parse_json(read_text(args.catalog, _MAX_CATALOG_BYTES), args.catalog) if args.catalog else None
        script = _script(_read_script(args.file), args.dialect, args.database, args.schema, catalog)
        lineage = resolver.resolve(Facts(sql=[script]))
    print(json.dumps(_as_json(lineage), indent=2) if args.json else "\n".join(map(_printable, _as_lines(lineage))))
    return 0


def _read_script(path: str) -> str:
    if path != "-":
        return read_text(path, _MAX_SCRIPT_BYTES)
    data = sys.stdin.buffer.read(_MAX_SCRIPT_BYTES + 1)
    if len(data) > _MAX_SCRIPT_BYTES:
        raise LineageError(f"Standard input is larger than the limit of {_MAX_SCRIPT_BYTES:,} bytes.")
    return decode_text(data, "Standard input")


def _parse_json(text: str, source: str) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        raise LineageError(f"{source} is not valid JSON: {error}.") from None
    except RecursionError:
        raise LineageError(f"{source} is nested too deeply.") from None


def _script(text: str, dialect_name: str, database: str | None, schema: str | None, catalog: Any) -> SqlScript:
    from airflow_lineage_provider.resolve.sql.dialects import DIALECTS, find_dialect

    dialect = find_dialect(dialect_name)
    if dialect is None:
        raise LineageError(f"The dialect {dialect_name!a} is unknown. Choose from: {', '.join(sorted(DIALECTS))}.")
    if catalog is not None and not isinstance(catalog, dict):
        raise LineageError(f"The catalog must be {_CATALOG_FORM}.")
    tables = [_catalog_table(name, columns) for name, columns in (catalog or {}).items()]
    # A catalog of one database, or of one schema, shows what the defaults are.
    databases, schemas = {table.database for table in tables}, {table.schema for table in tables}
    database = database or (databases.pop() if len(databases) == 1 else None)
    path = [part.strip() for part in schema.split(",")] if schema else list(schemas) if len(schemas) == 1 else []
    if not path:
        usual = {"public", "dbo", "main", "default", _NO_SCHEMA}
        path = [each for each in sorted(schemas) if each.lower() in usual] or [_NO_SCHEMA]
    for table in tables:
        table.schema = path[0] if table.schema == _NO_SCHEMA else table.schema
    defaults = Database(dialect_name, _NAMESPACE, database or (_NO_DATABASE if dialect.needs_database else None), path)
    return SqlScript([text], defaults, tables or None)


def _catalog_table(name: str, columns: Any) -> CatalogTable:
    if not (isinstance(columns, list) and all(isinstance(column, str) for column in columns)):
        raise LineageError(
            f"The catalog's entry for {name!a} is not a list of column names. It must be {_CATALOG_FORM}."
        )
    *owners, table = name.split(".", 2)
    database = owners[0] if len(owners) == 2 else None
    return CatalogTable(database, owners[-1] if owners else _NO_SCHEMA, table, list(map(Column, columns)))


def _answer(line: bytes, resolver: Resolver) -> Json:
    """A bad request gets an empty answer with an error, so that the later ones stay in step."""
    try:
        request = _parse_json(decode_text(line, "The request"), "The request")
        fields = (
            [request.get(key) for key in ("sql", "dialect", "database", "schema")]
            if isinstance(request, dict)
            else [None]
        )
        if fields[0] is None or not all(isinstance(field, str | None) for field in fields):
            raise LineageError("A request is an object with the text `sql`, and `dialect`, `database` and `schema`.")
        script = _script(
            request["sql"], fields[1] or "ansi", request.get("database"), request.get("schema"), request.get("catalog")
        )
    except LineageError as error:
        return {"inputs": [], "outputs": [], "columns": [], "error": str(error)}
    lineage = resolver.resolve(Facts(sql=[script]))
    direct = [edge for edge in lineage.column_edges if edge.kind in DIRECT_KINDS]
    return {
        "inputs": [_name(dataset.id) for dataset in lineage.inputs],
        "outputs": [_name(dataset.id) for dataset in lineage.outputs],
        "columns": list(dict.fromkeys((_source(edge), _target(edge)) for edge in direct)),
        "gaps": [_without_stand_ins(gap.message) for gap in lineage.gaps],
    }


def _without_stand_ins(text: str) -> str:
    for stand_in in (_NO_DATABASE, _NO_SCHEMA):
        text = text.replace(stand_in + ".", "")
    return text


def _name(dataset: DatasetId) -> str:
    return _without_stand_ins(dataset.name) if dataset.namespace == _NAMESPACE else dataset_uri(dataset)


def _source(edge: ColumnEdge) -> str:
    return f"{_name(edge.source)}.{edge.source_column}"


def _target(edge: ColumnEdge) -> str:
    return f"{_name(edge.target)}.{edge.target_column}"


def _as_json(lineage: Lineage) -> Json:
    return {
        "inputs": [_name(dataset.id) for dataset in lineage.inputs],
        "outputs": [_name(dataset.id) for dataset in lineage.outputs],
        "tables": list(
            dict.fromkeys((_name(source), _name(flow.target)) for flow in lineage.flows for source in flow.sources)
        ),
        "columns": [
            {
                "source": _name(edge.source),
                "source_column": edge.source_column,
                "target": _name(edge.target),
                "target_column": edge.target_column,
                "type": "DIRECT" if edge.kind in DIRECT_KINDS else "INDIRECT",
                "subtype": edge.kind,
                "masking": edge.masking,
            }
            for edge in lineage.column_edges
        ],
        "gaps": [
            {"message": _without_stand_ins(gap.message), "statement": gap.subject, "number": gap.number}
            for gap in lineage.gaps
        ],
    }


def _as_lines(lineage: Lineage) -> list[str]:
    lines = ["Reads", *[f"  {_name(dataset.id)}" for dataset in lineage.inputs]] if lineage.inputs else []
    sources: dict[DatasetId, dict[str, None]] = defaultdict(dict)
    edges: dict[DatasetId, list[ColumnEdge]] = defaultdict(list)
    for flow in lineage.flows:
        sources[flow.target].update(dict.fromkeys(map(_name, flow.sources)))
    for edge in lineage.column_edges:
        edges[edge.target].append(edge)
    for dataset in lineage.outputs:
        lines += ["", *_output_lines(dataset, list(sources[dataset.id]), edges[dataset.id])]
    if lineage.gaps:
        lines += ["", "Not worked out"]
    for gap in lineage.gaps:
        place = "" if gap.number is None else f"statement {gap.number + 1}: "
        lines.append(f"  {place}{_without_stand_ins(gap.message)}")
    return (lines[1:] if lines[:1] == [""] else lines) or ["The script reads and writes no table."]


def _output_lines(dataset: Dataset, sources: list[str], edges: list[ColumnEdge]) -> list[str]:
    change = (
        f"renamed from {_name(dataset.renamed_from)}" if dataset.renamed_from else (dataset.lifecycle or "").lower()
    )
    title = f"Writes {_name(dataset.id)}" + (f" ({change})" if change else "")
    rows = [
        (edge.target_column or "(rows)", _source(edge), edge.kind.lower().replace("_", " ") + ", masked" * edge.masking)
        for edge in sorted(edges, key=lambda edge: edge.target_column is None)
    ]
    left, middle = (max((len(row[index]) for row in rows), default=0) for index in (0, 1))
    return [
        title + (f" from {', '.join(sources)}" if sources else ""),
        *[f"  {column:<{left}}  <- {source:<{middle}}  {kind}" for column, source, kind in rows],
    ]


def _printable(line: str) -> str:
    """A quoted name can hold a terminal's escape sequences."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)
