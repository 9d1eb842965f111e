"""A configured layer as the target of `check`, `suite` and `run`."""

import os
import runpy
import shlex
from copy import deepcopy
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn
from typer.testing import CliRunner

import normspec
import normspec_reference
import planted_layers as planted
from normspec import Adapter, Limits, SetupError
from normspec.cases.case import Case
from normspec.cases.fixed import LARGEST, fitted
from normspec.cli import _app
from normspec.layers.target import load
from normspec.results.records import Settings
from normspec.results.replay import encode, replay_command
from normspec.runner.worker import Worker

os.environ["KERAS_BACKEND"] = "jax"


def check(layer, *clauses, **options):
    return normspec.check(layer, clauses=clauses, profile="quick", **options)


def statuses(report, dtype="float32"):
    (op,) = {result.op for result in report.results if result.cases}
    return {r.clause: r.status for r in report.results if (r.op, r.dtype) == (op, dtype)}


def test_a_sound_layer_passes_only_what_it_can_show():
    report = check(nn.LayerNorm(24))
    assert report.passed, report
    found = statuses(report)
    for clause in ("eps.inside-sqrt", "gradient.input", "memory.strides", "memory.fresh-output"):
        assert found[clause] == "pass"
    for clause in ("eps.value", "eps.zero", "eps.negative", "affine.optional", "axes.any"):
        assert found[clause] == "unsupported"
    for clause in ("size.widths", "size.index-range", "batch.single-value", "axes.invalid"):
        assert found[clause] == "unsupported"
    assert {result.dtype for result in report.results if result.cases} == {"float32"}


@pytest.mark.parametrize(
    ("layer", "note"),
    [
        (
            nn.LayerNorm((4, 6), bias=False),
            "layer_norm of width 4 × 6 over axes -2, -1; x has 2 to",
        ),
        (nn.LayerNorm(8, elementwise_affine=False), "ε = 1e-05 as stated. It is judged in float32"),
        (nn.RMSNorm(8).bfloat16(), "ε = 1.19209e-07 as measured"),
        (nn.GroupNorm(2, 6), "group_norm with num_groups = 2 of 6 channels on axis 1"),
        (nn.InstanceNorm2d(6, affine=True), "instance_norm of 6 channels on axis 1; x has 4 axes"),
        (nn.BatchNorm1d(6, momentum=0.3).eval(), "momentum = 0.3 on the new value as stated"),
        (nn.BatchNorm1d(6, momentum=None), "momentum = 1 on the new value as measured"),
        (nn.InstanceNorm1d(6, track_running_stats=True), "the running variance is unbiased"),
        (planted.ChannelsFirst(), "layer_norm of width 6 over axis 1; x has 4 axes"),
        (planted.OnePlus(), "the scale is 1 + `weight`"),
    ],
)
def test_what_a_layer_is_taken_for(layer, note):
    report = check(layer, "eps.inside-sqrt", "running.variance")
    assert note in report.backend.note
    assert report.passed, report


@pytest.mark.parametrize(
    ("layer", "clause", "words"),
    [
        (planted.NarrowSquares().half(), "eps.precision", "NarrowSquares breaks the spec"),
        (planted.DetachedVariance(), "gradient.input", "dx lacks the term through the variance"),
        (planted.IgnoresStrides(), "memory.strides", "fails only when x is"),
        (planted.ManyRows(4), "size.many-groups", "the number of rows is over 64"),
        (planted.OtherEps(), "eps.inside-sqrt", "ε is fixed at 1e-5"),
        (planted.EpsOutside(), "eps.inside-sqrt", "matches ε outside the square root"),
        (planted.Unbiased(), "eps.inside-sqrt", "divides by n − 1"),
        (planted.IgnoresWeight(), "affine.elementwise", "ignores the weight"),
        (planted.BatchNorm(share=0.2), "running.variance", "It states `momentum` = 0.1"),
    ],
)
def test_identification_hides_no_fault(layer, clause, words):
    report = check(layer, clause)
    assert report.exit_status() == 1
    assert words in " ".join(str(report).split())


