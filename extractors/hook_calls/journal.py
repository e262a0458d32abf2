"""One task's hook calls. A repeat costs no memory, and each list has a cap, which leaves a gap when it is reached."""

from __future__ import annotations

import contextlib
import re
import time
from collections.abc import Callable, Hashable
from typing import NamedTuple

from airflow_lineage_provider.capture.patching import Call, Observer
from airflow_lineage_provider.extractors.databases.catalog import Endpoint
from airflow_lineage_provider.extractors.hook_calls.origin import Origin, origin_of_call
from airflow_lineage_provider.extractors.s3 import MAX_OBJECTS, folder_of
from airflow_lineage_provider.model import DatasetId

MAX_STATEMENTS = 200
MAX_SQL_CHARACTERS = 2_000_000

_VALUE = r"""("[^"]*"|`[^`]*`|--[^\n]*)|'[^']*(?:''[^']*)*'|(?<![\w$.-])-?\d[\d.]*\b"""
_MORE_VALUES = r"\?(?:[\s,()]*(?:\?|\bnull\b|\btrue\b|\bfalse\b))+"
# Here a string is a file, a table, a setting or more SQL, not a value.
_STRING_THAT_NAMES = r"\b(?:from|join|to|into|file|infile|outfile|location|directory|do|execute|immediate) *'|" + (
    r"\b(?:identifier|table|unload|exec|set_config|read_\w+) *\(|search_path"
)


class Server(NamedTuple):
    """Where SQL ran."""

    conn_id: str
    describe: Callable[[], Endpoint]


class Statement:
    """SQL that ran, or rows that were put into `table`."""

    __slots__ = ("has_parameters", "origin", "row_count", "server", "session", "source", "table", "target", "texts")

    def __init__(self, origin: Origin, server: Server, texts: list[str], table: str | None = None) -> None:
        self.origin = origin
        self.server = server
        self.texts = texts
        self.table = table
        self.has_parameters = False
        self.row_count: int | None = None
        self.session: int | None = None
        """Set where statements share one connection, and with it temporary tables and settings."""
        self.source: DatasetId | None = None
        self.target: DatasetId | None = None


class Step(NamedTuple):
    """A file that was read, written, copied or deleted."""

    origin: Origin
    source: DatasetId | None
    target: DatasetId | None
    deletes: bool = False


class Journal:
    def __init__(self) -> None:
        self.started = time.time()
        self.servers: dict[Hashable, Server] = {}
        self.statements: dict[Hashable, Statement] = {}
        self.steps: dict[Step, None] = {}
        self.gaps: dict[tuple[Origin, str], None] = {}
        self.local_copies: dict[Hashable, DatasetId | Statement] = {}
        """What the latest local files were made from, by their path, size and time."""
        self.latest_counts: dict[int, int | None] = {}
        """The driver's count for each thread's last statement."""
        self.failed: tuple[Recorder, Call, Origin] | None = None
        self._characters = 0

    @property
    def is_empty(self) -> bool:
        return not (self.statements or self.steps or self.gaps)

    def add_statement(self, new: Statement) -> Statement:
        """Statements that differ only in their values count as one, whose rows add up."""
        if new.source and len(self.statements) >= MAX_STATEMENTS // 2:  # leave room for other SQL
            self.add_step(Step(new.origin, new.source, None))
            new.source = None
        key = (new.origin, id(new.server), new.table, new.source, new.target, *map(_shape, new.texts))
        if old := self.statements.get(key):
            is_known = old.row_count is not None and new.row_count is not None
            old.row_count = (old.row_count or 0) + (new.row_count or 0) if is_known else None
            return old
        size = sum(map(len, new.texts))
        if len(self.statements) >= MAX_STATEMENTS or self._characters + size > MAX_SQL_CHARACTERS:
            limits = f"{MAX_STATEMENTS} different statements or {MAX_SQL_CHARACTERS:,} characters"
            self.add_gap(new.origin, f"The task ran more SQL through hooks than {limits}; the rest is left out.")
        else:
            self._characters += size
            self.statements[key] = new
        return new

    def add_step(self, step: Step) -> None:
        if step.source is None and step.target is None:
            return
        if step not in self.steps and len(self.steps) >= MAX_OBJECTS:
            self.add_gap(step.origin, f"The task used more than {MAX_OBJECTS} files; folders stand for the rest.")
            source, target = (file and folder_of(file) for file in (step.source, step.target))
            step = Step(step.origin, source, target)
            if step not in self.steps and len(self.steps) >= 2 * MAX_OBJECTS:
                self.add_gap(step.origin, f"The task used more than {MAX_OBJECTS} folders; the rest is left out.")
                return
        # Moved to the end, since of a write and a delete the later one holds.
        self.steps.pop(step, None)
        self.steps[step] = None

    def add_gap(self, origin: Origin, message: str) -> None:
        self.gaps[origin, message] = None

    def row_count_of(self, texts: list[str]) -> int | None:
        return next((each.row_count for each in list(self.statements.values()) if each.texts == texts), None)


Recorder = Callable[[Journal, Call, Origin], None]
current: Journal | None = None


def start() -> Journal:
    global current
    current = Journal()
    return current


def stop(journal: Journal, error: object, has_failed: bool) -> None:
    """A call that raised counts only if it is what the task failed of: one that was caught touched nothing."""
    global current
    current = None if current is journal else current
    if journal.failed and has_failed:
        record, call, origin = journal.failed
        if not isinstance(error, BaseException) or call.error in (error, error.__cause__, error.__context__):
            with contextlib.suppress(Exception):  # its arguments may be what was wrong
                record(journal, call, origin)
    journal.failed = None


def observer(record: Recorder) -> Observer:
    """Have the task's own calls of a watched method written down."""

    def observe(call: Call) -> None:
        if (journal := current) is None or (origin := origin_of_call(call.caller)) is None:
            return
        if call.error is not None:
            journal.failed = (record, call, origin)
            return
        try:
            record(journal, call, origin)
        except Exception as error:
            method = call.function.__qualname__
            journal.add_gap(origin, f"A call of {method} could not be understood ({type(error).__name__}).")

    return observe


def _shape(text: str) -> str:
    """The statement without its values."""
    if len(text) > MAX_SQL_CHARACTERS or re.search(_STRING_THAT_NAMES, text.lower()):
        return text
    return re.sub(_MORE_VALUES, "?", re.sub(_VALUE, lambda found: found[1] or "?", text), flags=re.IGNORECASE)
