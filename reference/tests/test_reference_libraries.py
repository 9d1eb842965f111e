"""The same code runs on every array library, and keeps its arrays' type, dtype and device."""

from dataclasses import replace

import array_api_strict
import jax
import numpy as np
import pytest
import torch
from ml_dtypes import bfloat16
from reference_calls import FORMS, MAIN_FORMS, assert_close, make_call

DTYPES = [np.float16, bfloat16, np.float32, np.float64]


@pytest.fixture(autouse=True)
def _jax_float64():
    with jax.enable_x64(True):
        yield


def to_torch(array):
    if array.dtype == bfloat16:
        return torch.tensor(array.astype(np.float32), dtype=torch.bfloat16)
    return torch.tensor(array)


def from_torch(tensor):
    if tensor.dtype == torch.bfloat16:
        return tensor.float().numpy().astype(bfloat16)
    return tensor.detach().numpy()


def outputs(call):
    return call.forward() + call.backward()


def check_against_numpy(call, convert, back, run=outputs):
    """NumPy's results, which are checked against exact arithmetic, stand for the truth."""
    moved = call.converted(convert)
    wide = call.converted(lambda array: array if array.dtype == bool else array.astype(float))
    for got, wanted, like in zip(run(moved), outputs(wide), outputs(call), strict=True):
        assert type(got) is type(moved.x)
        assert got.device == moved.x.device
        assert_close(back(got), wanted, like)


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("form", FORMS)
def test_torch(form, dtype, masked):
    check_against_numpy(make_call(form, dtype, masked=masked), to_torch, from_torch)


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize(("device", "dtype"), [("CPU_DEVICE", np.float64), ("device1", np.float32)])
@pytest.mark.parametrize("form", FORMS)
def test_array_api_strict(form, device, dtype, masked):
    check_against_numpy(
        make_call(form, dtype, masked=masked),
        lambda array: array_api_strict.asarray(array, device=array_api_strict.Device(device)),
        lambda array: np.asarray(array.to_device(array_api_strict.Device("CPU_DEVICE"))),
    )


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_cupy(dtype, masked):
    cupy = pytest.importorskip("cupy")
    if not cupy.is_available():
        pytest.skip("CuPy finds no GPU")
    for form in FORMS:
        check_against_numpy(make_call(form, dtype, masked=masked), cupy.asarray, cupy.asnumpy)


def test_jax_eagerly_in_its_default_32_bit_mode():
    with jax.enable_x64(False):
        call = make_call("batch", np.float32, masked=True)
        check_against_numpy(call, jax.numpy.asarray, np.asarray)


@pytest.mark.parametrize(
    ("form", "dtype", "masked"),
    [(form, np.float32, True) for form in MAIN_FORMS]
    + [("batch", dtype, False) for dtype in DTYPES]
    + [("batch-empty", np.float32, False)],
)
def test_jax_under_jit(form, dtype, masked):
    def jitted(call):
        return jax.jit(lambda arrays: outputs(replace(call, **arrays)))(call.arrays)

    call = make_call(form, dtype, masked=masked)
    check_against_numpy(call, jax.numpy.asarray, np.asarray, jitted)


def test_jax_traces_eps_and_momentum():
    def jitted(call):
        def traced(numbers):
            return outputs(replace(call, options=call.options | numbers))

        return jax.jit(traced)({name: call.options[name] for name in ("eps", "momentum")})

    check_against_numpy(make_call("batch", np.float32), jax.numpy.asarray, np.asarray, jitted)


def differentiable(call):
    return {name: call.arrays[name] for name in ("x", "weight", "bias") if name in call.arrays}


@pytest.mark.parametrize("form", MAIN_FORMS)
def test_jax_grad_agrees_with_the_closed_form_despite_nan_under_the_mask(form):
    call = make_call(form, masked=True)
    moved = call.converted(jax.numpy.asarray)

    def loss(arrays):
        return (replace(moved, **arrays).forward()[0] * moved.dy).sum()

    gradients = jax.jit(jax.grad(loss))(differentiable(moved))
    for name, wanted in zip(differentiable(call), call.backward(), strict=True):
        assert_close(np.asarray(gradients[name]), wanted, wanted)


@pytest.mark.parametrize("form", FORMS)
def test_torch_autograd_agrees_with_the_closed_form_despite_nan_under_the_mask(form):
    call = make_call(form, masked=True)
    moved = call.converted(to_torch)
    leaves = [tensor.requires_grad_() for tensor in differentiable(moved).values()]
    gradients = torch.autograd.grad(moved.forward()[0], leaves, moved.dy)
    for got, wanted in zip(gradients, call.backward(), strict=True):
        assert_close(from_torch(got), wanted, wanted)
