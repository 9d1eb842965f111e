"""Whatever the backend does, the run ends with a report."""

import os
import signal
import subprocess
import sys
import time

import pytest

import normspec

SOME = ("--clause", "formula.def", "--clause", "batch", "--clause", "memory.strides")


@pytest.fixture
def statuses(cli, tmp_path):
    def run(path, *words):
        filters = ("--op", "rms_norm", "--dtype", "float32", "--profile", "quick")
        done = cli("run", path, *filters, "--json", "report.json", *words, timeout=120)
        (report,) = normspec.load_reports(tmp_path / "report.json")
        assert report.complete
        assert done.returncode == report.exit_status()
        assert len(done.stdout + done.stderr) < 20_000
        return {result.clause: result.status for result in report.results}, " ".join(
            done.stdout.split()
        )

    return run


@pytest.mark.parametrize(
    ("action", "message"),
    [
        ("import ctypes; ctypes.string_at(0)", "crashed with SIGSEGV"),
        ("os._exit(0)", "ended the process with status 0"),
        ("sys.exit(0)", "raised SystemExit"),
        ("raise KeyboardInterrupt", "KeyboardInterrupt"),
        ('raise type("Panic", (BaseException,), {"__str__": lambda _: 1 / 0})', "raised Panic"),
        (
            "signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals()); time.sleep(999)",
            "hung",
        ),
        ("input()", "raised EOFError"),
    ],
)
def test_a_fatal_case_is_an_error_and_the_run_goes_on(statuses, kernel_file, action, message):
    found, output = statuses(kernel_file(f"if x.size == 0: {action}"), *SOME, "--timeout", 2)
    assert found["batch.empty"] == "error"
    assert found["formula.definition"] == found["memory.strides"] == "pass"
    assert message in output


@pytest.mark.parametrize("action", ["os.abort()", "time.sleep(999)"])
def test_a_backend_that_always_dies_is_given_up_and_passes_nothing(statuses, kernel_file, action):
    found, _ = statuses(kernel_file(action), "--timeout", 1)
    assert found["formula.definition"] == found["size.widths"] == "error"
    assert "pass" not in found.values()


def test_a_crash_is_charged_and_diagnosed_like_any_failure(statuses, kernel_file):
    found, output = statuses(kernel_file("if not x.flags.c_contiguous: os.abort()"))
    assert {clause.partition(".")[0] for clause in found if found[clause] == "error"} == {"memory"}
    assert "fails only when x is not contiguous" in output


def test_a_hang_in_one_dtype_does_not_shorten_the_time_of_the_next(cli, kernel_file, tmp_path):
    path = kernel_file("if x.size == 0: time.sleep(999 if x.itemsize == 2 else 0.7)")
    filters = (
        "--dtype",
        "float16",
        "--dtype",
        "float32",
        "--clause",
        "batch.empty",
        "--op",
        "rms_norm",
    )
    cli(
        "run", path, *filters, "--profile", "quick", "--timeout", 2, "--jobs", 1, "--json", "r.json"
    )
    (report,) = normspec.load_reports(tmp_path / "r.json")
    assert [result.status for result in report.results] == ["error", "pass"]


def test_a_backend_may_have_a_process_pool_of_its_own(statuses, kernel_file):
    top = "import multiprocessing\ndef same(eps): return eps"
    path = kernel_file(
        "with multiprocessing.Pool(1) as pool: eps = pool.apply(same, [eps])", top=top
    )
    assert statuses(path, "--clause", "eps.zero")[0] == {"eps.zero": "pass"}


def test_a_poisoned_process_is_replaced(statuses, kernel_file):
    # As after an illegal access on a GPU, every later call in the process fails.
    before = """global poisoned
poisoned = poisoned or x.size == 0
if poisoned: raise RuntimeError("CUDA error: an illegal memory access was encountered")"""
    found, output = statuses(kernel_file(before, top="poisoned = False"), *SOME)
    assert [clause for clause, status in found.items() if status == "error"] == ["batch.empty"]
    assert found["memory.strides"] == "pass"
    assert "illegal memory access" in output


def test_a_flood_of_printing_is_not_passed_on(statuses, kernel_file):
    flood = 'print("x" * 100_000); os.write(2, b"y" * 100_000)'
    found, _ = statuses(kernel_file(flood, top=flood), *SOME)
    assert found["formula.definition"] == "pass"


@pytest.mark.parametrize(
    ("after", "message"),
    [
        ("None", "y is None"),
        ("y.tolist()", "y is a list"),
        ("(y, y)", "y is a tuple"),
        ("y.ravel()", "y has shape"),
        ("y.astype('float64')", "y has dtype float64"),
        ("y.astype(complex)", "y has dtype complex128"),
        ("y.astype(str)", "y has dtype <U"),
        ("y.astype(object)", "y has dtype object"),
        ("np.ma.masked_array(y + 1, True)", "should be"),
    ],
)
def test_a_return_of_the_wrong_kind_fails(kernel_file, after, message):
    report = normspec.check(kernel_file(after=after), dtypes="float32", profile="quick")
    assert "formula.shape-dtype" in {result.clause for result in report.blocking()}
    assert any(message in failure.message for failure in report.failures)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_a_report_marked_incomplete(kernel_file, tmp_path, stop):
    path = kernel_file('if x.size == 0: open("reached", "w").close(); time.sleep(999)')
    command = [sys.executable, "-m", "normspec", "run", path, "--json", "report.json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, start_new_session=True, **pipes) as process:
        while not (tmp_path / "reached").exists() and process.poll() is None:
            time.sleep(0.05)
        # A terminal signals the whole group, and a supervisor the one process.
        (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)
        output, errors = process.communicate(timeout=15)
    assert (process.returncode, errors) == (130, "")
    assert "INCOMPLETE" in output
    (report,) = normspec.load_reports(tmp_path / "report.json")
    assert not report.complete
    assert not report.passed
    assert "pass" in {result.status for result in report.results}
