"""What a layer computes, in terms of the arrays that it holds."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import permutations, product
from math import prod, sqrt
from typing import Any

import numpy as np

from normspec.cases.case import Case
from normspec.cases.formats import format_of
from normspec.cases.geometry import groups_of
from normspec.layers import Identity, identify
from normspec.layers.contents import dtype_of
from normspec.layers.describe import shortest, snapped
from normspec.layers.fit import NoFit
from normspec.layers.probe import Values
from normspec.models.replica import Replica
from normspec_adapters.arrays.library import Shape
from normspec_adapters.operators import DTYPES
from normspec_reference.groups import Groups

_STRUCTURE = ("axes", "channel_axis", "num_groups")
_CLOSE = 0.04
"""Ten roundings in bfloat16, and far less than two arrays that were drawn differ by."""


@dataclass(frozen=True)
class Reading:
    """A layer's formula."""

    op: str
    keywords: dict[str, Any]
    """Its axes or groups, as the reference takes them."""
    eps: float
    eps_precision: float
    """The fraction by which the measurement may be out."""
    eps_place: str = "inside"
    """Or "outside", "floor" or "none"."""
    divisor: str = "n"
    roles: dict[str, str] = field(default_factory=dict)
    """The layer's names for its weight, bias and running statistics."""
    one_plus: bool = False
    gain: float = 1.0
    """A factor that is no part of the weight."""
    inference: bool = False
    stage: str = ""
    rounding: str | None = None
    breaks: str = ""
    """How it fails on large x, if it does."""
    momentum: float | None = None
    """The weight of the batch in the running statistics."""
    running_var: str | None = None
    """Whether the batch's variance goes into them "biased" or "unbiased"."""

    def groups(self, shape: Shape) -> Groups:
        return groups_of(Case(self.op, "float32", shape, **self.keywords))

    @property
    def is_l2(self) -> bool:
        """Whether it only scales x to unit length."""
        return self.op == "rms_norm" and self.divisor == "1" and not self.roles

    @property
    def is_standard(self) -> bool:
        """Whether it is the spec's formula."""
        return self.eps_place in ("inside", "none") and self.divisor == "n" and self.gain == 1

    def operator(self) -> str:
        mode = (" in inference" if self.inference else " in training") * (self.op == "batch_norm")
        stage = {"": "", "residual": " with a residual"}.get(self.stage, f" gated {self.stage}")
        return f"{self.op}{mode}{stage}"

    def where(self) -> str:
        return ", ".join(f"{name}={value}" for name, value in self.keywords.items())

    def __str__(self) -> str:
        places = {"outside": " outside the root", "floor": " as a floor"}
        words = [
            self.operator(),
            self.where() * (self.keywords != {"axes": (-1,)}),
            f"ε={self.eps:.3g}{places.get(self.eps_place, '')}",
            f"divisor {self.divisor}" * (self.divisor != "n"),
            "1 + weight" * self.one_plus,
            f"times {self.gain:.4g}" * (self.gain != 1),
            {"once": "rounds once", "before-weight": "rounds before the weight"}.get(
                self.rounding or "", ""
            ),
        ]
        return ", ".join(filter(None, words))


class Inexpressible(Exception):
    """A formula fits, but no call of the reference can be made of the layer's arrays."""


def read(replica: Replica) -> Reading:
    """Identify a layer that takes its statistics from x. Raises `NoFit` or `Inexpressible`."""
    identity = identify(
        replica.as_layer(), shape=replica.shape, arrays="numpy", dtype=replica.dtype
    )
    if identity.op is None or identity.op == "affine":
        raise NoFit(identity.lines.get("Nothing fits", "It acts on each element alone."))
    if not (identity.call or "").startswith(f"{identity.op}(x,"):
        raise Inexpressible(f"It computes {identity.call}, which is no plain call.")
    keywords = {name: identity.keywords[name] for name in _STRUCTURE if name in identity.keywords}
    # The gate that leaves x as it is has been rounded, and so scales it a little.
    doubt = 4 * _roundoff(replica) * (replica.stage == "before")
    reading = Reading(
        identity.op,
        keywords,
        identity.eps or 0.0,
        (identity.eps_precision or 0.0) + doubt,
        identity.eps_place or "inside",
        identity.divisors[0],
        stage=replica.stage,
        rounding=None if replica.stage else identity.rounding,
        breaks=identity.lines.get("FAILS", ""),
    )
    return _with_parameters(reading, identity, replica)


