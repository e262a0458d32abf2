"""Forms of single dialects that sqlglot does not read. `rewrites` says what a rule is."""

from __future__ import annotations

from airflow_lineage_provider.resolve.sql.cursor import Cursor
from airflow_lineage_provider.resolve.sql.dialects import PARAMETER, words
from airflow_lineage_provider.resolve.sql.lexer import Token, made

_TABLE_HINTS = words("NOLOCK TABLOCK TABLOCKX HOLDLOCK UPDLOCK ROWLOCK PAGLOCK XLOCK SERIALIZABLE READPAST INDEX")
_AFTER_LATERAL_VIEW = words(
    "WHERE GROUP HAVING ORDER LIMIT QUALIFY UNION EXCEPT INTERSECT SELECT "
    "AS LATERAL JOIN LEFT RIGHT FULL INNER CROSS SORT CLUSTER DISTRIBUTE WINDOW INSERT"
)


def _equals(cursor: Cursor, output: list[Token]) -> list[Token] | None:
    """T-SQL's `SET x += 1`"""
    if cursor.dialect.name == "tsql" and len(output) > 2 and output[-1].word in ("+", "-", "*", "/", "|", "&"):
        operator = output.pop()
        start = len(output) - (3 if output[-2].word == "." else 1)
        return [*made("="), *output[start:], operator]
    return None


def _with(cursor: Cursor, output: list[Token]) -> list[Token] | None:
    """T-SQL's table hints"""
    is_hint = cursor.dialect.name == "tsql" and cursor.word == "(" and output and output[-1].word != ")"
    return [] if is_hint and cursor.peek(1).word in _TABLE_HINTS and cursor.group() else None


def _method(cursor: Cursor, output: list[Token]) -> list[Token] | None:
    """T-SQL's `(SELECT ... FOR XML ...).value(...)`, whose columns the parser would lose."""
    if cursor.dialect.name == "tsql" and output and output[-1].word == ")" and cursor.peek(1).word == "(":
        cursor.next()
        cursor.group()
        return []
    return None


def _directory(cursor: Cursor, output: list[Token]) -> list[Token] | None:
    """Take the file's format out of INSERT OVERWRITE DIRECTORY."""
    if not output or output[-1].word not in ("OVERWRITE", "LOCAL"):
        return None
    options = cursor.until(("SELECT", "WITH", "FROM", "TABLE", "VALUES")).tokens
    after_path = [token for before, token in zip(options, options[2:], strict=False) if before.word == "PATH"]
    paths = [token for token in options[:1] + after_path if token.kind == "string"]
    return made("DIRECTORY") + paths[:1] if paths else None


def _lateral_view(cursor: Cursor, output: list[Token]) -> list[Token] | None:
    """Spark needs no AS before a lateral view's columns."""
    if not output or output[-1].word != "LATERAL":
        return None
    start = cursor.position - 1
    cursor.until(("(",))
    cursor.group()
    if cursor.next().word == "AS" or cursor.peek().kind != "word" or cursor.word in _AFTER_LATERAL_VIEW:
        return None
    return cursor.tokens[start : cursor.position] + made("AS")


def _model(cursor: Cursor, output: list[Token]) -> list[Token] | None:
    """A model among the arguments of BigQuery's ML functions"""
    is_argument = cursor.dialect.name == "bigquery" and output and output[-1].word == "("
    if not is_argument or not (cursor.peek().kind == "quoted" or cursor.peek(1).word in (".", "-")):
        return None
    cursor.name()
    if len(output) > 3 and output[-3].word == ".":  # The parser wants more than a name for the functions it knows.
        output[-4:] = [output[-2]._replace(text="ML_" + output[-2].text, start=-1), output[-1]]
    return made("NULL")


def _external_rows(cursor: Cursor, output: list[Token]) -> list[Token] | None:
    name = cursor.peek(-1)
    return [name, *made("( )")] if cursor.dialect.name == "tsql" and cursor.group() else None


def _for_update(cursor: Cursor, output: list[Token]) -> list[Token] | None:
    if cursor.dialect.name != "tsql" or not (cursor.take("UPDATE") or cursor.take("READ", "ONLY")):
        return None
    cursor.until((")",))
    return []


def _substitution(cursor: Cursor, output: list[Token]) -> list[Token] | None:
    """SQL*Plus's `&name`"""
    if cursor.dialect.name != "oracle":
        return None
    cursor.take("&")
    cursor.next()
    if cursor.peek(1).word == ".":
        cursor.take(".")
    return [Token("word", PARAMETER, PARAMETER, -1, -2)]


def _log_errors(cursor: Cursor, output: list[Token]) -> list[Token] | None:
    if not cursor.take("ERRORS"):
        return None
    cursor.rest()
    return []


def _search_keys(cursor: Cursor, output: list[Token]) -> list[Token] | None:
    """The parser takes only one key in a recursive CTE's SEARCH or CYCLE clause."""
    start = cursor.position - 1
    cursor.take("FIRST", "BY")
    cursor.next()
    kept = cursor.tokens[start : cursor.position]
    while cursor.take(","):
        cursor.next()
    return kept if cursor.word == "SET" else None


DIALECT_RULES = {
    **dict.fromkeys(("DEPTH", "BREADTH", "CYCLE"), _search_keys),
    "=": _equals,
    "WITH": _with,
    ".": _method,
    "DIRECTORY": _directory,
    "VIEW": _lateral_view,
    "MODEL": _model,
    "OPENROWSET": _external_rows,
    "OPENQUERY": _external_rows,
    "FOR": _for_update,
    "&": _substitution,
    "LOG": _log_errors,
}
