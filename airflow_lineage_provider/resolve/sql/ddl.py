"""CREATE, DROP and TRUNCATE."""

from __future__ import annotations

from airflow_lineage_provider.model import Column, DatasetKind
from airflow_lineage_provider.resolve.sql import locations, parsing, writes
from airflow_lineage_provider.resolve.sql.cursor import Cursor
from airflow_lineage_provider.resolve.sql.definitions import read_columns
from airflow_lineage_provider.resolve.sql.dialects import Word, words
from airflow_lineage_provider.resolve.sql.graph import CONSTANT, Relation
from airflow_lineage_provider.resolve.sql.lexer import made
from airflow_lineage_provider.resolve.sql.session import Session
from airflow_lineage_provider.resolve.sql.tables import Table

_OTHER_OBJECTS = words(
    "INDEX SCHEMA DATABASE SEQUENCE FUNCTION PROCEDURE PROC TRIGGER TYPE DOMAIN EXTENSION ROLE USER STAGE FORMAT "
    "POLICY RULE STREAM TASK PIPE STATISTICS PUBLICATION MACRO MODEL EVENT SYNONYM PACKAGE SESSION OWNED ON"
)


def create(cursor: Cursor, session: Session) -> None:
    head = read_head(cursor)
    kind = read_kind(head, cursor)
    if kind is None:
        return
    if_missing = cursor.take("IF", "NOT", "EXISTS")
    name = cursor.name()
    declared, liked = read_columns(Cursor([], cursor.dialect) if cursor.at_query() else cursor.group(), session)
    options, body = _split_body(cursor)
    if "RECURSIVE" in head:
        own = made(f"{name[-1].text}")
        listed = made(" , ".join(column.name for column in declared if column))
        body = Cursor(
            [
                *made("WITH RECURSIVE"),
                *own,
                *made("("),
                *listed,
                *made(") AS ("),
                *body.tokens,
                *made(") SELECT * FROM"),
                *own,
            ],
            cursor.dialect,
        )
    has_rows = not _drop_suffixes(body)
    result = parsing.trace(body.tokens, session) if body else None
    extra = _Options(options, session)
    if result is None and extra.cloned:
        result = session.read(extra.cloned)
    is_temporary = bool(head & {"TEMP", "TEMPORARY", "VOLATILE"})
    if session.dialect.name == "oracle" and "GLOBAL" in head:
        is_temporary = True
    table = session.create(name, kind, is_temporary, if_missing)
    if "REPLACE" in head and table.lifecycle == "CREATE" and not session.catalog.is_read:
        table.lifecycle = "OVERWRITE"
    table.description = extra.comment or table.description
    model = extra.liked or extra.cloned or liked
    if result is not None and has_rows:
        _fill(table, [column for column in declared if column], result, model, session)
        return
    if result is not None:
        declared = declared or [
            Column(name) if (name := getattr(item, "name", None)) else None for item in result.items
        ]
    elif extra.liked:
        declared = [*extra.liked.layout, *declared]
    if table.created or not table.columns:
        known = {column.name for column in declared if column}
        table.reshape(
            [*(declared or [None]), *[column for column in extra.partitions if column and column.name not in known]]
        )
    is_external = "EXTERNAL" in head or (kind == "TABLE" and not declared and not model)
    files = [session.read(locations.file_table(each, session)).rows for each in extra.locations if is_external]
    for rows in files or [CONSTANT]:
        session.write(table, [], rows)


def drop(cursor: Cursor, session: Session) -> None:
    if read_kind(read_head(cursor), cursor) is None:
        return
    if_exists = cursor.take("IF", "EXISTS")
    for item in cursor.items():
        name = item.name()
        session.drop(session.find(name, if_exists or session.in_branch), if_exists or session.in_branch)


def truncate(cursor: Cursor, session: Session) -> None:
    cursor.take("TABLE")
    if_exists = cursor.take("IF", "EXISTS")
    for item in cursor.items():
        item.take("ONLY")
        table = session.find(item.name(), if_exists)
        if item.holds("PARTITION") or item.holds("PARTITIONS"):
            session.write(table, [], CONSTANT)
        else:
            session.truncate(table)
        if item.holds("CASCADE"):
            session.gap("CASCADE also empties the tables that refer to these, which the text does not show.")


def query_of(cursor: Cursor) -> Cursor:
    """The query in a view's definition, which some catalogs give as a whole CREATE statement."""
    if cursor.take("CREATE"):
        cursor = _split_body(cursor)[1]
    cursor = cursor.until((";",))
    _drop_suffixes(cursor)
    return cursor