def read_inference(replica: Replica) -> Reading | None:
    """BatchNorm in inference, if the layer's arrays can be given its roles."""
    x, shape = replica.noise[0], replica.shape
    vectors = {name: each for name, each in replica.held.items() if each.size in shape[1:]}
    if not 2 <= len(vectors) <= 6:
        return None
    y = replica(x)
    for channel, roles, one_plus in _castings(vectors, shape):
        along = (-1, *[1] * (len(shape) - 1 - channel))
        held = {role: vectors[name].astype(float).reshape(along) for role, name in roles.items()}
        h = (x - held["running_mean"]) / np.sqrt(held["running_var"])
        want = h * (held.get("weight", 1) + one_plus) + held.get("bias", 0)
        if np.linalg.norm(y - want) < _CLOSE * np.linalg.norm(want):
            keywords = {"channel_axis": -1 if channel == len(shape) - 1 > 1 else channel}
            reading = Reading("batch_norm", keywords, 0, 0, roles=roles, inference=True)
            return _with_inference_eps(replace(reading, one_plus=one_plus), replica)
    return None


def with_exact_eps(reading: Reading, declared: list[float]) -> Reading:
    """With the declared ε, or a dtype's own, in the place of a measurement that agrees with it."""
    for eps in declared:
        if abs(eps - reading.eps) <= reading.eps_precision * reading.eps:
            return replace(reading, eps=eps, eps_precision=0.0)
    return replace(reading, eps=snapped(reading.eps, reading.eps_precision))


def with_running(reading: Reading, replica: Replica) -> Reading:
    """With the update that BatchNorm makes to its running statistics in training, if any."""
    groups = reading.groups(replica.shape)
    channels = prod(groups.parameter_shape)
    state = [name for name in replica.module.state() if name in replica.held]
    zeros = {name: 0 * replica.held[name] for name in state if replica.held[name].size == channels}
    if reading.op != "batch_norm" or not zeros:
        return reading
    # A negative mean, which tells the two statistics apart.
    x = (replica.noise[0] - 4).astype(replica.dtype).astype(np.float64)
    try:
        after = replica.call(x, zeros, training=True)[1]
    except Exception:  # It has no training that can be had from outside.
        return reading
    new = {name: float(after[name].astype(np.float64).mean()) for name in zeros}
    mean, variance = min(new, key=new.__getitem__), max(new, key=new.__getitem__)
    if not new[mean] < 0 < new[variance]:
        return reading
    momentum, n = new[mean] / x.mean(), x.size / channels
    widening = new[variance] / momentum / x.var(groups.axes).mean()
    # Roundings average out over the channels. A variance taken in one pass is rough in float32.
    noise = _roundoff(replica) * (1 + 4 / sqrt(channels)) + 1e-4
    kinds = {"biased": 1, "unbiased": n / (n - 1)}
    fits = [kind for kind, factor in kinds.items() if abs(widening / factor - 1) < noise]
    # What looks like BatchNorm in inference may be an InstanceNorm in training.
    neither = None if fits or reading.inference else "neither"
    return replace(
        reading,
        roles={"running_mean": mean, "running_var": variance} | reading.roles,
        momentum=shortest(momentum, noise),
        running_var=fits[0] if len(fits) == 1 else neither,
    )


