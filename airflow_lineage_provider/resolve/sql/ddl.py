"""CREATE, DROP, TRUNCATE, ALTER and the other statements that shape tables."""

from __future__ import annotations

from airflow_lineage_provider.model import Column, DatasetKind
from airflow_lineage_provider.resolve.sql import locations, parsing, views, writes
from airflow_lineage_provider.resolve.sql.cursor import Cursor
from airflow_lineage_provider.resolve.sql.dialects import Name, Word, words
from airflow_lineage_provider.resolve.sql.graph import CONSTANT, Relation
from airflow_lineage_provider.resolve.sql.lexer import made
from airflow_lineage_provider.resolve.sql.session import Session
from airflow_lineage_provider.resolve.sql.tables import Table

_OTHER_OBJECTS = words(
    "INDEX SCHEMA DATABASE SEQUENCE FUNCTION PROCEDURE PROC TRIGGER TYPE DOMAIN EXTENSION ROLE USER STAGE FORMAT "
    "POLICY RULE STREAM TASK PIPE STATISTICS PUBLICATION MACRO MODEL EVENT SYNONYM PACKAGE SESSION OWNED ON"
)
_CONSTRAINTS = words("CONSTRAINT PRIMARY FOREIGN UNIQUE CHECK")
_INDEXES = words("KEY INDEX FULLTEXT SPATIAL EXCLUDE PERIOD PARTITION")
_AFTER_TYPE = words(
    "NOT NULL DEFAULT PRIMARY REFERENCES UNIQUE CHECK CONSTRAINT COLLATE GENERATED COMMENT ENCODE OPTIONS DISTKEY "
    "SORTKEY AUTO_INCREMENT AUTOINCREMENT AS WITH MASKING FIRST AFTER"
)
_COPY_WORDS = words("LIKE CLONE COPY")


def create(cursor: Cursor, session: Session) -> None:
    head = _head(cursor)
    kind = _kind(head, cursor)
    if kind is None:
        return
    if_missing = cursor.take("IF", "NOT", "EXISTS")
    name = cursor.name()
    declared, liked = _declared(Cursor([], cursor.dialect) if cursor.at_query() else cursor.group(), session)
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
    if _kind(_head(cursor), cursor) is None:
        return
    if_exists = cursor.take("IF", "EXISTS")
    for item in cursor.items():
        session.drop(session.find(item.name(), if_exists), if_exists)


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


def rename(cursor: Cursor, session: Session) -> None:
    """`RENAME TABLE a TO b, c TO d`"""
    if cursor.word == "USER":
        return
    cursor.take_any(("TABLE", "TABLES"))
    for item in cursor.items():
        table = session.find(item.name())
        if item.seek("TO"):
            _move(table, item.name(), session)


def alter(cursor: Cursor, session: Session) -> None:
    head = _head(cursor)
    if cursor.word == "SESSION" and cursor.seek("CURRENT_SCHEMA", "="):
        session.search_path = session.spell(cursor.name())
        return
    kind = _kind(head, cursor)
    if kind is None:
        return
    if_exists = cursor.take("IF", "EXISTS")
    cursor.take("ONLY")
    start = cursor.position
    name = cursor.name()
    if kind == "VIEW" and cursor.word in ("AS", "("):
        create(Cursor(made("OR REPLACE VIEW") + cursor.tokens[start:], cursor.dialect), session)
        return
    table, verb = session.find(name, if_exists), ""
    for action in cursor.items():
        # T-SQL lists several columns after one verb.
        verb = (
            action.next().word
            if session.dialect.name not in ("tsql", "snowflake") or action.word in _VERBS or not verb
            else verb
        )
        _act(verb, action, table, session)


_VERBS = words("ADD DROP RENAME ALTER MODIFY SET")


def comment(cursor: Cursor, session: Session) -> None:
    """A comment describes a table that the script makes; it writes none."""
    if cursor.take("ON") and cursor.word in ("TABLE", "VIEW", "COLUMN"):
        is_column, name = cursor.next().word == "COLUMN", cursor.name()
        text = cursor.string() if cursor.take("IS") else None
        table = session.find(name[:-1] if is_column and len(name) > 1 else name, if_exists=True)
        if not is_column:
            table.description = text
        elif column := table.known.get(table.casing.key(table.casing.spell(*name[-1]))):
            table.reshape([column._replace(description=text) if each is column else each for each in table.layout])


def refresh(cursor: Cursor, session: Session) -> None:
    if not cursor.take("MATERIALIZED", "VIEW"):
        return
    cursor.take("CONCURRENTLY")
    table = session.find(cursor.name())
    table.kind = "MATERIALIZED_VIEW"
    if table.created:
        return
    table.lifecycle = "OVERWRITE"
    if not (table.entry and table.entry.definition):
        session.gap(f"The definition of {table.label} is unknown, and so are its sources.")
        session.write(table, [], CONSTANT)
        return
    views.write_definition(table, table.entry.definition, session)


def declare_columns(table: Table, cursor: Cursor, session: Session) -> None:
    table.reshape(_declared(cursor, session)[0])


def query_of(cursor: Cursor) -> Cursor:
    """The query in a view's definition, which some catalogs give as a whole CREATE statement."""
    if cursor.take("CREATE"):
        cursor = _split_body(cursor)[1]
    cursor = cursor.until((";",))
    _drop_suffixes(cursor)
    return cursor


