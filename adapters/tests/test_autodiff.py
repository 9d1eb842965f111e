"""Plain functions get their backward from the array library."""

import jax
import mlx.core as mx
import numpy as np
import pytest
import torch

import normspec_reference
from normspec_adapters import Adapter, SetupError
from normspec_adapters.arrays import NoGradient

DY, X = np.random.default_rng(0).normal(size=(2, 3, 4)).astype("float32")
WEIGHT = np.float32([0.5, -1, 0, 2])


def layer_norm(x, weight, bias, *, eps):
    centred = x - x.mean(-1)[:, None]
    h = centred / ((centred * centred).mean(-1)[:, None] + eps) ** 0.5
    return h if weight is None else h * weight + bias


def gradients(arrays, function, weight=WEIGHT, **options):
    adapter = Adapter(name="mine", functions={"layer_norm": function}, arrays=arrays, **options)
    library = adapter.library
    given = [None if each is None else library.put(each) for each in (DY, X, weight)]
    with library.scope("float32"):
        wanted = ("x",) if weight is None else ("x", "weight", "bias")
        backward = adapter.kernels["layer_norm_backward"].function
        result = backward(*given, bias=given[2], eps=0.5, wanted=wanted)
        outputs = map(result.get, ("dx", "dweight", "dbias", "y"))
        return [None if each is None else library.get(each) for each in outputs]


@pytest.mark.parametrize(
    ("arrays", "jit"), [("torch", False), ("jax", False), ("jax", True), ("mlx", False)]
)
@pytest.mark.parametrize("weight", [WEIGHT, None])
def test_gradients_agree_with_the_closed_form(arrays, jit, weight):
    want = normspec_reference.layer_norm_backward(DY, X, weight, axes=(-1,), eps=0.5)
    want += (normspec_reference.layer_norm(X, weight, weight, axes=(-1,), eps=0.5),)
    for got, wanted in zip(gradients(arrays, layer_norm, weight, jit=jit), want, strict=True):
        assert (got is None) if wanted is None else got == pytest.approx(wanted, abs=1e-5)


class ForwardOnly(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x * 2


@pytest.mark.parametrize(
    ("arrays", "opaque"),
    [
        ("torch", lambda x: torch.from_numpy(x.numpy())),
        ("torch", lambda x: torch.from_numpy(x.detach().numpy())),
        ("torch", lambda x: torch.mul(x, 2, out=torch.empty_like(x))),
        ("torch", ForwardOnly.apply),
        ("torch", lambda x: torch.from_dlpack(x.__dlpack__())),
        ("torch", lambda x: torch.special.zeta(x, 2.0)),
        ("jax", lambda x: jax.numpy.asarray(np.asarray(x))),
        ("jax", lambda x: jax.pure_callback(np.sqrt, jax.ShapeDtypeStruct(x.shape, x.dtype), x)),
        ("jax", lambda x: jax.lax.while_loop(lambda y: y.max() < 9, lambda y: y + 1, x)),
        ("mlx", lambda x: mx.linalg.inv(x[:, :3]).sum() * x),
    ],
)
def test_a_function_outside_autodiff_has_no_gradient(arrays, opaque):
    with pytest.raises(NoGradient):
        gradients(arrays, lambda x, weight, bias, *, eps: opaque(x))


@pytest.mark.parametrize("arrays", ["torch", "jax", "mlx"])
def test_any_other_error_stays_an_error(arrays):
    with pytest.raises((RuntimeError, TypeError, ValueError), match=r"shape"):
        gradients(arrays, lambda x, weight, bias, *, eps: x.reshape(5))


def test_a_backward_that_is_given_is_preferred():
    functions = [layer_norm, normspec_reference.layer_norm_backward]
    kernels = Adapter(name="mine", functions=functions, arrays="torch").kernels
    assert kernels["layer_norm_backward"].function is normspec_reference.layer_norm_backward


def test_numpy_has_neither_autodiff_nor_a_compiler():
    assert list(Adapter(name="mine", functions=[layer_norm]).kernels) == ["layer_norm"]
    with pytest.raises(SetupError, match="jit=True is for JAX"):
        _ = Adapter(name="mine", functions=[layer_norm], jit=True).kernels


def test_one_compilation_serves_every_eps():
    traces = []

    def rms_norm(x, weight, *, eps):
        traces.append(eps)
        return x + eps

    kernel = Adapter(name="mine", functions=[rms_norm], arrays="jax", jit=True).kernels["rms_norm"]
    assert [kernel.function(0.0, None, eps=eps) for eps in (0.5, 0.0, 2.0)] == [0.5, 0, 2]
    assert len(traces) == 1
