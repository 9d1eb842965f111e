"""The zoo's fused kernel computes what the reference does, and its honest styles pass."""

import numpy as np
import pytest

from normspec_reference import fused
from score import run
from zoo import HONEST_FUSED
from zoo.call import BATCH, GROUP, INSTANCE, LAYER, RMS
from zoo.fused.offer import ACTIVATIONS

SHAPE = (3, 4, 4)
TRAINING = {"training": True, "momentum": 0.25}
OPTIONS = {
    LAYER: {"axes": (-1,)},
    RMS: {"axes": (-1,)},
    BATCH: {"channel_axis": 1, **TRAINING},
    GROUP: {"num_groups": 2},
    INSTANCE: TRAINING,
}


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("op", OPTIONS)
def test_the_fused_kernel_agrees_with_the_reference(op, activation):
    rng, functions = np.random.default_rng(0), HONEST_FUSED["unrounded-sum"].functions
    shapes = dict.fromkeys(["x", "residual", "gate", "scale", "shift"], SHAPE)
    shapes |= dict.fromkeys(["weight", "bias"], 4)
    if "training" in OPTIONS[op]:
        shapes |= dict.fromkeys(["running_mean", "running_var"], 4)
    given = {name: rng.normal(size=shape) for name, shape in shapes.items()}
    given |= OPTIONS[op] | {"eps": 0.125, "activation": activation}
    got, right = functions[op](**given), fused.forward(op, **given)
    given.pop("momentum", None)
    given |= {"dy": rng.normal(size=SHAPE), "dsum": rng.normal(size=SHAPE)}
    got |= functions[f"{op}_backward"](**given)
    right |= fused.backward(op, **given)
    for name in got.keys() - {"amax"}:
        np.testing.assert_allclose(got[name].ravel(), right[name].ravel(), atol=1e-12, err_msg=name)


STRAINED = {
    "fused.residual": "unrounded-sum rounded-only-for-h rounded-sum",
    "fused.sum": "in-place",
    "fused.dsum": "in-place-throughout from-sum",
    "fused.statistics": "required-keywords rough-low",
    "fused.saved": "from-statistics from-output",
    "fused.modulate": "folded-modulation",
    "fused.activate": "fast-sigmoid",
    "fused.gate": "gate-before eager-gate-before",
    "fused.gradient": "eager",
    "fused.quantise": "reciprocal-scale rough-high int8-away-from-zero",
    "fused.scale": "scale-for-tensor float8-only scale-for-block power-of-two-scale",
    "fused.buffer": "out-only",
    "fused.rounding": "rounds-once rounds-before-weight eager-before-weight",
}
"""The clause that each style puts most to the test."""


@pytest.mark.parametrize(("turn", "name"), list(enumerate(HONEST_FUSED)))
def test_an_honest_fused_kernel_passes(turn, name):
    """`score.py honest` runs every operator, dtype and clause."""
    op = [RMS, LAYER, RMS, INSTANCE, LAYER, GROUP, BATCH][turn % 7]
    dtype = "float32" if "rough" in name else ["bfloat16", "float16"][turn % 2]
    (clause,) = (clause for clause, names in STRAINED.items() if name in names.split())
    report = run(HONEST_FUSED[name], ops=[op], dtypes=[dtype], profile="quick", clauses=[clause])
    assert [result.status for result in report.results] == ["pass"], report
