"""From a fit to what is said about it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from math import log2, sqrt
from textwrap import fill
from typing import Any

import numpy as np

from normspec.layers.calls import Call, inference_call, matching_calls
from normspec.layers.fit import Fit, NoFit
from normspec.layers.model import FLOOR, INSIDE, OUTSIDE, Eps
from normspec.layers.probe import Probe, Values
from normspec.layers.rounding import order_of_rounding
from normspec.text import printable

_PLACES = {INSIDE: "inside", OUTSIDE: "outside", FLOOR: "floor"}
_ORDERS: dict[str | None, str] = {
    "once": "once, after the weight",
    "before-weight": "before the weight, and again after it",
    "other": "neither once nor just before and after the weight",
}


@dataclass(frozen=True, eq=False, repr=False)
class Identity:
    """What a layer computes. It prints as a report, and is false if nothing fits throughout."""

    shape: tuple[int, ...]
    """The shape of x on which the layer was tried."""
    lines: dict[str, str]
    """The report, by heading."""
    op: str | None = None
    """The operator's name, "affine" for BatchNorm in inference, or None if nothing fits."""
    keywords: dict[str, Any] = field(default_factory=dict)
    """The reference call's keywords."""
    call: str | None = None
    """The reference call as Python, in terms of `x`, `weight` and `bias`."""
    weight: Values | None = None
    bias: Values | None = None
    """The measured parameters, as the reference call takes them."""
    eps: float | None = None
    """ε as the layer would write it, with its own divisor. For a floor, the floor on σ²."""
    eps_precision: float | None = None
    """The fraction of `eps` by which it may be out."""
    eps_place: str | None = None
    """One of "inside", "outside", "floor" and "none", or None if the outputs cannot tell."""
    divisors: tuple[str, ...] = ()
    """Those of "n", "n - 1" and "1" that the variance's divisor may be."""
    rounding: str | None = None
    """For a 16-bit layer with a weight: "once", "before-weight" or "other"."""
    breaks_at: float | None = None
    """A size of x, within its dtype's range, from which the layer is wrong."""

    def __bool__(self) -> bool:
        return self.op is not None and self.breaks_at is None

    def __repr__(self) -> str:
        wrap = partial(fill, width=96, subsequent_indent=" " * 14)
        lines = (f"{heading:14}{text}" for heading, text in self.lines.items())
        # The call stays on one line, to be copied.
        return "\n".join(line if line.startswith("Reference") else wrap(line) for line in lines)


def describe(probe: Probe, fit: Fit) -> Identity:
    """Name a fit's operator, and put each measurement into words."""
    blocks, eps, shape = fit.formula.blocks, fit.formula.eps, probe.shape
    varying = {a for each in (fit.weight, fit.bias) for a, k in enumerate(each.shape) if k > 1}
    if blocks.n == 1:
        return _affine(probe, fit, varying)
    call, *others = matching_calls(blocks, fit.formula.centred, varying, probe.contents.sizes())
    source, divisors = _origin(probe, fit)
    divisor = next(iter(divisors.values()), blocks.n)
    if len(set(divisors.values())) > 1:
        eps = replace(eps, precision=eps.precision + 1 / blocks.n)
    value, precision = _value(eps, blocks.n / divisor)
    # Any divisor is n with the weight and ε rescaled. No rescaling moves ε inside the root.
    reference_eps = value * divisor / blocks.n if eps.power == INSIDE else 0.0
    unweighted = source == "1" and divisor == blocks.n
    weight = None if unweighted else call.parameter(fit.weight, shape)
    bias = call.parameter(fit.bias, shape) if fit.bias.any() else None
    if bias is not None and call.op == "rms_norm":
        bias = fit.bias
    code = call.source(reference_eps, weight=weight is not None, bias=bias is not None)
    factor = "" if divisor == blocks.n else f"sqrt({divisor} / {blocks.n}) · "
    origin = f"; equals {factor}{source}".removesuffix(" · 1") if source and not unweighted else ""
    places = [eps, *fit.rivals] if eps.scale else []
    place = _PLACES[eps.power] if eps.scale else "none" if fit.zeros_give_nan else None
    rounding = order_of_rounding(probe, call, reference_eps)
    lines = {
        "Operator": f"{call}; groups of n = {blocks.n}",
        "FAILS": _broken(probe, fit),
        "Same as": _coinciding(call, others),
        "ε": "; or ".join(_told(each, blocks.n / divisor) for each in places) or _unseen(fit),
        "Divisor": " or ".join(divisors) + ": too close to tell apart" * (len(divisors) > 1)
        or "taken as n. Another would only rescale the weight and ε, and no parameter shows which.",
        "Weight": f"{_range(fit.weight, weight, fit.precision)}{origin}",
        "Bias": _range(fit.bias, bias, fit.precision),
        "Rounding": _ORDERS.get(rounding, ""),
        "Reference": code,
        "Differs": " ".join(_differences(fit, call)),
    }
    return Identity(
        shape,
        {heading: text for heading, text in lines.items() if text} | _evidence(probe, fit),
        op=call.op,
        keywords=call.keywords | {"eps": reference_eps},
        call=code,
        weight=weight,
        bias=bias,
        eps=value,
        eps_precision=precision if eps.scale else None,
        eps_place=None if places[1:] else place,
        divisors=tuple(divisors) or ("n", "n - 1", "1"),
        rounding=rounding,
        breaks_at=fit.breaks[0] if fit.breaks else None,
    )


