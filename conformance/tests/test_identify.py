"""`identify` on layers whose definitions are known, and on things that are no normalisation."""

import os
import re
from copy import deepcopy
from functools import partial
from pathlib import Path

import equinox as eqx
import jax
import numpy as np
import pytest
import torch
import typer
from flax import linen, nnx
from torch import nn
from typer.testing import CliRunner

import normspec_reference
from normspec.cli.identify import identify as command
from normspec.layers import identify
from normspec_adapters.errors import SetupError

os.environ["KERAS_BACKEND"] = "jax"
import keras

DTYPES = ["float16", "bfloat16", "float32", "float64"]


def trained(layer, dtype="float32"):
    """The layer with parameters of both signs, the first of which is 0."""
    generator = torch.Generator().manual_seed(0)
    with torch.no_grad():
        for parameter in layer.parameters():
            parameter.normal_(generator=generator).view(-1)[0] = 0
    return layer.to(getattr(torch, dtype))


def draw(*shape):
    return np.random.default_rng(7).normal(size=shape).astype(np.float32)


def assert_equivalent(found, layer, put=np.asarray, scales=(1e-3, 1)):
    """The printed call, run on the reference, gives what the layer gives."""
    for scale in scales:
        x = scale * (draw(*found.shape) + 0.5)
        names = {"x": x, "weight": found.weight, "bias": found.bias}
        y = eval(found.call, vars(normspec_reference) | {"zeros": np.zeros, "ones": np.ones}, names)
        np.testing.assert_allclose(y, layer(put(x)).tolist(), rtol=1e-3, atol=1e-4)


def assert_eps(found, eps, place="inside"):
    assert found.eps_place == place, found
    assert abs(eps / found.eps - 1) <= found.eps_precision < 0.15, found


TORCH = [
    (partial(nn.LayerNorm, 48), "layer_norm", {"axes": (-1,)}),
    (partial(nn.LayerNorm, (4, 6)), "layer_norm", {"axes": (-2, -1)}),
    (partial(nn.LayerNorm, 48, elementwise_affine=False), "layer_norm", {"axes": (-1,)}),
    (partial(nn.RMSNorm, 48), "rms_norm", {"axes": (-1,)}),
    (partial(nn.GroupNorm, 3, 12), "group_norm", {"num_groups": 3, "channel_axis": 1}),
    (partial(nn.GroupNorm, 1, 12), "group_norm", {"num_groups": 1, "channel_axis": 1}),
    (partial(nn.InstanceNorm1d, 3), "instance_norm", {"channel_axis": 1}),
    (partial(nn.InstanceNorm2d, 6, affine=True), "instance_norm", {"channel_axis": 1}),
    (partial(nn.InstanceNorm3d, 2), "instance_norm", {"channel_axis": 1}),
    (partial(nn.BatchNorm1d, 6), "batch_norm", {"channel_axis": 1, "training": True}),
    (partial(nn.BatchNorm2d, 3), "batch_norm", {"channel_axis": 1, "training": True}),
]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("make", "op", "keywords"), TORCH)
def test_torch_layers(make, op, keywords, dtype):
    layer = trained(make(eps=3.7e-4), dtype)
    found = identify(layer, dtype=dtype)
    assert found.op == op, found
    assert found.keywords.items() >= keywords.items()
    assert found.divisors[0] == "n"
    assert_eps(found, 3.7e-4)
    if dtype == "float32":
        assert found.eps == 3.7e-4
        assert_equivalent(found, layer, torch.from_numpy)


