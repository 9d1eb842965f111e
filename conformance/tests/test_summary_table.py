"""The table that says what each backend gets wrong, and tables of one operator or dtype."""

import csv

import pytest

from made_reports import backend, command, failing, failure, report, result, saved
from normspec.render.tables.render import FORMATS
from normspec.render.tables.runs import Run
from normspec.render.tables.summary import summary
from normspec.results.records import Cause, Settings
from normspec_adapters.errors import SetupError
from test_tables import AWKWARD, as_page, grid

BOUND = "accuracy.bound"
RMS = {"op": "rms_norm", "dtype": "bfloat16"}


@pytest.fixture
def table(tmp_path):
    """Each backend is at its worst where the other is at its best."""
    path = saved(
        tmp_path / "r.json",
        report(
            result("pass", BOUND, worst=0.5, dtype="bfloat16"),
            result("pass", BOUND, worst=0.7, **RMS),
            result("error", "axes.any", rank="crash", **RMS),
            name="raises",
        ),
        report(result("fail", BOUND, worst=90.0, rank="wrong", **RMS), name="far"),
        report(result("fail", BOUND, worst=30.0, rank="wrong", **RMS), name="nearer"),
        report(
            result("fail", BOUND, worst=5740.0, rank="wrong", dtype="bfloat16"),
            result("fail", BOUND, worst=8.0, rank="wrong", op="rms_norm"),
            result("pass", BOUND, worst=0.9, **RMS),
            result("fail", "accuracy.huge", worst=1e4, rank="fragile", **RMS),
            name="right",
        ),
        report(result("unsupported", **RMS), name="lacks"),
        report(result(), name="a", settings=Settings(dtypes=("float32",))),
        report(result(), name="b", settings=Settings(dtypes=("float32",))),
    )

    def rows(options):
        text = command("table", path, "--format", "csv", *options.split()).stdout
        return {first.partition(" (")[0]: rest for first, *rest in csv.reader(text.splitlines())}

    return rows


def test_one_operator_and_dtype_with_the_best_first(table):
    rows = table("--kind summary --op RMS-norm --dtype bfloat16")
    assert [(name, *row[:2]) for name, row in rows.items()] == [
        ("backend", "worst fault", "error"),
        ("right", "none", "0.9 × the bound"),
        ("nearer", "wrong (on ordinary input)", "30 × the bound"),
        ("far", "wrong (on ordinary input)", "90 × the bound"),
        ("raises", "crash (raises or dies)", "0.7 × the bound"),
        ("lacks", "unsupported", ""),
        ("a, b", "not run", ""),
    ]
    assert rows["right"][2] == "No MUST clause is broken. (1 SHOULD clause unmet)"


def test_the_other_kinds_are_narrowed_too(table):
    assert table("--kind accuracy --dtype bfloat16")["right"] == ["fail: wrong 5.74e3"]
    assert table("--kind accuracy --dtype bfloat16 --op rms_norm")["right"] == ["pass 0.9"]
    assert table("--kind clauses --op layer_norm")["axes.any"][0] == "not run"
    with pytest.raises(SetupError, match="Did you mean `rms_norm`"):
        table("--op rmsnorm")


def test_a_table_says_what_it_is_about(tmp_path):
    path = saved(tmp_path / "r.json", report(result()))
    assert "pools every operator" in command("table", path, "--kind", "accuracy").stdout
    narrowed = command(
        "table", path, "--op", "rms_norm", "--op", "layer_norm", "--dtype", "float32"
    )
    assert "LayerNorm and RMSNorm in float32" in narrowed.stdout


def test_only_whole_runs_that_pass_share_a_row():
    cut = report(result(), name="cut", complete=False)
    only_should = report(result(clause="eps.zero"), name="little")
    runs = [report(result(), name="a"), cut, report(result(), name="b"), only_should]
    rows = [(first.partition(" (")[0], rank) for first, rank, _ in grid(*runs, kind="summary")[1:]]
    assert rows == [
        ("cut", "none (in the calls judged)"),
        ("little", "too little judged"),
        ("a, b", "none"),
    ]


def test_no_rank_is_hidden_behind_another():
    run = failing(
        failure("mask.output", rank="fragile", kind="overflow"),
        failure("eps.value", condition="the width is over 4096"),
        failure("batch.empty", "batch.size-one", rank="crash", condition="the batch is empty"),
        failure("axes.any", rank="crash"),
        failure("eps.zero", rank="crash"),
    )
    assert grid(run, kind="summary")[1][2].split(" | ") == [
        "Crash: LayerNorm: raises when the batch is empty",
        "Wrong on ordinary input: LayerNorm: breaks “The given ε is added, once” when the width is "
        "over 4096",
        "Wrong on extreme input: LayerNorm: overflows for large values "
        "(1 more fault; 1 SHOULD clause unmet)",
    ]


@pytest.mark.parametrize(
    ("message", "error"), [("y[0] is nan", "NaN or infinity"), ("y is int8", "no finite figure")]
)
def test_a_failure_with_no_figure_is_not_shown_as_small(tmp_path, message, error):
    path = saved(tmp_path / "r.json", failing(failure(message=message)))
    assert f"| {error} |" in command("table", path, "--kind=summary", "--op=layer_norm").stdout


def test_a_report_of_release_1_0_0_has_no_ranks():
    row = grid(failing(failure(rank=None, kind="eps")), kind="summary")[1]
    assert row[1:] == ["not ranked (a MUST is broken)", "Not ranked: LayerNorm: the text of eps"]


@pytest.mark.parametrize("format", ["markdown", "rst", "html"])
def test_text_stays_text(format):
    runs = [Run.of(failing(failure(cause=Cause("any", text)))) for text in AWKWARD]
    runs += [Run.of(report(result(), backend=backend(text))) for text in AWKWARD]
    page = as_page(FORMATS[format](summary(runs)), format)
    cells = [" ".join(cell.get_text(" ").split()) for cell in page.select("tr > :last-child")]
    assert cells[1:-1] == [f"Wrong on ordinary input: LayerNorm: {text}" for text in AWKWARD]
    assert page.select("tr > :first-child")[-1].get_text().strip() == ", ".join(AWKWARD)
    assert not page.select("a, img, script, em, s, code, cite")
