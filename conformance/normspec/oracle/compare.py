"""Comparing outputs with the truth, a cache-sized block of groups at a time."""

from collections.abc import Callable, Collection, Iterator
from math import inf, prod
from typing import Any, NamedTuple

import numpy as np

from normspec.cases.call import Call
from normspec.cases.formats import format_of
from normspec.cases.geometry import groups_of, kept_axes
from normspec.cases.matrix import Array, from_view, to_view
from normspec.cases.repeats import Repeats
from normspec.oracle.bounds import EXACT, Arithmetic, Model, sum_bound
from normspec.oracle.truth import Expected, Truth
from normspec_adapters.conventions import Conventions
from normspec_adapters.operators import SLOTS
from normspec_reference.groups import Groups

BLOCK = 2**16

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
    views = {name: to_view(name, array, groups) for name, array in outputs.items()}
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
            own = SLOTS[name].per == "element" or name == "running_var"
            across = groups.axes if own else None
            found = worst_of(got, expected, across, least=float(name == "y"))
            if name not in worst or found.ratio > worst[name].ratio:
                at = _locate(name, found.at, index, groups, outputs[name].shape)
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
            name: Expected(*(from_view(name, each, call.case) for each in expected))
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
    views = {name: to_view(name, array, groups) for name, array in call.arrays.items()}
    arithmetic = Arithmetic(case.dtype, model)
    sums = {
        name: np.zeros((3, *views["weight"].shape))
        for name in names
        if SLOTS[name].subject == "parameters"
    }
    terms = prod((within.groups if within else groups).shape[axis] for axis in groups.shared_axes)
    copies = within.copies() if within and sums else None
    for index in [()] if substitute else _indices(groups):
        arrays = {name: _cut(view, index) for name, view in views.items()}
        truth = Truth(case, groups, arrays, conventions, arithmetic)
        if substitute:
            substitute(truth)
        for name in names:
            if name in sums:
                share = truth.parameter_terms(
                    name, terms, copies if copies is None else _cut(copies, index)
                )
                for total, part in zip(sums[name], share, strict=True):
                    total[_fit(index, total)] += part
            else:
                yield name, index, truth.expected(name)
    stored = format_of(case.parameter_dtype)
    for name, (want, term_bounds, vague) in sums.items():
        # Spec 1.0 admits rounding the products dy · h, and its formula forgets their underflow.
        term = arithmetic.x if name == "dweight" else stored
        bound = np.maximum(sum_bound(stored, term, terms, term_bounds, want), EXACT)
        fits = np.abs(want) + bound < stored.largest
        yield name, (), Expected(want, np.where(fits, np.where(vague, np.inf, bound), np.nan))


def _indices(groups: Groups) -> list[Index]:
    """Slices of the view that each hold whole groups, and about `BLOCK` elements."""
    size, kept = prod(groups.shape), kept_axes(groups)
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


def _locate(
    name: str, at: tuple[int, ...], index: Index, groups: Groups, shape: tuple[int, ...]
) -> tuple[int, ...]:
    """Turn a position in a block of the view into one in the output."""
    if not at:
        return ()
    in_view = list(at)
    if index:
        in_view[len(index) - 1] += index[-1].start
    flat = 0
    for axis in range(len(in_view)) if SLOTS[name].per == "element" else groups.parameter_axes:
        flat = flat * groups.shape[axis] + in_view[axis]
    return tuple(map(int, np.unravel_index(flat, shape)))
