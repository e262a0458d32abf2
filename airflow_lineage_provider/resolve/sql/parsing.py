"""Hands one query or DML statement to sqlglot, within the limits, and traces what comes back."""

from __future__ import annotations

import functools
import logging

import sqlglot
from sqlglot import exp

from airflow_lineage_provider.resolve.sql import queries, sources, writes
from airflow_lineage_provider.resolve.sql.cursor import render
from airflow_lineage_provider.resolve.sql.dialects import words
from airflow_lineage_provider.resolve.sql.graph import Relation, merge
from airflow_lineage_provider.resolve.sql.lexer import Token
from airflow_lineage_provider.resolve.sql.limits import (
    MAX_NESTING,
    MAX_STATEMENT_TOKENS,
    PARSER_NODES_PER_TOKEN,
    Unreadable,
)
from airflow_lineage_provider.resolve.sql.rewrites import simplify
from airflow_lineage_provider.resolve.sql.scope import Scope, Trace
from airflow_lineage_provider.resolve.sql.session import Session

_OPENERS, _CLOSERS = words("( [ { CASE"), words(") ] } END")
_PREFIXES = words("NOT - + ~ ! PRIOR INTERVAL @ <")

# sqlglot logs pieces of the text that it cannot read; here those become gaps.
logging.getLogger("sqlglot").addHandler(logging.NullHandler())


def trace(tokens: list[Token], session: Session) -> Relation:
    """Run a query or a DML statement against the session, and give the rows that it returns."""
    tree, text = _parse(tokens, session)
    scope = Scope(Trace(session, text))
    if isinstance(tree, writes.WRITES):
        return writes.write(tree, scope)
    relation = queries.query(tree, scope)
    relation = Relation(relation.items, merge(relation.rows, scope.trace.mentioned()))
    first = tree
    while isinstance(first, exp.SetOperation | exp.Subquery):
        first = first.this
    if into := first.args.get("into"):
        name = sources.table_name(into.this, scope)
        writes.define(session.create(name, "TABLE", bool(into.args.get("temporary"))), [], relation, session)
    return relation


@functools.cache
def _grammar(name: str) -> sqlglot.Dialect:
    return sqlglot.Dialect.get_or_raise(name)


def _parse(tokens: list[Token], session: Session) -> tuple[exp.Expression, str]:
    _check_nesting(tokens)
    tokens = simplify(tokens, session.dialect)
    if len(tokens) > MAX_STATEMENT_TOKENS:
        raise Unreadable(f"The statement has more than the limit of {MAX_STATEMENT_TOKENS:,} words and symbols.")
    text, grammar = render(tokens), _grammar(session.dialect.name)
    try:
        parser = grammar.parser(max_nodes=1000 + PARSER_NODES_PER_TOKEN * len(tokens))
        tree = parser.parse(grammar.tokenize(text), text)[0]
    except sqlglot.ParseError as error:
        raise Unreadable(_explain(error)) from None
    except sqlglot.TokenError:
        raise Unreadable("The statement cannot be parsed: a literal or a name is malformed.") from None
    if tree is None or isinstance(tree, exp.Command):
        raise Unreadable("The statement cannot be parsed: its form is not supported.")
    return tree, text


def _explain(error: sqlglot.ParseError) -> str:
    details = error.errors[0] if error.errors else {}
    description = str(details.get("description", ""))
    if description.startswith("Maximum"):
        return "The statement takes more than the limit of work to parse."
    near = f"{details.get('highlight') or ''}{details.get('end_context') or ''}"[:40]
    return f"The statement cannot be parsed near: {near}" if near else "The statement cannot be parsed."


def _check_nesting(tokens: list[Token]) -> None:
    depth = run = 0
    for token in tokens:
        word = token.word
        run = run + 1 if word in _PREFIXES else 0
        if word in _OPENERS:
            depth += 1
        elif word in _CLOSERS and depth:
            depth -= 1
        if depth + run > MAX_NESTING:
            raise Unreadable(f"The statement is nested deeper than the limit of {MAX_NESTING} levels.")
