"""Whatever the backend does, the run ends with a report."""

import multiprocessing
from contextlib import closing
from ctypes.util import find_library
from itertools import count
from types import SimpleNamespace

import pytest

import normspec
from normspec.cases.case import Case
from normspec.diagnosis.blame import DEFINITION, Finding
from normspec.oracle.outcome import Problem
from normspec.runner import patience, remote
from normspec.runner.call_log import CallLog
from normspec.runner.deaths import death_of
from normspec.runner.isolated import Target
from normspec.runner.plan import make_settings
from normspec.runner.trouble import Allowance

SOME = ("--clause", "formula.def", "--clause", "batch.empty", "--clause", "memory.strides")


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
        ("while True: pass", "hung"),
        ("input()", "raised EOFError"),
    ],
)
def test_a_fatal_case_is_an_error_and_the_run_goes_on(statuses, kernel_file, action, message):
    found, output = statuses(kernel_file(f"if x.size == 0:\n    {action}"), *SOME, "--timeout", 0.2)
    assert found["batch.empty"] == "error"
    assert found["formula.definition"] == found["memory.strides"] == "pass"
    assert message in output


@pytest.mark.parametrize("action", ["os.abort()", "time.sleep(999)"])
def test_a_backend_that_always_dies_is_given_up_and_passes_nothing(statuses, kernel_file, action):
    found, _ = statuses(kernel_file(action), "--timeout", 0.2)
    assert found["formula.definition"] == found["size.widths"] == "error"
    assert "pass" not in found.values()


def test_a_crash_is_charged_and_diagnosed_like_any_failure(statuses, kernel_file):
    found, output = statuses(kernel_file("if not x.flags.c_contiguous: os.abort()"))
    assert {clause.partition(".")[0] for clause in found if found[clause] == "error"} == {"memory"}
    assert "x is not contiguous" in output
    assert found["size.any"] == "pass"  # The search went on.


def test_a_hang_in_one_dtype_does_not_shorten_the_time_of_the_next(cli, kernel_file, tmp_path):
    path = kernel_file("if x.size == 0: time.sleep(999 if x.itemsize == 2 else 0.5)")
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
        "run",
        path,
        *filters,
        "--profile",
        "quick",
        "--timeout",
        0.3,
        "--jobs",
        1,
        "--json",
        "r.json",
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


def test_what_does_not_crash_is_explained_when_crashes_are_too_dear(kernel_file, monkeypatch):
    # A thread rules out forks, so that each crash costs a whole process.
    top = "import threading; threading.Thread(target=time.sleep, args=[999], daemon=True).start()"
    path = kernel_file("if x.size == 0: os.abort()", "y * (1 + (x.ndim == 3))", top=top)
    monkeypatch.setattr(Allowance, "SECONDS", 0)
    cases = [Case("rms_norm", "float32", shape) for shape in [(0, 4), (2, 3, 4)]]
    crash, wrong = Problem("y", "crashed with SIGABRT", raised=True), Problem("y", "", "y", 1e6)
    findings = map(Finding, ["batch.empty", "axes.rank"], [DEFINITION] * 2, cases, [crash, wrong])
    context, settings = multiprocessing.get_context("spawn"), make_settings(profile="quick")
    with closing(remote.RemoteWorker(context, Target(str(path)), settings, 20, {})) as worker:
        failures = {failure.clause: failure for failure in worker.explain(list(findings))}
    assert failures["batch.empty"].message == crash.message
    assert "3 axes" in failures["axes.rank"].cause.text


RANK = ("--clause", "axes.rank", "--clause", "eps.inside-sqrt")
OVERRUN = """import ctypes
def overrun(y):
    if y.ndim == 3 and y.size: ctypes.memset(y.ctypes.data + y.nbytes, 0x41, 24)
    return y"""
LATER = "global harm\nharm += bool(harm) or x.ndim == 3\nif harm > 3: os.abort()"


@pytest.mark.skipif(not find_library("c_malloc_debug"), reason="needs glibc's checked heap")
def test_a_heap_overrun_is_charged_to_the_call_that_made_it(statuses, kernel_file):
    found, output = statuses(kernel_file(after="overrun(y.copy())", top=OVERRUN), *RANK)
    assert errors(found) == ["axes.rank"]
    assert "x has 3 axes" in output
    assert "a write past the end of an array" in output


def test_harm_that_kills_a_later_call_is_charged_to_the_call_that_did_it(statuses, kernel_file):
    found, output = statuses(kernel_file(LATER, top="harm = 0"), *RANK)
    assert errors(found) == ["axes.rank"]
    assert "damaged the process, so that a later call crashed with SIGABRT" in output


