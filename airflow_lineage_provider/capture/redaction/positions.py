"""Finds the secrets that any text shows by their position: after a telling name or flag, or inside a URL.

Patterns for rare text are strings, which `re` compiles when a cheap test first calls for them.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from airflow_lineage_provider.capture.redaction.names import STEMS, is_secret, kind_of, looks_random, name_around
from airflow_lineage_provider.capture.redaction.spans import lowered


class Found(NamedTuple):
    start: int
    end: int
    quote: str = ""
    may_be_code: bool = False
    """In Python source it could be an expression, as in `password=settings.db`."""


_URL_PASSWORD = re.compile(
    r"""://[^\s/:"']*:(?!\d+[/?,;])((?:[^\s@:"']|:(?!//))+(?:@[^\s@?"']*(?=@[\w.-]+:\d)|@[^\s@/"']*)*)@"""
)
_ASSIGNS = re.compile(r"""(?:\\*["']\]?)?(?:: ?str)?([ \t]*)(=>|:=|==?|:(?![:/]))([ \t]*)""")
_FLAG_GAP = r"""(?:\\?["'],\s*|(?:[ \t]|\\\n)+)(?!["']?-)"""
_OPENING = r"""[bfruEN]?("{3}|'{3}|''(?=\w)|\\{0,7}["'](?![\s,)]|$))"""
_QUOTED = {
    "'": r"""(?:[^'\\\n]+|'\\''|'"'"'|''|\\'(?![\s;]|$)|\\\\?)*""",
    '"': r'(?:[^"\\\n]+|\\.)*',
}
_BARE = r"""(?:\$\([^()\n]*\)|\{\{[^{}\n]*\}\}|\{[^{}\s]*\}|\\[^"'n\n]|[^\s"'`\\;&|<>%s]|%s)+"""
_BARE_IN_SHELL = _BARE % ("()", r"\\n")
_BARE_IN_PROSE = _BARE % ("", r"[;&|<>](?![\w -]{1,40}=|[\s;&|<>]|$)")
_SCHEME = r"(?i)(?:bearer|basic|token|digest|negotiate|apikey) +"

# Programs that take a password after a flag that means something else to others.
_PROGRAM_FLAGS = (
    (("mysql", "mariadb"), r"-p(?=[^\s,])"),
    (("sshpass", "mongo", "beeline", " login", "cqlsh"), r"-p(?:" + _FLAG_GAP + ")?"),
    (("sqlcmd", "bcp", "zip"), r"-P(?:" + _FLAG_GAP + ")?"),
    (("aws configure",), r"[\w.]{0,99}(?:access_key|access_key_id|session_token) +"),
    (("redis-cli",), r"-a" + _FLAG_GAP),
    (("openssl",), r"(?:-k" + _FLAG_GAP + "|pass:)"),
    (("curl", "lftp"), r"""(?:-[a-zA-Z]{0,6}[uU]|--(?:proxy-)?user=?)(?:["'],)?\s{0,40}(["']?)[^\s:,"'/]{0,99}[:,]"""),
    (("sqlplus", "sqlldr", "expdp", "impdp"), r"""(?:userid=)?\w{1,99}/(?=[^\s/]{1,99}@)"""),
)
_PROGRAMS = tuple(program for programs, _ in _PROGRAM_FLAGS for program in programs)
_REST_OF_COMMAND = r"""(?:[^\n;|&"'\\,]+|,\s*|\\.|"[^"\n]*"|'[^'\n]*'|["'])*"""

_PIPED_IN = r"""echo (?:-n )?["']?([^\s"'|]{1,200})["']? ?\|[^|\n]{0,200}?"""
_USER_AND_PASSWORD = r"""[aA]uth=?\([^,()\n]{1,99}, ?["']([^"'\n]{1,200})["']"""

# What is a secret wherever it stands: a mark to look for, and a pattern whose group is the secret.
_SHAPES = (
    ("private key", r"(?s)-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,9}-----((?:[\w\s+/=:,\\]|-(?!--))+)"),
    ("bearer ", r"(?i)\bbearer +(?=[a-z]{0,40}[\d._-])([\w.~+/=-]{8,})"),
    ("eyj", r"(?<![\w-])(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)"),
    ("akia", r"\b(AKIA[A-Z0-9]{16})\b"),
    ("ghp_", r"\b(ghp_\w{30,})"),
    ("xox", r"\b(xox[abprs]-[\w-]{10,})"),
    ("k_live_", r"\b([sr]k_live_\w{10,})"),
    ("hooks.slack.com", r"hooks\.slack\.com/\w+/([\w/]+)"),
    ("@", r"https?://([\w-]{20,})@"),
    ("jdbc:oracle", r"jdbc:oracle:\w+:\w+/([^\s@:]+)@"),
    ("pgpass", r"(?<![\w.*-])[\w.*-]+:(?:\d+|\*):[\w*-]+:[\w*-]+:([^\s\"']+)"),
    ("\\set ", r"(?i)\\set \w{0,40}(?:password|secret|token) +'?([^\s']+)"),
    ("-stdin", _PIPED_IN + "--password-stdin"),
    ("sudo -s", _PIPED_IN + "sudo -S"),
    ("auth=(", _USER_AND_PASSWORD),
    ("auth(", _USER_AND_PASSWORD),
    ("identified ", r"(?i)\bidentified (?:with \w+ )?by '((?:[^'\n]|'')+)"),
)
_MARKS = (*_PROGRAMS, *(mark for mark, _ in _SHAPES))
_NO_SIGNS = str.maketrans(dict.fromkeys("\"'\\ \n.,;&)]}", "_"))
_SHORTEST = len("pw=x")


