"""Reads a file of events in constant memory: JSON Lines, or arrays and objects laid out in any way."""

from __future__ import annotations

import codecs
import gzip
import io
import json
import re
from collections.abc import Iterator
from typing import IO

from airflow_lineage_provider.ingest.json_text import TOO_LARGE, Found, Unreadable, parse_json, unreadable
from airflow_lineage_provider.store.event import MAX_EVENT_BYTES
from airflow_lineage_provider.textfiles import detect_encoding

_CHUNK = 1 << 18
# No decoder gives half a surrogate pair, so one can mark the bytes that did not decode and cost only their own event.
_UNDECODED = "\udcff"
codecs.register_error("lineage-mark", lambda error: (_UNDECODED, getattr(error, "end", 0)))

_BLANK = " \t\n\ufeff\x1a\x1e"  # files joined end to end keep their marks
_SPANS_LINES = re.compile(rf'[{_BLANK}]*(?:\{{[ \t]*\n|\[\s*(?:[{{\["\]]|(?:null|true|false|-?[\d.]+)\s*[,\]]))')
_VALUE_START = re.compile(f"[^,{_BLANK}]")
_AFTER_OBJECT_OR_LINE = re.compile(r"\}[, \t]{0,200}(?=\{)|\n[, \t]{0,200}(?=\{)")
_LONGEST_LEAD_IN = 202
_decoder = json.JSONDecoder()


def read_events(file: io.BufferedReader) -> Iterator[Found]:
    """Every event in order, with an `Unreadable` in the place of each that cannot be parsed."""
    source: IO[bytes] = file
    head = file.peek(4)[:4]
    if head.startswith(b"\x1f\x8b"):
        source = io.BufferedReader(gzip.GzipFile(fileobj=file))
        head = source.peek(4)[:4]
    window = _Window(io.TextIOWrapper(source, detect_encoding(head), errors="lineage-mark"))
    window.extend()
    return _values(window) if _SPANS_LINES.match(window.text) else _lines(window)


class _Window:
    """The part of the file that has been read and not yet passed."""

    def __init__(self, file: IO[str]) -> None:
        self._file = file
        self.text = ""
        self.position = 0
        self.line = 1

    def extend(self) -> bool:
        """False at the end of the file. Doubles, so that a long event is parsed only a few times."""
        more = self._file.read(max(_CHUNK, self.length))
        if more:
            self.text, self.position = self.text[self.position :] + more, 0
        return bool(more)

    @property
    def length(self) -> int:
        return len(self.text) - self.position

    def move_to(self, position: int) -> None:
        self.line += self.text.count("\n", self.position, position)
        self.position = position

    def seek(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Move to the start of the next match, or else to the end of the file."""
        while not (match := pattern.search(self.text, self.position)):
            self.move_to(max(self.position, len(self.text) - _LONGEST_LEAD_IN))
            if not self.extend():
                self.move_to(len(self.text))
                return None
        self.move_to(match.start())
        return match


def _lines(window: _Window) -> Iterator[Found]:
    while window.seek(_VALUE_START):
        place = f"line {window.line}"
        while (end := window.text.find("\n", window.position)) < 0 and window.length <= MAX_EVENT_BYTES:
            if not window.extend():
                end = len(window.text)
                break
        if end < 0:
            yield Found(place, Unreadable(TOO_LARGE), 0)
            window.seek(re.compile("\n"))
            continue
        text = window.text[window.position : end].rstrip("," + _BLANK)
        window.move_to(end)
        yield Found(place, unreadable(UnicodeError()) if _UNDECODED in text else parse_json(text), len(text))


def _values(window: _Window) -> Iterator[Found]:
    number, in_array = 0, False
    while match := window.seek(_VALUE_START):
        if match[0] == ("]" if in_array else "["):
            in_array = not in_array
            window.move_to(match.end())
            continue
        number += 1
        place = f"line {window.line}, event {number}"
        value, size = _take_value(window)
        if isinstance(value, Unreadable) and not size:
            resumes = _seek_event(window)
            value = Unreadable(value.reason + (f"; reading resumes on line {window.line}" if resumes else ""))
            in_array = in_array and resumes
        yield Found(place, value, size)
    if in_array:
        yield Found(f"line {window.line}", Unreadable("the file ends inside its array, so it may be cut short"), 0)


def _take_value(window: _Window) -> tuple[object, int]:
    """The value at the window's position, and its length. Where there is none, the window stays."""
    while True:
        try:
            value, end = _decoder.raw_decode(window.text, window.position)
            break
        except (ValueError, RecursionError) as error:
            if not _needs_more(error):
                return unreadable(error), 0
            if window.length > MAX_EVENT_BYTES:
                return Unreadable(TOO_LARGE), 0
            if not window.extend():
                return unreadable(error), 0
    start = window.position
    window.move_to(end)
    return unreadable(UnicodeError()) if window.text.find(_UNDECODED, start, end) >= 0 else value, end - start


def _needs_more(error: Exception) -> bool:
    if not isinstance(error, json.JSONDecodeError):
        return False
    return error.msg.startswith("Unterminated") or len(error.doc) - error.pos < len(r"\ud83d\ude00 ")


def _seek_event(window: _Window) -> bool:
    """Move past a broken event to the next whole one. Its brackets cannot be trusted, so try each likely start."""
    while match := window.seek(_AFTER_OBJECT_OR_LINE):
        window.move_to(match.end())
        line = window.line
        value, size = _take_value(window)
        if isinstance(value, dict) and "eventTime" in value:
            window.position, window.line = window.position - size, line
            return True
        if size:  # its closing brace may be the one before the next event
            window.position -= 1
    return False
