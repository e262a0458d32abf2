"""Runs a script against a session, statement by statement."""

from __future__ import annotations

from airflow_lineage_provider.resolve.sql import ddl, parsing
from airflow_lineage_provider.resolve.sql.cursor import Cursor
from airflow_lineage_provider.resolve.sql.lexer import tokenize
from airflow_lineage_provider.resolve.sql.limits import Unreadable
from airflow_lineage_provider.resolve.sql.session import Session
from airflow_lineage_provider.resolve.sql.tables import Statement

_HANDLERS = {
    "CREATE": ddl.create,
    "DROP": ddl.drop,
    "TRUNCATE": ddl.truncate,
    "ALTER": ddl.alter,
    "RENAME": ddl.rename,
    "REFRESH": ddl.refresh,
}


def run_script(text: str, session: Session) -> None:
    script = Cursor(tokenize(text, session.dialect, session.script.has_parameters), session.dialect)
    while script:
        cursor = script.until((";",))
        script.next()
        if not cursor:
            continue
        session.statement = Statement(text[cursor.tokens[0].start : cursor.tokens[-1].end], session.steps)
        session.steps += 1
        session.counted = None
        try:
            if cursor.word in _HANDLERS:
                _HANDLERS[cursor.next().word](cursor, session)
            elif cursor.word not in ("BEGIN", "COMMIT", "ANALYZE", "GRANT"):
                session.result = session.statement, parsing.trace(cursor.tokens, session)
        except Unreadable as error:
            session.gap(str(error))
        except Exception as error:
            session.gap(f"The statement could not be traced ({type(error).__name__}).")
