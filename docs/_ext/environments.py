"""An environment for each extra that this one lacks, since no environment can hold them all."""

import subprocess
import sys
from functools import cache
from pathlib import Path

from recorded import CPU_TARGETS, DOCS

from normspec_adapters.backends import BUILTINS
from normspec_adapters.errors import SetupError
from normspec_adapters.extras import require


def lacking_extra(target: str) -> str | None:
    """The extra of a built-in CPU target that is not installed here."""
    if target not in CPU_TARGETS:
        return None
    builtin = BUILTINS[target]
    try:
        require(*builtin.needs, extra=builtin.extra)
    except SetupError:
        return builtin.extra
    return None


def record_with(extra: str, arguments: list[str]) -> int:
    """The status of record.py, run where only normspec and this extra are installed."""
    try:
        python = _environment(extra)
    except (SetupError, subprocess.CalledProcessError) as error:
        print(f"No environment for {extra}: {error}", file=sys.stderr)
        return 2
    return subprocess.call([python, DOCS / "record.py", "--here", *arguments])


@cache
def _environment(extra: str) -> Path:
    """Its Python. It is made afresh, from uv's cache, and left for running scripts by hand."""
    require("uv", extra="dev")
    folder = DOCS.parent / ".venvs" / extra
    print(f"Installing .[{extra}] in {folder}", flush=True)
    for command in (
        ["venv", "--clear", "--python", sys.executable, folder],
        ["pip", "install", "--python", folder, "--editable", f".[{extra}]"],
    ):
        # At the top of the repository, uv reads from pyproject.toml how to build flash-attn.
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, *command], cwd=DOCS.parent, check=True)
    return folder / ("Scripts" if sys.platform == "win32" else "bin") / "python"