def test_other_dtypes_come_from_a_cast_copy():
    layer = planted.NarrowSquares()
    assert check(layer, "eps.precision").passed
    assert check(layer, "eps.precision", dtypes=["float16"]).exit_status() == 1
    assert layer.weight.dtype == torch.float32
    # PyTorch's default ε follows the dtype.
    limits = load(nn.RMSNorm(8), dtypes=["float16", "float64"]).limits
    assert limits.eps == {"float16": 2**-23, "float64": 2**-52}


@pytest.mark.parametrize(
    ("layer", "words"),
    [
        (planted.OtherEps(), "states `eps` = 1e-06, and is judged by that, but it computes with"),
        (planted.OnePlus(), "adds 1 to a weight that is all ones"),
        (planted.SecondAxis(), "On x of 3 to 5 axes it forms other groups"),
        (planted.BatchNorm(share=0.9), "momentum weights the old value, unlike its framework's"),
        (planted.BatchNorm(correction=0), "running variance is biased, unlike its framework's"),
    ],
)
def test_oddities_are_said(layer, words):
    assert words in " ".join(load(layer).hints)


def test_a_convention_can_be_overruled():
    layer = planted.BatchNorm(correction=0)
    assert check(layer, "running.variance").passed
    assert not check(layer, "running.variance", conventions={"running_var": "unbiased"}).passed


def test_a_frozen_batch_norm_is_judged_in_inference_alone():
    report = check(planted.Frozen(), "formula.shift", "running.variance", "eps.inside-sqrt")
    assert report.passed, report
    assert "ε = 0.003 as measured" in report.backend.note
    assert statuses(report)["running.variance"] == "unsupported"


def test_group_norm_does_not_kill_the_caller(monkeypatch):
    assert not Worker(nn.GroupNorm(2, 4), Settings()).session.adapter.hints
    monkeypatch.setattr(torch, "__version__", type(torch.__version__)("2.13.0"))
    adapter = Worker(nn.GroupNorm(2, 4), Settings()).session.adapter
    assert "`normspec run` survives" in adapter.hints[0]
    kernel = adapter.given["group_norm"]
    x, weight = torch.ones(2, 3, 3, 4).permute(0, 3, 1, 2), torch.ones(4, requires_grad=True)
    with pytest.raises(normspec.Unsupported):
        kernel.function(x, weight, weight, num_groups=2, eps=1e-5, channel_axis=1)


@pytest.mark.parametrize("tail", [nn.Identity(), nn.Dropout()])
def test_the_layer_is_left_untouched(tail):
    layer = nn.Sequential(nn.BatchNorm1d(6), tail)
    layer(torch.arange(12.0).reshape(2, 6)).sum().backward()
    layer.eval()[0].bias.requires_grad_(False)
    weight, random = layer[0].weight, torch.get_rng_state()
    before, grad = deepcopy(layer.state_dict()), weight.grad.clone()
    if isinstance(tail, nn.Dropout):
        with pytest.raises(SetupError, match="as with dropout"):
            check(layer)
    else:
        assert check(layer, "running.variance", "eps.inside-sqrt", dtypes=["float64"]).passed
    torch.testing.assert_close(layer.state_dict(), before, rtol=0, atol=0)
    assert layer[0].weight is weight
    assert torch.equal(weight.grad, grad)
    assert torch.equal(torch.get_rng_state(), random)
    assert [each.requires_grad for each in layer.parameters()] == [True, False]
    assert not any(each.training for each in layer.modules())


@pytest.mark.parametrize(
    ("layer", "options", "message"),
    [
        (nn.Linear(8, 8), {}, "Linear cannot be judged: it is none of the five operators"),
        (nn.Softmax(-1), {}, "Give a shape of x that it takes"),
        (nn.Softmax(-1), {"shapes": [(3, 8)]}, "none of the five operators"),
        (planted.SecondAxis(), {"shapes": [(2, 3, 48)]}, "no operator has those"),
        (nn.LayerNorm, {}, "is a class"),
        (nn.LazyBatchNorm1d(), {}, "cannot be copied"),
        (nn.LayerNorm(8), {"shapes": [(3, 9)]}, r"fails on torch float32 of shape \(3, 9\)"),
        (nn.LayerNorm(8), {"arrays": "jax"}, "takes torch arrays"),
    ],
)
def test_bad_input(layer, options, message):
    with pytest.raises(SetupError, match=message):
        check(layer, **options)


