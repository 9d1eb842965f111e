"""Wrong formulae for a fused backward: dsum, what the forward saved, and the stages' slopes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from normspec.cases.case import Case
from normspec.diagnosis.formulas.stages import IGNORES_RESIDUAL, curved
from normspec.diagnosis.formulas.substitutes import FusedRows, as_if, put, taking, use
from normspec.oracle.bounded import Bounded, nearest
from normspec.oracle.fused import FusedTruth
from normspec_reference import definition
from normspec_reference.activations import Activations
from normspec_reference.stages import Stages

_TRUE = Activations(np)


def of_dsum(case: Case) -> FusedRows:
    def with_dy(t: FusedTruth) -> None:
        as_if(t, dy=t.given["dy"] + t.given["dsum"], dsum=0 * t.given["dsum"])

    def after_weight(t: FusedTruth) -> None:
        dsum, training = t.given["dsum"], not t.case.inference
        through = definition.input_gradient(np, dsum, t.of, t.groups, t.mask, training=training)
        as_if(t, dsum=0 * dsum)
        put(t, "dx", t.dz().want + through)

    if "dsum" not in case.inputs:
        return
    yield "dsum-dropped", "leaves out dsum", taking(dsum=lambda t, dsum: 0 * dsum)
    yield "dsum-twice", "adds dsum twice", taking(dsum=lambda t, dsum: 2 * dsum)
    yield "dsum-alone", "passes on dsum, and nothing of dy", taking(dy=lambda t, dy: 0 * dy)
    for substitute in (with_dy, after_weight):
        yield "dsum-through-norm", "sends dsum back through the norm", substitute
    yield "dsum-times-rstd", "multiplies dsum by rstd", taking(dsum=lambda t, dsum: dsum / t.of.s)
    if "gate" in case.inputs:
        gated = taking(dsum=lambda t, dsum: dsum * _TRUE.value("silu", t.given["gate"]))
        yield "dsum-gated", "sends dsum back through the gate", gated


def of_saved(case: Case) -> FusedRows:
    def narrowed(dtype: str, t: FusedTruth) -> None:
        use(t, mean=nearest(t.of.mean, dtype), s=1 / nearest(1 / t.of.s, dtype))

    def recovered(h: Callable[[Any, Any, Any], Any], t: FusedTruth) -> None:
        weight, bias = 1.0 if t.weight is None else t.weight, t.arrays.get("bias", 0.0)
        wrong = h(t.of.h * weight + bias, weight, bias)
        t.of = t.of._replace(h=definition.real(np, wrong, t.mask))

    if "rstd" in case.saved:
        yield (
            "saved-rstd-as-variance",
            "takes the saved rstd for the variance",
            lambda t: use(t, s=np.sqrt(1 / t.of.s + t.case.eps)),
        )
        yield "saved-rstd-as-s", "divides by the saved rstd", lambda t: use(t, s=1 / t.of.s)
        for dtype in ("bfloat16", "float16") * (not case.narrow):
            text = f"rounds the saved statistics to {dtype}"
            yield "saved-narrowed", text, partial(narrowed, dtype)
    if "mean" in case.saved:
        yield "saved-mean-ignored", "ignores the saved mean", lambda t: use(t, mean=0 * t.of.mean)
    if "y" in case.saved:
        ways: dict[str, Callable[[Any, Any, Any], Any]] = {
            "takes the saved y for h": lambda y, w, b: y,
            "recovers h from y without dividing by the weight": lambda y, w, b: y - b,
            "recovers h from y without subtracting the bias": lambda y, w, b: y / w,
        }
        yield from (("saved-y", text, partial(recovered, h)) for text, h in ways.items())


def of_slopes(case: Case) -> FusedRows:
    def share(name: str, a: Any) -> Any:
        return np.where(a == 0, 0.5, _TRUE.value(name, a) / a)

    def at_result(name: str, a: Any) -> Any:
        return _TRUE.slope(name, _TRUE.value(name, a))

    for stage in (stage for stage in ("activation", "gate") if stage in case.keywords):
        text = f"the {stage}'s derivative lacks its second term"
        yield f"{stage}-slope-term", text, curved(stage, slope=share)
        text = f"takes the {stage}'s derivative at its result"
        yield f"{stage}-slope-at-result", text, curved(stage, slope=at_result)


def of_dx_alone(case: Case) -> FusedRows:
    def ungated(t: FusedTruth) -> None:
        t.before = Stages(t.before.f)

    if "gate" in case.inputs:
        yield "gate-ignored", "the gradient passes the gate unchanged", ungated


def of_stage_gradients(case: Case) -> FusedRows:
    """dgate, dscale and dshift."""

    def from_h(t: FusedTruth) -> None:
        t.affine = Bounded(t.arithmetic, t.of.h, t.affine.error * 2 + t.error.s * abs(t.of.h))

    def from_x(t: FusedTruth) -> None:
        t.sum = Bounded(t.arithmetic, t.given["x"])

    yield "affine-ignored", "ignores the weight and bias", from_h
    if "residual" in case.inputs:
        yield *IGNORES_RESIDUAL, from_x
    if "scale" in case.inputs:
        scaled = taking(dy=lambda t, dy: dy * (1 + t.given["scale"]))
        yield "scaled-too-often", "has a factor of 1 + scale too many", scaled


def of_affine(case: Case) -> FusedRows:
    """What a backward forgets as it works out the argument of the later stages."""
    if "bias" in case.inputs and case.staged:
        yield "affine-ignored", "ignores the bias", taking(bias=lambda t, bias: 0 * bias)
