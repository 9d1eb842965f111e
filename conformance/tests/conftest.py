import subprocess
import sys
import textwrap

import pytest

from normspec.diagnosis.conditions import Condition
from shortcuts import ending_when_caught, undiagnosed


@pytest.fixture(autouse=True)
def own_path(monkeypatch):
    """A target's folder joins sys.path, where a kernels.py would shadow a package of that name."""
    monkeypatch.setattr(sys, "path", sys.path.copy())


@pytest.fixture
def cli(tmp_path):
    """Run the command line in a process of its own, in an empty folder."""

    def run(*words, **options):
        command = [sys.executable, "-m", "normspec", *map(str, words)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, **options)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run


@pytest.fixture
def without_conditions(monkeypatch):
    """For tests of what is caught, most of whose time would go on saying when it fails."""
    monkeypatch.setattr("normspec.diagnosis.investigate.path_of", lambda *_: Condition())


@pytest.fixture
def without_diagnosis():
    """The same, for tests that read only the results, and no cause."""
    with undiagnosed():
        yield


@pytest.fixture
def until_caught():
    """For tests that ask only whether something fails."""
    with ending_when_caught():
        yield


@pytest.fixture
def kernel_file(tmp_path):
    """Write a correct rms_norm, with `before` run on each call and `after` changing its y."""

    def write(before="pass", after="y", *, top="", name="kernel.py"):
        source = f"""
import os, signal, sys, time
import numpy as np
{top}

def rms_norm(x, weight, *, eps):
{textwrap.indent(before, "    ")}
    wide = x.astype(np.float64)
    y = wide / np.sqrt((wide * wide).mean(-1, keepdims=True) + eps)
    y = (y if weight is None else y * weight).astype(x.dtype)
    return {after}
"""
        (tmp_path / name).write_text(source)
        return tmp_path / name

    return write