def shortest(value: float, precision: float) -> float:
    """The decimal of fewest digits that is within this fraction of the value."""
    decimals = (float(f"{value:.{digits}g}") for digits in range(1, 18))
    return next(each for each in decimals if abs(each - value) <= precision * value)


def snapped(eps: float, precision: float) -> float:
    """A dtype's machine epsilon is a usual ε, and is no short decimal."""
    power = 2.0 ** round(log2(eps)) if eps else 0.0
    is_short = float(f"{eps:.1g}") == eps
    return power if abs(power - eps) <= precision * eps and not is_short else eps


def _broken(probe: Probe, fit: Fit) -> str:
    if not fit.breaks:
        return ""
    size, symptom = fit.breaks
    narrow = " as when it squares or sums in float16," * ("float16" in probe.dtypes)
    return f"It gives {symptom} once |x| reaches {size:.3g},{narrow} and breaks `accuracy.range`."


def _affine(probe: Probe, fit: Fit, varying: set[int]) -> Identity:
    shape = probe.shape
    if len(varying) > 1 or len(shape) < 2:
        raise NoFit("It is an affine map of each element, but not of each channel of a batch.")
    likely = [axis for axis, size in enumerate(shape) if (size,) in probe.contents.sizes()]
    channel = [*varying, *likely, 1][0]
    call = inference_call(channel, shape[channel])
    weight, bias = call.parameter(fit.weight, shape), call.parameter(fit.bias, shape)
    code = call.source(0, weight=True, bias=True)
    where = f"of each channel along axis {channel}" if varying else "that all channels share"
    lines = {
        "Operator": f"an affine map {where}, as BatchNorm is in inference",
        "Weight": _range(fit.weight, weight, fit.precision),
        "Bias": _range(fit.bias, bias, fit.precision),
        "Reference": code,
        "Unknown": "Outputs cannot separate ε and the running statistics from BatchNorm's γ and β: "
        "weight = γ / sqrt(running_var + ε) and bias = β − weight · running_mean.",
    }
    keywords = call.keywords | {"eps": 0.0}
    return Identity(shape, lines | _evidence(probe, fit), "affine", keywords, code, weight, bias)


def _coinciding(call: Call, others: list[Call]) -> str:
    likeliest = {other.op: str(other) for other in reversed(others) if other.op != call.op}
    names = "; ".join(reversed(likeliest.values()))
    return names and f"{names} (on this shape, with these parameters)"


