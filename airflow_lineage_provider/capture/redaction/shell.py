"""Masks a shell script, and the SQL inside it as SQL, so that both still parse."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from airflow_lineage_provider.capture.redaction.spans import MASK, Span, merged, outside, shifted
from airflow_lineage_provider.capture.redaction.sql import STATEMENT, may_show_secret, sql_spans

if TYPE_CHECKING:
    from airflow_lineage_provider.capture.redaction.redactor import Redactor

_SQL_CLIENTS = ("sql", "mariadb", "duckdb", "clickhouse", "beeline", "trino", "bq ", "hive", "athena", "redshift")
_PART = r"""'[^']*'?|"[^"\\]*(?:\\.[^"\\]*)*"?|\\.|[^\s;&|<>()'"\\]+"""
_TOKEN = rf"""(?s)#[^\n]*|<<<|<<-?[ \t]*\\?(["']?)(?P<marker>[\w.-]+)\1|(?P<word>(?:{_PART})+)|\n"""
_NAMES_DATA = r"\b(?:cd|cp|mv|cat|tee|aws|gsutil|gcloud|dbt|for)\b|[<>=]"
_ASSIGNMENT = r"-{0,2}[\w-]+=|-[a-zA-Z]"


def shell_spans(text: str, redactor: Redactor) -> list[Span]:
    spans = redactor.secrets.spans(text) + redactor.position_spans(text, in_shell=True, learn=False)
    runs_sql = any(client in text for client in _SQL_CLIENTS)
    regions: list[tuple[int, int]] = []
    in_sql: list[Span] = []
    if runs_sql and (spans or redactor.mask_literals or may_show_secret(text, redactor)):
        for start, end, found in _sql_regions(text, client_dialect(text), redactor):
            regions.append((start, end))
            in_sql += found
    elif redactor.secrets.words and not runs_sql:
        spans += _word_spans(text, redactor)
    spans = outside(spans, regions)
    for start, end, _ in spans:
        redactor.found(text[start:end])
    return spans + in_sql


def client_dialect(script: str) -> str:
    return "mysql" if "mysql" in script or "mariadb" in script else "postgres"


def _word_spans(text: str, redactor: Redactor) -> Iterator[Span]:
    """A plain word may be a folder or a bucket, so it is masked only in commands that name no data."""
    for command in re.finditer(r"[^\n;&|]+", text.replace("\\\n", "  ")):
        if (spans := redactor.secrets.word_spans(command[0])) and not re.search(_NAMES_DATA, command[0]):
            yield from shifted(spans, command.start())


def _sql_regions(text: str, dialect: str, redactor: Redactor) -> Iterator[tuple[int, int, list[Span]]]:
    """The words and here-documents that hold SQL, and what to mask in each."""
    position, markers = 0, []
    while token := re.compile(_TOKEN).search(text, position):
        position = token.end()
        if token["marker"]:
            markers.append(token["marker"])
        elif token["word"] and " " in token[0]:
            if (spans := _word_sql_spans(token[0], dialect, redactor)) is not None:
                yield token.start(), position, shifted(spans, token.start())
        elif token[0] == "\n":
            for marker in markers:
                end = _line_of(marker, text, position)
                if re.match(STATEMENT, body := text[position:end]):
                    # Unless its marker is quoted, the shell would run what stands between backticks.
                    spans = [(a, b, MASK if "`" in new else new) for a, b, new in sql_spans(body, dialect, redactor)]
                    yield position, end, shifted(spans, position)
                position = end
            markers = []


def _line_of(marker: str, text: str, position: int) -> int:
    while position < len(text):
        end = text.find("\n", position) + 1 or len(text)
        if text[position:end].strip() == marker:
            break
        position = end
    return position


def _word_sql_spans(word: str, dialect: str, redactor: Redactor) -> list[Span] | None:
    """None unless the word is SQL, or a command with SQL of its own, as `ssh` and `bash -c` take one.

    Only the value's characters are replaced, so the word's quoting stays as it was.
    """
    prefix = re.match(_ASSIGNMENT, word)
    characters = list(_characters(word, prefix.end() if prefix else 0))
    value = "".join(word[end - 1] for _, end, _ in characters)
    if re.match(STATEMENT, value):
        found = sql_spans(value, dialect, redactor)
    elif any(client in value for client in _SQL_CLIENTS) and re.search(r"\s-\w+ ?[\"']", value):
        found = shell_spans(value, redactor)
    else:
        return None
    spans = []
    for start, end, replacement in merged(found):
        first, last, quote = characters[start]
        if quote == "'":
            replacement = replacement.replace("'", "'\\''")
        else:
            replacement = re.sub('["`]' if quote else "[\"`']", r"\\\g<0>", replacement)
        spans.append((first, last, replacement))
        spans += [(first, last, "") for first, last, _ in characters[start + 1 : end]]
    return spans


def _characters(word: str, position: int) -> Iterator[tuple[int, int, str]]:
    """Where each character of a word's value is written, with its backslash, and within which quotes."""
    quote = ""
    while position < len(word):
        character, following = word[position], word[position + 1 : position + 2]
        size = 1
        if character == quote or (not quote and character in "'\""):
            quote = "" if quote else character
        else:
            if character == "\\" and following and (not quote or (quote == '"' and following in '"\\$`')):
                size = 2
            yield position, position + size, quote
        position += size
