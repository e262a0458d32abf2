"""Turns facts into lineage. Pure: nothing in this package opens a file or a socket."""

from __future__ import annotations

from airflow_lineage_provider.facts import Facts
from airflow_lineage_provider.model import Lineage, combine


def resolve(facts: Facts) -> Lineage:
    """The one way from facts to lineage, for the sender, the commands and the tests alike."""
    # Each resolver brings a parser, which facts of another kind should not pay for.
    parts: list[Lineage] = []
    if facts.sql:
        from airflow_lineage_provider.resolve.sql import resolve_sql

        parts += map(resolve_sql, facts.sql)
    if facts.shell:
        from airflow_lineage_provider.resolve.shell import resolve_shell

        parts += map(resolve_shell, facts.shell)
    if facts.dbt:
        from airflow_lineage_provider.resolve.dbt import resolve_dbt

        parts += map(resolve_dbt, facts.dbt)
    # Last, so that what an author declared wins over what was found.
    return combine([*parts, facts.known])
