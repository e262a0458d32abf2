"""Table and column lineage of SQL scripts.

lexer, splitter, statements    cut a script up and pick each statement's handler
ddl, transfers, procedural     read a statement's outline from its tokens
rewrites, parsing              hand queries and DML to sqlglot
queries, sources, writes, ...  resolve each scope once, into the nodes of `graph`
report                         draws the edges when the script has ended
"""

from __future__ import annotations

from airflow_lineage_provider.facts import SqlScript
from airflow_lineage_provider.model import Gap, Lineage
from airflow_lineage_provider.resolve.sql import queries as queries
from airflow_lineage_provider.resolve.sql.dialects import find_dialect
from airflow_lineage_provider.resolve.sql.report import Report
from airflow_lineage_provider.resolve.sql.session import Catalog, Session
from airflow_lineage_provider.resolve.sql.statements import run_script


def resolve_sql(script: SqlScript) -> Lineage:
    """Never raises: what cannot be worked out is a gap, and costs only its own statement's lineage."""
    dialect = find_dialect(script.database.dialect)
    if dialect is None:
        return Lineage(gaps=[Gap(f"The SQL dialect {script.database.dialect!r} is unknown.")], sql=list(script.texts))
    session = Session(script, dialect, Catalog(script.catalog, script, dialect))
    for text in script.texts:
        run_script(text, session)
    lineage = Report(session).build()
    lineage.sql, lineage.sql_dialect = list(script.texts), script.database.dialect
    return lineage
