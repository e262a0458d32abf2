"""The catalog query of each database other than PostgreSQL. All give rows of the shape in `catalog.Row`.

`{among:x}` stands for "x, in lower case, is one of the names".
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

from airflow_lineage_provider.extractors.databases.catalog import (
    Reader,
    Reading,
    fetch_rows,
    literals,
    read_with_base_tables,
)

_LONGEST_LIST = 1000  # Oracle's limit


class _Among:
    def __init__(self, names: set[str]) -> None:
        ordered = sorted(names) or [""]
        self._lists = [literals(ordered[at : at + _LONGEST_LIST]) for at in range(0, len(ordered), _LONGEST_LIST)]

    def __format__(self, column: str) -> str:
        return "(" + " OR ".join(f"LOWER({column}) IN ({names})" for names in self._lists) + ")"


def query_for(template: str, names: set[str], **fields: str) -> str:
    return template.format(among=_Among(names), **fields)


def reader(connect: Callable[[], Any], template: str, **fields: str) -> Reader:
    def read(names: set[str], texts: list[str], seconds: float) -> Reading:
        with contextlib.closing(connect()) as session:
            return read_with_base_tables(lambda some: fetch_rows(session, query_for(template, some, **fields)), names)

    return read


def _information_schema(
    session: str,
    *,
    database: str = "table_catalog",
    data_type: str = "data_type",
    column_comment: str = "NULL",
    table_comment: str = "NULL",
    schemas: str = "LOWER(table_schema) <> 'information_schema'",
    prefix: str = "",
) -> str:
    head, where = f"SELECT {database} AS db, table_schema, table_name", f"WHERE {{among:table_name}} AND {schemas}"
    return f"""\
{head}, ordinal_position, column_name, {data_type}, {column_comment} FROM {prefix}INFORMATION_SCHEMA.COLUMNS {where}
UNION ALL {head}, 0, NULL, table_type, {table_comment} FROM {prefix}INFORMATION_SCHEMA.TABLES {where}
UNION ALL {head}, -1, NULL, NULL, view_definition FROM {prefix}INFORMATION_SCHEMA.VIEWS {where}
{session and "UNION ALL " + session}"""


MYSQL = _information_schema(
    "SELECT NULL, DATABASE(), NULL, -2, NULL, NULL, NULL",
    database="NULL",
    data_type="column_type",
    column_comment="column_comment",
    table_comment="IF(table_type = 'VIEW', NULL, table_comment)",
    schemas="table_schema NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys')",
)
SNOWFLAKE = _information_schema(
    "SELECT CURRENT_DATABASE(), CURRENT_SCHEMA(), NULL, -2, NULL, NULL, NULL",
    column_comment="comment",
    table_comment="comment",
)
DATABRICKS = _information_schema(
    "SELECT CURRENT_CATALOG(), CURRENT_SCHEMA(), NULL, -2, NULL, NULL, NULL",
    data_type="full_data_type",
    column_comment="comment",
    table_comment="comment",
)
# Trino lists every table of a schema to answer, so only the schemas that the SQL may mean are asked for.
TRINO = _information_schema("", column_comment="comment", schemas="({among:table_schema} OR table_schema = '{schema}')")
BIGQUERY = _information_schema("", schemas="TRUE", prefix="`{project}`.`region-{location}`.")

SQL_SERVER = """\
SELECT DB_NAME(), SCHEMA_NAME(o.schema_id), o.name, c.column_id, c.name, TYPE_NAME(c.user_type_id),
       CAST(p.value AS nvarchar(max)) COLLATE DATABASE_DEFAULT
FROM sys.objects o JOIN sys.columns c ON c.object_id = o.object_id
LEFT JOIN sys.extended_properties p
       ON p.class = 1 AND p.major_id = o.object_id AND p.minor_id = c.column_id AND p.name = 'MS_Description'
WHERE o.type IN ('U', 'V') AND {among:o.name}
UNION ALL
SELECT DB_NAME(), SCHEMA_NAME(o.schema_id), o.name, 0, NULL, CASE o.type WHEN 'V' THEN 'VIEW' ELSE 'TABLE' END,
       CAST(p.value AS nvarchar(max)) COLLATE DATABASE_DEFAULT
FROM sys.objects o
LEFT JOIN sys.extended_properties p
       ON p.class = 1 AND p.major_id = o.object_id AND p.minor_id = 0 AND p.name = 'MS_Description'
WHERE o.type IN ('U', 'V') AND {among:o.name}
UNION ALL
SELECT DB_NAME(), SCHEMA_NAME(schema_id), name, -1, NULL, NULL, OBJECT_DEFINITION(object_id) COLLATE DATABASE_DEFAULT
FROM sys.views WHERE {among:name}
UNION ALL SELECT DB_NAME(), SCHEMA_NAME(), NULL, -2, NULL, NULL, NULL"""

# TEXT_VC holds only the first 4,000 characters of a view, and a part of a query would give wrong edges.
ORACLE = """\
SELECT NULL, c.owner, c.table_name, c.column_id, c.column_name, c.data_type, m.comments
FROM all_tab_columns c
LEFT JOIN all_col_comments m ON m.owner = c.owner AND m.table_name = c.table_name AND m.column_name = c.column_name
WHERE c.column_id IS NOT NULL AND {among:c.table_name}
UNION ALL SELECT NULL, owner, table_name, 0, NULL, table_type, comments FROM all_tab_comments WHERE {among:table_name}
UNION ALL SELECT NULL, owner, view_name, -1, NULL, NULL, text_vc FROM all_views
WHERE text_length < 4000 AND {among:view_name}
UNION ALL SELECT NULL, SYS_CONTEXT('USERENV', 'CURRENT_SCHEMA'), NULL, -2, NULL, NULL, NULL FROM dual"""

# All of these run on the leader node, whose UNION needs every type spelled out.
REDSHIFT = """\
SELECT table_catalog::text, table_schema::text, table_name::text, ordinal_position::int, column_name::text,
       data_type::text, remarks::text
FROM svv_columns WHERE {among:table_name} AND table_schema NOT IN ('pg_catalog', 'information_schema')
UNION ALL
SELECT table_catalog::text, table_schema::text, table_name::text, 0, NULL::text, table_type::text, remarks::text
FROM svv_tables WHERE {among:table_name} AND table_schema NOT IN ('pg_catalog', 'information_schema')
UNION ALL
SELECT current_database()::text, schemaname::text, viewname::text, -1, NULL::text, NULL::text, definition::text
FROM pg_views WHERE {among:viewname} AND schemaname NOT IN ('pg_catalog', 'information_schema')
UNION ALL
SELECT current_database()::text, (current_schemas(false))[n]::text, NULL::text, -2, current_user::text, NULL::text,
       NULL::text
FROM generate_series(1, 16) AS s(n)"""

SQLITE = """\
SELECT NULL, 'main', m.name, c.cid + 1, c.name, c.type, NULL
FROM (SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND {among:name} LIMIT -1) m,
     pragma_table_xinfo(m.name) c
WHERE c.hidden <> 1
UNION ALL SELECT NULL, 'main', name, 0, NULL, type, NULL FROM sqlite_master WHERE type = 'view' AND {among:name}
UNION ALL SELECT NULL, 'main', name, -1, NULL, NULL, sql FROM sqlite_master WHERE type = 'view' AND {among:name}"""
