"""Rewrites that keep a statement's lineage and make it one that sqlglot reads, and reads quickly."""

from __future__ import annotations

from airflow_lineage_provider.resolve.sql.dialects import Dialect
from airflow_lineage_provider.resolve.sql.lexer import Token


def simplify(tokens: list[Token], dialect: Dialect) -> list[Token]:
    return tokens
