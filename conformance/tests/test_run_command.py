"""`normspec run`, as users call it."""

import json
import os
import subprocess
import sys

import pytest

import normspec
from normspec.results.merge import merge_reports

QUICK = ("--profile", "quick", "--dtype", "float32")


def test_a_correct_file_passes_and_the_report_says_what_was_run(cli, kernel_file, tmp_path):
    done = cli("run", kernel_file().name, *QUICK, "--seed", 7, "--json", "report.json")
    assert done.returncode == 0
    assert "no MUST failed" in done.stdout
    assert sorted(os.listdir(tmp_path)) == ["kernel.py", "report.json"]
    stored = json.loads((tmp_path / "report.json").read_text())
    assert (stored["format"], stored["format_version"]) == ("normspec-report", 1)
    (report,) = normspec.load_reports(tmp_path / "report.json")
    assert (report.spec_version, report.settings.seed, report.backend.device) == ("1.1", 7, "cpu")
    assert report.complete
    assert "numpy" in report.backend.versions
    status = {(result.clause, result.op): result.status for result in report.results}
    assert status["eps.value", "rms_norm"] == "pass"
    assert (
        status["mask.statistics", "rms_norm"] == status["eps.value", "layer_norm"] == "unsupported"
    )
    assert status["accuracy.rounding", "rms_norm"] == "not applicable"


def test_strict_counts_a_should(cli, kernel_file):
    assert cli("run", kernel_file(), *QUICK, "--clause", "eps.negative").returncode == 0
    assert cli("run", kernel_file(), *QUICK, "--clause", "eps.negative", "--strict").returncode == 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["tourch"], "Did you mean `torch`? Choose from: numpy,"),
        (["numpy", "--op", "norm"], "Choose from: layer_norm, rms_norm"),
        (["numpy", "--dtype", "int8"], "Choose from: float16, bfloat16"),
        (["numpy", "--clause", "epsilon"], "Choose from: formula, affine"),
        (["numpy", "--clause", "eps.outside"], "Choose from: eps.inside-sqrt"),
        (["numpy", "--profile", "fast"], "Choose from: quick, standard, thorough"),
        (["numpy", "--convention", "momentum=0.9"], "Choose from: new, old"),
        (["numpy", "--shape", "8,wide"], "whole numbers"),
        (["numpy", "--shape", "100000,100000"], "over the limit"),
        (["numpy", "--shard", "3/2"], "A shard is I/N"),
        (["numpy", "--op", "rms_norm", "--clause", "running"], "None of the chosen clauses"),
        (["numpy", "--json", "missing/report.json"], "cannot be written"),
        (["numpy", "--json", "."], "cannot be written"),
        (["numpy", "--json", "kernels.py"], "would write over kernels.py"),
        (["missing.py"], "There is no file missing.py"),
    ],
)
def test_a_run_that_cannot_be_made_says_why_in_one_line(cli, words, message):
    done = cli("run", *words)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert len(done.stderr.splitlines()) == 1


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("import no_such_module", "cannot be imported: ModuleNotFoundError"),
        ("import sys; sys.exit(0)", "cannot be imported: SystemExit"),
        ("import os; os.abort()", "crashed with SIGABRT while it was loaded"),
        ("def rmsnorm(x, weight, *, eps): ...", "did you mean `rms_norm`?"),
        ("def rms_norm(x, weight, **kwargs): ...", "could swallow a feature"),
    ],
)
def test_a_target_that_cannot_be_used_exits_with_2(cli, tmp_path, source, message):
    (tmp_path / "kernel.py").write_text(source)
    done = cli("run", "kernel.py")
    assert done.returncode == 2
    assert message in done.stderr


def test_declining_everything_is_no_pass(cli, kernel_file):
    path = kernel_file('raise normspec.Unsupported("never")', top="import normspec")
    done = cli("run", path, *QUICK)
    assert done.returncode == 2
    assert "nothing was judged" in done.stdout


def test_a_missing_target_does_not_lose_the_others(cli, kernel_file, tmp_path):
    done = cli("run", "missing.py", kernel_file(), *QUICK, "--clause", "eps", "--json", "r.json")
    assert done.returncode == 2
    assert [report.passed for report in normspec.load_reports(tmp_path / "r.json")] == [True]
    assert json.loads((tmp_path / "r.json").read_text())["missing"] == ["missing.py"]


