"""setup.py where the page cannot be built. tests/installs/test_packages.py has the builds that succeed."""

import os
import subprocess
import sys

import pytest

from devtools.processes import ROOT

pytest.importorskip("setuptools")


@pytest.mark.parametrize(("required", "status"), [("", 0), ("1", 1)])
def test_a_failed_page_stops_the_build_only_where_it_is_required(tmp_path, required, status):
    (tmp_path / "ui").mkdir()  # with no lock file, which npm refuses before it asks a registry
    (tmp_path / "setup.cfg").write_text("[options]\npy_modules = provider\n")
    (tmp_path / "provider.py").touch()
    done = subprocess.run(
        [sys.executable, ROOT / "setup.py", "build", "--build-lib", "built"],
        cwd=tmp_path,
        env={**os.environ, "AIRFLOW_LINEAGE_REQUIRE_PAGE": required},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == status
    assert "The lineage page was not built" in done.stderr
    assert [path.name for path in (tmp_path / "built").rglob("*")] == ["provider.py"]
