"""Comparing outputs with the truth, a cache-sized block of groups at a time."""

from collections.abc import Callable, Collection, Iterator
from math import inf, prod
from typing import Any, NamedTuple

import numpy as np

from normspec.cases.call import Call
from normspec.cases.case import Case
from normspec.cases.formats import format_of
from normspec.cases.geometry import groups_of, kept_axes
from normspec.cases.matrix import Array, from_view, to_view
from normspec.cases.repeats import Repeats
from normspec.oracle import store
from normspec.oracle.bounded import Bounded
from normspec.oracle.bounds import EXACT, Arithmetic, Model, sum_bound
from normspec.oracle.fused import FusedTruth
from normspec.oracle.truth import Expected, Truth
from normspec_adapters.conventions import Conventions
from normspec_adapters.operators import SLOTS
from normspec_reference.groups import Groups, Shape

BLOCK = 2**16
_UNREAD = ("out", "mean", "rstd", "amax")
"""Arrays of a call whose values the truth does not depend on."""

Index = tuple[slice, ...]
Substitute = Callable[[Truth], object]


class Worst(NamedTuple):
    """The element of an output that lies furthest out."""

    ratio: float
    """Its error over its bound: infinite for a wrong NaN or infinity, -1 if none was judged."""
    at: tuple[int, ...]
    got: float
    want: float
    bound: float
    error: float = 0.0
    """The largest error of a wrong element, as a share of a typical right value."""


def compare(
    call: Call,
    outputs: dict[str, Array],
    conventions: Conventions,
    model: Model = "worst-case",
    substitute: Substitute | None = None,
    within: Repeats | None = None,
) -> dict[str, Worst]:
    """Find the worst real element of each output.

    `substitute` puts a wrong formula for the truth. With `within`, the call and its outputs are
    the distinct part of larger ones.
    """
    groups = groups_of(call.case)
    views = {
        name: np.atleast_1d(array) if SLOTS[name].per == "share" else to_view(name, array, groups)
        for name, array in outputs.items()
    }
    worst: dict[str, Worst] = {}
    with np.errstate(all="ignore"):
        for name, index, expected in _blocks(call, outputs, conventions, model, substitute, within):
            got = _cut(views[name], index)
            if SLOTS[name].per == "element" and "mask" in call.arrays:
                real = _cut(to_view("mask", call.arrays["mask"], groups), index)
                got = np.where(real, got, 0)
            if (
                substitute
            ):  # A formula that gives NaN would otherwise be outside the domain, and fit.
                bound = np.where(np.isfinite(expected.want), expected.bound, EXACT)
                expected = expected._replace(bound=bound)
            # A sum or a mean may be near 0 by chance. A variance is its own measure.
            own = SLOTS[name].per == "element" or name in ("running_var", "rstd")
            across = groups.axes if own else () if SLOTS[name].per == "share" else None
            found = worst_of(got, expected, across, least=float(name == "y"))
            if name not in worst or found.ratio > worst[name].ratio:
                at = _locate(name, found.at, index, groups, views[name].shape, outputs[name].shape)
                worst[name], found = found._replace(at=at), worst.get(name, found)
            if found.error > worst[name].error:
                worst[name] = worst[name]._replace(error=found.error)
    return worst


def expectations(
    call: Call, names: Collection[str], conventions: Conventions, model: Model = "worst-case"
) -> dict[str, Expected]:
    """The whole of each named output's truth and bound, in the output's own shape."""
    with np.errstate(all="ignore"):
        return {
            name: Expected(*(each.reshape(call.arrays[name].shape) for each in expected))
            if SLOTS[name].per == "share"
            else Expected(*(from_view(name, each, call.case) for each in expected))
            for name, _, expected in _blocks(call, names, conventions, model, lambda _: None)
        }


def worst_of(
    got: Array, expected: Expected, across: tuple[int, ...] | None = None, least: float = 1.0
) -> Worst:
    """The element of `got` with the largest error over bound.

    A typical value is the root mean square `across` some axes, and at `least` so large.
    """
    want, bound = expected
    if want.size == 0:
        return Worst(0.0, (), 0.0, 0.0, 0.0)
    ratio = np.subtract(got, want)
    np.abs(ratio, out=ratio)
    ratio /= bound
    if not ratio.max() > 0:  # a NaN, or perhaps nothing that could be judged
        ratio[np.isnan(ratio)] = np.inf
        ratio[(got == want) | (np.isnan(got) & np.isnan(want))] = 0
        ratio[np.isnan(bound) | (np.isinf(bound) & np.isfinite(got))] = -1
    at = np.unravel_index(ratio.argmax(), ratio.shape)
    error = 0.0
    if ratio[at] > 1:
        size = np.abs(np.nan_to_num(want, posinf=0, neginf=0))
        typical = np.maximum(np.sqrt(np.square(size).mean(across, keepdims=True)), least)
        errors = np.abs(got - want) / np.maximum(size, typical)
        error = float(np.nan_to_num(errors.max(where=ratio > 1, initial=0), nan=inf, posinf=inf))
    values = (float(each[at]) for each in (got, want, bound))
    return Worst(float(ratio[at]), at, *values, error)  # type: ignore[arg-type, call-arg]


