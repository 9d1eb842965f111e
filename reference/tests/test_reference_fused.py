"""The reference's fused kernels against exact arithmetic, and on every array library."""

from itertools import product

import array_api_strict
import jax
import numpy as np
import pytest
import torch
from exact_norms import ACTIVATIONS, exact, fused_forward, mp
from ml_dtypes import bfloat16
from reference_calls import FORMS, MAIN_FORMS, TRAINING, assert_close

from normspec_reference import fused, store
from normspec_reference.activations import Activations

pytestmark = pytest.mark.filterwarnings("error")

FUSED_FORMS = {name: FORMS[name] for name in MAIN_FORMS} | {
    "heads": ("rms_norm", (2, 2, 3), (2, 3), {"axes": (-1,)}),
    "instance-running": ("instance_norm", (3, 2, 3), (2,), TRAINING),
    "instance-inference": ("instance_norm", (2, 2, 3), (2,), TRAINING | {"training": False}),
}
EVERY = ("residual", "scale", "shift", "gate")
# The arrays that are given, and the other keywords.
STAGES = [
    ((), {}),
    (("residual",), {"activation": "relu"}),
    (("scale",), {"activation": "gelu_tanh"}),
    (("shift", "gate"), {"gating": "before"}),
    (EVERY, {"activation": "gelu"}),
    (EVERY, {"activation": "silu", "gating": "before"}),
]


def make(form, stages, dtype=np.float64, *, masked=False):
    """The operator, the arrays of a seeded call, and its other keywords."""
    (op, shape, parameter_shape, options), (names, keywords) = FUSED_FORMS[form], stages
    rng = np.random.default_rng(0)
    shapes = dict.fromkeys(["x", *names], shape) | dict.fromkeys(
        ["weight", "bias"], parameter_shape
    )
    shapes |= {"scale": (shape[0], *[1] * (len(shape) - 2), shape[-1])} if "scale" in names else {}
    shapes |= {"shift": (1, shape[1], *[1] * (len(shape) - 2))} if "shift" in names else {}
    arrays = {name: rng.uniform(-1, 1, shape) for name, shape in shapes.items()}
    if "training" in options:
        arrays["running_mean"], arrays["running_var"] = rng.uniform(0.5, 2, (2, *parameter_shape))
    arrays = {name: array.astype(dtype) for name, array in arrays.items()}
    keywords = {"eps": 0.1, **options, **keywords}
    if masked:
        keywords["mask"] = rng.random(shape) < 0.7
        keywords["mask"][0, 0] = False  # In some forms, a whole group.
        arrays["x"][~keywords["mask"]] = np.nan
    return op, arrays, keywords


def exactly(arrays):
    return {name: exact(array) for name, array in arrays.items()}


def check_forward(op, arrays, keywords):
    got = fused.forward(op, **arrays, **keywords)
    wanted = fused_forward(op, exactly(arrays), keywords)
    assert got.keys() == wanted.keys()
    for name, values in wanted.items():
        specified = ~np.isnan(values.astype(float))
        like = arrays.get(name, arrays["x"] if name in ("y", "sum") else got[name])
        assert got[name].shape == values.shape
        assert_close(got[name][specified], values[specified], like[specified])


@pytest.mark.parametrize(("form", "stages", "masked"), list(product(FUSED_FORMS, STAGES, [0, 1])))
def test_forward(form, stages, masked):
    check_forward(*make(form, stages, masked=masked))


@pytest.mark.parametrize("dtype", [np.float16, bfloat16, np.float32])
@pytest.mark.parametrize("form", ["heads", "group", "instance-running"])
def test_forward_rounds_once(form, dtype):
    check_forward(*make(form, STAGES[4], dtype))