def test_the_users_own_shape_is_tried(kernel_file):
    path = kernel_file(after="y * (x.shape != (3, 777))")
    options = {"dtypes": ["float32"], "clauses": ["size"], "profile": "quick"}
    assert normspec.check(path, **options).passed
    assert not normspec.check(path, shapes=[(3, 777)], **options).passed


@pytest.mark.slow
def test_jobs_shards_and_python_all_give_the_same_verdicts(cli, kernel_file, tmp_path):
    path = kernel_file("eps = 1e-6")

    def reports(*words):
        assert (
            cli(
                "run", path, "--op", "rms_norm", "--profile", "quick", "--json", "r.json", *words
            ).returncode
            == 1
        )
        return normspec.load_reports(tmp_path / "r.json")

    (alone,), (together,) = reports("--jobs", 1), reports("--jobs", 3)
    (merged,) = merge_reports([*reports("--shard", "1/2"), *reports("--shard", "2/2")])
    here = normspec.check(path, ops=["rms_norm"], profile="quick")
    assert alone.results == together.results == merged.results == here.results
    assert alone.failures == together.failures == here.failures


def test_a_backends_text_stays_text(cli, kernel_file):
    path = kernel_file(r'raise ValueError("\x1b[2J[bold]<script>:smile:")')
    output = cli("run", path, *QUICK, "--clause", "formula.def").stdout
    assert r"\x1b[2J[bold]<script>:smile:" in output
    page = normspec.check(path, dtypes="float32", clauses="formula.def")._repr_html_()
    assert "&lt;script&gt;" in page
    assert "<script>" not in page


def test_neither_the_encoding_nor_a_closed_pipe_changes_the_status(cli, kernel_file, tmp_path):
    words = ("run", kernel_file(), *QUICK, "--clause", "eps")
    assert cli(*words, env=os.environ | {"PYTHONIOENCODING": "ascii"}).returncode == 0
    with subprocess.Popen(
        [sys.executable, "-m", "normspec", *words], stdout=subprocess.PIPE
    ) as run:
        run.stdout.close()
    assert run.returncode == 0


def test_a_stale_entry_shows_when_the_shards_are_merged(cli, kernel_file, tmp_path):
    head = 'format = "normspec-expected-failures"\nformat_version = 1\n'
    (tmp_path / "e.toml").write_text(head + '[[failure]]\nclause = "eps.zero"\nreason = "old"')
    for part in (1, 2):
        options = ("--clause", "eps.zero", "--expect", "e.toml", "--json", f"{part}.json")
        assert cli("run", kernel_file(), *options, "--shard", f"{part}/2").returncode == 0
    assert cli("merge", "1.json", "2.json", "--json", "all.json").returncode == 1


@pytest.mark.parametrize(("before", "after"), [("x.float()", "y"), ("pass", "(y, y)")])
def test_a_function_that_is_called_wrongly_fails_once_and_is_told_how(kernel_file, before, after):
    (failure,) = normspec.check(
        kernel_file(before, after), dtypes="float32", profile="quick"
    ).failures
    assert "on numpy arrays (see --arrays), and returns y" in failure.cause.text


def test_a_misspelt_function_beside_a_known_one_is_pointed_out(kernel_file):
    report = normspec.check(kernel_file(top="def rms_norm_bwd(): ..."), clauses="eps.zero")
    assert "did you mean `rms_norm_backward`?" in repr(report)


def test_show_prints_a_clause_or_lists_them(cli):
    assert "eps.inside-sqrt (MUST)" in cli("show", "EPS.inside-sqrt").stdout
    assert "size.index-range" in cli("show").stdout
    assert cli("show", "eps.inside-root").returncode == 2


@pytest.mark.parametrize("arrays", ["numpy", "torch", "jax"])
def test_init_writes_a_file_that_passes_and_never_overwrites(cli, tmp_path, arrays):
    assert cli("init", "--arrays", arrays).returncode == 0
    options = {"dtypes": "bfloat16", "clauses": ["formula.def", "eps.value", "gradient.input"]}
    if arrays == "jax":  # A search would compile for many seconds.
        options |= {"ops": "layer_norm", "clauses": ["formula.biased", "eps.inside"]}
    assert normspec.check(tmp_path / "kernels.py", arrays=arrays, profile="quick", **options).passed
    assert cli("init").returncode == 2
