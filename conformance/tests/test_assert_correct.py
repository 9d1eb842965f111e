"""`assert_correct`, on arrays that users have."""

import re

import jax.numpy as jnp
import mlx.core as mx
import numpy as np
import pytest
import torch
import torch.nn.functional as F

import normspec_reference
from normspec import SetupError, assert_correct
from normspec_adapters.operators import SIGNATURES
from normspec_reference import fused

RNG = np.random.default_rng(0)
X, DY, RESIDUAL, GATE = RNG.normal(1, 2, (4, 3, 8, 8)).astype("float32")
WEIGHT, BIAS, MEAN, VAR = RNG.uniform(0.5, 2, (4, 8)).astype("float32")
VALUES = {"x": X, "dy": DY, "weight": WEIGHT, "bias": BIAS, "running_mean": MEAN}
VALUES |= {"running_var": VAR, "eps": 1e-3, "num_groups": 2, "training": True, "momentum": 0.1}
VALUES |= {"axes": (-1,), "channel_axis": 1, "mask": X > -1}


def rms(x, weight=1.0, eps=1e-6):
    return (x / np.sqrt((x * x).mean(-1, keepdims=True) + eps) * weight).astype(x.dtype)


def message(*arguments, **keywords):
    with pytest.raises(AssertionError) as error:
        assert_correct(*arguments, **keywords)
    return str(error.value)


@pytest.mark.parametrize("function", SIGNATURES)
def test_every_output_of_every_function_is_judged(function):
    public = SIGNATURES[function]
    arrays = [VALUES[name] for name in public.arrays]
    keywords = {name: VALUES[name] for name in public.keywords}
    result = getattr(normspec_reference, function)(*arrays, **keywords)
    assert_correct(function, result, *arrays, **keywords)
    outputs = dict(zip(public.outputs, result if public.outputs[1:] else [result], strict=True))
    for name, output in outputs.items():
        said = message(function, outputs | {name: output * np.float32(1.001)}, *arrays, **keywords)
        assert re.search(rf"\n  {name}\[[\d, ]+\] is .* times the bound", said)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32"])
def test_it_takes_each_librarys_arrays(dtype):
    x = torch.tensor(X, dtype=getattr(torch, dtype), requires_grad=True).transpose(1, 2)
    layer = torch.nn.LayerNorm(8, dtype=x.dtype)
    assert_correct("layer_norm", layer(x), x, layer.weight, layer.bias, eps=layer.eps)
    x = mx.array(X).astype(getattr(mx, dtype))
    assert_correct("rms_norm", mx.fast.rms_norm(x, None, 1e-5), x, eps=1e-5)
    x = jnp.asarray(X, dtype)
    y = normspec_reference.rms_norm(x, None, axes=(-1,), eps=1e-5)
    assert_correct("rms_norm", y, x, eps=1e-5)
    assert "is wrong" in message("rms_norm", -y, x, eps=1e-5)


@pytest.mark.parametrize("op", ["rms_norm", "group_norm"])
@pytest.mark.parametrize("scale", [GATE[:, :1, :1], GATE[:1, :, :1], GATE[0, 0], GATE])
def test_it_takes_every_optional_keyword(op, scale):
    keywords = {"eps": 1e-5, "residual": RESIDUAL, "gate": GATE, "scale": scale, "bias": BIAS}
    keywords |= {"activation": "gelu"} | ({"num_groups": 4} if op == "group_norm" else {})
    for store in ({}, {"out_dtype": "int8"}, {"out_dtype": "float8_e5m2", "y_scale": VAR[0]}):
        outputs = fused.forward(op, X, WEIGHT, **keywords, **store)
        assert_correct(op, outputs, X, WEIGHT, **keywords, **store)
        assert "is wrong" in message(op, outputs, X, WEIGHT, **keywords | {"gate": -GATE}, **store)
    gradients = fused.backward(op, DY, X, WEIGHT, dsum=DY, **keywords)
    assert_correct(f"{op}_backward", gradients, DY, X, WEIGHT, dsum=DY, **keywords)
    wrong = gradients | {"dscale": -gradients["dscale"]}
    assert "dscale[" in message(f"{op}_backward", wrong, DY, X, WEIGHT, dsum=DY, **keywords)


def test_it_takes_a_weight_for_each_head_and_running_statistics_in_instance_norm():
    assert_correct("rms_norm", rms(X, GATE[0]), X, GATE[0], eps=1e-6)
    x, mean, var = map(torch.tensor, (X, MEAN, VAR))
    y = F.instance_norm(x, mean, var, momentum=0.3)
    old = {"running_mean": MEAN, "running_var": VAR, "momentum": 0.3}
    assert_correct("instance_norm", (y, mean, var), x, eps=1e-5, **old)


SPIKY = (X * np.where(X > 5, 200, 1)).astype("float16")


def unbiased(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, ddof=1, keepdims=True) + 1e-6)


