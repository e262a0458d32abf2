import pytest


@pytest.fixture
def project(tmp_path, monkeypatch, capsys):
    from tests.unit.preflight.project import Project

    return Project(tmp_path, monkeypatch, capsys)