def test_a_death_that_does_not_recur_is_not_charged_to_its_case(statuses, kernel_file):
    once = 'if x.size == 0 and not os.path.exists("died"): open("died", "w"); os.abort()'
    found, output = statuses(kernel_file(once), "--clause", "batch.empty")
    assert found == {"batch.empty": "pass", "memory.surroundings": "error"}
    assert "an earlier call damaged the process" in output


BAD_ALLOC = """os.write(2, b"  what():  std::bad_alloc\\n"); os.abort()"""


def test_a_call_that_is_killed_for_its_memory_is_not_judged(statuses, kernel_file):
    path = kernel_file("if x.size > 5000: os.kill(os.getpid(), signal.SIGKILL)")
    found, _ = statuses(path, "--clause", "size.widths")
    assert errors(found) == []
    assert found["size.widths"] == "pass"
    (report,) = normspec.load_reports(path.parent / "report.json")
    assert any("too little memory" in line for each in report.coverage for line in each.left_out)


@pytest.mark.parametrize(
    ("action", "status"), [("os.kill(os.getpid(), 9)", "error"), (BAD_ALLOC, "not applicable")]
)
def test_a_backend_that_is_always_killed_passes_nothing(statuses, kernel_file, action, status):
    found, _ = statuses(kernel_file(action), "--clause", "formula.definition")
    assert set(found.values()) == {status}


def test_nor_does_one_function_pass_for_another_that_is_always_killed(cli, kernel_file):
    path = kernel_file(top=f"def layer_norm(x, weight, bias, *, eps): {BAD_ALLOC}")
    filters = ("--dtype", "float32", "--clause", "formula.definition", "--profile", "quick")
    done = cli("run", path, *filters, "--jobs", 1)
    assert done.returncode == 2
    assert "layer_norm was never judged" in done.stdout
    assert "too little memory" in done.stderr


def test_the_system_s_count_of_its_kills_shows_a_lack_of_memory():
    assert death_of(-9, b"", system_killed=True).kind == "memory"
    assert death_of(-11, b"", system_killed=True).kind == "crash"


SLOW = """
import subprocess
time.sleep(1)
built = set()
def wait_for(x):
    if not built: time.sleep(0.6)
    if x.size == 0 and 0 not in built:
        spin = "import time\\nend = time.time() + 3\\nwhile time.time() < end: time.sleep(1e-5)"
        subprocess.run([sys.executable, "-S", "-c", spin])
    built.add(x.size)
"""


def test_a_slow_import_build_or_compiler_is_waited_for_aloud(cli, kernel_file):
    path = kernel_file("wait_for(x)", top=SLOW)
    filters = ("--op", "rms_norm", "--dtype", "float32", "--clause", "batch.empty")
    done = cli("run", path, *filters, "--profile", "quick", "--timeout", 0.3)
    assert done.returncode == 0
    assert "kernel.py to load" in done.stderr
    assert "rms_norm, float32, shape (4, 16)" in done.stderr
    assert "(--timeout 0.3)" in done.stderr
    assert "seems to hang" not in done.stderr


def test_a_stall_that_does_not_recur_is_no_failure(statuses, kernel_file):
    once = 'if x.size == 0 and not os.path.exists("slept"): open("slept", "w"); time.sleep(999)'
    found, _ = statuses(kernel_file(once), "--clause", "batch.empty", "--timeout", 0.2)
    assert found == {"batch.empty": "pass"}


@pytest.mark.parametrize(
    ("seen", "shape", "takes"),
    [
        ([], (4, 16), 25),  # a build for each shape
        ([((4, 16), 150)], (4, 32), 200),  # a longer one, which has been seen before
        ([((4, 16), 0.4), ((8, 16), 0.8)], (4096, 2), 410),  # an interpreter, row by row
        ([((4, 16), 0.1), ((4, 64), 0.4)], (4, 100_000), 625),  # and element by element
    ],
)
def test_the_limit_follows_the_speed_seen_and_has_an_end(monkeypatch, seen, shape, takes):
    log = CallLog(multiprocessing.get_context())
    for earlier, seconds in seen:
        log.begin(Case("rms_norm", "float32", earlier), first=False)
        log.end(seconds)
    log.begin(Case("rms_norm", "float32", shape), first=False)
    monkeypatch.setattr(patience, "time", SimpleNamespace(monotonic=count().__next__))
    monkeypatch.setattr(patience, "_cpu_seconds", lambda _: (0, 0))
    vigil = patience.Vigil(log, "kernel.py", patience.Patience(20))
    assert takes < next(second for second in count() if vigil.is_hung()) <= 20_010


def errors(found):
    return [clause for clause, status in found.items() if status == "error"]
