"""Cuts shell text into simple commands by its quotes and separators. It builds no tree and expands little."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

UNKNOWN = "\0"
"""Stands for any text."""

_SUBSTITUTION = r"\$\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)|`[^`]*`"
_IN_QUOTES = rf'(?:{_SUBSTITUTION}|\$(?!\()|[^"\\$`]|\\.)*'
_WORD = rf"""(?:"{_IN_QUOTES}"|'[^']*'|\\[^\n]|{_SUBSTITUTION}|\$\{{[^}}]*\}}|\$(?![({{])|[^\s;&|<>()`"'\\$])+"""
_TOKEN = re.compile(
    rf"[ \t\r]+|\\\n|#[^\n]*|\d*<<(?!<)-?[ \t]*(?P<delimiter>{_WORD})|(?:\d*[<>]{{1,3}}[&|]?|&>>?)[ \t]*(?:{_WORD})?"
    rf"|(?P<separator>&&|\|\||\|&|[;&|()\n])|(?P<word>{_WORD})",
    re.DOTALL,
)
_REFERENCE = r"\$(?P<bare>[A-Za-z_]\w*)|\$\{(?P<name>\w+)(?:(?P<colon>:?)(?:-(?P<default>[\w./:@-]*)|\?[^{}]*))?\}"
_PIECE = re.compile(rf"""{_REFERENCE}|(?P<other>[$`].*)|"(?P<quoted>{_IN_QUOTES})"|'(?P<text>[^']*)'|\\.|.""", re.S)
_QUOTED_PIECE = re.compile(rf"""{_REFERENCE}|(?P<other>[$`].*)|\\(?P<text>[$`"\\])|.""", re.S)
_OPENERS = {"if": "if", "case": "if", "{": "{", "for": "do", "select": "do", "while": "do", "until": "do"}


class Doubt(Exception):
    """The words alone do not say what the text does."""


class Command(NamedTuple):
    words: list[str]
    """As they are written, less redirections and the keywords before them."""
    before: str
    after: str
    """The separators around it."""
    blocks: tuple[str, ...]
    """What it stands in: `if` (or `case`), `do`, `{` or `(`."""


def commands_in(text: str) -> Iterator[Command]:
    blocks: list[str] = []
    words: list[str] = []
    before = "\n"
    for word, separator in _tokens(text):
        if word:
            is_first = not words or (words[0] == "function" and word == "{")
            # `for` stays, since it sets a variable.
            is_dropped = is_first and _is_keyword(word, blocks) and word not in ("for", "select")
            words.append(word)
            words = [] if is_dropped else words
        elif words or separator != "\n" or before not in ("&&", "||", "|"):
            if words:
                yield Command(words, before, separator, tuple(blocks))
            words, before = [], separator
            if separator == "(":
                blocks.append("(")
            elif separator == ")" and blocks[-1:] == ["("]:
                blocks.pop()


def fields(word: str, variables: Mapping[str, str]) -> list[str]:
    """What a word expands to. Only plain variables are followed."""
    results = [""]
    for piece in _PIECE.finditer(word):
        text = _text_of(piece, variables)
        first, *others = re.split(r"[ \t\n]+", text) if piece["bare"] or piece["name"] else [text]
        results[-1] += first
        results += others
    return [result for result in results if result] or [""] * (word[0] in "\"'")


def value_of(word: str, variables: Mapping[str, str]) -> str:
    """The right side of an assignment, which is not split."""
    value = "".join(_text_of(piece, variables) for piece in _PIECE.finditer(word))
    return value if len(value) < 4096 and not word.startswith("~") else UNKNOWN


def _text_of(piece: re.Match[str], variables: Mapping[str, str]) -> str:
    if name := piece["bare"] or piece["name"]:
        value = variables.get(name)
        if piece["default"] is not None and not name.isdigit() and (value is None or (piece["colon"] and not value)):
            return piece["default"]
        return UNKNOWN if value is None else value
    if piece["other"]:
        return UNKNOWN
    if piece["text"] is not None:
        return piece["text"]
    if piece.re is _QUOTED_PIECE:
        return piece[0]
    if piece["quoted"] is None:
        return piece[0][-1]
    return "".join(_text_of(each, variables) for each in _QUOTED_PIECE.finditer(piece["quoted"].replace("\\\n", "")))


def _is_keyword(word: str, blocks: list[str]) -> bool:
    if word in _OPENERS:
        blocks.append(_OPENERS[word])
    elif word in ("fi", "esac", "done", "}"):
        if not blocks:
            raise Doubt
        blocks.pop()
    else:
        return word in ("then", "elif", "else", "do")
    return True


def _tokens(text: str) -> Iterator[tuple[str, str]]:
    """Each is a word or a separator. Comments, redirections and here-documents are passed over."""
    text, at = text + "\n", 0
    delimiters: list[str] = []
    while at < len(text):
        if not (token := _TOKEN.match(text, at)):
            raise Doubt
        at = token.end()
        if token["delimiter"]:
            delimiters.append(re.sub(r"""["'\\]""", "", token["delimiter"]))
        elif token["word"] or token["separator"]:
            yield token["word"] or "", token["separator"] or ""
        while delimiters and token["separator"] == "\n":
            end = re.compile(rf"^\t*{re.escape(delimiters.pop(0))}$", re.MULTILINE).search(text, at)
            at = end.end() if end else len(text)
