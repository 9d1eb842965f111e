"""However a run is stopped, it keeps what it can, and leaves no process behind."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import psutil
import pytest

import normspec
from normspec.cli import watching
from normspec.runner.plan import make_settings

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's process control")

RUN = ["run", "kernel.py", "--op", "rms_norm", "--dtype", "float32", "--json", "report.json"]
# It starts a daemon, and then sticks in C code with the GIL held.
STUCK = """if x.size == 0:
    import ctypes, subprocess
    subprocess.run("sleep 99 & echo $! >> daemons", shell=True, start_new_session=True)
    open("reached", "w").close()
    ctypes.PyDLL(None).sleep(99)"""


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@contextmanager
def stuck_run(folder, **streams):
    """A run in the middle of a call. All that it has started must end with it."""
    command = [sys.executable, "-m", "normspec", *RUN]
    with subprocess.Popen(command, cwd=folder, start_new_session=True, **streams) as process:
        until(lambda: (folder / "reached").exists() or process.poll() is not None)
        started = [child.pid for child in psutil.Process(process.pid).children(recursive=True)]
        yield process
    until(lambda: all(map(is_gone, [*started, *daemons(folder)])))


def daemons(folder):
    return [int(pid) for pid in (folder / "daemons").read_text().split()]


def incomplete_report(folder):
    (report,) = normspec.load_reports(folder / "report.json")
    assert not report.complete
    assert not report.passed
    return report


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_a_report_marked_incomplete(kernel_file, tmp_path, stop):
    kernel_file(STUCK)
    with stuck_run(tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        # A terminal signals the whole group, and a supervisor the one process.
        (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)
        output, errors = process.communicate(timeout=15)
    assert (process.returncode, errors) == (130, "")
    assert "INCOMPLETE" in output
    assert "pass" in {result.status for result in incomplete_report(tmp_path).results}


def test_so_does_a_run_whose_terminal_is_closed(kernel_file, tmp_path):
    kernel_file(STUCK)
    window, terminal = os.openpty()
    with stuck_run(tmp_path, stdout=terminal, stderr=terminal) as process:
        os.close(terminal)
        os.close(window)
        os.killpg(process.pid, signal.SIGHUP)
    assert process.returncode == 130
    assert incomplete_report(tmp_path).results


@pytest.mark.parametrize("module", ["typer", "kernel"])
def test_so_does_a_run_that_is_interrupted_in_an_import(kernel_file, tmp_path, module):
    kernel_file(top='os.killpg(int(os.environ["RUN"]), signal.SIGINT); time.sleep(99)')
    program = f"""import os, sys
os.environ["RUN"] = str(os.getpid())
sys.addaudithook(lambda event, about: event == "import" and about[0] == "{module}" and os.killpg(0, 2))
from normspec.cli import main
main()"""  # noqa: E501
    command = [sys.executable, "-c", program, *RUN]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, start_new_session=True)
    assert (done.returncode, done.stderr) == (130, b"")
    assert incomplete_report(tmp_path).results == []


def test_nothing_outlives_a_run_that_is_killed(kernel_file, tmp_path):
    kernel_file(STUCK)
    with stuck_run(tmp_path) as process:
        os.killpg(process.pid, signal.SIGKILL)
    assert process.returncode == -signal.SIGKILL


def test_nothing_outlives_a_worker_that_hangs_or_crashes(cli, kernel_file, tmp_path):
    kernel_file(STUCK.replace("    ctypes.Py", "    if second(): os.abort()\n    ctypes.Py"),
                top='def second(): return len(open("daemons").readlines()) > 1')  # fmt: skip
    done = cli(*RUN, "--clause", "batch.empty", "--profile", "quick", "--timeout", 0.2)
    assert done.returncode == 1
    assert len(daemons(tmp_path)) > 2
    until(lambda: all(map(is_gone, daemons(tmp_path))))


def test_a_long_run_shows_progress_when_piped(monkeypatch, capsys):
    monkeypatch.setattr(watching, "_QUIET_SECONDS", 0.05)
    with watching.progress("k\x1b.py", make_settings(ops=["rms_norm"])) as advance:
        advance(10**6)
        until(lambda: "normspec: k\\x1b.py: 99% after " in capsys.readouterr().err)