def _head(cursor: Cursor) -> set[str]:
    """The words between the verb and the kind of object."""
    head = set()
    while cursor and cursor.word not in ("TABLE", "VIEW"):
        if cursor.word in _OTHER_OBJECTS or cursor.word == "(":
            break
        head.add(cursor.next().word)
    return head


def _kind(head: set[str], cursor: Cursor) -> DatasetKind | None:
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


def _declared(cursor: Cursor, session: Session) -> tuple[list[Column | None], Table | None]:
    """The columns in a table's definition, and the table that it is LIKE."""
    layout: list[Column | None] = []
    liked = None
    for item in _definitions(cursor):
        if item.take("LIKE"):
            liked = session.find(item.name())
            layout += liked.layout
        elif item and not _is_constraint(item):
            layout.append(_column(item, session))
    return layout, liked


def _definitions(cursor: Cursor) -> list[Cursor]:
    """Cut at commas, but not at those in `STRUCT<a INT, b INT>`."""
    items: list[Cursor] = []
    depth = 0
    for item in cursor.items():
        if depth > 0:
            items[-1].tokens += made(",") + item.tokens
        else:
            items.append(item)
            depth = 0
        for index, token in enumerate(item.tokens):
            opens = token.word == "<" and item.tokens[index - 1].word in ("STRUCT", "ARRAY", "MAP")
            depth += 1 if opens else -1 if token.word == ">" and depth else 0
    return items


def _is_constraint(item: Cursor) -> bool:
    if item.word in _CONSTRAINTS:
        return True
    if item.word not in _INDEXES:
        return False
    # Elsewhere these are plain names: `key text`.
    return item.dialect.name in ("mysql", "tsql") or item.peek(1).word in ("(", "USING", "FOR")


def _column(item: Cursor, session: Session) -> Column:
    name = session.dialect.columns.spell(*item.identifier())
    tokens = item.until(_AFTER_TYPE).tokens
    if item.word == "WITH" and item.peek(2).word in ("ZONE", "TIME"):
        tokens += item.until(_AFTER_TYPE - {"WITH"}).tokens
    description = item.string() if item.seek("COMMENT") else None
    return Column(name, Cursor(tokens, item.dialect).text().replace(" ,", ",") or None, description)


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
                    each for each in _declared(cursor.group(), session)[0] if each and each.type and each.type[0] != "("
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


def _move(table: Table, name: Name, session: Session) -> None:
    # In MySQL, Hive and Snowflake, a bare new name is in the current schema; elsewhere the table stays in its own.
    stays = len(name) == 1 and session.dialect.name not in ("mysql", "hive", "snowflake")
    session.rename(table, (*table.path[:2], session.spell(name)[0]) if stays else session.new_path(name))


def _act(verb: str, action: Cursor, table: Table, session: Session) -> None:
    if verb == "RENAME" and (action.take_any(("TO", "AS")) or not action.holds("TO")):
        _move(table, action.name(), session)
    elif verb == "SET" and action.take("SCHEMA"):
        session.rename(table, (table.path[0], session.spell(action.name())[-1], table.path[2]))
    elif verb == "SWAP" and action.take("WITH"):
        other = session.find(action.name())
        first, second = table.path, other.path
        session.rename(table, second)
        session.rename(other, first)
    elif (verb == "APPEND" and action.take("FROM")) or (verb == "EXCHANGE" and action.seek("WITH", "TABLE")):
        _pour(session.find(action.name()), table, session)
    elif verb == "ATTACH" and action.take("PARTITION"):
        _pour(session.find(action.name()), table, session)
    elif verb == "SWITCH" and action.seek("TO"):
        _pour(table, session.find(action.name()), session)
    else:
        _change_columns(verb, action, table, session)
        session.write(table, [], CONSTANT)
        table.lifecycle = table.lifecycle or "ALTER"


def _pour(source: Table, target: Table, session: Session) -> None:
    relation = session.read(source)
    session.write(target, writes.by_name(target, relation), relation.rows)


def _change_columns(verb: str, action: Cursor, table: Table, session: Session) -> None:
    spell = session.dialect.columns.spell
    is_column = bool(action.take_any(("COLUMN", "COLUMNS")))
    action.take_any(("IF", "NOT", "EXISTS"))
    if not action or (not is_column and (_is_constraint(action) or action.word in _NOT_COLUMNS)):
        return
    if verb == "ADD":
        for item in _definitions(action.group()) if action.word == "(" else [action]:
            if not _is_constraint(item):
                _add_column(table, item, session)
    elif verb == "DROP":
        for item in action.group().items() if action.word == "(" else [action]:
            table.rename_column(spell(*item.identifier()), None)
    elif verb in ("RENAME", "CHANGE"):
        old = spell(*action.identifier())
        action.take("TO")
        table.rename_column(old, spell(*action.identifier()))
    else:
        return
    if table.entry:
        session.reshaped.add(id(table.entry))


_NOT_COLUMNS = words("PARTITION CLUSTERING ROW SEARCH DEFAULT")


def _add_column(table: Table, item: Cursor, session: Session) -> None:
    column = _column(item, session)
    if table.casing.key(column.name) in table.known:
        return
    layout = list(table.layout)
    after = table.known.get(table.casing.key(item.identifier().text)) if item.seek("AFTER") else None
    layout.insert(0 if item.holds("FIRST") else layout.index(after) + 1 if after else len(layout), column)
    table.reshape(layout)