@pytest.mark.parametrize("dtype", DTYPES[:3])
@pytest.mark.parametrize("family", ["llama", "gemma", "t5", "bert"])
def test_transformers(family, dtype):
    from transformers import BertConfig
    from transformers.models.bert.modeling_bert import BertSelfOutput
    from transformers.models.gemma.modeling_gemma import GemmaRMSNorm
    from transformers.models.llama.modeling_llama import LlamaRMSNorm
    from transformers.models.t5.modeling_t5 import T5LayerNorm

    rms = {"llama": LlamaRMSNorm, "gemma": GemmaRMSNorm, "t5": T5LayerNorm}.get(family)
    layer = trained(rms(512) if rms else BertSelfOutput(BertConfig()).LayerNorm, dtype)
    found = identify(layer)
    assert (found.op, found.keywords["axes"]) == ("rms_norm" if rms else "layer_norm", (-1,))
    assert_eps(found, 1e-6 if rms else 1e-12)
    offset = family == "gemma"
    assert found.lines["Weight"].endswith("equals 1 + `weight`" if offset else "equals `weight`")
    stored = np.array(layer.weight.tolist())
    np.testing.assert_allclose(found.weight, offset + stored, rtol=0.01, atol=0.02)


def bound(module):
    variables = module.init(jax.random.key(0), draw(2, 3, 8))
    params = jax.tree.map(lambda p: p * draw(*p.shape), variables["params"])
    return module.bind(variables | {"params": params}, mutable=["batch_stats"])


def built(layer, shape=(None, 3, 8)):
    layer.build(shape)
    layer.set_weights([abs(draw(*weight.shape)) for weight in layer.weights])
    return layer


@pytest.mark.parametrize(
    ("make", "op", "keywords"),
    [
        (lambda: bound(linen.LayerNorm()), "layer_norm", {"axes": (-1,), "eps": 1e-6}),
        (lambda: bound(linen.GroupNorm(2)), "group_norm", {"num_groups": 2, "channel_axis": -1}),
        (lambda: bound(linen.BatchNorm(False)), "batch_norm", {"channel_axis": -1, "eps": 1e-5}),
        (lambda: nnx.RMSNorm(8, rngs=nnx.Rngs(0)), "rms_norm", {"axes": (-1,), "eps": 1e-6}),
        (lambda: eqx.nn.LayerNorm(8), "layer_norm", {"axes": (-1,), "eps": 1e-5}),
        (lambda: eqx.nn.GroupNorm(2, 8), "group_norm", {"num_groups": 2, "eps": 1e-5}),
        (lambda: built(keras.layers.LayerNormalization(1)), "layer_norm", {"axes": (1,)}),
        (lambda: built(keras.layers.GroupNormalization(4)), "group_norm", {"num_groups": 4}),
        (lambda: built(keras.layers.BatchNormalization()), "affine", {"channel_axis": 2}),
        (keras.layers.LayerNormalization, "layer_norm", {"axes": (-1,), "eps": 1e-3}),
    ],
)
def test_jax_layers(make, op, keywords):
    layer = make()
    found = identify(layer)
    assert found.op == op, found
    assert found.keywords.items() >= keywords.items()
    assert op == "affine" or found.divisors == ("n",)
    assert_equivalent(found, layer, jax.numpy.asarray)


DENOMINATORS = {
    "inside": lambda var, eps: (var + eps).sqrt(),
    "outside": lambda var, eps: var.sqrt() + eps,
    "floor": lambda var, eps: var.clamp(min=eps).sqrt(),
    "none": lambda var, eps: var.sqrt(),
}


class HomeMade(nn.Module):
    """A norm that does all its arithmetic in the dtype of x."""

    def __init__(self, width, place, divisor, eps=2.5e-3, centred=True):
        super().__init__()
        self.gain, self.bias = nn.Parameter(torch.ones(width)), nn.Parameter(torch.zeros(width))
        self.divisor = {"n": width, "n - 1": width - 1, "1": 1}[divisor]
        self.place, self.eps, self.centred = place, eps, centred

    def forward(self, x):
        x = x - x.mean(-1, keepdim=True) if self.centred else x
        var = (x * x).sum(-1, keepdim=True) / self.divisor
        return x / DENOMINATORS[self.place](var, self.eps) * self.gain + self.bias


