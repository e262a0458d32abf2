"""Commands that move no data."""

from __future__ import annotations

from airflow_lineage_provider.resolve.shell.arguments import Arguments
from airflow_lineage_provider.resolve.shell.call import Call, Handler
from airflow_lineage_provider.resolve.shell.state import UNKNOWN, Status

_DBT_VALUED = "--log-format --log-level --log-path --profiles-dir --project-dir --target -t --warn-error-options"
# The extractor reports the first six from dbt's artifacts; the others write no table.
_DBT_ACCOUNTED_FOR = "run build test seed snapshot retry clean compile debug deps docs init list ls parse show source"


def silent(status: Status) -> Handler:
    return lambda call: status


def informative(status: Status) -> Handler:
    def run(call: Call) -> Status:
        call.print(UNKNOWN)
        return status

    return run


def _find(call: Call) -> Status:
    for at, word in enumerate(call.words):
        if word in ("-exec", "-execdir") and (action := call.words[at + 1 :]):
            end = next((end for end, each in enumerate(action) if each in (";", "+")), len(action))
            words = [each.replace("{}", _found_by(call)) for each in action[: end or 1]]
            call.shell.launch(words, call.stdin, call.stdout)
    call.print(UNKNOWN)
    return Status.EXPECTED


def _found_by(call: Call) -> str:
    """What `find` finds lies in its folder, if it has just one."""
    has_one_folder = not call.words[0].startswith("-") and call.words[1].startswith("-")
    return f"{call.words[0]}/*" if has_one_folder else UNKNOWN


def _dbt(call: Call) -> None:
    subcommand = Arguments(call.words, _DBT_VALUED).operands[:1]
    if subcommand and subcommand[0] not in _DBT_ACCOUNTED_FOR.split():
        call.ledger.gap("This dbt command leaves no record of the tables that it reads and writes.")
    call.print(UNKNOWN)


COMMANDS: dict[str, Handler] = {
    ": true alias deactivate hash shopt sleep sync ulimit umask wait": silent(Status.SUCCESS),
    "false": silent(Status.FAILURE),
    "chgrp chmod chown kill ln logger rm rmdir touch unlink": silent(Status.EXPECTED),
    "bc df du expr file free hostname id nproc ps stat tree uname uptime uuidgen whoami": informative(Status.EXPECTED),
    "git pip pip3": informative(Status.EXPECTED),
    "getopts ls mysqladmin nc pg_isready pgrep ping type which": informative(Status.OPEN),
    "createdb dropdb reindexdb vacuumdb": informative(Status.EXPECTED),
    "find": _find,
    "dbt dbt-ol": _dbt,
}
