"""Factors, the cases that they make, and the public strategies."""

import inspect
from pathlib import Path

import numpy as np
import pytest
from hypothesis import find, given, settings
from hypothesis import strategies as st
from hypothesis.errors import Unsatisfiable
from safetensors.numpy import load_file

import normspec
import normspec_reference
from normspec.backend.session import Session
from normspec.cases.call import Call
from normspec.cases.case import Case
from normspec.cases.factors import FACTORS
from normspec.cases.fill import fill
from normspec.cases.formats import rounded
from normspec.cases.geometry import is_valid, plain, plainest
from normspec.cases.positions import chosen, edges
from normspec.cases.space import EVERYTHING, MOST_FACTORS, Space
from normspec.checks.catalogue import CHECKS
from normspec.checks.procedures import values
from normspec.oracle.judge import judge
from normspec.oracle.outcome import Outcome
from normspec.results.replay import decode, encode
from normspec.strategies import calls, cases
from normspec.vectors.manifest import load_manifest
from normspec_adapters import Conventions
from normspec_adapters.operators import DTYPES, OPS, SIGNATURES
from normspec_adapters.targets import load_target

SEEDED = settings(max_examples=25, derandomize=True, database=None, deadline=None)


def space_of(function, dtype):
    dy = "random" if function.endswith("backward") else "none"
    return Space(plainest(function.removesuffix("_backward"), dtype).but(dy=dy), EVERYTHING)


def any_case(function, dtype, largest=512):
    space = space_of(function, dtype)
    return cases(space, {factor: space.levels(factor) for factor in space.features}, largest)


@pytest.mark.parametrize("function", SIGNATURES)
@SEEDED
@given(st.data(), st.sampled_from(DTYPES))
def test_any_levels_make_a_valid_case_that_the_reference_passes(function, data, dtype):
    case = data.draw(any_case(function, dtype))
    assert decode(encode("size.any", case)) == ("size.any", case)
    assert not values(Session(load_target("numpy")), case).problems
    assert all(is_valid(factor.removed(case)) for factor in FACTORS if factor.levels)


@pytest.mark.parametrize("function", SIGNATURES)
def test_every_level_can_be_had_and_names_a_real_clause(function):
    space = space_of(function, "bfloat16")
    assert len(space.factors) <= MOST_FACTORS
    named = {factor.name: factor for factor in space.factors}
    roomy = space.row(space.plain.but(shape=(12, 30) if space.plain.over_axes else (6, 96, 30)))
    roomy |= {named["rank"]: 2, named["mask"]: 1, named["data"]: 1}
    roomy |= {named["axes"]: 1} if "axes" in named else {}
    # Some strides need an axis of size 1, as a group of one value has.
    thin = roomy | {named["degeneracy"]: named["degeneracy"].index(plain(space.plain, 4, 1))}
    for factor in space.features:
        for at in space.levels(factor)[1:]:
            rows = [row | {factor: at} for row in (roomy, space.base, thin)]
            made = [space.case(row, [c] * MOST_FACTORS) for row in rows for c in (0, 30)]
            # Only LayerNorm and RMSNorm have parameters of several axes.
            vector = "transposed" in factor.levels[at].values and not space.plain.over_axes
            assert vector or at in (space.row(case)[factor] for case in made), (factor.name, at)
            assert {factor.charge(made[0], each) for each in ("y", "dx")} <= {"", *CHECKS}


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize("dy", ["none", "sparse"])
def test_judging_the_distinct_groups_is_judging_them_all(op, dy):
    case = Case(op, "float32", (90, 60, 8), num_groups=30, data="assorted", dy=dy, repeats=True)
    call = fill(case.but(shape=(900, 6, 64)) if case.over_axes else case.but(shape=(90, 60, 160)))
    assert call.distinct.case.size < call.case.size / 2
    right = Session(load_target("numpy")).invoke(call).outputs

    def judged(call, outputs):
        return judge(Outcome(call, outputs), Conventions())

    whole = Call(call.case, call.arrays)
    assert judged(call, right).ratios == pytest.approx(judged(whole, right).ratios, rel=1e-3)
    name = case.outputs[0]
    one = right[name].copy()
    one[-1, -1, -1] = np.nan
    (problem,) = judged(call, right | {name: one}).problems
    assert problem.at == tuple(size - 1 for size in one.shape)
    (problem,) = judged(call, right | {name: right[name] * 2}).problems
    assert f"is {2 * right[name][problem.at]:.4g}"[:6] in problem.message