@pytest.mark.parametrize("dtype", DTYPES[:3])
@pytest.mark.parametrize("centred", [True, False])
@pytest.mark.parametrize("divisor", ["n", "n - 1", "1"])
@pytest.mark.parametrize("place", DENOMINATORS)
def test_place_of_eps_and_divisor(place, divisor, centred, dtype):
    eps = 0.025 if place == "outside" else 2.5e-3
    layer = trained(HomeMade(16, place, divisor, eps, centred), dtype)
    found = identify(layer)
    assert found.op == ("layer_norm" if centred else "rms_norm"), found
    assert found.divisors == (divisor,), found
    if place == "none":
        assert (found.eps_place, found.eps) == ("none", 0)
    else:
        assert_eps(found, eps, place)
    assert ("Differs" in found.lines) == (place in ("outside", "floor") or not centred)
    if dtype == "float32":
        assert_equivalent(found, layer, torch.from_numpy, [1e-3 if place == "inside" else 1e3])


def test_l2_normalise():
    found = identify(partial(nn.functional.normalize, dim=-1), shape=(3, 4096))
    assert (found.op, found.divisors) == ("rms_norm", ("1",))
    assert "max(σ, 1e-12)" in found.lines["ε"]


def test_a_divisor_that_the_weight_hides_is_left_open():
    def layer(x):
        deviation = x - x.mean(-1, keepdims=True)
        return 3 * deviation / np.sqrt(x.var(-1, ddof=1, keepdims=True) + 1e-3)

    found = identify(layer)
    assert found.divisors == ("n", "n - 1", "1")
    assert_equivalent(found, layer)


def test_what_16_bits_hide_is_left_open():
    assert identify(nn.LayerNorm(4096).bfloat16()).divisors == ("n", "n - 1")
    found = identify(nn.LayerNorm(64, eps=1e-20).half())
    assert (found.op, found.eps_place) == ("layer_norm", None)
    assert "too small to measure" in found.lines["ε"]


def test_a_wide_layer_still_shows_its_divisor():
    assert identify(trained(HomeMade(40960, "inside", "n - 1"))).divisors == ("n - 1",)


def test_groups_that_no_reference_call_has():
    weight = torch.from_numpy(draw(32))

    def per_head(x):
        return torch.rms_norm(x.unflatten(-1, (4, 8)), (8,), eps=1e-5).flatten(-2) * weight

    found = identify(per_head)
    assert "x.reshape(2, 3, 4, 8)" in found.call
    assert_equivalent(found, per_head, torch.from_numpy)


def test_coinciding_operators_are_all_named():
    assert "layer_norm with axes=(-3, -2, -1)" in identify(nn.GroupNorm(1, 6)).lines["Same as"]
    same = identify(nn.InstanceNorm2d(6)).lines["Same as"]
    assert "layer_norm with axes=(-2, -1)" in same
    assert "group_norm with num_groups=6" in same
    assert "Same as" not in identify(trained(nn.LayerNorm(8))).lines
    found = identify(trained(nn.BatchNorm2d(6)), shape=(1, 6, 4, 4))
    assert "size 1" in found.lines["Caution"]
    assert "batch_norm" in str(found)


@pytest.mark.parametrize("dtype", DTYPES)
def test_batch_norm_in_inference(dtype):
    layer = nn.BatchNorm2d(6)
    layer.running_mean += 3 * torch.from_numpy(draw(6))
    layer.running_var *= torch.arange(6) + 0.1
    found = identify(trained(layer, dtype).eval())
    assert (found.op, found.keywords["channel_axis"], found.eps) == ("affine", 1, None), found
    if dtype == "float32":
        assert_equivalent(found, layer, torch.from_numpy)


def norm(x):
    return torch.layer_norm(x, x.shape[-1:])


