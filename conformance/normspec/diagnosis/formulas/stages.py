"""Wrong formulae for the stages of a fused kernel, in its forward and its backward alike."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from normspec.cases.case import Case
from normspec.cases.formats import format_of
from normspec.cases.stage_values import NEUTRAL_GATE
from normspec.diagnosis.formulas.substitutes import (
    FusedRows,
    FusedSubstitute,
    as_if,
    put,
    rounded,
    taking,
    use,
)
from normspec.oracle.bounded import Bounded, BoundedActivations
from normspec.oracle.fused import FusedTruth
from normspec_reference import definition
from normspec_reference.activations import ACTIVATIONS, Activations
from normspec_reference.stages import Stages

Curve = Callable[[Any], Any]
_TRUE = Activations(np)
_STEP = 2.0**-20
"""Of a central difference."""
IGNORES_RESIDUAL = "residual-ignored", "ignores the residual"


def of_residual(case: Case) -> FusedRows:
    if "residual" not in case.keywords:
        return
    yield *IGNORES_RESIDUAL, taking(residual=lambda t, r: 0 * r)
    yield "residual-twice", "adds the residual twice", taking(residual=lambda t, r: 2 * r)
    yield "x-twice", "adds x to the sum again", taking(x=lambda t, x: 2 * x)
    if case.dtype_of("residual") != case.dtype:
        text = "rounds the float32 residual to x's dtype"
        yield "residual-narrowed", text, taking(residual=rounded)


def of_passes(case: Case) -> FusedRows:
    """The statistics and h see different things, or the residual comes in elsewhere."""

    def seen(t: FusedTruth, z: Any) -> Any:
        return t.before.forward(Bounded(t.arithmetic, z)).value

    def statistics_of_x(t: FusedTruth) -> None:
        of = definition.standardise(np, seen(t, t.given["x"]), t.groups, t.case.eps, t.mask)
        use(t, mean=of.mean, variance=of.variance)

    def h_of(x: int, residual: int, t: FusedTruth) -> None:
        t.arrays["x"] = seen(t, x * t.given["x"] + residual * t.given["residual"])
        use(t)

    if "residual" not in case.keywords or case.inference:
        return
    yield "statistics-of-x", "takes its statistics of x, not of the sum", statistics_of_x
    yield "h-of-x", "normalises x by the statistics of the sum", partial(h_of, 1, 0)
    yield "x-twice-in-h", "adds x again once it has the statistics", partial(h_of, 2, 1)
    if not case.backward:
        yield "residual-last", "adds the residual after the norm", partial(_added_last, "residual")


def of_modulation(case: Case) -> FusedRows:
    def swapped(t: FusedTruth) -> None:
        as_if(t, scale=t.given["shift"], shift=t.given["scale"])

    def zeroed(names: Iterable[str]) -> FusedSubstitute:
        return taking(**dict.fromkeys(names, lambda t, a: 0 * a))

    def bias_unscaled(t: FusedTruth) -> None:
        bias = t.given["bias"]
        as_if(t, bias=0 * bias, shift=t.given.get("shift", 0) + bias)

    def by_remainder(t: FusedTruth, a: Any) -> Any:
        return np.resize(a, t.groups.shape)

    given = [name for name in ("scale", "shift") if name in case.keywords]
    for name in given:
        yield "modulation-ignored", f"ignores the {name}", zeroed([name])
    if given:
        yield "modulation-ignored", "ignores the scale and the shift", zeroed(given)
        first = taking(**dict.fromkeys(given, lambda t, a: a[:1]))
        yield "first-modulation", "modulates every example as it does the first", first
    if given and case.modulation == "example" and case.over_axes:
        text = "finds a group's example by a remainder, not a quotient"
        yield "example-by-remainder", text, taking(**dict.fromkeys(given, by_remainder))
    if "scale" in given:
        text = "multiplies by scale, not by 1 + scale"
        yield "scale-without-one", text, taking(scale=lambda t, scale: scale - 1)
        if "bias" in case.inputs and not case.backward:
            yield "bias-not-scaled", "does not multiply the bias by 1 + scale", bias_unscaled
    if len(given) == 2:
        scaled = taking(shift=lambda t, shift: shift * (1 + t.given["scale"]))
        yield "shift-before-scale", "adds the shift before the scale", scaled
        yield "modulation-swapped", "takes the scale and the shift for each other", swapped


def of_activation(case: Case) -> FusedRows:
    def using(name: str | None, t: FusedTruth) -> None:
        t.after = t.after._replace(activation=name)

    def first(t: FusedTruth) -> None:
        t.affine = Stages(t.after.f, activation=t.after.activation).forward(t.affine)
        using(None, t)

    def last(t: FusedTruth) -> None:
        t.affine = t.after._replace(activation=None).forward(t.affine)
        t.after = Stages(t.after.f, activation=t.after.activation)

    if (asked := case.activation) == "none":
        return
    yield "activation-ignored", "ignores the activation", partial(using, None)
    for name in (name for name in ACTIVATIONS if name != asked):
        text = f"applies {name} in place of the activation that is asked for"
        text = "confuses gelu and gelu_tanh" if {name, asked} == {"gelu", "gelu_tanh"} else text
        yield "other-activation", text, partial(using, name)
    others: dict[str, Curve] = {
        "a · sigmoid(1.702 a)": lambda a: a * sigmoid(1.702 * a),
        "relu6": lambda a: np.clip(a, 0, 6),
        "the sigmoid": sigmoid,
    }
    for name, curve in others.items():
        text = f"applies {name} in place of the activation that is asked for"
        yield "other-activation", text, curved("activation", value=curve)
    yield from _of_overflow(case, "activation", asked) if asked != "relu" else ()
    if not case.backward and {"scale", "shift"} & {*case.keywords}:
        yield "activation-first", "activates before the scale and shift", first
    if not case.backward and "gate" in case.keywords:
        yield "activation-last", "activates after the gate", last


def of_gate(case: Case) -> FusedRows:
    def on_side(side: str, t: FusedTruth) -> None:
        as_if(t, t.conventions.declare({"gate": side}))

    def clamped(limit: int, gate: Any) -> Any:
        return _TRUE.value("silu", np.minimum(gate, limit))

    if "gate" not in case.keywords:
        return
    yield "gate-ignored", "ignores the gate", taking(gate=lambda t, gate: 0 * gate + NEUTRAL_GATE)
    for side in ("before", "after"):
        yield f"gate-{side}", f"gates {side} the norm", partial(on_side, side)
    others: dict[str, Curve] = {
        "its sigmoid": sigmoid,
        "the gate as it is": lambda gate: gate,
        "its GELU": partial(_TRUE.value, "gelu"),
        "its ReLU": partial(_TRUE.value, "relu"),
    }
    for name, curve in others.items():
        yield "other-gate", f"in place of SiLU(gate), takes {name}", curved("gate", value=curve)
    yield from _of_overflow(case, "gate", "silu")
    for limit in (7, 10, 20):
        text = f"clamps the gate at {limit}"
        yield "gate-clamped", text, curved("gate", value=partial(clamped, limit))
    if "bias" in case.inputs and not case.backward:
        yield "bias-last", "adds the bias after the gate", partial(_added_last, "bias")


def of_heads(case: Case) -> FusedRows:
    def first(t: FusedTruth, parameter: Any) -> Any:
        return parameter.take([0], t.groups.parameter_axes[0])

    def by_quotient(t: FusedTruth, parameter: Any) -> Any:
        axis, shape = t.groups.parameter_axes[0], t.groups.shape
        heads = parameter.reshape(shape[axis:])
        return heads.repeat(np.prod(shape[:axis], dtype=int), 0).reshape(shape)

    given = [name for name in ("weight", "bias") if name in case.inputs] * case.per_head
    if given:
        text = "gives every head the parameters of the first"
        yield "first-head", text, taking(**dict.fromkeys(given, first))
        text = "finds a group's head by a quotient, not a remainder"
        yield "head-by-quotient", text, taking(**dict.fromkeys(given, by_quotient))
    for name in given:
        yield "first-head", f"gives every head the {name} of the first", taking(**{name: first})


def _of_overflow(case: Case, stage: str, name: str) -> FusedRows:
    def curve(limit: float, a: Any) -> Any:
        # The tanh form of GELU is a sigmoid of a cubic.
        power = np.sqrt(8 / np.pi) * (a + 0.044715 * a**3) if name == "gelu_tanh" else a
        return np.where(power > limit, np.nan, _TRUE.value(name, a))

    text = f"the {stage}'s sigmoid overflows for large values, as exp(a) / (1 + exp(a)) does"
    for dtype in dict.fromkeys([case.dtype, "float32"]) if name != "gelu" else ():
        limit = np.log(format_of(dtype).largest)
        yield "sigmoid-overflows", text, curved(stage, value=partial(curve, limit))


def sigmoid(a: Any) -> Any:
    return 1 / (1 + np.exp(-a))


def curved(
    stage: str, *, value: Curve | None = None, slope: Callable[[str, Any], Any] | None = None
) -> FusedSubstitute:
    """The "gate" or the "activation" by another curve, or with another slope."""

    def difference(_: str, a: Any) -> Any:
        assert value
        return (value(a + _STEP) - value(a - _STEP)) / (2 * _STEP)

    def substitute(t: FusedTruth) -> None:
        gate = t.given.get("gate")

        def other(curve: Curve | None, a: Bounded, right: Bounded) -> Bounded:
            if curve is None or (a.value is gate) != (stage == "gate"):
                return right
            wrong = curve(a.value)
            return Bounded(
                a.of, wrong, right.error + a.error + (a.of.step + a.of.curve) * abs(wrong)
            )

        class Wrong(BoundedActivations):
            def value(self, name: str, a: Bounded) -> Bounded:
                return other(value, a, super().value(name, a))

            def slope(self, name: str, a: Bounded) -> Bounded:
                return other(partial(slope or difference, name), a, super().slope(name, a))

        as_if(t, f=Wrong())

    return substitute


def _added_last(name: str, t: FusedTruth) -> None:
    """An array is added to the result of all the stages, and not where it belongs."""
    values = t.given[name]
    taking(**{name: lambda t, a: 0 * a})(t)
    result = t.after.forward(t.affine) + Bounded(t.arithmetic, values)
    t.affine, t.after = result, Stages(t.after.f)
    if not t.case.staged:
        put(t, "y", result.value, result.error)
