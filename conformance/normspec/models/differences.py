"""How a port's layer differs from its source's, and what would mend that."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import permutations
from math import isclose, prod
from typing import Any

import numpy as np

from normspec.cases.formats import format_of
from normspec.layers.contents import EPS
from normspec.layers.probe import Values
from normspec.models.effects import affine, bias_of, change, scale_of, standardised
from normspec.models.norm import Norm
from normspec.models.reading import Reading
from normspec_adapters.arrays.library import Shape

_PLACES = {
    "inside": "sqrt(σ² + ε)",
    "none": "sqrt(σ² + ε)",
    "outside": "σ + ε",
    "floor": "sqrt(max(σ², ε))",
}
_ORDERS = {
    "once": "Apply the weight in float32, and round once.",
    "before-weight": "Round to 16 bits before the weight.",
    "other": "Round where the source does.",
}


@dataclass(eq=False)
class Difference:
    """One way in which a pair of layers differ."""

    source_path: str
    """The layer's path in the source."""
    port_path: str
    """The layer's path in the port."""
    topic: str
    """Such as "ε", "axes" or "momentum"."""
    source: str
    """What the source has."""
    port: str
    """What the port has."""
    mend: str
    """What to do about it, in words."""
    setting: dict[str, Any] = field(default_factory=dict)
    """The values of the port's own attributes that would mend it, if it has any."""
    effect: float | None = None
    """Its size on the source's activations, were it the only difference."""
    unit: str = "y moves by up to {percent} of a typical value"
    counts: bool = True
    """Whether it makes the comparison false, or is only worth knowing."""
    measure: Callable[[Values, Any], float] | None = field(default=None, repr=False)
    """Gives the effect, from x and its mask."""


