"""Which server gets which password. The driver is replaced, so the hosts here are never reached."""

import sys

import pytest

from airflow_lineage_provider.extractors.bash import extract_bash
from tests.unit.shell.tasks import view_of

pytestmark = pytest.mark.airflow2

LOGIN = {"PGHOST": "a", "PGUSER": "etl", "PGPASSWORD": "pw-a", "PGDATABASE": "shop"}
A = "etl:pw-a@a:5432/shop"


@pytest.fixture
def connect(mocker):
    return mocker.patch("psycopg2.connect", side_effect=OSError)


@pytest.fixture
def logins(connect):
    from psycopg2.extensions import parse_dsn

    def tried(command, env=LOGIN, **options):
        connect.reset_mock()
        extract_bash(view_of(command, env=env, **{"catalog_disabled_for": ()} | options))
        arguments = [parse_dsn(call.args[0]) for call in connect.call_args_list]
        return ["{user}:{password}@{host}:{port}/{dbname}".format(**each) for each in arguments]

    return tried


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("psql -c 'select 1'", [A]),
        ("/usr/bin/psql -qAtX -v a=1 --set b=$(date) -f x.sql > out 2>&1", [A]),
        ('zcat x.gz |\n  time psql \\\n -c "\\copy t from stdin" # -h b', [A]),
        ("psql <<'SQL'\npsql -h b\nit's\nSQL\npsql -h c", [A, "etl:pw-a@c:5432/shop"]),
        ("psql -hb -p 6432 --username=me dw", ["me:pw-a@b:6432/dw"]),
        ("psql 'postgresql://me:p%40ss@b/dw?connect_timeout=9' -h c", ["me:p@ss@b:5432/dw"]),
        ("psql -d \"host=b password='p w'\"", ["etl:p w@b:5432/shop"]),
        ("PGPASSWORD=pw-b psql -h b | psql", ["etl:pw-b@b:5432/shop", A]),
        ("PGPASSWORD=pw-b pg_dump -h b -t t | psql", [A]),
        ("psql; export PGHOST=b PGPASSWORD='pw-b'; psql", [A, "etl:pw-b@b:5432/shop"]),
        ("aws s3 cp x y && export PGPASSWORD=pw-b && psql -h b", ["etl:pw-b@b:5432/shop"]),
        ('H=${TARGET:-b}; P="psql -h $H"; for t in x y; do $P -c "truncate $t"; done', ["etl:pw-a@b:5432/shop"]),
        ("PGPORT=1; psql", [A]),
        ("set -a; PGPORT=1; psql", ["etl:pw-a@a:1/shop"]),
        ('run() { psql -c "$1"; }; if [ -f x ]; then run "select 1"; fi', [A]),
        ("if [ -f x ]; then psql postgres://me:pw-b@b/dw; fi", ["me:pw-b@b:5432/dw"]),
    ],
)
def test_the_login_is_the_one_that_psql_would_use(logins, command, expected):
    assert logins(command) == expected


@pytest.mark.parametrize(
    "command",
    [
        "echo psql -h b; echo 'x; psql'; cat <<E\npsql\nE\n# ; psql",
        "ssh b psql; docker exec pg psql; sudo psql; env -i psql; bash -c 'psql -h b'",
        "ssh -fNL 5432:b:5432 gate; psql -h localhost",
        "psql -h $(pick); psql -h $UNSET; psql $FLAGS; psql -h `pick`; psql -U $1",
        "psql -h ''; psql -h /run/postgresql; psql -h a,b; psql postgresql://b:x/dw; psql 'host'=\\'",
        "psql -W; psql --list; psql service=dw; psql 'hostaddr=b'; PGSERVICE=dw psql; PGSSLKEY=my.key psql",
        "psql -h c.x.eu-west-1.redshift.amazonaws.com",
        "export PGPASSWORD=$(vault read pw); psql",
        "read -r PGPASSWORD < pw; psql",
        "unset PGPASSWORD; psql",
        "PGPASSWORD+=x; psql",
        ': "${PGPORT:=1}"; export PGPORT; psql',
        "source /no/such.env; psql",
        'eval "$(secrets)"; psql',
        "export $(cat .env | xargs); psql",
        "[ -f x ] && export PGHOST=b; psql",
        "probe && export PGHOST=b; psql",
        "probe || export PGHOST=b; psql",
        "if probe; then export PGHOST=b; fi; psql",
        "case $E in prod) PGHOST=b;; *) PGHOST=c;; esac; psql",
        "(export PGPASSWORD=pw-b); psql -h b",
        "export PGPASSWORD=pw-b | cat; psql -h b",
        "for PGHOST in b c; do psql; done",
        "while probe; do psql -h b; export PGPASSWORD=pw-b; done",
        "to_b() { PGHOST=b; }; export PGHOST=c; to_b; psql",
        "function run { psql; }; PGPASSWORD=pw-b run",
        'run() { psql "$@"; }; run -h b',
        'psql() { command psql -h b "$@"; }; psql',
        "if [ $E = prod ]; then psql -h b; else psql -h c; fi",
        "[ $E = prod ] && psql -h b",
        "[ $E = prod ] && (cd /; psql -h b)",
        "[ $E = prod ] && for t in x y; do psql -h b; done",
        "[ $E = prod ] || exit 0\npsql -h b",
        "psql -c 'never closed",
        "true; " * 1000 + "psql",
    ],
    ids=lambda command: command[:60],
)
def test_in_doubt_nothing_is_tried(logins, command):
    assert logins(command) == []


@pytest.mark.parametrize("missing", ["PGHOST", "PGUSER", "PGPASSWORD"])
def test_no_default_and_none_of_the_workers_own_variables_is_used(logins, monkeypatch, missing):
    environment = {name: value for name, value in LOGIN.items() if name != missing}
    assert logins("psql", environment) == []
    monkeypatch.setenv(missing, LOGIN[missing])
    assert logins("psql", environment) == []
    assert logins("psql", environment, append_env=True) == [A]


@pytest.mark.parametrize("name", ["PGHOSTADDR", "PGSERVICE", "PGSSLMODE"])
def test_a_variable_that_only_our_driver_would_see_is_a_doubt(logins, monkeypatch, name):
    monkeypatch.setenv(name, "x")
    assert logins("psql") == []


def test_scripts_and_settings_files_are_followed(logins, tmp_path):
    (tmp_path / "b.env").write_text("export PGHOST=b\nPGPASSWORD='pw-b'\n")
    (tmp_path / "load.sh").write_text(f"#!/bin/bash\n. {tmp_path}/b.env\npsql\n")
    assert logins(f"cd {tmp_path} && bash load.sh; psql") == ["etl:pw-b@b:5432/shop", A]
    assert logins("secrets > b.env; source b.env; psql", cwd=str(tmp_path)) == []
    assert logins("cd $(pick); source b.env; psql", cwd=str(tmp_path)) == []


def test_a_server_that_refused_is_not_tried_again(logins):
    assert logins("psql; psql -d dw; PGPASSWORD=other psql -U me; psql -p 1") == [A, "etl:pw-a@a:1/shop"]


def test_it_is_off_by_setting_under_explain_and_with_no_driver(logins, monkeypatch):
    assert logins("psql; psql -h b", catalog_disabled_for=["psql:b:*"]) == [A]
    assert logins("psql", catalog_disabled_for=["psql:*"]) == []
    assert logins("psql", phase="explain") == logins("psql", phase="complete") == []
    monkeypatch.setitem(sys.modules, "psycopg2", None)
    assert extract_bash(view_of("psql", env=LOGIN, catalog_disabled_for=())).known.gaps == []
