"""What the findings' scripts print is stored by running them."""

import shutil
import subprocess
import sys
from pathlib import Path

DOCS = Path(__file__).parents[1]


def test_every_script_has_its_output_and_every_output_its_script():
    scripts = {path.stem for path in DOCS.glob("findings/*.py")}
    stored = {path.stem for path in DOCS.glob("findings/printed/*.txt") if path.stat().st_size}
    assert scripts == stored, "Run: python docs/record.py --findings"


def test_only_a_script_that_ran_to_its_end_replaces_its_output(tmp_path):
    scripts = {
        "a_dies": "import os; os._exit(1)",
        "a_fine": "print('new')",
        "a_absent": "print('new'); import no_such_package",
        "a_mended": "print('new'); assert False",
    }
    shutil.copytree(DOCS / "_ext", tmp_path / "_ext")
    (printed := tmp_path / "findings/printed").mkdir(parents=True)
    for name, code in scripts.items():
        (printed.parent / f"{name}.py").write_text(code)
        (printed / f"{name}.txt").write_text("old\n")
    entry = '[[finding]]\nscript = "{}.py"\ntargets = ["numpy"]\ncovers = []\n'
    (printed.parent / "findings.toml").write_text("".join(map(entry.format, scripts)))
    command = [sys.executable, shutil.copy(DOCS / "record.py", tmp_path), "--findings"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2
    assert "Skipped a_absent.py: No module named 'no_such_package'" in done.stdout
    assert "Not recorded: a_mended.py raised AssertionError" in done.stderr
    stored = [(printed / f"{name}.txt").read_text() for name in scripts]
    assert stored == ["old\n", "new\n", "old\n", "old\n"]
