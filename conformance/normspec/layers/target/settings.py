"""A layer's ε and momentum. What it states comes first, so that a layer which differs fails."""

from contextlib import suppress
from math import inf
from typing import NamedTuple

import numpy as np

from normspec.layers.contents import EPS
from normspec.layers.describe import describe, snapped
from normspec.layers.fit import NoFit, fit
from normspec.layers.target.reading import Reading
from normspec.layers.target.subject import Subject
from normspec_adapters import SetupError

_PLACES = {"outside": "adds ε outside the square root", "floor": "has ε as a floor"}
_MEANING = {
    "new": "Its momentum weights the new value",
    "old": "Its momentum weights the old value",
    "unbiased": "Its running variance is unbiased",
    "biased": "Its running variance is biased",
}


class Update(NamedTuple):
    """How a layer updates its running statistics."""

    momentum: float
    conventions: dict[str, str]
    is_stated: bool


def eps_of(
    own: Subject, studied: Subject, reading: Reading, casts: dict[str, Subject]
) -> tuple[dict[str, float], bool]:
    """The ε to judge it by in each dtype, and whether the layer states that."""
    measured, precision = _measured(studied, reading)
    if stated := {name: eps for name, eps in own.stated(EPS).items() if 0 <= eps < inf}:
        name = min(stated, key=lambda name: abs(stated[name] - measured))
        # Another divisor would seem to change ε by so much.
        room = precision + 2 / reading.fit.formula.blocks.n * (not reading.only_infers)
        is_seen = measured or reading.fit.zeros_give_nan
        if is_seen and abs(stated[name] - measured) > room * measured:
            reading.warnings.append(
                f"It states `{name}` = {stated[name]:g}, and is judged by that, but it computes "
                f"with ε = {measured:g}."
            )
        return dict.fromkeys(casts, stated[name]), True
    if not measured:
        reading.warnings.append("It shows no ε, and is judged with ε = 0: zeros may give NaN.")
    return {dtype: _in_dtype(cast, reading, measured) for dtype, cast in casts.items()}, False


def update_of(subject: Subject, reading: Reading, usual: dict[str, str]) -> Update:
    """Its momentum and conventions, where `usual` has those of its framework."""
    mean, var = reading.roles["running_mean"], reading.roles["running_var"]
    blocks = reading.fit.formula.blocks
    zeros = reading.values | {name: np.zeros(subject.shapes[name]) for name in (mean, var)}
    share = float(np.median(subject.after(np.ones(blocks.shape), zeros)[mean]))
    x = blocks.standardised(np.random.default_rng(0).normal(size=blocks.shape))
    ratio = np.median(subject.after(x, zeros)[var]) / np.float64(share)

    def near(value: float, other: float) -> bool:
        return bool(abs(value - other) <= 8 * reading.probe.roundoff * other + 1e-6)

    stated = next((m for m in subject.stated("(^|_)momentum$").values() if 0 <= m <= 1), None)
    seen = {
        "running_var": {
            "biased": near(ratio, 1),
            "unbiased": near(ratio, blocks.n / (blocks.n - 1)),
        }
    }
    if stated is not None:
        seen["momentum"] = {"new": near(share, stated), "old": near(share, 1 - stated)}
    conventions = dict(usual)
    for name, fits in seen.items():
        if not fits[usual[name]] and any(fits.values()):
            conventions[name] = value = max(fits, key=fits.__getitem__)
            reading.warnings.append(
                f"{_MEANING[value]}, unlike its framework's. It is judged so; if that is not "
                f"meant, pass --convention {name}={usual[name]}."
            )
    if stated is not None:
        if not any(seen["momentum"].values()):
            reading.warnings.append(
                f"It states `momentum` = {stated:g}, and is judged by that, but a batch's share "
                f"of the running mean is {share:.3g}."
            )
        return Update(stated, conventions, True)
    share = min(max(float(str(np.float32(np.nan_to_num(share)))), 0), 1)
    return Update(share, conventions | {"momentum": "new"}, False)


def _measured(subject: Subject, reading: Reading) -> tuple[float, float]:
    """ε, or 0 if none shows, and the fraction by which that may be out."""
    if reading.only_infers:
        return _in_inference(subject, reading), 1e-3 + 16 * reading.probe.roundoff
    identity = describe(reading.probe, reading.fit)
    if identity.eps_place in _PLACES:
        reading.warnings.append(f"It {_PLACES[identity.eps_place]}, unlike the spec.")
    eps, precision = identity.eps or 0.0, identity.eps_precision or 0.0
    return snapped(eps, precision), precision


def _in_inference(subject: Subject, reading: Reading) -> float:
    """From a running variance of 0, where y is x / √ε, beside one of 1."""
    shape, var = reading.probe.shape, reading.roles["running_var"]
    values = reading.values | {var: np.zeros(subject.shapes[var])}
    steep, x = subject.probe(shape, values, training=False), np.ones(shape)
    gains = [probe(x)[1] - probe(-x)[1] for probe in (steep, reading.probe)]
    eps = 1 / (np.median(gains[0] / gains[1]) ** 2 - 1)
    return float(f"{eps:.4g}") if 0 < eps < inf else 0.0


def _in_dtype(cast: Subject, reading: Reading, eps: float) -> float:
    """Some layers choose their ε by the dtype. One that is merely rounded or lost is a fault."""
    if cast.dtype == reading.probe.dtype or reading.only_infers:
        return eps
    with suppress(NoFit, SetupError):
        probe = cast.probe(reading.probe.shape, reading.values, training=reading.training)
        other = describe(probe, fit(probe))
        if other.eps and not eps / 2 < other.eps < 2 * eps:
            return snapped(other.eps, other.eps_precision or 0)
    return eps
