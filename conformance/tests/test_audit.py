"""`audit` on small sound models, on faults planted in one layer, and on bad input."""

import gc
import os
import weakref
from copy import deepcopy
from functools import partial

import equinox
import jax
import numpy as np
import pytest
import torch
import torch.nn.functional as F
import typer
from flax import linen, nnx
from torch import nn
from typer.testing import CliRunner

from normspec import SetupError, audit, check
from normspec.cli.models import audit as command
from normspec.models.table import patterns

os.environ["KERAS_BACKEND"] = "jax"
import keras

WIDTH = 16


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


class Scaler(nn.Module):
    """An RMSNorm that nothing but its behaviour gives away."""

    def __init__(self):
        super().__init__()
        self.gain, self.eps = nn.Parameter(torch.ones(WIDTH)), 1e-5

    def forward(self, x):
        wide = x.float()
        return self.gain * (wide * (wide.square().mean(-1, True) + self.eps).rsqrt()).to(x.dtype)


class Block(nn.Module):
    def __init__(self, norm):
        super().__init__()
        self.norm, self.mix = norm, nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU(inplace=True))

    def forward(self, x):
        return x + self.mix(self.norm(x))


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def blocks(make=Scaler, count=3):
    return nn.Sequential(*(Block(make()) for _ in range(count)))


def tokens(dtype=torch.float32):
    return torch.randn(1, 5, WIDTH).to(dtype)


def verdicts(result):
    return {each.path: each.verdict for each in result.layers}


def words(result):
    return " ".join(str(result).split())


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_sound_layers_pass_and_share_a_row(dtype, monkeypatch):
    from normspec.models import reading

    calls, identify = [], reading.identify
    monkeypatch.setattr(reading, "identify", lambda *a, **k: calls.append(1) or identify(*a, **k))
    model = blocks()
    for block in model:
        block.norm.gain.data.normal_()
    result = audit(model.to(dtype), tokens(dtype))
    assert result, result
    assert list(verdicts(result)) == ["0.norm", "1.norm", "2.norm"]
    assert "3 Scaler rms_norm, ε=1e-05" in words(result)
    assert "{0-2}.norm" in words(result)
    assert ("rounds before the weight" in words(result)) == (dtype != torch.float32)
    assert all(0 < each.ratio <= 1 for each in result.layers)
    assert len(calls) == 1


@pytest.mark.parametrize(
    ("layer", "shape", "computes"),
    [
        (nn.LayerNorm((5, 4), bias=False), (1, 5, 4), "layer_norm, axes=(-2, -1), ε=1e-05"),
        (nn.RMSNorm(4), (4, 4), "rms_norm, ε=1.19e-07"),
        (nn.GroupNorm(2, 6), (1, 6, 6, 6), "group_norm, num_groups=2, channel_axis=1, ε=1e-05"),
        (nn.InstanceNorm1d(3), (1, 3, 9), "instance_norm, channel_axis=1, ε=1e-05"),
        (nn.BatchNorm1d(3), (4, 3), "batch_norm in training, channel_axis=1, ε=1e-05"),
        (
            nn.BatchNorm1d(3, 1e-3).eval(),
            (3, 3),
            "batch_norm in inference, channel_axis=1, ε=0.001",
        ),
        (
            nn.InstanceNorm1d(3, track_running_stats=True).eval(),
            (2, 3, 9),
            "batch_norm in inference, channel_axis=1, ε=1e-05",
        ),
    ],
)
def test_what_each_layer_computes(layer, shape, computes):
    result = audit(layer, torch.randn(shape))
    assert result, result
    assert set(str(result.layers[0].reading).split(", ")) == set(computes.split(", "))


def rms(x, eps=1e-5):
    return x * (x.square().mean(-1, True) + eps).rsqrt()


