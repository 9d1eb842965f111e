"""The bounds of fused kernels hold in the corners of their derivation."""

from itertools import product

import numpy as np
import pytest

from normspec.cases.call import Call
from normspec.cases.case import Case
from normspec.cases.fill import fill
from normspec.cases.geometry import shape_of
from normspec.oracle import bounded, store
from normspec.oracle.bounds import Arithmetic
from normspec.oracle.compare import expectations
from normspec.oracle.judge import judge
from normspec.oracle.outcome import Outcome
from normspec.oracle.truth import Expected
from normspec_adapters import Conventions
from normspec_reference.activations import Activations
from normspec_reference.stages import Stages
from rough_kernel import TOPS, Kernel, Rough

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def draw(rng, rows):
    """A call whose rows each have their own parameters, and their own sizes of everything."""

    def pick(*values):
        return values[rng.integers(len(values))]

    dtype, backward = pick("float16", "float16", "bfloat16", "float32"), pick(False, True)
    case = Case(
        pick("layer_norm", "rms_norm"), dtype, (2, rows, pick(2, 2, 3, 4, 5)),
        eps=pick(1e-5, 1e-12, 0.1, 0.0), heads=True, borrows=("bias",), bias=pick("none", "random"),
        wide_parameters=dtype != "float32" and pick(False, False, True),
        residual=pick("none", "random"), wide_residual=pick(False, True),
        adaptive_scale=pick("none", "none", "random"),
        adaptive_shift=pick("none", "none", "random"),
        modulation="element", gate=pick("none", "none", "wild"),
        activation=pick(*["none"] * 6, "relu", "silu", "gelu", "gelu_tanh"),
    )  # fmt: skip
    conventions = Conventions(gate=pick("after", "before"), weight=pick("plain", "one-plus"))
    if backward:
        saved = ("y",) * (not case.staged and pick(False, True))
        case = case.but(dy="random", dsum=pick("none", "random"), saved=saved)
    else:
        out_dtype = pick(*["none"] * 5, "float16", "bfloat16", "float32", *TOPS)
        case = case.but(out_dtype=out_dtype, y_scale=pick("none", "fitting"))
        order = pick("any", "once", "before-weight") if case.narrow else "any"
        conventions = conventions.declare({"rounding": order})

    def values(name):
        shape = shape_of(case, name)
        if name == "y_scale":
            return np.array(10 ** rng.uniform(-4, 3))
        sizes = [1, 1, 1, 3, 30, 1e-2, 1e-4, 1e-6, 1e-7]
        sizes += [1e-38] * (case.eps > 0 and not backward and name not in ("weight", "bias"))
        array = rng.normal(size=shape) * rng.choice(sizes, (*shape[:-1], 1))
        if name == "x":
            array += abs(array).max(-1, keepdims=True) * rng.choice([0, 0, 9, 999], (2, rows, 1))
        special = {"weight": [0, -1, 1, 0.5], "scale": [-1, 0], "gate": [0, -100, 100, -12]}
        return np.where(rng.random(shape) < 0.1, rng.choice(special.get(name, [0]), shape), array)

    arrays = {name: values(name).astype(case.dtype_of(name)) for name in case.inputs}
    return Call(case, arrays), conventions


def rough_outcome(seed, rows):
    rng = np.random.default_rng(seed)
    call, conventions = draw(rng, rows)
    kernel = Kernel(call, conventions, Rough(call.case, rng))
    outputs = kernel.backward() if call.case.backward else kernel.forward()
    return judge(Outcome(call, outputs), conventions)


@pytest.mark.parametrize("first", range(0, 400, 100))
def test_the_worst_that_the_model_admits_is_within_the_bounds(first):
    outcomes = {seed: rough_outcome(seed, 150) for seed in range(first, first + 100)}
    assert not {seed: each.problems for seed, each in outcomes.items() if each.problems}
    # Nor are the bounds far wider than that.
    for subject in ("y", "order", "statistics", "y_scale", "amax", "dx", "parameters", "stages"):
        assert max(each.ratios.get(subject, 0) for each in outcomes.values()) > 0.5, subject


def climb(call, name, rng):
    """The worst error over bound of an output, once each choice in turn is turned for the worse."""
    rough, conventions = Rough(call.case, rng), Conventions()
    call = Call(call.case, call.arrays | {"mean": np.float32(0), "rstd": np.float32(0)})
    want, bound = expectations(call, [name], conventions)[name]

    def ratios():
        kernel = Kernel(call, conventions, rough)
        got = (kernel.backward() if call.case.backward else kernel.forward())[name]
        each = np.nan_to_num(abs(got - want) / bound)
        return each.reshape(*call.case.shape[:-1], -1).max(-1, keepdims=True)

    worst = ratios()
    for signs in [*rough.choices.values()] * 2:
        signs *= -1
        found = ratios()
        signs[found < worst] *= -1
        worst = np.maximum(worst, found)
    return worst.max()


def plain_rows(rng, op, n, name, rows):
    case = Case(op, "float32", (1, rows, n), heads=True, dy="random" if name == "dx" else "none")
    arrays = {each: rng.normal(size=shape_of(case, each)) for each in case.inputs}
    arrays["x"] += rng.choice([0, 0, 1, 9, 999], (1, rows, 1))
    # Where dy is 0, nothing else in the bound on dx hides the term that holds 1/s three times.
    arrays.get("dy", np.zeros(1))[..., 0] = 0
    return Call(case, {each: array.astype("float32") for each, array in arrays.items()})