class Pair:
    """Two layers that have both been read."""

    def __init__(self, source: Norm, port: Norm, *, across: bool) -> None:
        """`across` says that their frameworks differ, and so perhaps their layouts."""
        assert source.reading
        assert port.reading
        self.source, self.port, self.ours, self.theirs = source, port, source.reading, port.reading
        self._across = across
        self._difference = partial(Difference, source.path, port.path)

    def differences(self) -> Iterator[Difference]:
        yield from self._structure()
        yield from self._denominator()
        yield from self._parameters()
        yield from self._running()
        yield from self._arithmetic()

    def _structure(self) -> Iterator[Difference]:
        ours, theirs, orders = self.ours, self.theirs, self._orders()
        want, got = _extents(ours, self.source.shape), _extents(theirs, self.port.shape)
        matching = [order for order in orders if tuple(want[axis] for axis in order) == got]
        order = next(iter(matching + orders), None)

        def measure(x: Values, mask: Any) -> float:
            def relaid(array: Any) -> Any:
                return array.transpose(order) if order else array.reshape(self.port.shape)

            reading = replace(ours, op=theirs.op, keywords=theirs.keywords)
            reading = replace(reading, inference=theirs.inference)
            h = standardised(reading, self.port.arrays, relaid(x), relaid(mask))
            h = h.transpose(*np.argsort(order)) if order else h.reshape(x.shape)
            return change(self._y(x, mask), self._affine(h), mask)

        difference = partial(
            self._difference, measure=measure if self.source.size == self.port.size else None
        )
        # GroupNorm with one group is a LayerNorm, so names alone do not tell.
        if _kind(ours) != _kind(theirs):
            mode = "inference" if ours.inference else "training"
            mend = f"Run it in {mode}." if ours.op == theirs.op else f"Use {ours.operator()}."
            yield difference("operator", ours.operator(), theirs.operator(), mend)
        elif not (matching if orders else prod(want) == prod(got)):
            texts = (f"{r.where()} (n = {prod(n)})" for r, n in ((ours, want), (theirs, got)))
            yield difference("axes", *texts, **self._mended_axes(want, order))

    def _orders(self) -> list[Shape]:
        """The ways in which the port's x may be the source's with its axes moved."""
        ours, theirs = self.source.shape, self.port.shape
        rank = len(ours)
        orders = [o for o in permutations(range(rank)) if tuple(ours[a] for a in o) == theirs]
        if ours != theirs:
            return orders
        # Equal shapes hide a move of the channels only between frameworks, as in 8 × 8 × 8.
        moves = [(0, *range(2, rank), 1), (0, rank - 1, *range(1, rank - 1))]
        may_move = self._across and (rank > 3 or "channel_axis" in self.ours.keywords)
        return [orders[0], *(order for order in orders if may_move and order in moves)]

    def _mended_axes(self, want: Shape, order: Shape | None) -> dict[str, Any]:
        ours, settings = self.ours.keywords, self.port.settings
        names: tuple[str, ...]
        if ours.get("num_groups") != self.theirs.keywords.get("num_groups"):
            names, value = ("num_groups", "groups"), ours.get("num_groups")
        elif order and "channel_axis" in ours:
            names, value = ("axis",), order.index(ours["channel_axis"] % len(order))
        elif order:
            spanned = tuple(at - len(order) for at, axis in enumerate(order) if want[axis] > 1)
            names, value = ("axis", "reduction_axes"), spanned
        else:
            names, value = (), None
        setting = {name: value for name in names if name in settings and value is not None}
        return _mend(setting, "Take the statistics over the same elements as the source.")

    def _denominator(self) -> Iterator[Difference]:
        ours, theirs = self.ours, self.theirs
        doubt = ours.eps_precision + theirs.eps_precision + 1e-6
        if not isclose(ours.eps, theirs.eps, rel_tol=doubt):
            # A port that already declares the source's ε does not apply what it declares.
            names = [k for k, v in self.port.settings.items() if EPS.search(k) and v != ours.eps]
            yield self._difference(
                "ε",
                f"{ours.eps:g}",
                f"{theirs.eps:g}",
                **_mend(dict.fromkeys(names[:1], ours.eps), f"Use ε = {ours.eps:g}."),
                measure=partial(self._with, eps=theirs.eps),
            )
        if (want := _PLACES[ours.eps_place]) != (got := _PLACES[theirs.eps_place]):
            measure = partial(self._with, eps_place=theirs.eps_place)
            yield self._difference("ε's place", want, got, f"Divide by {want}.", measure=measure)
        if ours.divisor != theirs.divisor:
            yield self._difference(
                "variance divisor",
                ours.divisor,
                theirs.divisor,
                f"Divide the sum of squares by {ours.divisor}.",
                measure=partial(self._with, divisor=theirs.divisor),
            )

    def _parameters(self) -> Iterator[Difference]:
        ours, theirs = self.ours, self.theirs
        want, got = scale_of(ours, self.source.arrays), scale_of(theirs, self.port.arrays)
        scaled = self._swapping("scale", want, got)
        same = self._same(want, got, ours.one_plus or theirs.one_plus)
        if (convention := _convention(ours)) != _convention(theirs) and "1" not in (
            convention,
            _convention(theirs),
        ):
            mend = f"Scale by {convention}, or store weights that make up for it."
            yield self._difference(
                "weight convention",
                convention,
                _convention(theirs),
                "None is needed: the stored weights make up for it." if same else mend,
                counts=not same,
                measure=scaled,
            )
        elif not same:
            yield self._values("weight", want, got, ("use_scale", "scale"), scaled)
        want, got = bias_of(self.source.arrays), bias_of(self.port.arrays)
        if not self._same(want, got):
            shifted = self._swapping("bias", want, got)
            yield self._values("bias", want, got, ("use_bias", "center"), shifted)

    def _running(self) -> Iterator[Difference]:
        ours, theirs = self.ours, self.theirs
        for role in ("running_mean", "running_var") * (ours.inference and theirs.inference):
            own, other = (n.arrays[role].astype(float).ravel() for n in (self.source, self.port))
            if not self._same(own, other):
                yield self._values(role, own, other, (), self._swapping(role, own, other))
        if ours.op != "batch_norm" or theirs.op != "batch_norm":
            return
        if not ours.momentum or not theirs.momentum:
            if ours.momentum != theirs.momentum:
                want, got = ("updated" if r.momentum else "never updated" for r in (ours, theirs))
                mend = "Update them in training as the source does."
                yield self._difference(
                    "running statistics", want, got, mend, counts=not ours.inference
                )
            return
        if not isclose(ours.momentum, theirs.momentum, rel_tol=0.02):
            # The port's own setting shows which side of the update it weights.
            stated, setting = self.port.settings.get("momentum"), {}
            if isinstance(stated, float):
                new = abs(stated - theirs.momentum) < abs(1 - stated - theirs.momentum)
                setting = {"momentum": ours.momentum if new else round(1 - ours.momentum, 12)}
            yield self._difference(
                "momentum",
                f"{ours.momentum:g} on the batch",
                f"{theirs.momentum:g} on the batch",
                **_mend(setting, f"Give the batch a weight of {ours.momentum:g}."),
                effect=theirs.momentum / ours.momentum,
                unit="a step of training moves the running statistics {value:.2g} times as far",
            )
        if ours.running_var and theirs.running_var and ours.running_var != theirs.running_var:
            n = prod(_extents(ours, self.source.shape))
            yield self._difference(
                "running variance",
                ours.running_var,
                theirs.running_var,
                "The frameworks have no setting for it. It matters only in training.",
                effect=1 / max(n - 1, 1),
                unit="in training the running variance is {percent} apart",
                counts=not ours.inference,
            )

    def _arithmetic(self) -> Iterator[Difference]:
        want, got, dtype = self.ours.rounding, self.theirs.rounding, self.source.dtype

        def share(x: Values, mask: Any) -> float:
            h = standardised(self.ours, self.source.arrays, x, mask)
            scale, bias = scale_of(self.ours, self.source.arrays), bias_of(self.source.arrays)
            y, other = (
                affine(replace(self.ours, rounding=each), h, scale, bias, dtype)
                for each in (want, got)
            )
            return float(np.mean(y != other, where=mask))

        if dtype != self.port.dtype:
            mend = f"Run it in {dtype}, unless that is meant."
            yield self._difference("dtype", dtype, self.port.dtype, mend, counts=False)
        elif want and got and want != got:
            yield self._difference(
                "rounding",
                want,
                got,
                _ORDERS[want],
                unit="{percent} of the elements of y change",
                measure=None if "other" in (want, got) else share,
            )

    def _values(
        self, role: str, want: Values, got: Values, switches: tuple[str, ...], measure: Any
    ) -> Difference:
        ours, theirs = (
            f"{each.min():.3g} to {each.max():.3g}" if role in norm.arrays else "none"
            for each, norm in ((want, self.source), (got, self.port))
        )
        off = {name: True for name in switches if self.port.settings.get(name) is False}
        mend = _mend(off, "")["mend"] + " " * bool(off) + f"Load the source's {role}."
        if role not in self.source.arrays:
            mend = f"Leave out the {role}."
        return self._difference(role, ours, theirs, mend, off, measure=measure)

    def _same(self, want: Values, got: Values, one_plus: bool = False) -> bool:
        """Whether one is the other, but for a conversion between their dtypes."""
        if 1 not in (want.size, got.size) and want.size != got.size:
            return False
        if self.source.shape != self.port.shape and len(self.ours.keywords.get("axes", ())) > 1:
            want, got = np.sort(want), np.sort(got)  # Their axes may have been moved too.
        stored = [each.dtype.name for n in (self.source, self.port) for each in n.arrays.values()]
        coarsest = max(map(format_of, ["float32", *stored]), key=lambda each: each.roundoff)
        allowed = 2 * coarsest.roundoff * (abs(want) + one_plus) + coarsest.floor
        return bool((abs(want - got) <= allowed).all())

    def _swapping(self, role: str, want: Values, got: Values) -> Any:
        """The measure of taking the port's values for one of the source's arrays."""

        def measure(x: Values, mask: Any) -> float:
            h = standardised(self.ours, self.source.arrays | {role: got}, x, mask)
            return change(self._y(x, mask), self._affine(h, **{role: got}), mask)

        width = prod(self.ours.groups(self.source.shape).parameter_shape)
        return measure if got.size in (1, want.size, width) else None

    def _with(self, x: Values, mask: Any, **changes: Any) -> float:
        h = standardised(replace(self.ours, **changes), self.source.arrays, x, mask)
        return change(self._y(x, mask), self._affine(h), mask)

    def _y(self, x: Values, mask: Any) -> Values:
        return self._affine(standardised(self.ours, self.source.arrays, x, mask))

    def _affine(self, h: Values, **instead: Values) -> Values:
        scale = instead.get("scale", scale_of(self.ours, self.source.arrays))
        return affine(self.ours, h, scale, instead.get("bias", bias_of(self.source.arrays)))


def _kind(reading: Reading) -> tuple[Any, ...]:
    return reading.op == "rms_norm", reading.op == "batch_norm", reading.inference, reading.stage


def _extents(reading: Reading, shape: Shape) -> Shape:
    """How many elements a group spans along each axis of x."""
    groups = reading.groups(shape)
    extents = [size if axis in groups.axes else 1 for axis, size in enumerate(groups.shape)]
    if len(extents) > len(shape):  # GroupNorm's view splits the channels in two.
        del extents[groups.parameter_axes[0]]
    return tuple(extents)


def _convention(reading: Reading) -> str:
    if "weight" not in reading.roles:
        return "1"
    scale = "(1 + weight)" if reading.one_plus else "weight"
    return scale if reading.gain == 1 else f"{reading.gain:g} · {scale}"


def _mend(setting: dict[str, Any], otherwise: str) -> dict[str, Any]:
    words = ", ".join(f"{name}={value!r}" for name, value in setting.items())
    return {"mend": f"Set {words}." if setting else otherwise, "setting": setting}
