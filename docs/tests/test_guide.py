"""The guide's files are written and its commands run, and print what it shows."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(python|toml|console)\n(.*?)^```", re.M | re.S)


def squeezed(text):
    return " ".join(text.split())


def test_a_fused_kernel_takes_under_15_lines():
    guide = (DOCS / "guide.md").read_text(encoding="utf-8")
    section = guide.partition("## A fused kernel")[2].partition("\n## ")[0]
    (_, source), (_, session) = BLOCK.findall(section)
    own = [line for line in source.splitlines()[1:] if line]  # The first names the file.
    own += re.findall(r"^\$ ", session, re.M)
    assert len(own) < 15


@pytest.mark.skipif(not shutil.which("cc"), reason="the guide compiles a C kernel")
@pytest.mark.slow
def test_the_guide(tmp_path):
    shutil.copytree(DOCS / "examples", tmp_path / "docs/examples")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST")} | {
        "PATH": path
    }
    commands = 0
    for language, text in BLOCK.findall((DOCS / "guide.md").read_text(encoding="utf-8")):
        if language != "console":
            name = text.splitlines()[0].removeprefix("# ")
            (tmp_path / name).write_text(text, encoding="utf-8")
            continue
        for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n|\n)*)", text, re.M):
            done = subprocess.run(
                command, shell=True, cwd=tmp_path, env=environment, capture_output=True, text=True
            )
            printed = squeezed(done.stdout + done.stderr)
            for piece in re.split(r"…|\n", shown):
                assert squeezed(piece) in printed, f"{command}\n{done.stdout}{done.stderr}"
            assert done.returncode == ("FAIL" in shown or "AssertionError" in shown), printed
            commands += 1
    assert commands > 10
