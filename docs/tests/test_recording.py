"""docs/record.py, run on a copy of the site's code."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[1]
BRIEF = ["--clause", "eps.zero", "--dtype", "float32"]


@pytest.fixture
def record(tmp_path):
    """In a repository that has no package to install, and a finding for each of three targets."""
    shutil.copytree(DOCS / "_ext", tmp_path / "docs/_ext")
    (findings := tmp_path / "docs/findings").mkdir()
    with (findings / "findings.toml").open("w") as file:
        for target in ("numpy", "reference-strict", "pallas"):
            (findings / f"{target}_a.py").write_text("print('new')")
            file.write(f'[[finding]]\nscript = "{target}_a.py"\ntargets = ["{target}"]\n')
            file.write('covers = [{ clause = "eps.zero" }]\n')
    (tmp_path / "README.md").write_text("<!-- normspec-table -->\n<!-- /normspec-table -->\n")
    command = [sys.executable, shutil.copy(DOCS / "record.py", tmp_path / "docs")]
    environment = os.environ | {"UV_OFFLINE": "1"}
    return lambda *arguments: subprocess.run(
        [*command, *arguments], capture_output=True, encoding="utf-8", env=environment
    )


def stored(root):
    paths = [*root.glob("docs/results/**/*.json"), *root.glob("docs/findings/printed/*")]
    return sorted(path.relative_to(root / "docs").as_posix() for path in paths)


def test_recording_keeps_what_was_run_and_names_what_was_not(record, tmp_path):
    done = record("numpy", "absent.py", *BRIEF)
    assert done.returncode == 2
    assert "Not recorded in full: absent.py" in done.stderr
    assert "| numpy<br>" in (tmp_path / "README.md").read_text("utf-8")
    assert stored(tmp_path) == [
        "findings/printed/numpy_a.txt",
        "results/curves/numpy.json",
        "results/numpy.json",
    ]
    assert not (tmp_path / ".venvs").exists()


def test_a_package_that_is_lacking_is_installed_elsewhere_unless_that_is_forbidden(
    record, tmp_path
):
    assert record("--findings", "pallas_a.py", "--here").returncode == 0
    assert not (tmp_path / ".venvs").exists()
    (tmp_path / "docs/findings/printed/pallas_a.txt").unlink()

    done = record("--findings")
    assert done.returncode == 2
    assert "No environment for pallas" in done.stderr
    assert [path.name for path in (tmp_path / ".venvs").iterdir()] == ["pallas"]
    assert stored(tmp_path) == [
        "findings/printed/numpy_a.txt",
        "findings/printed/reference-strict_a.txt",
    ]