@pytest.mark.parametrize(
    ("function", "kernel", "x", "cause"),
    [
        ("layer_norm", unbiased, X, "divides by n − 1"),
        ("layer_norm", unbiased, np.tile(X, (2000, 1, 1)), "divides by n − 1"),
        ("layer_norm", rms, X, "does not subtract the mean"),
        ("rms_norm", lambda x: rms(x, eps=1e-5), X / 100, "matches ε = 1e-05, not 1e-06"),
        ("rms_norm", lambda x: rms(x.swapaxes(1, 2)).swapaxes(1, 2), X, "normalises axis 1"),
        ("rms_norm", rms, SPIKY, "squares x in float16"),
        ("layer_norm", lambda x: 0 * x, X + 1e4, "not known, but this group's mean is"),
    ],
)
def test_a_failure_names_the_cause_that_the_outputs_show(function, kernel, x, cause):
    with np.errstate(all="ignore"):
        y = kernel(x)
    assert message(function, y, x, eps=1e-6).splitlines()[-1].startswith(f"  cause: {cause}")


def test_no_cause_is_made_up():
    y = rms(X)
    y[1, 2, 3] += 1
    assert message("rms_norm", y, X, eps=1e-6).splitlines()[-1].startswith("  y[1, 2, 3] is ")


def test_a_convention_is_suggested_and_then_followed():
    y = rms(X, 1 + WEIGHT)
    assert "conventions={'weight': 'one-plus'}" in message("rms_norm", y, X, WEIGHT, eps=1e-6)
    assert_correct("rms_norm", y, X, WEIGHT, eps=1e-6, conventions={"weight": "one-plus"})


@pytest.mark.parametrize(
    ("y", "said"), [(rms(X)[0], "should have shape"), (rms(X).astype(float), "should have dtype")]
)
def test_the_form_of_an_output_counts(y, said):
    assert said in message("rms_norm", y, X, eps=1e-6)


@pytest.mark.parametrize(
    ("x", "keywords", "why"),
    [
        (X[:0], {}, "no real element"),
        (X, {"mask": X > 100}, "no real element"),
        (X * np.nan, {}, "x holds a NaN"),
        (X * 1e25, {}, "outside the bound's domain"),
        (X + 1e8, {}, "outside the bound's domain"),
    ],
)
def test_nothing_judged_is_no_pass(x, keywords, why):
    said = message("layer_norm", np.zeros_like(x), x, eps=1e-6, **keywords)
    assert "cannot be judged" in said
    assert why in said


def test_a_very_long_group_needs_the_tight_bound():
    x = RNG.random(2**22 + 1, "float32")
    assert "Pass tight=True" in message("rms_norm", rms(x), x, eps=1e-6)
    assert_correct("rms_norm", rms(x), x, eps=1e-6, tight=True)


@pytest.mark.parametrize(
    ("function", "arguments", "keywords", "advice"),
    [
        ("rmsnorm", (X, X), {}, "Did you mean `rms_norm`"),
        ("rms_norm", (X,), {}, "needs `x`"),
        ("rms_norm", (None, X), {}, "no output to judge"),
        ("rms_norm", (X, X), {"eps": None}, "needs `eps`"),
        ("rms_norm", (X, X), {"eps": -1}, "zero or positive"),
        ("rms_norm", (X, X), {"rtol": 1e-3}, "Leave out `rtol`"),
        ("rms_norm", (X, X), {"axis": 1}, "Did you mean `axes`"),
        ("rms_norm", (X, X), {"axes": 3}, "out of range"),
        ("rms_norm", (X, X, WEIGHT, BIAS), {}, "takes 2 arrays"),
        ("rms_norm", (X, X, WEIGHT[:5]), {}, r"must have shape \(8,\). Check `axes`"),
        ("rms_norm", (X, X.astype(int)), {}, "must have a float dtype"),
        ("rms_norm", (X, X), {"mask": X}, "must have bool"),
        ("rms_norm", (X, X), {"scale": X[:2]}, "does not broadcast"),
        ("rms_norm", (X.astype("int8"), X), {}, "needs its scale"),
        ("rms_norm", ({"y": X, "invstd": X}, X), {}, "Did you mean `rstd`"),
        ("rms_norm", ({"y": X, "sum": X}, X), {}, "`sum` cannot be judged without"),
        ("rms_norm", (X, torch.empty(3, device="meta")), {}, "cannot be read"),
        ("rms_norm_backward", ((X, WEIGHT), DY, X), {}, "`dweight` cannot be judged without"),
        ("batch_norm", (X, X), {}, "needs `training`"),
        ("batch_norm", (X, X), {"training": False}, "Inference needs"),
        ("batch_norm", ((X, MEAN, VAR), X, None, None, MEAN, VAR), {"training": 1}, "`momentum`"),
    ],
)
def test_a_call_that_is_not_valid_is_told_what_to_write(function, arguments, keywords, advice):
    with pytest.raises(SetupError, match=advice):
        assert_correct(function, *arguments, **{"eps": 1e-6} | keywords)