PLANTED = {
    "another ε": (lambda n, x: n.gain * rms(x, 1e-6), "differs", "declares eps = 1e-05"),
    "no ε": (lambda n, x: n.gain * rms(x, 0), "differs", "applies ε = 0"),
    "ε outside": (
        lambda n, x: n.gain * x / (x.square().mean(-1, True).sqrt() + 1e-5),
        "differs",
        "outside the root",
    ),
    "centres": (lambda n, x: F.layer_norm(x, (WIDTH,), n.gain), "differs", "set up alike"),
    "one plus": (lambda n, x: (1 + n.gain) * rms(x), "differs", "1 + weight"),
    "no weight": (lambda n, x: rms(x), "differs", "`gain`, and does not apply it"),
    "n - 1": (
        lambda n, x: n.gain * x * (x.square().sum(-1, True) / (WIDTH - 1) + 1e-5).rsqrt(),
        "wrong",
        "by n - 1",
    ),
    "a factor": (lambda n, x: 1.001 * n.gain * rms(x), "differs", "1.001 times its weight"),
    "only at this length": (
        lambda n, x: n.gain * rms(x) * (1 + (x.shape[1] == 5) / 10),
        "wrong",
        "times the bound",
    ),
    "other axes": (
        lambda n, x: n.gain * F.rms_norm(x, x.shape[1:], eps=1e-5),
        "differs",
        "It has axes=(-2, -1)",
    ),
    "no root": (lambda n, x: n.gain * x / x.square().mean(-1, True), "unknown", "No formula fits"),
    "in 16 bits": (lambda n, x: n.gain * rms(x.bfloat16()), "unknown", "taken in 16 bits"),
    "relu": (lambda n, x: (n.gain * rms(x)).relu(), "unknown", "depends on a block"),
    "nothing": (lambda n, x: x, "unknown", "its siblings say"),
}


@pytest.mark.parametrize("fault", PLANTED)
@pytest.mark.parametrize("at", [0, 2])
def test_a_patched_forward_is_found_at_its_layer(fault, at):
    forward, verdict, said = PLANTED[fault]
    model = blocks()
    model[at].norm.forward = lambda x: forward(model[at].norm, x)
    result = audit(model, tokens())
    assert {each.path: each.verdict for each in result.faults} == {f"{at}.norm": verdict}, result
    assert said in words(result)
    assert not result


def test_a_layer_is_held_to_the_shape_that_it_declares():
    norm = nn.LayerNorm(WIDTH)
    norm.forward = lambda x: F.layer_norm(x, x.shape[1:]) * norm.weight + norm.bias
    result = audit(norm, tokens())
    assert verdicts(result) == {"LayerNorm": "differs"}
    assert "groups of 80, and declares normalized_shape = (16,)" in words(result)


@pytest.mark.parametrize("axes", [(0,), (1,), (0, 1), (1, 2), (0, 2), (0, 1, 2)])
def test_statistics_over_other_axes_than_its_siblings(axes):
    class Centred(Scaler):
        def forward(self, x, axes=-1):
            return self.gain * (x - x.mean(axes, True)) / (x.var(axes, False, True) + 1e-5).sqrt()

    model = blocks(Centred)
    model[1].norm.forward = partial(model[1].norm.forward, axes=axes)
    assert [each.path for each in audit(model, torch.randn(2, 5, WIDTH)).faults] == ["1.norm"]


def test_another_declared_eps_is_a_fault_in_a_block_and_a_caution_in_a_head():
    model = nn.Sequential(blocks(), Scaler())
    model[1].eps = 1e-6
    result = audit(model, tokens())
    assert result
    assert "It has ε = 1e-06, where 3 others have ε = 1e-05" in words(result)
    model[0][1].norm.eps = 1e-3
    assert [each.path for each in audit(model, tokens()).faults] == ["0.1.norm"]


def test_a_layer_of_another_class_is_held_to_those_in_its_place():
    model = blocks(count=4)
    model[2].norm = nn.RMSNorm(WIDTH, 1e-5)
    assert audit(model, tokens())
    for kind in (nn.LayerNorm, type("Scaler", (nn.LayerNorm,), {})):
        model[2].norm = kind(WIDTH)
        assert [each.path for each in audit(model, tokens()).faults] == ["2.norm"]


@pytest.mark.parametrize("training", [False, True])
def test_a_norm_is_judged_before_an_activation_of_its_own(training):
    class Activated(nn.BatchNorm1d):
        def forward(self, x):
            return self.act(super().forward(x))

    layer = Activated(5)
    layer.act = nn.ReLU(inplace=True)
    assert audit(layer.train(training), tokens())


