"""The generated kernels are repeatable, varied, wrong on their paths and right off them.

Their scorer tells true causes and conditions from partial and false ones.
"""

from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import normspec
from count_generated import Calls
from normspec.cases.case import Case
from normspec.results.records import Cause, Cell, Failure
from score_generated import Card, Score, print_totals, score
from zoo.generated import FUNCTIONS, KINDS, Generated, draw, faulty_function, generate
from zoo.generated.judge import breaks
from zoo.generated.kinds import Fault
from zoo.generated.paths import ABSENT, Condition, one_of, takes
from zoo.generated.verdicts import Verdict, judge
from zoo.generated.witness import LARGEST, find_witness
from zoo.kernel import public
from zoo.norm import Norm


@pytest.fixture(scope="module")
def kernels():
    return generate(0, 300)


@pytest.fixture(scope="module")
def small(kernels):
    return [kernel for kernel in kernels if kernel.witness.outline.x.size < 2**16]


def faulty(kernel):
    return kernel.functions()[kernel.function]


def test_a_seed_decides_the_kernels(kernels):
    first = list(map(str, kernels[:6]))
    assert list(map(str, generate(0, 6))) == first
    assert str(draw(1, 0)) != first[0]


def test_every_function_length_and_kind_occurs(kernels):
    assert Counter(kernel.function for kernel in kernels) == dict.fromkeys(FUNCTIONS, 30)
    assert Counter(len(kernel.path) for kernel in kernels) == {1: 100, 2: 100, 3: 100}
    assert {kernel.kind for kernel in kernels} == {kind.name for kind in KINDS}
    assert all(kernel.witness.outline.x.size <= LARGEST for kernel in kernels)


def test_a_witness_breaks_its_kernel_and_not_a_correct_one(small):
    for kernel in small:
        assert takes(kernel.path, next(kernel.witness.calls())), kernel
        assert breaks(faulty(kernel), kernel.witness.calls()), kernel
        assert not breaks(public(kernel.function, Norm), kernel.witness.calls()), kernel


def test_a_kernel_is_right_off_its_path(small):
    tried = 0
    for kernel in small:
        others = (other.witness for other in small if other.function == kernel.function)
        outside = (each for each in others if not takes(kernel.path, next(each.calls())))
        if witness := next(outside, None):
            assert not breaks(faulty(kernel), witness.calls()), kernel
            tried += 1
    assert tried > 200


def test_a_cached_weight_goes_stale_only_when_updated_in_place(small):
    kernel = next(kernel for kernel in small if kernel.kind == "stale weight")
    # Each weight is freed before the next is made, so their addresses could well repeat.
    function = faulty(kernel)
    for seed in range(20):
        assert not breaks(function, [next(replace(kernel.witness, seed=seed).calls())])


def made(function, name, *path, **settings):
    kind = next(kind for kind in KINDS if kind.name == name)
    sized = (Condition(kind.blocked[0], test, (settings["block"],)) for test in kind.blocked[1:])
    fault = Fault(kind, settings, (*kind.needs, *sized))
    make = partial(faulty_function, function, fault, path)
    witness = find_witness(np.random.default_rng(0), function, fault, path, make)
    return Generated(function, fault, path, witness)


def verdict(kernel, cause, condition="", dtypes=("float32",)):
    cells = [Cell("formula.definition", kernel.operator, dtype) for dtype in dtypes]
    case = Case(kernel.operator, dtypes[0], ())
    said = {"cause": cause, "condition": condition, "lead": "fails only when"}
    return judge(kernel, Failure("", "", case, "", cells, **said))


def graded(kernel, text, **options):
    found = verdict(kernel, Cause("any", text, is_condition=True), **options)
    return next((q for q in ("unreadable", "false", "whole") if getattr(found, q)), "partial")


WIDE = Condition("width", "is above", (700,))


@pytest.mark.parametrize(
    ("text", "grade"),
    [
        ("fails only when the width is over 700 and bias is None", "whole"),
        ("fails only when the width is over 699 and bias is None", "partial"),
        ("fails only when the width is over 701 and bias is None", "false"),
        ("fails only when the width is from 701 to 90000 and bias is None", "false"),
        ("fails only when the number of elements is over 700 and bias is None", "partial"),
        ("fails only when bias is None (if it needs that argument, raise it)", "partial"),
        ("fails only when bias is None, and x has 2, 3 or 4 axes", "false"),
        ("fails only when the bias, the weight and x are contiguous", "false"),
        ("fails only when ε is 0", "false"),
        ("passes up to width 700 and fails from 701", "partial"),
        ("fails when the width is over 900 and no multiple of 64, and bias is None", "whole"),
        ("fails when the width is over 900", "false"),
        ("seen when the width is over 900", "partial"),
        ("seen when the width is at most 700", "false"),
        ("fails only when the width is over 700 and the moon is full", "unreadable"),
        ("is wrong in wide rows", "unreadable"),
    ],
)
def test_a_condition_on_a_size_is_graded(text, grade):
    assert graded(made("layer_norm", "zeros", WIDE, one_of("bias", ABSENT)), text) == grade