@pytest.mark.parametrize(("form", "stages"), list(product(FUSED_FORMS, STAGES[1:])))
def test_each_gradient_is_the_slope_in_a_random_direction(form, stages):
    op, arrays, keywords = make(form, stages, masked=stages[0] == EVERY)
    rng, real = np.random.default_rng(1), ~np.isnan(arrays["x"])
    names = ["y", "sum"][: 1 + ("residual" in arrays)]
    upstream = {name: rng.normal(size=real.shape) * real for name in names}
    got = fused.backward(
        op, upstream["y"], dsum=upstream.get("sum"), **arrays,
        **{name: value for name, value in keywords.items() if name != "momentum"},
    )  # fmt: skip
    assert got.keys() == {f"d{name}" for name in arrays if not name.startswith("running")}
    given, step = exactly(arrays), mp.mpf(10) ** -30

    def loss(**moved):
        outputs = fused_forward(op, given | moved, keywords)
        return sum((outputs[name] * upstream[name])[real].sum() for name in names)

    base = loss()
    for name, gradient in got.items():
        direction = rng.normal(size=gradient.shape)
        slope = (loss(**{name[1:]: given[name[1:]] + exact(direction) * step}) - base) / step
        assert gradient.shape == arrays[name[1:]].shape
        assert (gradient * direction).sum() == pytest.approx(float(slope), abs=1e-12), name


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations_are_within_what_the_spec_allows_a_kernel(name, dtype):
    sizes = np.concatenate([np.linspace(0.01, 9, 90), [1e-30, 1e-5, 20, 49, 51, 1e4, 1e30]])
    a = np.concatenate([sizes, -sizes]).astype(dtype)
    f, u = Activations(np), np.finfo(dtype).eps / 2
    values = np.array([ACTIVATIONS[name](each) for each in exact(a)])
    slopes = np.array([mp.diff(ACTIVATIONS[name], each) for each in exact(a)])
    assert np.all(abs(exact(f.value(name, a)) - values) <= 4 * u * abs(a))
    assert np.all(abs(exact(f.slope(name, a)) - slopes) <= 16 * u * (1 + abs(a)))


@pytest.mark.parametrize("dtype", store.EIGHT_BITS)
def test_8_bits_hold_the_nearest_value(dtype):
    grid = np.arange(256, dtype="uint8").view(dtype).astype(float)
    grid = np.unique(grid[np.isfinite(grid)])
    between = [grid[:-1] + share * np.diff(grid) for share in (0, 0.499, 0.501)]
    values = np.concatenate([*between, grid[[0, -1]] * 1.1, [-1e9, 1e9]])
    # With a weight of 0, the bias is what is stored.
    y = fused.forward(
        "rms_norm", np.ones_like(values), 0 * values, 3 * values,
        eps=0.1, out_dtype=dtype, y_scale=np.array(3, np.float32),
    )["y"]  # fmt: skip
    assert y.dtype == dtype
    np.testing.assert_array_equal(y.astype(float), grid[abs(grid[:, None] - values).argmin(0)])


@pytest.mark.parametrize(("scales", "blocks"), [("call", None), ("group", [6]), (4, [4, 2])])
def test_computed_scales_follow_the_groups(scales, blocks):
    op, arrays, keywords = make("batch", STAGES[4])
    rows = fused.forward(op, **arrays, **keywords)["y"].swapaxes(0, 1).reshape(3, 6)
    got = fused.forward(op, **arrays, **keywords, out_dtype="int8", scales=scales)
    parts = np.split(abs(rows), np.cumsum(blocks)[:-1], 1) if blocks else [abs(rows).reshape(1, -1)]
    wanted = np.stack([part.max(1) for part in parts], 1) / 127
    np.testing.assert_allclose(got["y_scale"], wanted, rtol=1e-7)
    y = got["y"].swapaxes(0, 1).reshape(3, 6)
    np.testing.assert_array_equal(y, np.round(rows / np.repeat(wanted, blocks or 1, 1)))


def everything(op, arrays, keywords):
    gradients = {name: value for name, value in keywords.items() if name != "momentum"}
    return [
        *fused.forward(op, **arrays, **keywords).values(),
        *fused.forward(op, **arrays, **keywords, out_dtype="int8", scales=2).values(),
        *fused.backward(
            op, arrays["gate"], dsum=arrays["residual"], **arrays, **gradients
        ).values(),
    ]


@pytest.mark.parametrize("convert", [torch.tensor, array_api_strict.asarray, jax.numpy.asarray])
def test_other_libraries_agree_with_numpy(convert):
    op, arrays, keywords = make("instance-running", STAGES[4], np.float32)
    moved = {name: convert(array) for name, array in arrays.items()}

    def run(arrays):
        return everything(op, arrays, keywords)

    found = jax.jit(run)(moved) if convert is jax.numpy.asarray else run(moved)
    for got, wanted in zip(found, run(arrays), strict=True):
        assert type(got) is type(moved["x"])
        assert_close(np.asarray(got), wanted, wanted)
