"""Times DataHub's parser for benchmarks/sql.py. It runs in DataHub's own environment: cases in, seconds out."""

import json
import logging
import sys
import time

from datahub.sql_parsing import sqlglot_lineage, sqlglot_utils
from datahub.sql_parsing.schema_resolver import SchemaResolver
from datahub.sql_parsing.split_statements import split_statements

PLATFORMS = {"tsql": "mssql"}


def prepare(case: dict) -> SchemaResolver:
    resolver = SchemaResolver(platform=PLATFORMS.get(case["dialect"], case["dialect"]))
    for name, columns in case["catalog"].items():
        database, schema, table = [None, *name.split(".")][-3:]
        urn = resolver.get_urn_for_table(sqlglot_lineage._TableName(database=database, db_schema=schema, table=table))
        resolver.add_raw_schema_info(urn, dict.fromkeys(columns, "varchar"))
    return resolver


def time_one_pass(cases: list[dict], resolvers: list[SchemaResolver]) -> tuple[float, int]:
    # It remembers results by their text, which would leave nothing to time.
    for module in (sqlglot_lineage, sqlglot_utils):
        for function in vars(module).values():
            getattr(function, "cache_clear", int)()
    start, edges = time.process_time(), 0
    for case, resolver in zip(cases, resolvers, strict=True):
        for statement in split_statements(case["sql"]):
            result = sqlglot_lineage.sqlglot_lineage(statement, resolver, case["database"], case["schema"])
            edges += sum(len(column.upstreams) for column in result.column_lineage or ())
    return time.process_time() - start, edges


def serve() -> None:
    logging.disable(logging.CRITICAL)
    cases = json.loads(sys.stdin.readline())
    resolvers = [prepare(case) for case in cases]
    for _ in sys.stdin:
        print(json.dumps(time_one_pass(cases, resolvers)), flush=True)