NO_NORMS = {
    "softmax": lambda x: x.softmax(-1),
    "DyT": lambda x: torch.tanh(0.5 * x),
    "identity": nn.Identity(),
    "constant": torch.ones_like,
    "dropout": nn.Dropout(0.1),
    "norm, dropout": lambda x: torch.dropout(norm(x), 0.01, True),
    "norm, relu": lambda x: norm(x).relu(),
    "norm, gelu": lambda x: nn.functional.gelu(norm(x)),
    "norm, clip": lambda x: norm(x).clamp(-5, 5),
    "norm, soft cap": lambda x: 10 * torch.tanh(norm(x) / 10),
    "norm, residual": lambda x: norm(x) + x / 100,
    "norm, flip": lambda x: norm(x).flip(-1),
    "clip, norm": lambda x: norm(x.clamp(-4, 4)),
    "centring": lambda x: x - x.mean(-1, keepdim=True),
    "uncentred over σ": lambda x: x / x.std(-1, keepdim=True),
    "L1": lambda x: x / x.abs().mean(-1, keepdim=True),
    "partial RMS": lambda x: x / x[..., :48].square().mean(-1, keepdim=True).sqrt(),
    "interleaved": lambda x: norm(x.unflatten(-1, (16, 4)).mT).mT.flatten(-2),
    "sum": lambda x: x.sum(-1),
    "linear": lambda x: x @ torch.from_numpy(draw(64, 64)).to(x.dtype),
    "local response": lambda x: nn.functional.local_response_norm(x.float(), 2, 0.1).to(x.dtype),
    "log": torch.log,
    "comparison": lambda x: x > 0,
}


@pytest.mark.parametrize("dtype", DTYPES[:3])
@pytest.mark.parametrize("name", NO_NORMS)
def test_nothing_fits(name, dtype):
    torch.manual_seed(0)
    found = identify(NO_NORMS[name], shape=(2, 3, 64), arrays="torch", dtype=dtype)
    assert not found, found
    assert str(found).startswith("Nothing fits")


@pytest.mark.parametrize("outputs", [16, 5])
def test_linear_needs_no_shape(outputs):
    assert not identify(trained(nn.Linear(16, outputs)))


def closure(layer):
    return lambda x: layer(x)


@pytest.mark.parametrize(
    "wrap", [lambda f: f, lambda f: f.forward, closure, lambda f: torch.no_grad()(closure(f))]
)
def test_torch_statistics_are_kept(wrap):
    layer = nn.BatchNorm2d(4)
    before = deepcopy(layer.state_dict())
    assert identify(wrap(layer)).op == "batch_norm"
    torch.testing.assert_close(layer.state_dict(), before, rtol=0, atol=0)


def test_flax_and_keras_statistics_are_kept():
    old, new = bound(linen.BatchNorm(False)), nnx.BatchNorm(8, rngs=nnx.Rngs(0))
    ready, lazy = keras.layers.BatchNormalization(), keras.layers.BatchNormalization()
    ready.build((None, 3, 8))
    for layer in (old, new, lambda x: ready(x, training=True), partial(lazy, training=True)):
        assert identify(layer, shape=(2, 3, 8)).op == "batch_norm"
    for mean in (old.variables["batch_stats"]["mean"], new.mean[...], ready.moving_mean):
        assert not np.any(np.asarray(mean))
    assert not lazy.built


@pytest.mark.parametrize(
    ("layer", "options", "message"),
    [
        (nn.LayerNorm, {}, "is not a layer"),
        (3, {}, "is not a layer"),
        (nn.LazyBatchNorm1d(), {}, "cannot be copied.*uninitialized"),
        (lambda x: x.pow(2), {}, "AttributeError.*--arrays"),
        (lambda x: x.reshape(7, 11), {}, "--shape"),
        (lambda x: (x, None), {}, "returned tuple"),
        (nn.LayerNorm(8), {"shape": (2, 9)}, r"fails on torch float32 of shape \(2, 9\)"),
        (nn.LayerNorm(8), {"shape": (0, 8)}, "positive whole numbers"),
        (nn.LayerNorm(8), {"shape": (10**9, 8)}, "4,194,304 elements"),
        (nn.LayerNorm(8), {"dtype": "int8"}, "Unknown dtype"),
        (nn.LayerNorm(8), {"arrays": "torc"}, "Did you mean `torch`"),
        (nn.Linear(10**5, 10**5, device="meta"), {}, "whole model"),
    ],
)
def test_bad_input(layer, options, message):
    with pytest.raises(SetupError, match=message):
        identify(layer, **options)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    app = typer.Typer()
    app.command()(command)

    def run(source, *arguments):
        Path("model.py").write_text(source, encoding="utf-8")
        return CliRunner().invoke(app, arguments, catch_exceptions=False)

    return run