@pytest.mark.parametrize(("scale", "verdict"), [(1, "fragile"), (400, "wrong")])
def test_squares_in_float16(scale, verdict):
    model = blocks().half()
    model[1].norm.forward = lambda x: model[1].norm.gain * rms(x)
    result = audit(model, scale * tokens(torch.float16))
    assert verdicts(result) == {"0.norm": "pass", "1.norm": verdict, "2.norm": "pass"}
    assert ("Cause: squares x in float16" in words(result)) == (scale > 1)
    assert ("would overflow float16" in words(result)) == (scale > 1)


def test_a_fault_in_one_batch_norm_in_inference_and_one_in_a_hook():
    model = nn.Sequential(*(nn.BatchNorm1d(5) for _ in range(4))).eval()
    norm = model[1]
    norm.forward = lambda x: F.batch_norm(
        x, norm.running_mean, norm.running_var, norm.weight, norm.bias, eps=1e-12
    )
    model[3].register_forward_hook(lambda _, args, y: y + 0.5)
    assert verdicts(audit(model, tokens())) == {
        "0": "pass",
        "1": "differs",
        "2": "pass",
        "3": "wrong",
    }


def test_a_batch_norm_in_inference_that_ignores_its_running_statistics():
    norm = nn.BatchNorm1d(5).eval()
    norm.forward = lambda x: F.batch_norm(x, None, None, norm.weight, norm.bias, training=True)
    result = audit(norm, tokens())
    assert verdicts(result) == {"BatchNorm1d": "differs"}
    assert "uses the batch's statistics" in words(result)
    assert audit(nn.BatchNorm1d(5, track_running_stats=False).eval(), tokens())


def test_a_layer_that_narrows_x_and_one_that_works_in_place():
    narrowing = Scaler().half()
    narrowing.gain.data.normal_()
    narrowing.forward = lambda x: narrowing.gain * rms(x).half()
    assert audit(narrowing, tokens())
    assert audit(Function(lambda x: x.copy_(rms(x))), 3 * tokens())


@pytest.mark.parametrize(
    ("forward", "computes"),
    [
        (lambda x, other: (rms(x + other), x + other), "rms_norm with a residual"),
        (lambda x, other: rms(x) * F.silu(other.float()), "rms_norm gated after"),
        (lambda x, other: rms(x * F.silu(other.float())), "rms_norm gated before"),
        (lambda x, other: rms(x) * other.sigmoid(), "no mask, residual or SiLU gate"),
    ],
)
def test_a_second_input(forward, computes):
    layer = nn.Module()
    layer.forward, layer.eps = forward, 1e-5
    other = tokens(torch.bfloat16 if "gated" in computes else torch.float32)
    result = audit(layer, tokens(), other=other)
    assert computes in words(result)
    assert bool(result) == computes.startswith("rms_norm")


@pytest.mark.parametrize(
    ("layer", "x", "said"),
    [
        (nn.LayerNorm(4), torch.tensor([[1000.0, 1001, 1002, 1003]]), "mean is 896 deviations"),
        (nn.LayerNorm(2), torch.tensor([[0, 1e-3], [0, 1]]), "outweighs the variance in 50%"),
        (nn.LayerNorm(2), torch.tensor([[0, 1e-3]]), "outweighs the variance in 100%"),
        (nn.BatchNorm1d(2), torch.arange(6.0).view(1, 2, 3), "a batch of one"),
        (nn.RMSNorm(2), torch.tensor([[200.0, 1]]), "near the limit of float16"),
    ],
)
def test_nearness_to_trouble_is_said_and_is_no_fault(layer, x, said):
    result = audit(layer, x)
    assert result, result
    assert said in words(result)


def test_statistics_across_tokens_get_a_caution():
    norm = Scaler()
    norm.forward = lambda x: norm.gain * F.rms_norm(x, x.shape[1:], eps=1e-5)
    assert "groups have 80 elements and its weight 16" in words(audit(norm, tokens()))


def test_no_cause_names_a_keyword_that_audit_lacks():
    norm = Scaler()
    norm.register_forward_hook(lambda _, args, y: 2 * y)
    result = audit(norm, tokens())
    assert verdicts(result) == {"Scaler": "wrong"}
    assert "conventions" not in words(result)


