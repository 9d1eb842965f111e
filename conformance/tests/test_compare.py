"""`compare` on ports that differ in one known way, and on ports that do not."""

import os
from copy import deepcopy

import jax
import numpy as np
import pytest
import torch
import torch.nn.functional as F
import typer
from flax import linen
from torch import nn
from typer.testing import CliRunner

from normspec import SetupError, compare
from normspec.cli.models import compare as command

os.environ["KERAS_BACKEND"] = "jax"
import keras

X = np.random.default_rng(0).normal(0.003, 0.01, size=(3, 8)).astype(np.float32)
WEIGHT = torch.linspace(0.3, 2, 8)


class Norm(nn.Module):
    def __init__(self, formula=F.layer_norm, weight=WEIGHT):
        super().__init__()
        self.formula, self.weight = formula, nn.Parameter(weight.clone())

    def forward(self, x):
        return self.formula(x, (8,), self.weight)


def topics(result):
    return [each.topic for each in result.differences]


def words(result):
    return " ".join(str(result).split())


def centred(x):
    return x - x.mean(-1, keepdim=True)


PORTS = {
    "operator": lambda x, n, w: F.rms_norm(x, n, w, 1e-5),
    "axes": lambda x, n, w: w * F.layer_norm(x, x.shape),
    "ε": lambda x, n, w: F.layer_norm(x, n, w, eps=1e-6),
    "ε's place": lambda x, n, w: w * centred(x) / (x.std(-1, False, True) + 1e-5),
    "variance divisor": lambda x, n, w: w * centred(x) / (x.var(-1, True, True) + 1e-5).sqrt(),
    "weight convention": lambda x, n, w: F.layer_norm(x, n, 1 + w),
}


@pytest.mark.parametrize("topic", PORTS)
def test_each_difference_is_named_with_its_true_effect(topic):
    source, port = Norm(), Norm(PORTS[topic])
    x = torch.from_numpy(X)[None]
    result = compare(source, port, x)
    assert not result
    assert topics(result) == [topic], result
    y, other = source(x).detach(), port(x).detach()
    moved = (other - y).abs() / y.abs().clamp(min=y.square().mean().sqrt())
    assert result.differences[0].effect == pytest.approx(moved.max().item(), rel=1e-3)


def test_weights_can_make_up_for_a_convention_and_can_be_forgotten():
    result = compare(Norm(), Norm(PORTS["weight convention"], WEIGHT - 1), X)
    assert result
    assert "the stored weights make up for it" in words(result)
    assert topics(compare(Norm(), nn.LayerNorm(8), X)) == ["weight"]


def test_the_order_of_rounding():
    def once(x, n, w):
        return F.rms_norm(x.float(), n, w.float(), 1e-5).to(x.dtype)

    def before(x, n, w):
        return w * F.rms_norm(x.float(), n, None, 1e-5).to(x.dtype)

    source, port, x = Norm(once).bfloat16(), Norm(before).bfloat16(), torch.tensor(X).bfloat16()
    result = compare(source, port, x)
    assert topics(result) == ["rounding"]
    assert result.differences[0].effect == pytest.approx((source(x) != port(x)).sum().item() / 24)
    assert compare(Norm(once), port, X, port_inputs=x)


def test_one_formula_agrees_with_itself_even_if_it_is_not_the_specs():
    assert compare(Norm(PORTS["variance divisor"]), Norm(PORTS["variance divisor"]), X)
    assert compare(nn.GroupNorm(1, 8), nn.LayerNorm(8), X)


def test_a_port_to_flax_with_its_defaults_is_told_apart_and_the_settings_mend_it():
    class Port(linen.Module):
        settings: dict

        @linen.compact
        def __call__(self, x):
            x = linen.LayerNorm(**self.settings["LayerNorm_0"])(x)
            return linen.BatchNorm(use_running_average=True, **self.settings["BatchNorm_0"])(x)

    def port():
        return Port(settings).bind(Port(settings).init(jax.random.key(0), X))

    source = nn.Sequential(nn.LayerNorm(8), nn.BatchNorm1d(8)).eval()
    settings, y = {"LayerNorm_0": {}, "BatchNorm_0": {}}, source(torch.tensor(X)).detach()
    result = compare(source, port(), X)
    assert not np.allclose(port()(X), y, atol=1e-2)
    for each in result.differences:
        settings[each.port_path] |= each.setting
    assert settings == {"LayerNorm_0": {"epsilon": 1e-5}, "BatchNorm_0": {"momentum": 0.9}}
    mended = compare(source, port(), X)
    assert mended, mended
    assert "(running variance) 1 unbiased biased" in words(mended)
    np.testing.assert_allclose(port()(X), y, atol=1e-5)


