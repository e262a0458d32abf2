"""The catalog file of `airflow-lineage sql`, with names as people copy them from their databases."""

import json

import pytest

from airflow_lineage_provider.cli.main import main


@pytest.fixture
def expand(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(catalog, table="orders", dialect="postgres"):
        (tmp_path / "catalog.json").write_text(catalog)
        (tmp_path / "a.sql").write_text(f"CREATE TABLE copied AS SELECT * FROM {table}")
        status = main(["sql", "a.sql", "--catalog", "catalog.json", "--dialect", dialect, "--json"])
        output, error = capsys.readouterr()
        return error if status else [(edge["source"], edge["source_column"]) for edge in json.loads(output)["columns"]]

    return run


@pytest.mark.parametrize(
    ("dialect", "entry", "table", "found"),
    [
        ("tsql", {"[dbo].[orders]": ["[Unit Price]"]}, "orders", ("dbo.orders", "Unit Price")),
        ("mysql", {"`shop`.`orders`": ["`id`"]}, "orders", ("shop.orders", "id")),
        ("bigquery", {"`acme-1.shop.orders`": ["id"]}, "shop.orders", ("acme-1.shop.orders", "id")),
        ("postgres", {'Sales."v1.2"': ['"ID"']}, '"v1.2"', ("Sales.v1.2", "ID")),
        ("postgres", {"SHOP . PUBLIC . ORDERS": [" Size, in m. "]}, "orders", ("shop.public.orders", "Size, in m.")),
    ],
)
def test_quotes_dots_and_commas_in_names(expand, dialect, entry, table, found):
    assert expand(json.dumps(entry), table, dialect) == [found]


@pytest.mark.parametrize("again", ["orders", "ORDERS"])
def test_a_table_that_is_listed_twice_must_agree_with_itself(expand, again):
    assert expand(f'{{"orders": ["a"], "{again}": ["a"]}}') == [("orders", "a")]
    assert f"lists the table '{again}' twice" in expand(f'{{"orders": ["a"], "{again}": ["b"]}}')