def find_secrets(text: str, in_shell: bool = False) -> list[Found]:
    if len(text) < _SHORTEST:
        return []
    lower = lowered(text)
    found = list(_after_names(text, lower, in_shell))
    if "@" in text and "://" in text:
        found += [Found(*match.span(1)) for match in _URL_PASSWORD.finditer(text)]
    # A short word, as most values in a facet are, holds no command and none of the shapes.
    if (len(text) >= 18 or " " in text) and (marks := [mark for mark in _MARKS if mark in lower]):
        found += _after_program_flags(text, marks, in_shell)
        for mark, pattern in _SHAPES:
            if mark in marks and (mark != "@" or "http" in text):
                found += [Found(*match.span(1)) for match in re.finditer(pattern, text)]
    return found


def value_at(text: str, position: int, in_shell: bool) -> Found | None:
    """The quoted or bare value that starts at `position`, without its quotes."""
    if opening := re.compile(_OPENING).match(text, position):
        quote, start = opening[1], opening.end()
        pattern = _QUOTED.get(quote) or f"(?:(?!{re.escape(quote)}).){{0,8000}}"
        return Found(start, _end_of(pattern, text, start), quote[-1])
    end = _end_of(_BARE_IN_SHELL if in_shell else _BARE_IN_PROSE, text, position)
    value = text[position:end]
    if not in_shell:
        value = value.rstrip(",)]" if "{" in value else ",)]}")
    return Found(position, position + len(value)) if value else None


def _end_of(pattern: str, text: str, position: int) -> int:
    match = re.compile(pattern, re.DOTALL).match(text, position)
    return match.end() if match else position


def _after_names(text: str, lower: str, in_shell: bool) -> Iterator[Found]:
    position = 0
    while stem := STEMS.search(lower, position):
        name, position = name_around(stem, text), stem.end()
        if (
            text[position : position + 1] in " \t=:'\"\\"
            and kind_of(name)
            and (value := _value_of(name, text, position, in_shell))
        ):
            if is_secret(name, text[value.start : value.end]):
                yield value
                position = value.end
            elif value.end - value.start > 200 and not value.quote:  # or `key=key=...` would be read over and over
                position = value.end - 200


def _value_of(name: str, text: str, position: int, in_shell: bool) -> Found | None:
    assigns = _ASSIGNS.match(text, position)
    if not assigns:
        if name.startswith("-") and (gap := re.compile(_FLAG_GAP).match(text, position)):
            return value_at(text, gap.end(), in_shell)
        is_clause = text.startswith(" '", position) and (name.isupper() or kind_of(name) == "password")
        return value_at(text, position + 1, in_shell) if is_clause else None
    space_before, operator, space_after = assigns.groups()
    # `key=` is everyday text, and worth reading only where a long word follows.
    if kind_of(name) == "key" and not looks_random(text[assigns.end() : assigns.end() + 60].translate(_NO_SIGNS)):
        return None
    value = value_at(text, assigns.end(), in_shell)
    if value and (scheme := re.compile(_SCHEME).match(text, value.start)):
        return value._replace(start=scheme.end()) if value.quote else value_at(text, scheme.end(), in_shell)
    if not value or value.quote:
        return value
    word = text[value.start : value.end]
    if operator == "==" or (operator == "=" and space_after and not space_before):
        return None
    if operator == ":" and (
        word[0] in "{[" or not space_after or (word.rstrip(".").isalpha() and kind_of(name) != "password")
    ):
        return None  # a nested object, `arn:...:secret:name`, or a sentence: "unexpected token: FROM"
    return value._replace(may_be_code=True)


def _after_program_flags(text: str, marks: list[str], in_shell: bool) -> Iterator[Found]:
    for programs, flag in _PROGRAM_FLAGS:
        if not any(program in marks for program in programs) or not ("-" in text or "@" in text or " set " in text):
            continue
        position = 0
        while call := re.compile(f"(?:{'|'.join(programs)})\\w{{0,12}}(?=[\\s\"'])").search(text, position):
            position, end = call.end(), _end_of(_REST_OF_COMMAND, text, call.end())
            while match := re.compile(r"""(?<=[\s"'])""" + flag).search(text, position, end):
                position = match.end()
                # The quotes of `-u 'user:password'` open before the password does.
                if value := value_at(text, match.start(1) if match.lastindex and match[1] else position, in_shell):
                    value = value._replace(start=max(value.start, position))
                    yield value._replace(end=text.index("@", position)) if "sqlplus" in programs else value
                    position = max(position, value.end)
                if "sshpass" in programs:  # a later -p is the port of the command that it runs
                    break
            position = max(position, end)