def _with_parameters(reading: Reading, identity: Identity, replica: Replica) -> Reading:
    """Find which arrays the measured weight and bias are."""
    groups = reading.groups(replica.shape)
    n = prod(groups.shape[axis] for axis in groups.axes)
    divisor = {"n": n, "n - 1": n - 1, "1": 1}[reading.divisor]
    weight = np.ones(1) if identity.weight is None else identity.weight.ravel() * sqrt(n / divisor)
    held = {name: each.astype(np.float64).ravel() for name, each in replica.held.items()}
    scales = [("", False, np.ones(1))]
    scales += [(name, plus, held[name] + plus) for name in held for plus in (False, True)]
    fits = [(*_fit(weight, values), name, plus) for name, plus, values in scales]
    # Of several that fit, as with a weight of one value, take that which needs no factor.
    error, gain, name, plus = min(fits, key=lambda f: f[0] + min(abs(f[1] - 1), _CLOSE))
    if error > _CLOSE:
        raise Inexpressible(f"It computes {reading.op}, with a weight that is none of its arrays.")
    roles = {"weight": name} if name else {}
    if identity.bias is not None:
        offsets = {k: _fit(identity.bias.ravel(), v) for k, v in held.items() if k != name}
        found = [k for k, (error, gain) in offsets.items() if error + abs(gain - 1) < _CLOSE]
        if not found:
            raise Inexpressible(
                f"It computes {reading.op}, with a bias that is none of its arrays."
            )
        roles["bias"] = found[0]
    # The divisor is known only where the weight was seen to be the array, and no multiple of it.
    plain = len(identity.divisors) < 3 or abs(gain - 1) < 2 * _roundoff(replica) + 1e-5
    return replace(reading, roles=roles, one_plus=plus, gain=1.0 if plain else float(f"{gain:.5g}"))


def _fit(measured: Values, values: Values) -> tuple[float, float]:
    """The relative error of the nearest multiple of `values`, and its factor."""
    if measured.size % values.size:
        return np.inf, 1.0
    values = np.resize(values, measured.shape)  # It may be shared along the first axes.
    gain = float(measured @ values / (values @ values or 1))
    return float(np.linalg.norm(measured - gain * values) / np.linalg.norm(measured)), gain


def _castings(vectors: dict[str, Any], shape: Shape) -> Iterator[tuple[int, dict[str, str], bool]]:
    """Each channel axis and choice of roles, and whether the scale is 1 + weight."""
    optional = (("weight", "bias"), ("weight",), ("bias",), ())
    for channel, affine, one_plus in product(range(1, len(shape)), optional, (False, True)):
        roles = (*affine, "running_mean", "running_var")
        names = [name for name, each in vectors.items() if each.size == shape[channel]]
        if "weight" in affine or not one_plus:
            for chosen in permutations(names, len(roles)):
                yield channel, dict(zip(roles, chosen, strict=True)), one_plus


def _with_inference_eps(reading: Reading, replica: Replica) -> Reading:
    """With a running variance of 0, ε alone divides x. One as large as ε then shows its place."""
    small = 2.0**-10  # so that y stays within float16

    def deviation(variance: float) -> float:
        values = {"weight": 1 - reading.one_plus, "running_var": variance}
        arrays = {
            n: np.full(replica.held[n].shape, values.get(r, 0)) for r, n in reading.roles.items()
        }
        return float(small / replica(np.full(replica.shape, small), arrays).mean())

    least = deviation(0)
    if not least > 0:
        return replace(reading, eps_place="none")
    stored = format_of(replica.held[reading.roles["running_var"]].dtype.name)
    growth = deviation(least**2) / least if least**2 > 16 * stored.floor else sqrt(2)
    place = "floor" if growth < 1.2 else "inside" if growth < 1.7 else "outside"
    precision = 8 * _roundoff(replica)
    eps = shortest(least if place == "outside" else least**2, precision)
    return replace(reading, eps=eps, eps_precision=2 * precision, eps_place=place)


def _roundoff(replica: Replica) -> float:
    """That of the narrowest dtype that the layer may round to."""
    arrays = (*replica.own.values(), *replica.others.values(), replica.visit.y)
    dtypes = {replica.dtype, "float32", *map(dtype_of, arrays)}.intersection(DTYPES)
    return max(format_of(each).roundoff for each in dtypes)
