"""The watched methods of every DbApiHook, and of the hooks that send SQL through AWS's APIs."""

from __future__ import annotations

import copy
import functools
import re
import threading
from collections.abc import Callable, Hashable, Sized
from types import ModuleType
from typing import Any

from airflow_lineage_provider.capture.patching import Call, watch, watch_method, when_imported
from airflow_lineage_provider.extractors.databases import aws
from airflow_lineage_provider.extractors.databases.catalog import Endpoint
from airflow_lineage_provider.extractors.databases.connection import HOOK_PARAMETERS, Connection
from airflow_lineage_provider.extractors.databases.endpoints import describe
from airflow_lineage_provider.extractors.databases.words import texts_of
from airflow_lineage_provider.extractors.hook_calls import journal as journals
from airflow_lineage_provider.extractors.hook_calls import local_files
from airflow_lineage_provider.extractors.hook_calls.journal import Journal, Server, Statement, observer
from airflow_lineage_provider.extractors.hook_calls.origin import Origin


def server_of(journal: Journal, hook: Any) -> Server:
    """One server for all the hooks that lead to the same place, as a loop may make a new one each time."""
    conn_id, fields = str(getattr(hook, hook.conn_name_attr)), vars(hook)
    key = (type(hook), conn_id, *[str(fields[name]) for name in HOOK_PARAMETERS if name in fields])
    return _server(journal, key, conn_id, hook, lambda own: describe(Connection.of_hook(own)))


def _server(journal: Journal, key: Hashable, conn_id: str, hook: Any, endpoint: Callable[[Any], Endpoint]) -> Server:
    if key in journal.servers:
        return journal.servers[key]
    # A copy, since the task may point its hook elsewhere later.
    server = Server(conn_id, functools.partial(endpoint, copy.copy(hook)))
    return journal.servers.setdefault(key, server) if len(journal.servers) < journals.MAX_STATEMENTS else server


def rows_changed(cursor: Any, sql: str) -> int | None:
    """The count for the last statement of a text. Of several, most drivers give the first's."""
    count = cursor.rowcount
    if ";" in sql.rstrip("; \t\r\n") and not type(cursor).__module__.startswith("psycopg2"):
        results = getattr(cursor, "_results", None) if type(cursor).__module__.startswith("psycopg") else None
        count = results[-1].command_tuples if results else None
    return count if isinstance(count, int) and count >= 0 else None


def _note_count(call: Call) -> None:
    if journal := journals.current:
        count = None if call.error else rows_changed(call.argument("cur"), call.argument("sql_statement"))
        journal.latest_counts[threading.get_ident()] = count


@observer
def _query(journal: Journal, call: Call, origin: Origin) -> None:
    sql, count = call.argument("sql"), journal.latest_counts.pop(threading.get_ident(), None)
    if not (texts := texts_of(sql)):
        if sql is not None and not isinstance(sql, str | list | tuple):
            journal.add_gap(origin, f"A hook was given SQL as a {type(sql).__name__}, which cannot be read.")
        return
    statement = Statement(origin, server_of(journal, call.instance), texts)
    statement.has_parameters = bool(call.argument("parameters"))
    statement.row_count = count if call.function.__name__ == "run" else None
    journal.add_statement(statement)


@observer
def _insert(journal: Journal, call: Call, origin: Origin) -> None:
    statement = Statement(origin, server_of(journal, call.instance), [], call.argument("table"))
    rows = call.argument("rows")
    statement.row_count = len(rows) if isinstance(rows, Sized) and call.error is None else None
    journal.add_statement(statement)


@observer
def _bulk_load(journal: Journal, call: Call, origin: Origin) -> None:
    statement = Statement(origin, server_of(journal, call.instance), [], call.argument("table"))
    statement.source = local_files.as_source(journal, call.argument("tmp_file"))
    journal.add_statement(statement)


@observer
def _bulk_dump(journal: Journal, call: Call, origin: Origin) -> None:
    _dump(journal, call, origin, f"SELECT * FROM {call.argument('table')}", call.argument("tmp_file"))