def test_other_modules_are_not_taken_for_norms():
    others = [nn.Softmax(-1), nn.Tanh(), nn.Dropout(), nn.PReLU(), nn.Linear(WIDTH, WIDTH)]
    hidden = Function(lambda x: x + F.layer_norm(x, (WIDTH,)))
    result = audit(nn.Sequential(*others, Function(torch.sign), hidden), torch.randn(WIDTH, WIDTH))
    assert not result
    assert not result.layers
    assert "No norm layer was found" in words(result)
    assert "function call inside a larger module" in words(result)


def test_a_norm_of_weights_is_no_norm_layer():
    spectral = nn.utils.parametrizations.spectral_norm(nn.Linear(WIDTH, WIDTH))
    assert verdicts(audit(nn.Sequential(spectral, Scaler()), tokens())) == {"1": "pass"}


def test_what_is_not_judged_is_named_and_is_no_pass():
    model = nn.Sequential(Block(Scaler()), Function(lambda x: F.normalize(x, dim=-1)))
    model[0].spare = Scaler()
    result = audit(model, tokens())
    assert verdicts(result) == {"0.norm": "pass", "1": "unjudged", "0.spare": "unjudged"}
    assert (bool(result), result.faults) == (False, [])
    assert "never calls it" in words(result)
    x = tokens()
    x[0, 0, 0] = torch.nan
    assert verdicts(audit(Scaler(), x)) == {"Scaler": "unjudged"}
    assert verdicts(audit(Function(lambda x: rms(x).relu()), tokens())) == {"Function": "unknown"}


def test_a_nan_outside_the_domain_is_no_pass():
    norm = nn.BatchNorm1d(5).eval()
    norm.running_var[2] = -1
    assert "running variance is negative" in words(result := audit(norm, tokens()))
    assert not result
    assert not audit(nn.RMSNorm(2, eps=0.0), torch.tensor([[0.0, 0], [1, 2]]))


def test_the_fast_path_of_a_transformer_hides_nothing():
    layer = nn.TransformerEncoderLayer(WIDTH, 2, 8, batch_first=True)
    padding = torch.tensor([[False] * 4 + [True]])
    result = audit(nn.TransformerEncoder(layer, 1).eval(), tokens(), src_key_padding_mask=padding)
    assert verdicts(result) == {"layers.0.norm1": "pass", "layers.0.norm2": "pass"}
    assert torch.backends.mha.get_fastpath_enabled()


@pytest.mark.parametrize("last", [WIDTH, WIDTH + 1])
def test_the_model_is_left_as_it_was_even_if_it_raises(last):
    model = nn.Sequential(
        nn.BatchNorm1d(5), nn.Dropout(), nn.BatchNorm1d(5).eval(), nn.Linear(last, 2)
    )
    x, state, generator = tokens(), deepcopy(model.state_dict()), torch.get_rng_state()
    if last == WIDTH:
        assert audit(model, x)
    else:
        with pytest.raises(SetupError, match=r"The model rejects these inputs \(Runtime.*mat1"):
            audit(model, x)
    torch.testing.assert_close(model.state_dict(), state, rtol=0, atol=0)
    assert [each.training for each in model] == [True, True, False, True]
    assert not any(each._forward_hooks or each._forward_pre_hooks for each in model.modules())
    assert torch.equal(torch.get_rng_state(), generator)


def test_no_activation_outlives_its_layer(monkeypatch):
    from normspec.models.frameworks.pytorch import TorchModule

    kept, alive, model = [], [], blocks(count=6)

    def keep(_, array):
        kept.append(weakref.ref(copy := array.clone()))
        alive.append(sum(each() is not None for each in kept))
        return copy

    monkeypatch.setattr(TorchModule, "keep", keep)
    gc.disable()  # So that a cycle would count as growth.
    try:
        assert audit(model, tokens())
    finally:
        gc.enable()
    assert len(alive) >= 12
    assert max(alive) == 1


@pytest.mark.parametrize(
    ("model", "said"),
    [
        (nn.LayerNorm, "The class LayerNorm is not a model"),
        (rms, "A function is not a model"),
        (nn.LazyBatchNorm1d(), "lazy parameters"),
        (equinox.nn.LayerNorm(4), "Give each layer to `check`"),
        (linen.LayerNorm(), "needs its variables"),
        (keras.layers.LayerNormalization(), "has not been built"),
    ],
)
def test_what_is_no_model(model, said):
    with pytest.raises(SetupError, match=said):
        audit(model, tokens())


