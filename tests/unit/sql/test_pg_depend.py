"""An oracle that nobody labelled: generated queries become views, and PostgreSQL says what they depend on."""

import contextlib
import itertools

import psycopg2
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.unit.sql.pg_oracle import postgres_says, read_catalog, we_say

# The same names recur, so that a lookup in the wrong scope finds a wrong column instead of none.
TABLES = {"a": ["id", "x", "y"], "b": ["id", "x", "z"], "other.a": ["id", "y", "w"], '"C"': ["id", '"X"', "v"]}
SCALARS = [
    "{} + {}",
    "coalesce({}, {})",
    "CASE WHEN {} > 0 THEN {} END",
    "CASE {} WHEN 1 THEN 0 ELSE {} END",
    "length(md5({}::text)) * {}",
    "(ARRAY[{}])[{}]",
]
WINDOWS = ["lag({}) OVER (PARTITION BY {})", "(sum({}) OVER (ORDER BY {}))::int"]
AGGREGATES = ["max({}) FILTER (WHERE {} > 0)", "(array_agg({} ORDER BY {}))[1]", "count(DISTINCT {} + {})::int"]


class Generator:
    """A query is its text and its column names. `visible` is the column references that are valid in a place."""

    def __init__(self, random):
        self.random, self.numbers = random, itertools.count()

    def chance(self, share):
        return self.random.random() < share

    def expression(self, visible, tables, depth):
        if depth and self.chance(0.15):
            text, _ = self.query(tables, visible, depth - 1, width=1)
            return self.random.choice(["({})", "(EXISTS ({}))::int", "(1 IN ({}))::int"]).format(text)
        if self.chance(0.3):
            return self.call(SCALARS, visible)
        return self.random.choice(visible)

    def call(self, patterns, visible):
        return self.random.choice(patterns).format(*self.random.choices(visible, k=2))

    def source(self, tables, outer, neighbours, depth):
        alias = f"t{next(self.numbers)}"
        if neighbours and self.chance(0.1):
            return f"unnest(ARRAY[{self.random.choice(neighbours)}]) {alias} (x)", alias, ["x"]
        if depth and self.chance(0.3):
            is_lateral = neighbours and self.chance(0.5)
            text, columns = self.query(tables, neighbours if is_lateral else outer, depth - 1)
            text = f"{'LATERAL ' if is_lateral else ''}({text})"
        else:
            text, columns = self.random.choice(sorted(tables.items()))
        if self.chance(0.15) and "k" not in columns:
            return f"{text} {alias} (k)", alias, ["k", *columns[1:]]
        return f"{text} {alias}", alias, columns

    def from_clause(self, tables, outer, depth):
        text, alias, star = self.source(tables, outer, [], depth)
        qualified = [f"{alias}.{column}" for column in star]
        for _ in range(self.random.randint(0, 2)):
            item, alias, columns = self.source(tables, outer, qualified, depth)
            qualified += [f"{alias}.{column}" for column in columns]
            common = [column for column in star if column in columns]
            sides = ["", "LEFT"] if item.startswith(("LATERAL", "unnest")) else ["", "LEFT", "RIGHT", "FULL"]
            side, keys = self.random.choice(sides), []
            if common and len(set(common)) == len(common) and self.chance(0.6):
                keys = common if self.chance(0.4) else common[:1]
                text += f" NATURAL {side} JOIN {item}" if keys is common else f" {side} JOIN {item} USING ({keys[0]})"
            else:
                text += f" {side} JOIN {item} ON {self.call(['{} = {}'], qualified)}"
            star = keys + [column for column in star + columns if column not in keys]
        bare = [column for column in star if star.count(column) == 1]
        return text, star, qualified + bare + [each for each in outer if "." in each or each not in star]

    def select(self, tables, outer, depth, width):
        from_text, star, visible = self.from_clause(tables, outer, depth)
        local = [each for each in visible if each not in outer]
        where = f" WHERE {self.expression(visible, tables, depth)} > 0" if self.chance(0.4) else ""
        if not width and len(set(star)) == len(star) and self.chance(0.25):
            return f"SELECT * FROM {from_text}{where}", star
        names = self.random.sample(["id", "x", "y", "z", "n"], width or self.random.randint(1, 3))
        if self.chance(0.2):
            items = [self.random.choice(local), *[self.call(AGGREGATES, local) for _ in names[1:]]]
            tail = " GROUP BY 1" + f" HAVING {self.call(AGGREGATES, local)} > 0" * self.chance(0.5)
        else:
            items = [
                self.call(WINDOWS, visible) if self.chance(0.15) else self.expression(visible, tables, depth)
                for _ in names
            ]
            tail = f" ORDER BY {self.random.choice([*names, *local])}" * self.chance(0.3)
        listed = ", ".join(f"{item} AS {name}" for item, name in zip(items, names, strict=True))
        return f"SELECT {listed} FROM {from_text}{where}{tail}", names

    def query(self, tables, outer, depth, width=0):
        head = ""
        if depth and self.chance(0.3):
            name = self.random.choice(["a", "b", "c"])
            body, columns = self.query(tables, outer, depth - 1)
            head, tables = f"WITH {name} AS ({body}) ", tables | {name: columns}
        text, columns = self.select(tables, outer, depth, width)
        if depth and len(columns) <= 5 and self.chance(0.25):
            operator = self.random.choice(["UNION", "UNION ALL", "INTERSECT", "EXCEPT"])
            text = f"({text}) {operator} ({self.select(tables, outer, depth - 1, len(columns))[0]})"
        return head + text, columns


def test_source_columns_are_those_in_pg_depend(database):
    database.execute("CREATE SCHEMA other")
    for name, columns in TABLES.items():
        database.execute(f"CREATE TABLE {name} ({', '.join(f'{column} int' for column in columns)})")
    with contextlib.closing(psycopg2.connect(database.url)) as connection:
        connection.autocommit = True
        cursor = connection.cursor()
        catalog = read_catalog(cursor)

        @settings(max_examples=200)
        @given(st.randoms(use_true_random=True))
        def check(random):
            query, _ = Generator(random).query(TABLES, [], depth=2)

            assert we_say(query, catalog) == (postgres_says(cursor, query), []), query

        check()
