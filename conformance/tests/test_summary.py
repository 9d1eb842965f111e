"""What a report prints, and the exit status that its ranks give."""

from itertools import product
from pathlib import Path

import msgspec
import pytest

import normspec
from made_reports import backend, command, failing, failure, report, result, saved
from normspec.results.records import Settings, Support

RECORDED = Path(__file__).parents[2] / "docs/results"
MANY = failing(
    failure("eps.zero", rank="crash", message="raised ValueError: " + "long " * 50),
    failure("accuracy.bound", rank="imprecise", error=0.0021),
    failure("size.widths", condition="the width is 1025", error=0.02),
    failure("eps.value", "accuracy.range", kind="eps-fixed", condition="x is 3-D", error=1234.0),
    failure("batch.empty", rank="crash", condition="the batch is empty"),
    failure("accuracy.offset", rank="fragile", error=None),
)


def lines(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def test_pytorch_fits_a_screen():
    (torch,) = normspec.load_reports(RECORDED / "torch.json")
    printed = repr(torch).splitlines()
    assert len(printed) <= 80
    assert max(map(len, printed)) <= 100


def test_the_verdict_comes_first_and_then_the_worst_fault():
    printed = lines(repr(MANY))
    assert printed[0] == (
        "kernel breaks the spec with 5 faults: 1 crash, 2 wrong, 1 fragile, 1 imprecise."
    )
    assert printed[3:9] == [
        "crash batch.empty: layer_norm in f32",
        "fails only when the batch is empty: y[7] is 9",
        "wrong eps.value +1: layer_norm in f32, up to 1200× out",
        "the text of eps-fixed; fails when x is 3-D",
        "wrong size.widths: layer_norm in f32, up to 2% out",
        "fails only when the width is 1025",
    ]
    assert [line.split()[0] for line in printed[9:15:2]] == ["fragile", "imprecise", "unmet"]
    assert printed[14].startswith("--verbose")
    assert printed[-1].startswith("kernel: 6 MUST clauses failed, 1 SHOULD clause not met")


def test_details_give_each_smallest_and_worst_case():
    details = MANY.details()
    assert details.count("[[1, 3]]") == details.count("shape=8,8192") == 6
    assert details.count("the width is 1025") == 1
    assert "fails when x is 3-D" in lines(details)


def test_a_lone_fault_is_shown_in_full_and_a_should_is_not():
    printed = repr(failing(failure(), failure("eps.zero")))
    assert printed.count("[[1, 3]]") == 1
    assert "normspec replay kernel.py eps.value/op=layer_norm/dtype=float32/shape=1,2" in printed


def test_hints_and_missing_gradients_are_printed():
    declined = result("unsupported", "gradient.input", note="y is detached")
    run = report(result(cases=1), declined, backend=backend(hints=["Is <b> misnamed?"]))
    assert "No gradient of layer_norm was judged: y is detached." in repr(run)
    assert "Is <b> misnamed?" in repr(run)
    assert "Is &lt;b&gt; misnamed?" in run._repr_html_()


def test_what_a_failure_hid_is_no_pass():
    hidden = result("not applicable", "gradient.input", hidden_by="formula.definition")
    run = report(result("pass", "gradient.degenerate", declined=1), hidden)
    assert "gradient partly hidden" in lines(run.details())


@pytest.mark.parametrize(
    ("rank", "fail_on", "status"),
    [
        ("imprecise", None, 1),
        ("fragile", "wrong", 0),
        ("wrong", "Wrong", 1),
        ("crash", "wrong", 1),
        (None, "crash", 1),
    ],
)
def test_fail_on(tmp_path, rank, fail_on, status):
    assert failing(failure(rank=rank)).exit_status(fail_on=fail_on) == status
    shard = saved(tmp_path / "1.json", failing(failure(rank=rank), settings=Settings(shard=(1, 1))))
    options = ["--fail-on", fail_on] * bool(fail_on)
    done = command("merge", shard, "--json", tmp_path / "all.json", *options)
    assert done.exit_code == status
    assert "1 MUST clause failed" in done.stdout
    assert "no MUST failed" not in done.stdout


def test_fail_on_from_python(kernel_file):
    options = {"dtypes": "float32", "clauses": "formula.definition", "profile": "quick"}
    run = normspec.check(kernel_file(after="y * np.float32(1.001)"), fail_on="wrong", **options)
    assert run.passed
    assert run.exit_status(fail_on="imprecise") == 1
    with pytest.raises(normspec.SetupError, match="Did you mean `wrong`"):
        normspec.check("numpy", fail_on="worng")


def test_the_order_of_rounding_takes_one_line():
    def line(*orders):
        calls = product(["layer_norm", "rms_norm"], ["float16", "bfloat16"])
        support = [Support(*call, rounding=each) for call, each in zip(calls, orders, strict=True)]
        printed = lines(repr(msgspec.structs.replace(MANY, support=support)))
        return [each.partition(": ")[2] for each in printed if each.startswith("Order of round")]

    assert line("", "", "", "") == []
    assert line("once", "once", "once", "once") == ["once."]
    assert line("once", "once", "other", "other") == ["other (rms_norm), else once."]
    assert line("once", "once", "once", "other") == ["other (rms_norm, bf16), else once."]


def test_no_line_is_padded():
    for text in (repr(MANY), MANY.details()):
        assert [line for line in text.splitlines() if line.endswith("  ")] == []