def _blocks(
    call: Call,
    names: Collection[str],
    conventions: Conventions,
    model: Model,
    substitute: Substitute | None,
    within: Repeats | None = None,
) -> Iterator[tuple[str, Index, Expected]]:
    """Each output's expectation, piece by piece. A substitute may mix groups, so gets all."""
    case, groups = call.case, groups_of(call.case)
    views = {
        name: store.divisor(call) if name == "y_scale" else to_view(name, array, groups)
        for name, array in call.arrays.items()
        if name not in _UNREAD
    }
    ordered = model == "ordered"
    once = ordered and conventions.rounding == "once"
    arithmetic = Arithmetic(case.dtype, model, rounds_once=once)
    shares = [name for name in names if SLOTS[name].per == "share"]
    result = np.empty((2, *groups.shape)) if shares else np.empty(0)
    whole = (within.groups if within else groups).shape
    sums = {
        name: _Sum(case, name, whole, views)
        for name in names
        if SLOTS[name].per in ("parameter", "modulation") and SLOTS[name].subject != "running"
    }
    copies = within.copies() if within and (sums or case.borrows) else {}
    kind = FusedTruth if case.fused or shares or ordered else Truth
    for index in [()] if substitute else _indices(groups, whole_channels="running" in case.borrows):
        arrays = {name: _cut(view, index) for name, view in views.items()}
        truth = kind(case, groups, arrays, conventions, arithmetic)
        truth.copies = {axis: each[_fit(index, each)] for axis, each in copies.items()}
        if substitute:
            substitute(truth)
        if isinstance(truth, FusedTruth) and shares:
            result[0][index], result[1][index] = truth.result.value, truth.result.error
        for name in names:
            if name in sums:
                sums[name].add(truth, index)
            elif SLOTS[name].per == "group":
                yield (
                    name,
                    index,
                    store.as_float(truth.expected(name), call.arrays[name].dtype.name),
                )
            elif name not in shares:
                yield name, index, truth.expected(name)
    for name, total in sums.items():
        yield name, (), total.expected()
    for name in shares:
        yield name, (), store.of_shares(name, call, Bounded(arithmetic, *result))


class _Sum:
    """A gradient that is a sum across groups, as dweight is."""

    def __init__(self, case: Case, name: str, whole: Shape, views: dict[str, Array]) -> None:
        """`whole` is the shape of the view, with every copy of every group."""
        self._case, self._name, self._axes = case, name, groups_of(case).shared_axes
        if SLOTS[name].per == "modulation":
            self._axes = tuple(axis for axis, n in enumerate(views[name[1:]].shape) if n == 1)
        self._terms = prod(whole[axis] for axis in self._axes)
        sizes = enumerate(groups_of(case).shape)
        self._totals = np.zeros((3, *(1 if axis in self._axes else n for axis, n in sizes)))

    def add(self, truth: Truth, index: Index) -> None:
        share = truth.share(self._name, self._terms, self._axes)
        for total, part in zip(self._totals, share, strict=True):
            total[_fit(index, total)] += part

    def expected(self) -> Expected:
        want, term_bounds, vague = self._totals
        stored = format_of(self._case.dtype_of(self._name))
        term = stored if self._name == "dbias" else format_of(self._case.dtype)
        bound = np.maximum(sum_bound(stored, term, self._terms, term_bounds, want), EXACT)
        fits = np.abs(want) + bound < stored.largest
        return Expected(want, np.where(fits, np.where(vague, np.inf, bound), np.nan))


def _indices(groups: Groups, *, whole_channels: bool) -> list[Index]:
    """Slices of the view that each hold whole groups, and about `BLOCK` elements."""
    size, kept = prod(groups.shape), groups.parameter_axes if whole_channels else kept_axes(groups)
    if size <= BLOCK or not kept:
        return [()]
    axis = max(kept, key=lambda axis: groups.shape[axis])
    step = max(1, BLOCK * groups.shape[axis] // size)
    return [
        (*[slice(None)] * axis, slice(start, start + step))
        for start in range(0, groups.shape[axis], step)
    ]


def _fit(index: Index, view: Array) -> Index:
    """`index`, unless the view broadcasts along the axis that it slices."""
    return index if index and view.shape[len(index) - 1] > 1 else ()


def _cut(view: Array, index: Index) -> Array:
    part = view[_fit(index, view)]
    # NumPy is slow when the innermost axis is short, so the longest is put there.
    innermost = part.shape.index(max(part.shape)) if part.size > 512 and part.shape[-1] < 16 else -1
    if part.shape[innermost] <= part.shape[-1]:
        return part.astype(bool if view.dtype == bool else np.float64, copy=False)
    moved: Any = part.swapaxes(innermost, -1)
    wide: Array = moved.astype(bool if view.dtype == bool else np.float64, order="C")
    return wide.swapaxes(innermost, -1)


def _locate(name: str, at: Shape, index: Index, groups: Groups, view: Shape, shape: Shape) -> Shape:
    """Turn a position in a block of an output's view into one in the output."""
    if not at:
        return ()
    in_view = list(at)
    if index:
        in_view[len(index) - 1] += index[-1].start
    flat = 0
    for axis in groups.parameter_axes if SLOTS[name].per == "parameter" else range(len(view)):
        flat = flat * view[axis] + in_view[axis]
    return tuple(map(int, np.unravel_index(flat, shape)))
