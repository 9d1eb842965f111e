"""A quick cut of `score.py`: each kernel in one dtype, on the quick profile."""

import ast
from itertools import product

import numpy as np
import pytest

from normspec_adapters.operators import OPS
from score import Score, one_dtype, print_matrix, run, score
from shortcuts import quick_first
from zoo import FAULTY, HONEST, MISS_A_SHOULD
from zoo.causes import TRUE_CAUSES


def caught(name):
    """By the quick profile if that is enough, which saves most of the time."""
    scores = quick_first(score, name, dtypes=[one_dtype(FAULTY[name])])
    return next(each for each in scores if each.failed)


@pytest.mark.parametrize("name", FAULTY)
@pytest.mark.usefixtures("until_caught")
def test_every_fault_is_caught(name):
    """By the cheapest part of a run that is enough."""
    kernel = FAULTY[name]
    parts = product([[kernel.clause], []], ["quick", "standard"])
    options = ({"clauses": clauses, "profile": profile} for clauses, profile in parts)
    assert any(score(name, dtypes=[one_dtype(kernel)], **each).failed for each in options)


@pytest.mark.slow
def test_a_sample_of_faults_is_caught_locally_and_most_are_named_truly():
    scores = [caught(name) for name in [*FAULTY][::14]]
    local = [each for each in scores if not FAULTY[each.name].pervasive]
    assert sum(len(each.areas) <= 2 for each in local) >= 0.8 * len(local)
    assert {each.name: each.false_causes for each in scores if each.false_causes} == {}
    assert sum(bool(each.causes) for each in scores) >= 0.8 * len(scores)


@pytest.mark.parametrize(("turn", "name"), list(enumerate(HONEST)))
@pytest.mark.usefixtures("without_diagnosis")
def test_an_honest_kernel_passes(turn, name):
    dtype = HONEST[name].dtypes[turn % 4] if "rounds" not in name else "bfloat16"
    report = run(
        HONEST[name], ops=[OPS[turn % len(OPS)]], dtypes=[dtype], profile="quick", seed=turn
    )
    assert report.passed, report
    lacking = {result.clause for result in report.results if result.status == "unsupported"}
    assert not [clause for clause in lacking if not clause.startswith("fused.")]


@pytest.mark.parametrize("name", MISS_A_SHOULD)
@pytest.mark.usefixtures("without_diagnosis")
def test_a_missed_should_counts_only_when_strict(name):
    kernel = MISS_A_SHOULD[name]
    area = kernel.clause.partition(".")[0]
    report = run(kernel, dtypes=[one_dtype(kernel)], clauses=[area], profile="quick")
    assert (report.exit_status(), report.exit_status(strict=True)) == (0, 1)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("eps-outside-root", "matches ε outside the square root"),
        ("fixed-eps", "ε is fixed at 1e-6"),
        ("unbiased-variance", "divides by n − 1"),
        (
            "undeclared-old-momentum",
            "momentum weights the old value: pass `--convention momentum=old`",
        ),
        ("normalises-axis-one", "normalises axis 1 instead of 2"),
        ("contiguous-only", "fails only when x is not contiguous"),
        ("one-block-only", "passes up to width 4096 and fails from 4097"),
    ],
)
def test_one_fault_is_reported_once_with_its_cause(name, text):
    report = run(FAULTY[name], dtypes=["float32"], profile="quick")
    blocking = {result.cell for result in report.blocking()}
    (failure,) = (each for each in report.failures if blocking.intersection(each.cells))
    assert failure.cause.text == text


def test_the_wanted_values_are_shown_even_where_float64_overflows():
    (failure,) = run(
        HONEST["pairwise"], ops="layer_norm", dtypes="float64", clauses="accuracy.huge"
    ).failures
    wanted = ast.literal_eval(failure.want.removeprefix("y = "))
    assert np.var(wanted, axis=-1) == pytest.approx(1)


def test_an_unknown_fault_is_described_and_gets_no_guess():
    report = run(
        FAULTY["dbias-includes-weight"], dtypes=["float32"], clauses=["gradient"], profile="quick"
    )
    (failure,) = report.failures
    assert failure.cause.text == "only dbias is wrong: dx and dweight are right"


def test_the_labels_are_of_real_kernels():
    assert set(TRUE_CAUSES) <= set(FAULTY)


def test_the_matrix_marks_each_failed_clause(capsys):
    print_matrix([Score("fault", 0, {"eps.value", "size.any"}, set())])
    assert capsys.readouterr().out.splitlines()[-1].count("X") == 2