def test_a_port_to_keras_has_its_channels_last():
    x = np.random.default_rng(0).normal(size=(2, 4, 3)).astype(np.float32)
    source = nn.GroupNorm(2, 4)

    def port(groups):
        layer = keras.layers.GroupNormalization(groups, epsilon=1e-5)
        layer.build((None, 3, 4))
        return layer

    assert compare(source, port(2), x, port_inputs=x.swapaxes(1, 2))
    (difference,) = compare(source, port(1), x, port_inputs=x.swapaxes(1, 2)).differences
    assert (difference.topic, difference.setting) == ("axes", {"groups": 2})
    with pytest.raises(SetupError, match=r"The port rejects these inputs.*channels last"):
        compare(source, port(2), x)


def test_modes_and_running_statistics():
    source = nn.BatchNorm1d(8).eval()
    assert topics(compare(source, nn.BatchNorm1d(8), X)) == ["operator"]
    port = deepcopy(source)
    port.running_var *= 4
    (difference,) = compare(source, port, X).differences
    assert (difference.topic, difference.effect) == ("running_var", pytest.approx(0.5, 1e-4))


def test_layers_are_paired_by_their_weights_and_a_missing_one_is_named():
    norms = [Norm(weight=WEIGHT + k) for k in range(3)]
    result = compare(
        nn.Sequential(*norms), nn.Sequential(nn.ReLU(), norms[2], nn.ReLU(), norms[0]), X
    )
    assert {ours.path: theirs.path for ours, theirs in result.pairs.items()} == {"0": "3", "2": "1"}
    assert not result
    assert "The port has no layer for the source's 1." in words(result)


@pytest.mark.parametrize("weights", ["kept", "exchanged"])
def test_exchanged_weights_are_told_from_another_order_of_calls(weights):
    class Branches(nn.ModuleDict):
        def forward(self, x):
            return [norm(x + int(name[1])) for name, norm in self.items()]

    first, second = Norm(), Norm(weight=WEIGHT + 1)
    port = {"b1": second, "b0": first} if weights == "kept" else {"b0": second, "b1": first}
    result = compare(Branches({"a0": first, "a1": second}), Branches(port), X)
    assert {a.path: b.path for a, b in result.pairs.items()} == {"a0": "b0", "a1": "b1"}
    assert topics(result) == ["weight", "weight"] * (weights == "exchanged")


def test_nothing_to_compare_is_no_pass():
    result = compare(nn.ReLU(), nn.ReLU(), X)
    assert not result
    assert "No layers could be paired" in words(result)
    strange = Norm(lambda x, n, w: F.layer_norm(x, n, w).relu())
    result = compare(strange, strange, X)
    assert not result
    assert "No formula fits" in words(result)
    assert "1 that could not be compared" in words(result)


def test_no_mend_sets_what_is_set_already():
    port = Norm(PORTS["ε"])
    port.eps = 1e-5
    (difference,) = compare(Norm(), port, X).differences
    assert (difference.mend, difference.setting) == ("Use ε = 1e-05.", {})


@pytest.mark.parametrize(("port", "status"), [("same", 0), ("other", 1)])
def test_the_command_imports_a_file_once(port, status, tmp_path):
    file = tmp_path / "m.py"
    file.write_text(
        "import torch\ninputs = torch.randn(2, 4)\nother = torch.nn.RMSNorm(4)\n"
        "model = same = torch.nn.LayerNorm(4)\nmodel.weight.data.normal_()"
    )
    app = typer.Typer()
    app.command()(command)
    done = CliRunner().invoke(app, [str(file), f"{file}:{port}"])
    assert (done.exit_code, "1 pair of norm layers" in done.output) == (status, True)