@observer
def _copy(journal: Journal, call: Call, origin: Origin) -> None:
    sql, path = call.argument("sql"), call.argument("filename")
    if re.search(r"(?i)\bfrom\s+stdin\b", sql):
        statement = Statement(origin, server_of(journal, call.instance), [sql])
        statement.source = local_files.as_source(journal, path)
        journal.add_statement(statement)
    else:
        _dump(journal, call, origin, sql, path)


def _dump(journal: Journal, call: Call, origin: Origin, sql: str, path: Any) -> None:
    statement = Statement(origin, server_of(journal, call.instance), [sql])
    statement.target = local_files.as_target(path)
    local_files.note_copy(journal, path, journal.add_statement(statement))


@observer
def _connection(journal: Journal, call: Call, origin: Origin) -> None:
    if call.error is None:
        from airflow_lineage_provider.extractors.hook_calls import driver_calls

        driver_calls.follow(journal, call, origin, server_of(journal, call.instance))


@observer
def _athena(journal: Journal, call: Call, origin: Origin) -> None:
    context = {name: (call.argument("query_context") or {}).get(name) for name in ("Catalog", "Database")}
    _through_aws(journal, call, origin, call.argument("query"), aws.athena_api, context)


@observer
def _redshift_data(journal: Journal, call: Call, origin: Origin) -> None:
    arguments = {name: call.argument(name) for name in ("cluster_identifier", "workgroup_name", "database", "db_user")}
    _through_aws(journal, call, origin, call.argument("sql"), aws.redshift_data_api, arguments)


def _through_aws(
    journal: Journal, call: Call, origin: Origin, sql: Any, endpoint: Callable[..., Endpoint], place: dict[str, Any]
) -> None:
    hook = call.instance
    key = (type(hook), hook.aws_conn_id, hook._region_name, *place.values())
    server = _server(journal, key, str(hook.aws_conn_id), hook, lambda own: endpoint(own, place))
    journal.add_statement(Statement(origin, server, texts_of(sql)))


DB_API_METHODS = {
    **dict.fromkeys(("run", "get_records", "get_first", "get_df", "get_df_by_chunks"), _query),
    **dict.fromkeys(("get_pandas_df", "get_pandas_df_by_chunks"), _query),
    **dict.fromkeys(("insert_rows", "bulk_insert_rows"), _insert),
    **dict.fromkeys(("bulk_load", "bulk_load_custom"), _bulk_load),
    "bulk_dump": _bulk_dump,
    "copy_expert": _copy,
    **dict.fromkeys(("get_conn", "get_sqlalchemy_engine"), _connection),
}
AWS_METHODS = {
    "AthenaHook.run_query": ("athena", _athena),
    "RedshiftDataHook.execute_query": ("redshift_data", _redshift_data),
}


@functools.cache
def install() -> None:
    when_imported("airflow.providers.common.sql.hooks.sql", _watch_db_api_hooks)
    for method, (module, observe) in AWS_METHODS.items():
        watch(f"airflow.providers.amazon.aws.hooks.{module}", method, observe)


def _watch_db_api_hooks(module: ModuleType) -> None:
    base = module.DbApiHook
    watch_method(base, "_run_command", _note_count)
    _watch_family(base)

    def watch_subclass(cls: type, /, **kwargs: Any) -> None:
        super(base, cls).__init_subclass__(**kwargs)  # type: ignore[misc]
        _watch_family(cls)

    if "__init_subclass__" not in vars(base):
        base.__init_subclass__ = classmethod(watch_subclass)


def _watch_family(owner: type) -> None:
    """A user's override may mean anything by its arguments; what it passes on to Airflow's method is seen."""
    is_airflows = owner.__module__.startswith("airflow.")
    for name, observe in DB_API_METHODS.items():
        if is_airflows or observe is _connection:
            watch_method(owner, name, observe)
    subclasses: list[type] = owner.__subclasses__()
    for subclass in subclasses:
        _watch_family(subclass)