@pytest.mark.parametrize("length", [1, 2, 7, 100, 4097])
def test_positions_are_shared_out_without_repeats_and_the_ends_first(length):
    rng = np.random.default_rng(0)
    assert sorted(chosen(rng, length, length)) == list(range(length))
    assert {0, length // 2, length - 1} <= set(edges(length))
    assert length - 1 in chosen(rng, length, 1)


@pytest.mark.parametrize("old", ["medley", "landmarks", "flicker", "peaks"])
def test_the_data_of_released_recipes_still_has_a_meaning(old):
    word = f"size.any/op=rms_norm/dtype=float32/shape=8,40/data={old}/offset=2"
    assert normspec.replay("numpy", word).passed


def test_a_released_recipe_gives_the_values_that_it_gave():
    folder = Path(__file__).parent / "released/1/vectors"
    for vector in load_manifest(folder).cases:
        stored, made = load_file(folder / vector.file), fill(vector.recipe).arrays
        np.testing.assert_equal(made, stored)


@pytest.mark.parametrize("function", SIGNATURES)
@SEEDED
@given(st.data())
def test_a_drawn_call_can_be_made(function, data):
    call = data.draw(calls(function, max_elements=300))
    with np.errstate(all="ignore"):
        result = getattr(normspec_reference, function)(*call.arrays, **call.keywords)
    first = result[0] if isinstance(result, tuple) else result
    assert (first.shape, first.dtype) == (call.arrays[0].shape, call.arrays[0].dtype)
    assert first.size <= 300


def rms_norm(x, weight, *, eps): ...


@SEEDED
@given(
    calls(rms_norm, dtypes="bfloat16", arrays="torch", without=["strides", "none", "non-finite"])
)
def test_calls_suit_the_function_and_leave_out_what_is_asked(call):
    inspect.signature(rms_norm).bind(*call.arrays, **call.keywords)
    x, weight = call.arrays
    assert (str(x.dtype), weight.shape) == ("torch.bfloat16", x.shape[-1:])
    assert x.is_contiguous()
    assert x.isfinite().all()


@SEEDED
@given(calls("group_norm", max_elements=60))
def test_calls_suit_assert_correct_and_keep_to_their_size(call):
    assert call.arrays[0].size <= 60
    y = normspec_reference.group_norm(*call.arrays, **call.keywords)
    normspec.assert_correct("group_norm", y, *call.arrays, **call.keywords)


def test_a_property_that_judges_nothing_does_not_pass():
    @SEEDED
    @given(st.just(np.zeros((0, 4), "float32")))
    def empty(x):
        normspec.assert_correct("rms_norm", x, x, None, eps=1e-5)

    with pytest.raises(Unsatisfiable):
        empty()


def test_calls_shrink_to_the_least_that_fails():
    def wide_without_bias(call):
        return call.arrays[2] is None and call.arrays[0].shape[-1] > 64

    over_last = calls("layer_norm", without="axes")
    call = find(over_last, wide_without_bias, settings=settings(SEEDED, max_examples=300))
    assert (call.arrays[0].shape, call.keywords["mask"]) == ((1, 65), None)


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        ("rmsnorm", {}, "Did you mean `rms_norm`"),
        ("rms_norm", {"dtypes": []}, "dtypes is empty"),
        ("rms_norm", {"without": "masks"}, "Did you mean `mask`"),
        ("rms_norm", {"max_elements": 1e6}, "must be an integer"),
    ],
)
def test_bad_arguments_of_a_strategy_are_refused_at_once(function, options, message):
    with pytest.raises(normspec.SetupError, match=message):
        normspec.strategies.calls(function, **options)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_quick_way_to_float16_gives_numpys_own_bits(dtype):
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    with np.errstate(all="ignore"):
        ties = halves.astype(dtype) + 2.0**-25
        values = np.concatenate([halves, ties, np.nextafter(ties, 0), np.nextafter(ties, 9)])
        got, want = rounded(values, "float16"), values.astype(np.float16)
    assert got.tobytes() == want.tobytes()
