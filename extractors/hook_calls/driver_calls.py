"""Follows the connections and SQLAlchemy engines that a task takes from a hook to use by itself."""

from __future__ import annotations

import contextlib
import re
import sys
import weakref
from typing import Any
from urllib.parse import unquote

from airflow_lineage_provider.capture.patching import Call, watch, watch_method
from airflow_lineage_provider.extractors.hook_calls import journal as journals
from airflow_lineage_provider.extractors.hook_calls.journal import Journal, Server, Statement, rows_changed
from airflow_lineage_provider.extractors.hook_calls.origin import Origin
from airflow_lineage_provider.extractors.hook_calls.sql_calls import server_of
from airflow_lineage_provider.extractors.hook_calls.watched import observer

# The cursors of psycopg2 and sqlite3 are written in C, and cannot be watched without changing their class.
_CURSORS = {"psycopg": "psycopg.cursor", "pymysql": "pymysql.cursors", "MySQLdb": "MySQLdb.cursors"}
_REFLECTION = re.compile(r"(?i)\b(?:pg_catalog|information_schema|sqlite_(?:temp_)?master)\b|\A\s*(?:pragma|show|desc)")
_SETS_DEFAULTS = re.compile(r"(?i)\s*(?:use\s|set\s+(?:\w+\s+)?(?:search_path|schema))")

_settings: weakref.WeakKeyDictionary[Any, list[str]] = weakref.WeakKeyDictionary()
_servers: weakref.WeakKeyDictionary[Any, Server] = weakref.WeakKeyDictionary()
_followed: weakref.WeakSet[Any] = weakref.WeakSet()


def follow(journal: Journal, call: Call, origin: Origin) -> None:
    if (taken := call.result) is None:
        return
    server = server_of(journal, call.instance)
    if call.function.__name__ == "get_sqlalchemy_engine":
        _follow_engine(taken, origin, server)
    elif call.function.__name__ == "get_uri":
        journal.uris[_without_driver(taken)] = server
        # Not the constructor: create_engine reads its code to learn which options it takes.
        watch("sqlalchemy.engine.base", "Engine.connect", observer("driver_calls.on_engine"))
    elif module := _CURSORS.get(type(taken).__module__.partition(".")[0]):
        _servers[taken] = server
        cursor = getattr(sys.modules[module], "BaseCursor" if module == "MySQLdb.cursors" else "Cursor")
        for name in ("execute", "executemany", "copy"):
            watch_method(cursor, name, observer("driver_calls.on_cursor"))
    else:
        name = type(call.instance).__name__
        journal.add_gap(origin, f"The task used {name}.get_conn(). The SQL that it ran on that is not known.")


def on_engine(journal: Journal, call: Call, origin: Origin) -> None:
    """For `create_engine(hook.get_uri())`."""
    if call.instance in _followed or origin.is_part_of(None):
        return
    if server := journal.uris.get(_without_driver(call.instance.url.render_as_string(hide_password=False))):
        _follow_engine(call.instance, origin, server)


def _without_driver(uri: str) -> str:
    return unquote(uri.partition("://")[2])


def _follow_engine(engine: Any, origin: Origin, server: Server) -> None:
    def listen(connection: Any, cursor: Any, sql: Any, parameters: Any, context: Any, is_many: bool) -> None:
        if journal := journals.current:
            with contextlib.suppress(Exception):
                _add(journal, origin, server, connection, sql, parameters, rows_changed(cursor, sql))

    _followed.add(engine)
    sys.modules["sqlalchemy.event"].listen(engine, "after_cursor_execute", listen)


def on_cursor(journal: Journal, call: Call, origin: Origin) -> None:
    cursor, sql = call.instance, call.argument("query") or call.argument("statement")
    if (server := _servers.get(cursor.connection)) is None:
        return
    if hasattr(sql, "as_string"):  # composed with psycopg.sql
        sql = sql.as_string(cursor)
    sql = sql.decode(errors="replace") if isinstance(sql, bytes) else sql
    parameters = call.function.__name__ == "executemany" or call.argument("params") or call.argument("args")
    count = None if call.error or call.function.__name__ == "copy" else rows_changed(cursor, sql)
    _add(journal, origin, server, cursor.connection, sql, parameters, count)


def _add(
    journal: Journal, origin: Origin, server: Server, connection: Any, sql: str, parameters: Any, count: int | None
) -> None:
    if _REFLECTION.search(sql):
        return
    session = _settings.setdefault(connection, [""])
    if _SETS_DEFAULTS.match(sql):
        session[0] = sql
    statement = Statement(origin, server, [sql])
    statement.has_parameters, statement.row_count = bool(parameters), count
    statement.session, statement.setting = session, session[0]
    journal.add_statement(statement)