TWO = "from torch import nn, tanh\nact = nn.Tanh()\nblock = nn.ModuleDict({'norm': nn.RMSNorm(8)})"


def test_command(run):
    found = run(TWO, "model.py:block.norm", "--shape", "5,8", "--dtype", "Float32")
    assert found.exit_code == 0
    assert "torch float32 of shape (5, 8)" in found.output
    assert run(TWO, "model.py:act").exit_code == 1
    assert run("", "torch.nn.functional:normalize", "--arrays", "torch").exit_code == 0


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [
        (TWO, "model.py", "one of: act, block"),
        ("import torch", "model.py", "has no layer"),
        (TWO, "model.py:block.nrom", "There is no"),
        (TWO, "model.py:blok", "blok"),
        ("1 / 0", "model.py", "ZeroDivisionError"),
        ("", "missing.py", "no file"),
        ("", "torch", "names no layer"),
    ],
)
def test_command_refuses(run, source, target, message):
    with pytest.raises(SetupError, match=message):
        run(source, target)


def test_the_manual_shows_real_output(run):
    def settled(text):  # The last digit of a precision depends on the processor.
        return re.sub(r"[\d.]+%", "%", text)

    page = (Path(__file__).parents[2] / "docs/identify.md").read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(.*?)```\s+```console\n\$ (.*?)\n(.*?)```", page, re.DOTALL)
    assert len(examples) == 2
    for source, line, output in examples:
        assert settled(run(source, *line.split()[2:]).output) == settled(output)


def squares_in_its_own_dtype(x):
    return x * torch.rsqrt((x * x).mean(-1, keepdim=True) + 1e-6)


def test_a_layer_that_overflows_within_its_dtypes_range_is_not_accepted():
    identity = identify(squares_in_its_own_dtype, arrays="torch", dtype="float16")
    assert (identity.op, bool(identity)) == ("rms_norm", False)
    assert identity.breaks_at == pytest.approx(256, abs=1)
    assert "It gives zeros once |x| reaches" in str(identity)
    assert identify(squares_in_its_own_dtype, arrays="torch", dtype="float32")


def test_the_whole_range_of_float16_is_verified():
    assert "to 65504" in identify(nn.RMSNorm(64).half()).lines["Verified"]


def bound_linen(dtype):
    layer = linen.LayerNorm(dtype=dtype, param_dtype=dtype)
    return layer.bind(layer.init(jax.random.key(0), np.ones((2, 64), dtype)))


class RoundsFirst(nn.RMSNorm):
    def forward(self, x):
        return self.weight * nn.functional.rms_norm(x, (64,), None, 1e-6)


class OnePlus(nn.RMSNorm):
    def forward(self, x):
        return nn.functional.rms_norm(x.float(), (64,), 1 + self.weight.float(), 1e-6).to(x.dtype)


@pytest.mark.parametrize(
    ("layer", "order"),
    [
        (lambda: nn.LayerNorm(64).bfloat16(), "once"),
        (lambda: nn.GroupNorm(4, 64).half(), "once"),
        (lambda: RoundsFirst(64).bfloat16(), "before-weight"),
        (lambda: RoundsFirst(64).half(), "before-weight"),
        (lambda: OnePlus(64).bfloat16(), "once"),
        (lambda: bound_linen("bfloat16"), "once"),
        (lambda: nnx.RMSNorm(64, dtype="float16", param_dtype="float16", rngs=nnx.Rngs(0)), "once"),
        (lambda: eqx.nn.RMSNorm(512, dtype="bfloat16"), "once"),
        (lambda: keras.layers.LayerNormalization(dtype="bfloat16"), "once"),
        (lambda: nn.LayerNorm(64), None),
        (lambda: nn.LayerNorm(64, elementwise_affine=False), None),
    ],
)
def test_the_order_of_rounding_shows_even_where_the_weights_are_ones(layer, order):
    made = layer()
    dtype = getattr(made, "compute_dtype", None)
    assert identify(made, dtype=dtype).rounding == order
