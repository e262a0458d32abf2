"""The table of commands. docs/bash.md lists the same names, and a test holds it to that."""

from __future__ import annotations

import posixpath

from airflow_lineage_provider.resolve.shell.call import Call, Handler
from airflow_lineage_provider.resolve.shell.commands import (
    archives,
    builtins,
    cloud,
    files,
    filters,
    launchers,
    mysql,
    postgres,
    quiet,
    sqlite,
    text,
)

COMMANDS: dict[str, Handler] = {
    name: handler
    for family in (archives, builtins, cloud, files, filters, launchers, mysql, postgres, quiet, sqlite, text)
    for names, handler in family.COMMANDS.items()
    for name in names.split()
}


def handler_for(program: str) -> Handler:
    known = COMMANDS.get(posixpath.basename(program))
    if "/" not in program:
        return known or launchers.unknown_program

    def by_path(call: Call) -> None:
        is_script = program.endswith((".sh", ".bash")) or call.ledger.has_text(call.locate(program))
        (launchers.script_file if is_script else known or launchers.unknown_program)(call)

    return by_path