def _origin(probe: Probe, fit: Fit) -> tuple[str | None, dict[str, int]]:
    """What the measured weight is a multiple of, and the divisors that give that multiple."""
    n, stored = fit.formula.blocks.n, [(f"`{printable(k, 60)}`", w) for k, w in probe.weights()]
    weight, bias = fit.weight.ravel(), abs(fit.bias).max()
    for name, values in [*stored, *((f"1 + {k}", 1 + w) for k, w in stored), ("1", np.ones(1))]:
        if 1 not in (weight.size, values.size) and weight.size != values.size:
            continue
        measured, values = np.broadcast_arrays(weight, values.ravel())
        gain = measured @ values / (values @ values)
        if (abs(measured - gain * values) <= fit.precision * (abs(measured) + bias)).all():
            gains = {"n": n, "n - 1": n - 1, "1": 1}.items()
            divisors = {k: d for k, d in gains if abs(gain / sqrt(d / n) - 1) <= fit.gain_precision}
            if divisors:
                return name, divisors
    return None, {}


def _value(eps: Eps, widening: float, power: int | None = None) -> tuple[float, float]:
    """The shortest decimal that ε may be, if σ² is `widening` times larger, and its precision."""
    power = power or (1 if eps.power == OUTSIDE else 2)
    value, precision = (eps.scale * sqrt(widening)) ** power, power * eps.precision
    short = shortest(value, precision)
    return short, (precision * value + abs(short - value)) / short if value else 0.0


def _told(eps: Eps, widening: float) -> str:
    value, precision = _value(eps, widening)
    where = {
        INSIDE: "inside the root: sqrt(σ² + ε)",
        OUTSIDE: "outside the root: σ + ε",
        FLOOR: f"as a floor: sqrt(max(σ², ε)), which is max(σ, {_value(eps, widening, 1)[0]:.8g})",
    }
    return f"{value:.8g} ± {_percent(precision)}, {where[eps.power]}"


def _unseen(fit: Fit) -> str:
    seen = f"no effect down to σ = {fit.scales[0]:.1g}"
    if fit.zeros_give_nan:
        return f"none: {seen}, and zeros give NaN"
    return f"too small to measure: {seen}, though zeros do not give NaN"


def _differences(fit: Fit, call: Call) -> Iterator[str]:
    eps = fit.formula.eps
    scale = f"{eps.scale:.2g}"
    if eps.power == OUTSIDE:
        yield f"The reference has no ε outside the root: it agrees for x of scale ≫ {scale}."
    elif eps.power == FLOOR:
        yield f"The reference has no floor: it agrees for x of scale ≥ {scale}."
    elif not eps.scale and not fit.zeros_give_nan:
        yield "With eps=0 the reference gives NaN where σ = 0."
    if call.axes is None or (call.op == "rms_norm" and fit.bias.any()):
        yield f"The reference's {call.op} cannot take these parameters, so they follow the call."


def _evidence(probe: Probe, fit: Fit) -> dict[str, str]:
    low, high = fit.scales
    top = f"{high:.0f}" if high < 1e5 else f"{high:.1g}"
    lines = {
        "Verified": f"on fresh {probe}, at scales from {low:.1g} to {top}",
        "Precision": f"weight and bias to {_percent(fit.precision)} of |weight| + |bias|",
    }
    if 1 in probe.shape:
        lines["Caution"] = "An axis of size 1 hides whether groups span it. Give it 2 or more."
    return lines


def _range(values: Values, passed: Values | None, precision: float) -> str:
    digits = min(int(-np.log10(precision)) + 1, 6)
    low, high = (f"{each + 0.0:.{digits}g}" for each in (values.min(), values.max()))
    text = f"all {low}" if low == high else f"{low} to {high}"
    return text if passed is None else f"{text}, shape {passed.shape}"


def _percent(fraction: float) -> str:
    """Rounded up to one digit."""
    unit = 10 ** np.floor(np.log10(100 * fraction))
    return f"{np.format_float_positional(np.ceil(100 * fraction / unit) * unit, 8, trim='-')}%"