def test_a_small_model_that_is_given_for_a_layer_is_sent_here():
    with pytest.raises(SetupError, match="Give one layer of it, or audit it"):
        check(nn.Sequential(nn.Embedding(9, WIDTH), blocks()))


X = np.random.default_rng(0).normal(size=(3, 8)).astype(np.float32)


class Careless(linen.LayerNorm):
    def __call__(self, x):
        return super().__call__(x) * (1.5 if self.name == "second" else 1)


def test_linen_with_a_mask_and_a_fault_under_remat():
    class Inner(linen.Module):
        @linen.compact
        def __call__(self, x):
            return x + Careless(name="second")(x)

    class Model(linen.Module):
        @linen.compact
        def __call__(self, x, mask):
            x = linen.BatchNorm(use_running_average=False)(x, mask=mask)
            return linen.remat(Inner)(name="inner")(Careless(name="first")(x))

    mask = np.array([[True], [True], [False]])
    result = audit(Model().bind(Model().init(jax.random.key(0), X, mask)), X, mask)
    assert verdicts(result) == {"BatchNorm_0": "pass", "first": "pass", "inner.second": "wrong"}


def test_nnx():
    rngs, call = nnx.Rngs(0), nnx.LayerNorm.__call__
    # In a flat list, another ε may be that of a stem or a head.
    norms = [nnx.LayerNorm(8, epsilon=eps, rngs=rngs) for eps in (1e-6, 1e-3, 1e-6)]
    model = nnx.Sequential(*norms, nnx.BatchNorm(8, rngs=rngs))
    result = audit(model, X)
    assert [*verdicts(result).values()] == ["pass"] * 4
    assert "Caution: It has ε = 0.001, where 2 others have" in words(result)
    assert not model.layers[3].mean[...].any()
    assert nnx.LayerNorm.__call__ is call


def test_keras():
    layers = keras.layers
    norms = [layers.BatchNormalization(name="batch"), layers.LayerNormalization(name="layer")]
    model = keras.Sequential([keras.Input((8,)), *norms])
    assert verdicts(audit(model, X, training=True)) == {"batch": "pass", "layer": "pass"}
    assert not norms[0].moving_mean.numpy().any()
    assert "call" not in vars(norms[0])
    call = norms[1].call
    norms[1].call = patched = lambda inputs: call(inputs) - norms[1].beta
    assert verdicts(audit(model, X)) == {"batch": "pass", "layer": "differs"}
    assert norms[1].call is patched


def test_paths_are_gathered_and_stay_text():
    paths = [f"h.{block}.ln_{k}" for block in (0, 1, 2, 10) for k in (1, 2)]
    assert patterns([*paths, "ln_f"]) == ["h.{0-2,10}.ln_{1-2}", "ln_f"]
    model = nn.Sequential()
    model.add_module("\x1b[2J", Scaler())
    assert "\\x1b[2J" in str(audit(model, tokens()))


@pytest.mark.parametrize(
    ("source", "words", "status", "said"),
    [
        ("model = nn.LayerNorm(4); inputs = x", ["m.py"], 0, "1 pass"),
        (
            "net = nn.LayerNorm(4); batch = {'input': x}",
            ["m.py:net", "--inputs=batch"],
            0,
            "1 pass",
        ),
        ("model = nn.LayerNorm(4); model.forward = abs; inputs = (x,)", ["m.py"], 1, "1 unknown"),
        ("model = nn.ReLU(); inputs = x", ["m.py"], 2, "No norm layer"),
        ("model = nn.ReLU()", ["m.py"], 1, "m.py has no `inputs`"),
        ("", ["m"], 1, "names no model"),
    ],
)
def test_the_command(source, words, status, said, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    top = "import torch\nfrom torch import nn\nx = torch.randn(2, 4)\n"
    (tmp_path / "m.py").write_text(top + source)
    app = typer.Typer()
    app.command()(command)
    done = CliRunner().invoke(app, words)
    assert done.exit_code == status
    assert said in (str(done.exception) if isinstance(done.exception, SetupError) else done.output)
