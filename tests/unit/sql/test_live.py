"""Scripts run on real databases. Each source cell holds its own name, so the results show the true edges."""

import contextlib
import re
import sqlite3

import pytest

from airflow_lineage_provider.resolve.sql import resolve_sql
from tests.unit.sql.casefiles import direct_edges, make_script

TABLES = {"a": ["id", "x", "y"], "b": ["id", "z", "x"], "t": ["id", "p", "Q"]}
EVERYWHERE = [
    "CREATE TABLE n AS SELECT X, a.Y FROM a",
    "CREATE TABLE n AS SELECT y AS x, x AS y FROM a",
    "CREATE TABLE n AS SELECT * FROM (SELECT y, id FROM a) q JOIN b USING (id)",
    "CREATE TABLE n AS SELECT x, y FROM a UNION ALL SELECT z AS y, x FROM b",
    "CREATE TABLE n AS WITH a AS (SELECT z AS x FROM b) SELECT x, (SELECT max(p) FROM t) AS m FROM a",
    "CREATE TABLE n AS SELECT (SELECT max(x) FROM b WHERE y <> z) AS v, (SELECT y FROM b) AS w FROM a",
    "CREATE TEMPORARY TABLE a AS SELECT z AS x FROM b; CREATE TABLE n AS SELECT * FROM a",
    "CREATE TABLE w AS SELECT x, y FROM a; ALTER TABLE w RENAME COLUMN x TO k; ALTER TABLE w RENAME TO n",
    "CREATE TABLE n (u text, v text, w text); INSERT INTO n (w, u) SELECT x, y FROM a; INSERT INTO n SELECT * FROM b",
]
KEYED = "CREATE TABLE n (id varchar(9) PRIMARY KEY, u text, v text); INSERT INTO n (id) VALUES ('1');"
UPSERT = (
    "INSERT INTO n SELECT '1', x, '' FROM a WHERE true ON CONFLICT (id) DO UPDATE SET u = excluded.u, v = excluded.u"
)
SCRIPTS = {
    "postgres": [
        KEYED + UPSERT,
        KEYED + "MERGE INTO n USING a ON a.id = n.id WHEN MATCHED THEN UPDATE SET (u, v) = (y, x || y)",
        "CREATE TABLE n AS SELECT to_jsonb(b)::text, upper(y), e.* FROM a, b, unnest(ARRAY[a.x], ARRAY[z]) e (u, v)",
        KEYED + "DO $$ DECLARE r record; BEGIN FOR r IN SELECT * FROM a LOOP UPDATE n SET u = r.y; END LOOP; END $$",
    ],
    "mysql": [
        KEYED + "INSERT INTO n (id, u) SELECT '1', x FROM a ON DUPLICATE KEY UPDATE u = VALUES(u), v = a.y",
        KEYED + "UPDATE a JOIN n ON n.id = a.id SET u = x, v = concat(x, y)",
        KEYED + "SELECT y INTO @v FROM a; REPLACE n SELECT id, @v, z FROM b",
        "CREATE TABLE n (k text, y text) SELECT x, y FROM a",
    ],
    "sqlite": [
        KEYED + UPSERT,
        KEYED + "UPDATE n SET (u, v) = (SELECT y, x || z FROM b WHERE b.id = n.id) FROM (SELECT y FROM a)",
    ],
}
SETUP = "".join(
    f"CREATE TABLE {name} ({' text, '.join(columns)} text); "
    f"INSERT INTO {name} VALUES ('1', '<{name}.{columns[1]}>', '<{name}.{columns[2]}>');"
    for name, columns in TABLES.items()
)


@pytest.fixture(scope="module")
def mariadb():
    from devtools.mariadb import mariadb_server

    with mariadb_server() as server:
        yield server


@pytest.fixture(scope="module")
def one_database(postgres):
    return postgres.create_database()


def run(dialect, sql, request):
    """The column names and the rows of table n."""
    if dialect == "sqlite":
        with contextlib.closing(sqlite3.connect(":memory:")) as connection:
            cursor = connection.executescript(sql).execute("SELECT * FROM n")
            return [column[0] for column in cursor.description], cursor.fetchall()
    if dialect == "mysql":
        server = request.getfixturevalue("mariadb").create_database()
    else:
        server = request.getfixturevalue("one_database")
        server.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    server.execute(sql)
    names = server.execute(
        "SELECT column_name FROM information_schema.columns WHERE table_name = 'n' "
        f"AND '{server.database}' IN (table_schema, table_catalog) ORDER BY ordinal_position"
    )
    return [name for (name,) in names], server.execute("SELECT * FROM n")


@pytest.mark.parametrize(
    ("dialect", "sql"), [(dialect, sql) for dialect, own in SCRIPTS.items() for sql in EVERYWHERE + own]
)
def test_values_arrive_where_the_edges_say(dialect, sql, request):
    names, rows = run(dialect, SETUP + sql, request)
    arrived = {
        f"n.{name} <- {source.lower()}"
        for row in rows
        for name, cell in zip(names, row, strict=True)
        for source in re.findall(r"<(\w+\.\w+)>", cell or "")
    }

    lineage = resolve_sql(make_script(sql, dialect, [f"{name}({', '.join(each)})" for name, each in TABLES.items()]))

    assert arrived
    assert {edge for edge in direct_edges(lineage) if not edge.endswith(".id")} == arrived
    assert [[column.name for column in output.columns] for output in lineage.outputs] == [names]
