"""Links views to their base tables, from the definitions in the catalog."""

from __future__ import annotations

from airflow_lineage_provider.resolve.sql import ddl, parsing, writes
from airflow_lineage_provider.resolve.sql.cursor import Cursor
from airflow_lineage_provider.resolve.sql.lexer import tokenize
from airflow_lineage_provider.resolve.sql.session import Session
from airflow_lineage_provider.resolve.sql.tables import Table


def write_definition(view: Table, definition: str, session: Session) -> None:
    query = ddl.query_of(Cursor(tokenize(definition, session.dialect), session.dialect))
    outer = session.database, session.search_path
    # PostgreSQL prints a definition for the reader's search path; others keep it as written, in the view's schema.
    if not session.dialect.is_postgres and view.path[1]:
        session.database, session.search_path = view.path[0], [view.path[1]]
    try:
        result = parsing.trace(query.tokens, session)
    finally:
        session.database, session.search_path = outer
    items = writes.fill(view, [], result, session) if view.columns else writes.by_name(view, result)
    session.write(view, items, result.rows)
