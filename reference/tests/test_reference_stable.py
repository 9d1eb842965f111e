"""Groups on which the formula as written loses its accuracy: constant, huge and long ones."""

from dataclasses import replace

import array_api_strict
import jax
import numpy as np
import pytest
import torch
from reference_calls import MAIN_FORMS, assert_close, make_call

import normspec_reference as ref

pytestmark = pytest.mark.filterwarnings("error")

LIBRARIES = {
    "numpy": (np.asarray, lambda function: function),
    "torch": (torch.tensor, lambda function: function),
    "strict": (array_api_strict.asarray, lambda function: function),
    "jax": (jax.numpy.asarray, jax.jit),
}
LARGEST = float(np.finfo(np.float32).max)
NAN = np.nan

# Side by side, since what is done for one row must not reach the next. NaN is masked out.
AWKWARD = np.float32(
    [
        [0.9, 0.9, 0.9, 0.9, 0.9, 0.9, 0.9],
        [NAN, 0.9, 0.9, NAN, 0.9, NAN, NAN],
        [LARGEST] * 7,
        [-LARGEST, LARGEST, LARGEST, LARGEST, 1, 0, NAN],
        [1e30, 1, 2, 3, 4, 5, 6],
        [1e4, 1e-3, 2e-3, 3e-3, 4e-3, 5e-3, 6e-3],
        [NAN, -3e19, -1e19, -9e19, -2e19, -7e19, -4e19],
        [5e9, -7e9, 1e9, 2e9, 3e9, 9e9, 0],
        [1e-3, -2e-3, 3e-3, 0, 1e-30, 5e-3, 1e-3],
        [NAN] * 7,
    ]
)
REAL = ~np.isnan(AWKWARD)
DY = np.random.default_rng(0).normal(size=AWKWARD.shape).astype(np.float32)


def by_hand(*, centred):
    """y, s and dx of those rows, in float64, where nothing overflows."""
    x, dy = (np.ma.array(each, np.float64, mask=~REAL) for each in (AWKWARD, DY))
    x = x - centred * x.mean(1, keepdims=True)
    s = np.ma.sqrt((x * x).mean(1, keepdims=True) + 1e-5)
    h = x / s
    dx = (dy - centred * dy.mean(1, keepdims=True) - h * (dy * h).mean(1, keepdims=True)) / s
    return h.filled(0), s.filled(1), dx.filled(0)


def normalise(x, mask, *, centred):
    if centred:
        return ref.layer_norm(x, None, None, axes=(1,), eps=1e-5, mask=mask)
    return ref.rms_norm(x, None, axes=(1,), eps=1e-5, mask=mask)


def assert_gradient(got, *, centred):
    _, s, dx = by_hand(centred=centred)
    # Beside the largest values dx is subnormal, and may be flushed.
    assert np.all(np.abs(np.asarray(got) - dx) <= 2e-6 / s + 2.0**-126)


@pytest.mark.parametrize("centred", [True, False])
@pytest.mark.parametrize("library", LIBRARIES)
def test_awkward_rows_side_by_side(library, centred):
    convert, compiled = LIBRARIES[library]
    backward = ref.layer_norm_backward if centred else ref.rms_norm_backward

    def both(x, dy, mask):
        dx = backward(dy, x, None, axes=(1,), eps=1e-5, mask=mask)[0]
        return normalise(x, mask, centred=centred), dx

    y, dx = map(np.from_dlpack, compiled(both)(*map(convert, (AWKWARD, DY, REAL))))
    np.testing.assert_allclose(y, by_hand(centred=centred)[0], rtol=0, atol=1e-6)
    assert not (centred and y[:3].any())
    assert_gradient(dx, centred=centred)


@pytest.mark.parametrize("centred", [True, False])
def test_autodiff_of_awkward_rows(centred):
    x = torch.tensor(AWKWARD, requires_grad=True)
    normalise(x, torch.tensor(REAL), centred=centred).backward(torch.tensor(DY))
    assert_gradient(x.grad, centred=centred)

    def loss(x):
        return (normalise(x, jax.numpy.asarray(REAL), centred=centred) * DY).sum()

    assert_gradient(jax.jit(jax.grad(loss))(AWKWARD), centred=centred)


def test_torch_can_map_it_over_examples():
    rows = torch.tensor(AWKWARD)[:, None], torch.tensor(REAL)[:, None]
    y = torch.vmap(lambda x, mask: normalise(x, mask, centred=True))(*rows)
    np.testing.assert_allclose(y[:, 0], by_hand(centred=True)[0], rtol=0, atol=1e-6)


def test_a_row_has_the_same_bits_whatever_is_beside_it():
    for row, x, mask in zip(normalise(AWKWARD, REAL, centred=True), AWKWARD, REAL, strict=True):
        np.testing.assert_array_equal(normalise(x[None], mask[None], centred=True)[0], row)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_first_value_that_is_not_finite_stays_in_its_group(bad):
    with np.errstate(invalid="ignore"):
        y = normalise(np.float32([[bad, 1], [bad, bad], [-1e30, 1e30]]), None, centred=True)
    np.testing.assert_allclose(y, [[NAN, NAN], [NAN, NAN], [-1, 1]], rtol=1e-6)


@pytest.mark.parametrize(("dtype", "power"), [(np.float32, 120), (np.float64, 1000)])
@pytest.mark.parametrize("form", [form for form in MAIN_FORMS if form != "batch-inference"])
def test_every_operator_is_blind_to_a_huge_scale(form, dtype, power):
    call = make_call(form, dtype)
    call = replace(call, options=call.options | {"eps": 0})
    call = replace(call, running_mean=None, running_var=None)
    huge = replace(call, x=call.x * 2.0**power)
    np.testing.assert_array_equal(huge.forward()[0], call.forward()[0])


def test_running_statistics_are_in_the_units_of_x():
    x = np.float32([[0.9, 3e38, 1e19, 1], [0.9, 3e38, -1e19, 2], [0.9, 3e38, 1.5e19, 6]])
    old = np.ones(4, np.float32)
    options = {"channel_axis": 1, "training": True, "momentum": 1.0, "eps": 1e-5}
    _, mean, var = ref.batch_norm(x, None, None, old, old, **options)
    np.testing.assert_allclose(mean, x.mean(0, np.float64), rtol=1e-6)
    np.testing.assert_allclose(var, x.var(0, np.float64, ddof=1), rtol=1e-6)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("axis", [0, 1])
def test_long_sums_are_accurate_along_any_axis_in_any_layout(axis, order):
    # Equal terms make the roundings of a running sum add up, and not cancel.
    x = np.resize(np.float32([1.1, 1.1, 1.3, 1.3]), (100_000, 2))
    x = np.asarray(np.moveaxis(x, 0, axis), order=order)
    y = ref.layer_norm(x, None, None, axes=(axis,), eps=0)
    assert_close(y, np.sign(x - 1.2), x)
    assert y.flags.c_contiguous