def read_head(cursor: Cursor) -> set[str]:
    """The words between the verb and the kind of object."""
    head = set()
    while cursor and cursor.word not in ("TABLE", "VIEW"):
        if cursor.word in _OTHER_OBJECTS or cursor.word == "(":
            break
        head.add(cursor.next().word)
    return head


def read_kind(head: set[str], cursor: Cursor) -> DatasetKind | None:
    if cursor.take("VIEW"):
        return "MATERIALIZED_VIEW" if "MATERIALIZED" in head else "VIEW"
    return "TABLE" if cursor.take("TABLE") and cursor.word != "FUNCTION" else None


def _split_body(cursor: Cursor) -> tuple[Cursor, Cursor]:
    """The options, and the query after them."""
    start = cursor.position
    while cursor:
        end = cursor.position
        if (cursor.take("AS") and (cursor.at_query() or cursor.word in ("PIVOT", "UNPIVOT", "EXECUTE"))) or (
            cursor.word == "SELECT" or (cursor.word == "(" and cursor.peek(1).word in ("SELECT", "WITH"))
        ):
            return Cursor(cursor.tokens[start:end], cursor.dialect), cursor.rest()
        if cursor.word == "WITH" and cursor.peek(2).word == "AS" and cursor.peek(3).word == "(":
            return Cursor(cursor.tokens[start:end], cursor.dialect), cursor.rest()
        cursor.group() if cursor.word == "(" else cursor.next()
    return Cursor(cursor.tokens[start:], cursor.dialect), cursor.rest()


_SUFFIXES = [
    suffix.split()
    for suffix in (
        "WITH NO DATA",
        "WITH DATA",
        "WITH NO SCHEMA BINDING",
        "WITH CHECK OPTION",
        "WITH LOCAL CHECK OPTION",
        "WITH CASCADED CHECK OPTION",
        "WITH READ ONLY",
    )
]


def _drop_suffixes(body: Cursor) -> bool:
    """Cut off what follows the query, and say whether that was WITH NO DATA."""
    for suffix in _SUFFIXES:
        if [token.word for token in body.tokens[-len(suffix) :]] == suffix:
            del body.tokens[-len(suffix) :]
            return suffix[1:] == ["NO", "DATA"]
    return False


def _fill(table: Table, declared: list[Column], result: Relation, model: Table | None, session: Session) -> None:
    if session.dialect.name == "mysql" and declared and table.kind != "VIEW" and declared[0].type:
        # MySQL matches declared columns with the query's by name, and keeps both.
        writes.define(table, [], result, session)
        own = [column for column in declared if table.casing.key(column.name) not in table.known]
        table.reshape([*own, *table.layout])
    else:
        writes.define(table, [Word(column.name, True) for column in declared], result, session)
    described = (model.known if model else {}) | {table.casing.key(column.name): column for column in declared}
    if described and table.created:
        table.reshape([column and described.get(table.casing.key(column.name), column) for column in table.layout])


class _Options:
    """What matters in the options between a new table's name and its query."""

    def __init__(self, cursor: Cursor, session: Session) -> None:
        self.liked: Table | None = None
        self.cloned: Table | None = None
        self.comment: str | None = None
        self.partitions: list[Column | None] = []
        self.locations: list[str] = []
        while cursor:
            if cursor.word == "(":
                self._read_properties(cursor.group())
                continue
            word = cursor.next().word
            if word == "LIKE" or (word == "PARTITION" and cursor.take("OF")):
                self.liked = session.find(cursor.name())
            elif word == "INHERITS":
                self.liked = session.find(cursor.group().name())
            elif word == "CLONE" or (word == "COPY" and cursor.word not in ("GRANTS", "TAGS")):
                self.cloned = session.find(cursor.name())
            elif word == "COMMENT":
                cursor.take("=")
                self.comment = cursor.string()
            elif word == "LOCATION":
                cursor.take("=")
                self.locations += filter(None, [cursor.string()])
            elif word == "PARTITIONED" and cursor.take("BY"):
                self.partitions = [
                    each
                    for each in read_columns(cursor.group(), session)[0]
                    if each and each.type and each.type[0] != "("
                ]

    def _read_properties(self, cursor: Cursor) -> None:
        while cursor:
            word = cursor.next().word
            cursor.take("=")
            if word == "DESCRIPTION":
                self.comment = cursor.string()
            elif word in ("PATH", "EXTERNAL_LOCATION"):
                self.locations += filter(None, [cursor.string()])
            elif word == "URIS" and cursor.take("["):
                self.locations += filter(None, [item.string() for item in cursor.until(("]",)).items()])
