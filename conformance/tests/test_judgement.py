"""The bound in the code is the bound in the spec, however the work is split up."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import normspec_reference
from normspec.cases.call import Call
from normspec.cases.case import Case
from normspec.cases.fill import fill
from normspec.cases.geometry import plainest
from normspec.cases.space import EVERYTHING, Space
from normspec.oracle import compare
from normspec.oracle.judge import judge
from normspec.oracle.outcome import Outcome
from normspec.strategies import cases
from normspec_adapters import Conventions
from normspec_adapters.operators import DTYPES, OPS, SIGNATURES

PLAIN = {"weight": "none", "bias": "none"}


def reference_outputs(call):
    case, signature = call.case, SIGNATURES[call.case.function]
    function = getattr(normspec_reference, case.function)
    with np.errstate(all="ignore"):
        result = function(
            *map(call.arrays.get, signature.arrays), **case.options, mask=call.arrays.get("mask")
        )
    named = zip(signature.outputs, result if isinstance(result, tuple) else [result], strict=True)
    return {name: array for name, array in named if name in case.outputs}


def row(values, dtype="float32", op="layer_norm", **fields):
    case = Case(op, dtype, (1, len(values)), **PLAIN, **fields)
    return Call(case, {"x": np.array([values]).astype(dtype)})


def problems(call, y):
    outputs = {"y": np.array([y]).astype(call.case.dtype)}
    return judge(Outcome(call, outputs), Conventions()).problems


def test_the_bound_is_that_of_the_example_in_the_accuracy_chapter():
    call = row([10000.1, 10001.2, 10002.3, 10003.5])
    bound = compare.expectations(call, ["y"], Conventions())["y"].bound
    assert bound.round(4).tolist() == [[0.0132, 0.0082, 0.008, 0.0134]]


def test_the_float64_truth_leaves_room_for_the_exact_answer():
    call = fill(Case("batch_norm", "float64", (3000, 2), data="offset", offset=1e6, **PLAIN))
    y = np.empty((3000, 2))
    for channel in range(2):
        x = [Fraction(value) for value in call.arrays["x"][:, channel]]
        mean = sum(x) / len(x)
        s = float(sum((value - mean) ** 2 for value in x) / len(x) + Fraction(1e-5)) ** 0.5
        y[:, channel] = [float(value - mean) / s for value in x]
    for model in ("worst-case", "tight"):
        outcome = judge(Outcome(call, {"y": y}), Conventions(), model)
        assert not outcome.problems
        assert "y" in outcome.ratios


@pytest.mark.parametrize("wrong", [np.nan, np.inf, -np.inf, 1.0001])
def test_one_wrong_element_fails(wrong):
    (problem,) = problems(row([1, 3]), [-0.999995, wrong])
    assert problem.message.startswith("y[0, 1] is")


def test_a_group_outside_the_domain_must_be_finite_and_counts_for_nothing():
    call = row([1e7] * 4)
    outcome = judge(Outcome(call, {"y": np.full((1, 4), 0.7, "float32")}), Conventions())
    assert (outcome.problems, outcome.ratios) == ([], {})
    (problem,) = problems(call, [0, 0, np.nan, 0])
    assert problem.message.endswith("should be finite")


def test_a_miss_that_weak_arithmetic_explains_is_told_from_a_wrong_formula():
    assert [p.weak for p in problems(row([1, 3]), [-1.001, 1.001])] == [True]
    assert [p.weak for p in problems(row([1, 3]), [-0.707, 0.707])] == [False]


def test_a_term_of_dweight_may_underflow_in_16_bits_beside_a_float32_weight():
    case = Case("rms_norm", "float16", (1, 2), wide_parameters=True, dy="random", eps=0.0)
    x, dy = np.float16([[3, 4]]), np.float16([[2**-23, 1]])
    call = Call(case, {"x": x, "dy": dy, "weight": np.ones(2, "float32")})
    h = (x / np.sqrt(12.5)).astype("float16")
    for dweight, right in (((dy * h)[0], True), ([0, h[0, 1]], False)):
        outcome = judge(Outcome(call, {"dweight": np.float32(dweight)}), Conventions())
        assert (not outcome.problems) == right


def structures(op):
    space = Space(plainest(op, "float32"), EVERYTHING)
    varied = ("rank", "axes", "channel_axis", "grouping", "sign", "training", "mask")
    common = {f: [at for at, level in enumerate(f.levels) if level.weight] for f in space.features}
    return cases(space, {f: common[f] for f in common if f.name in varied}, 2048)


@settings(max_examples=150, derandomize=True, database=None, deadline=None)
@given(st.sampled_from(OPS).flatmap(structures), st.sampled_from(DTYPES), st.booleans(), st.data())
def test_blocks_find_the_same_element_as_the_whole(case, dtype, backward, data):
    case = case.but(dtype=dtype, dy="random" if backward else "none", wide_parameters=False)
    call = fill(case)
    outputs = reference_outputs(call)
    assert not judge(Outcome(call, outputs), Conventions()).problems

    name = data.draw(st.sampled_from(sorted(outputs)))
    real = call.arrays.get("mask") if name in ("y", "dx") else None
    places = np.argwhere(np.ones(outputs[name].shape, bool) if real is None else real)
    at = tuple(places[data.draw(st.integers(0, len(places) - 1))])
    outputs[name] = outputs[name].copy()
    outputs[name][at] = np.nan
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(compare, "BLOCK", 8)
        worst = compare.compare(call, outputs, Conventions())[name]
    assert (worst.ratio, worst.at) == (np.inf, at)


def test_an_ill_conditioned_dweight_need_be_finite_only_if_its_bound_fits_the_dtype():
    fields = {"eps": 7e-8, "data": "almost-constant", "scale": 200.0, "offset": 603.0}
    case = Case("batch_norm", "float16", (3, 1, 576), dy="large", seed=340251, **fields)

    def bound(case):
        return compare.expectations(fill(case), ["dweight"], Conventions())["dweight"].bound

    assert np.isnan(bound(case)).all()
    assert np.isinf(bound(case.but(wide_parameters=True))).all()


def test_an_h_beyond_float16_may_overflow_when_it_is_rounded_before_the_weight():
    case = Case("batch_norm", "float16", (2, 1), training=False, bias="none", eps=0.0)
    given = {"x": [[1000], [1]], "weight": [0.5], "running_mean": [0], "running_var": [2.0**-14]}
    call = Call(case, {name: np.float16(values) for name, values in given.items()})
    wrong = [
        bool(judge(Outcome(call, {"y": np.float16(y)}), Conventions()).problems)
        for y in ([[np.inf], [64]], [[64000], [np.inf]])
    ]
    assert wrong == [False, True]