@pytest.mark.parametrize(
    ("words", "grade"),
    [
        ("x is channels-last or permuted and batch size × spatial size is over 8", "partial"),
        ("x is channels-last or permuted and the batch size is over 8", "whole"),
        ("x is channels-last and the batch size is over 8", "false"),
        ("x is not contiguous and the batch size is over 8", "partial"),
        ("the batch size is over 8 and BatchNorm is in training", "false"),
        ("a group has one value", "false"),
    ],
)
def test_a_condition_on_a_feature_is_graded(words, grade):
    path = one_of("x", ("permuted",)), Condition("batch", "is above", (8,))
    assert graded(made("batch_norm_backward", "zeros", *path), f"fails only when {words}") == grade


def test_a_condition_may_leave_out_calls_on_which_the_fault_does_no_harm():
    kernel = made("batch_norm", "unbiased variance", one_of("rank", (3,)))
    assert graded(kernel, "fails only when x has 3 axes and BatchNorm is in training") == "whole"


def test_the_dtypes_of_the_cells_are_part_of_the_condition():
    half = one_of("dtype", ("float16",))
    kernel, text = made("rms_norm", "zeros", WIDE, half), "fails only when the width is over 700"
    assert graded(kernel, text, dtypes=["float16"]) == "whole"
    assert graded(kernel, text, dtypes=["float16", "float32"]) == "partial"
    kernel = made("rms_norm", "zeros", half)
    assert not verdict(kernel, None, dtypes=["float16"]).whole
    assert verdict(kernel, Cause("zeros", "y is zero throughout"), dtypes=["float16"]).whole


def test_a_cause_must_be_of_the_right_kind_and_have_the_right_details():
    kernel = made("rms_norm", "ε fixed", WIDE, value=1e-6)
    right = Cause("eps-fixed", "ε is fixed at 1e-6")
    assert verdict(kernel, right, "the width is over 700") == Verdict(true_cause=True, whole=True)
    assert verdict(kernel, right, "the width is over 800").false
    assert verdict(kernel, Cause("eps-fixed", "ε is fixed at 1e-5")).false
    assert verdict(kernel, Cause("eps-twice", "matches ε added twice")).false
    vague = verdict(kernel, Cause("group-factor", "y is off by a factor per group"))
    assert not vague.true_cause
    assert not vague.false


@pytest.mark.parametrize(
    ("text", "quality"),
    [
        ("the sum for dweight doubles row 31", "true_cause"),
        ("the sum for dweight doubles one row", "true_cause"),
        ("the sum for dweight doubles row 32", "false"),
        ("the sum for dweight doubles the last row", "false"),
        ("the sum for dweight leaves out row 31", "false"),
        ("the sum for dbias doubles row 31", "false"),
        ("the sum for dweight doubles a row or two", "unreadable"),
    ],
)
def test_a_place_must_be_that_of_the_fault(text, quality):
    settings = {"times": 2, "place": "end of the first block", "block": 32}
    kernel = made("layer_norm_backward", "one term of dweight", one_of("rank", (2,)), **settings)
    found = verdict(kernel, Cause("miscounted-terms", text))
    assert [q for q in ("true_cause", "false", "unreadable") if getattr(found, q)] == [quality]


def test_a_block_must_be_that_of_the_fault():
    kernel = made("layer_norm", "tail unwritten", WIDE, block=8)
    text = "y is zero at the elements after the last multiple of {} in each group"
    assert verdict(kernel, Cause("some-elements", text.format(8))).true_cause
    assert verdict(kernel, Cause("some-elements", text.format(4))).false


def test_a_real_run_is_scored():
    scored = score(3, 1, "quick", all_dtypes=False)
    assert [card.verdict for card in scored.cards] == [Verdict(true_cause=True, whole=True)]


@pytest.mark.usefixtures("until_caught")
def test_the_count_agrees_with_whole_runs_and_is_of_faults_alone(monkeypatch):
    options = {"profile": "quick", "dtypes": "float32"}
    calls, kernels = Calls("rms_norm", **options), [draw(3, index) for index in range(1, 60, 10)]
    counted = [*map(calls.catch, kernels)]
    assert counted == [not normspec.check(each.functions(), **options).passed for each in kernels]
    assert {*counted} == {True, False}
    monkeypatch.setattr(Generated, "functions", Generated.mended)
    assert not any(map(calls.catch, kernels))


def test_unreadable_words_are_listed_and_count_as_false(capsys):
    card = Card("what was printed", "wrong", Verdict(true_cause=True, unreadable=["the moon"]))
    print_totals([Score([card], 1, "zeros", "rms_norm", "the kernel")])
    out = capsys.readouterr().out
    assert all(words in out for words in ("the kernel", card.printed, 'UNREADABLE: "the moon"'))
    assert "and nothing false: 0 of 1" in out
    assert "false or unreadable: 1 of 1" in out