def test_flax():
    import jax
    from flax import linen, nnx

    report = check(linen.BatchNorm(momentum=0.9), "running.variance", shapes=[(4, 8)])
    assert statuses(report)["running.variance"] == "pass", report
    assert "momentum = 0.9 on the old value as stated" in report.backend.note
    layer = nnx.RMSNorm(8, dtype=jax.numpy.bfloat16, rngs=nnx.Rngs(0))
    report = check(layer, "eps.inside-sqrt")
    assert report.passed, report
    assert "float32 beside 16-bit x. It is judged in bfloat16" in report.backend.note
    assert (np.asarray(layer.scale[...]) == 1).all()


def test_keras_and_equinox():
    import equinox as eqx
    import keras

    layer = keras.layers.BatchNormalization()
    layer.build((None, 8))
    stateful = eqx.nn.make_with_state(eqx.nn.BatchNorm)(8, "batch", mode="batch")
    for each in (layer, stateful):
        report = check(each, "running.variance", shapes=[(4, 8)])
        assert statuses(report) == {"running.variance": "pass"}, report
    assert not np.asarray(layer.moving_mean).any()


def test_a_failure_can_be_replayed_and_written_as_a_script(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = "import torch, planted_layers\nmodel = torch.nn.Sequential(planted_layers.{}())"
    Path("model.py").write_text(source.format("OtherEps"))
    report = check("model.py:model.0", "eps.inside-sqrt", shapes=[(5, 48)])
    failure = report.failures[0]
    assert not normspec.replay(planted.OtherEps(), encode(failure.check, failure.case))
    _, *words = shlex.split(replay_command(failure, report.backend))
    assert words[-2:] == ["--shape", "5,48"]
    assert CliRunner().invoke(_app(), [*words, "--script", "script.py"]).exit_code == 1
    assert "import normspec" not in Path("script.py").read_text()
    with pytest.raises(AssertionError, match="y: got"):
        runpy.run_path("script.py")
    Path("model.py").write_text(source.format("RMSNorm"))
    assert CliRunner().invoke(_app(), words).exit_code == 0
    runpy.run_path("script.py")
    with pytest.raises(SetupError, match=r"name a layer, as in model\.py:model"):
        check("model.py")


test_suite = normspec.suite(nn.RMSNorm(8), clauses=["eps.inside-sqrt"], profile="quick")


def test_a_suite_has_tests_for_the_layer_alone():
    (mark,) = test_suite.__func__.pytestmark
    assert [*mark.kwargs["ids"]] == ["eps.inside-sqrt-rms_norm-float32", "something-is-judged"]


def test_a_function_can_declare_the_same_limits():
    seen = set()

    def rms_norm(x, weight, *, eps):
        seen.add((x.shape[-1], eps))
        return normspec_reference.rms_norm(x, weight, axes=(-1,), eps=eps)

    adapter = Adapter(
        name="one", functions=[rms_norm], limits=Limits(parameter_shape=[5], eps=3e-3)
    )
    assert check(adapter, dtypes=["float32"]).passed
    assert seen == {(5, 3e-3)}


def test_a_fitted_case_keeps_its_point():
    limits = Limits(parameter_shape=[4096], eps=1e-6, ranks=[3])
    near = fitted(limits, Case("rms_norm", "float32", (6, 2), eps=0.01, scale=0.1))
    assert (np.prod(near.shape[:2]), near.shape[2], near.eps) == (6, 4096, 1e-6)
    assert near.scale == pytest.approx(1e-3)
    assert fitted(limits, near) == near
    assert LARGEST / 2 < fitted(limits, near.but(shape=(65_539, 3))).size <= LARGEST
    assert fitted(limits, near.but(shape=(4, 1), eps=0.0)) == near.but(shape=(4, 1), eps=0.0)
