"""`normspec.suite` inside someone else's tests."""

import subprocess
import sys
from xml.etree import ElementTree

import pytest

import normspec

OPTIONS = {"dtypes": ["float16", "float32"], "profile": "quick"}


@pytest.fixture
def their_tests(tmp_path):
    def run(*words, **options):
        call = f"normspec.suite(kernel, **{OPTIONS | options})"
        (tmp_path / "test_norms.py").write_text(f"import kernel, normspec\ntest_norms = {call}")
        command = [sys.executable, "-m", "pytest", "--junitxml", "junit.xml", *words]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        outcomes = {
            case.get("name").removeprefix("test_norms[")[:-1]: case[0].tag if len(case) else "pass"
            for case in ElementTree.parse(tmp_path / "junit.xml").iter("testcase")
        }
        return done, outcomes

    return run


@pytest.mark.parametrize("workers", ["0", "2"])
def test_the_tests_give_the_verdicts_of_a_run(their_tests, kernel_file, workers):
    some = {"ops": ["rms_norm"], "clauses": ["formula.def", "eps", "accuracy.bound", "mask.stat"]}
    report = normspec.check(kernel_file("eps = 1e-6"), **OPTIONS, **some)
    done, outcomes = their_tests("-n", workers, **some)
    assert outcomes.pop("something-is-judged") == "pass"
    blocking = report.blocking()
    assert outcomes == {
        "-".join(r.cell): "failure"
        if r in blocking
        else "pass"
        if r.status == "pass"
        else "skipped"
        for r in report.results
    }
    assert "ε is fixed at 1e-6" in done.stdout


def test_k_selects_and_the_options_apply(their_tests, kernel_file):
    kernel_file()
    _, outcomes = their_tests("-k", "eps.negative and float32", "--normspec-seed", "3")
    assert outcomes == {"eps.negative-rms_norm-float32": "skipped"}
    _, outcomes = their_tests("-k", "eps.negative and float32", "--normspec-strict")
    assert outcomes == {"eps.negative-rms_norm-float32": "failure"}


def test_k_cannot_leave_a_run_that_judged_nothing_green(their_tests, kernel_file):
    kernel_file(top="def rms_norm_bwd(): ...")
    done, outcomes = their_tests("-k", "gradient and float32")
    assert (done.returncode, list(outcomes.values()).count("failure")) == (1, 1)
    assert "UserWarning: kernel: `rms_norm_bwd`" in done.stdout


def test_k_cannot_drop_a_wrong_output(their_tests, kernel_file):
    kernel_file(after="y * (x.ndim != 3 or x.shape[-1] != 2880)")
    done, _ = their_tests("-k", "size and float32", shapes=[(2, 8, 2880)])
    assert (done.returncode, "FAIL axes.rank" in done.stdout) == (1, True)


def test_a_fault_whose_test_does_not_run_fails_the_session(their_tests, kernel_file, tmp_path):
    kernel_file("assert x.size")
    (tmp_path / "conftest.py").write_text(
        "def pytest_collection_modifyitems(items):\n"
        "    [item.add_marker('skip') for item in items if 'batch.empty' in item.name]"
    )
    done, _ = their_tests("-n", "1", clauses=["batch", "gradient.input"], dtypes=["float32"])
    assert (done.returncode, "ERROR batch.empty" in done.stdout) == (1, True)
    assert "No gradient of rms_norm was judged" in done.stdout


def test_a_milder_rank_than_fail_on_is_an_xfail(their_tests, kernel_file):
    kernel_file(after="y * 2")
    done, _ = their_tests("-k", "formula.def and float32", "--normspec-fail-on", "crash")
    assert (done.returncode, "1 xfailed" in done.stdout) == (0, True)


def test_declining_everything_is_not_green(their_tests, kernel_file):
    kernel_file('raise normspec.Unsupported("never")', top="import normspec")
    done, outcomes = their_tests()
    assert (done.returncode, outcomes["something-is-judged"]) == (1, "failure")


def test_an_expected_failure_is_an_xfail_until_it_is_stale(their_tests, kernel_file, tmp_path):
    (tmp_path / "known.toml").write_text(
        'format = "normspec-expected-failures"\nformat_version = 1\n'
        '[[failure]]\nclause = "batch.empty"\ndtypes = ["float32"]\nreason = "no empty grids"'
    )
    options = {"expect": "known.toml", "clauses": ["batch"], "dtypes": ["float32"]}
    kernel_file("assert x.size")
    done, _ = their_tests(**options)
    assert (done.returncode, "1 xfailed" in done.stdout) == (0, True)
    kernel_file()
    done, _ = their_tests(**options)
    assert (done.returncode, "Stale expected failure" in done.stdout) == (1, True)


class TestInsideAClass:
    test_norms = normspec.suite("numpy", ops="rms_norm", dtypes="float32", clauses="eps.zero")


def test_other_projects_runs_load_nothing_heavy():
    code = "import sys, normspec.pytest_plugin; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert {name for name in loaded if name.startswith("normspec")} == {
        "normspec",
        "normspec.pytest_plugin",
    }
    assert not loaded & {"numpy", "hypothesis", "rich", "msgspec"}