@pytest.mark.parametrize("n", [2, 3])
@pytest.mark.parametrize(
    ("op", "name"),
    [*product(["layer_norm", "rms_norm"], ["y", "rstd", "dx"]), ("layer_norm", "mean")],
)
def test_quotients_and_roots_may_be_out_by_two_ulp(op, name, n):
    rng = np.random.default_rng(n)
    assert 0.2 < climb(plain_rows(rng, op, n, name, 200), name, rng) <= 1


@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize("momentum", [0.0, 0.01, 0.3, 1.0])
def test_instance_norm_may_blend_each_example_and_then_average(dtype, momentum):
    case = Case("instance_norm", dtype, (40, 50, 3), borrows=("running",), momentum=momentum)
    call, rough = fill(case), Rough(case.but(shape=(50, 1)), np.random.default_rng(0))
    x, outputs = call.arrays["x"].astype(float), {}
    for name, batch in (("running_mean", x.mean(-1)), ("running_var", x.var(-1, ddof=1))):
        old = call.arrays[name].astype(float)[:, None]
        each = rough.step(rough.op((1 - momentum) * old) + rough.op(momentum * batch.T))
        rough.sign = lambda: 1.0  # Every addition errs the same way.
        outputs[name] = rough.mean(each)[:, 0].astype(dtype)
    outcome = judge(Outcome(call, outputs), Conventions())
    assert not outcome.problems
    assert outcome.ratios["running"] > 0.2 or (dtype, momentum) == ("float16", 0)  # then exact


@pytest.mark.parametrize(("name", "steepest"), bounded.STEEPEST.items())
def test_the_limits_on_the_slopes_of_the_activations(name, steepest):
    a = np.linspace(-60, 60, 120_001)
    slopes = Activations(np).slope(name, a)
    assert steepest - 0.01 < abs(slopes).max() <= steepest
    assert name == "relu" or abs(np.diff(slopes) / np.diff(a)).max() <= bounded.MOST_CURVED


@pytest.mark.parametrize("dtype", TOPS)
def test_an_exact_value_may_become_only_the_nearest_of_8_bits(dtype):
    grid = np.arange(256, dtype="uint8").view(dtype).astype(float)
    grid = np.unique(grid[np.isfinite(grid)])
    values = np.concatenate([grid[:-1] + share * np.diff(grid) for share in (0.1, 0.49, 0.51, 0.9)])
    values = np.concatenate([values[values > -TOPS[dtype]], [1.01 * grid[-1], 1e9]])
    exact = bounded.Bounded(Arithmetic("float32", "worst-case"), 3 * values)
    want, bound = store.quantised(exact, np.array(3.0), dtype)
    allowed = abs(grid[:, None] - want) <= bound
    np.testing.assert_array_equal(allowed.sum(0), 1)
    np.testing.assert_array_equal(allowed.argmax(0), abs(grid[:, None] - values).argmin(0))


PAIR = Case("layer_norm", "float32", (1, 2), eps=0.0, weight="none", bias="none")


@pytest.mark.parametrize(("added", "may_be_nan"), [(1e-8, True), (0.5, False)])
def test_a_sum_may_round_to_a_constant_group(added, may_be_nan):
    arrays = {"x": np.float32([[1, 1]]), "residual": np.float32([[0, added]])}
    outcome = Outcome(Call(PAIR.but(residual="random"), arrays), {"y": np.full((1, 2), np.nan)})
    assert bool(judge(outcome, Conventions()).problems) != may_be_nan


@pytest.mark.parametrize(
    ("scale", "right"), [(1 / 470, False), (1 / 460, True), (1 / 225, True), (1 / 215, False)]
)
def test_a_computed_scale_neither_clips_nor_wastes_the_range(scale, right):
    call = Call(PAIR.but(out_dtype="float8_e4m3fn"), {"x": np.float32([[-1, 1]])})
    outputs = {"y_scale": np.array(scale, "float32")}
    assert bool(judge(Outcome(call, outputs), Conventions()).problems) != right


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("gate", ["none", "neutral"])
@pytest.mark.parametrize(("kept", "declared"), list(product(["once", "before-weight"], repeat=2)))
def test_an_order_of_rounding_passes_only_where_it_is_seen(dtype, gate, kept, declared):
    call = fill(Case("layer_norm", dtype, (8, 64), bias="neutral", gate=gate))
    rough = Rough(call.case, np.random.default_rng(0))
    rough.phi_error = 0
    y = Kernel(call, Conventions(rounding=kept), rough).forward()["y"]
    outcome = judge(Outcome(call, {"y": y}), Conventions(rounding=declared))
    is_judged = gate == "none" or declared == "once"
    assert ("order" in outcome.ratios) == (is_judged and kept == declared)
    assert [each.subject for each in outcome.problems] == ["order"] * (
        is_judged and kept != declared
    )


def test_the_bound_is_that_of_the_example_in_the_spec():
    of = Arithmetic("bfloat16", "worst-case")
    stages = Stages(bounded.BoundedActivations(), gate=bounded.Bounded(of, np.array(1.0)))
    a = stages.forward(bounded.Bounded(of, 2.0, 0.02))
    assert np.round(store.as_float(Expected(a.value, a.error), "bfloat16"), 4).tolist() == [
        1.4621,
        0.0559,
    ]
