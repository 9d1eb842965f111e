"""Finding the smallest case that fails in the same way.

Hypothesis shrinks what it finds itself. Most failures come from pinned cases and from the covering
array, which it cannot shrink, so these are shrunk by their sizes and then factor by factor.
"""

from collections.abc import Callable, Iterator
from functools import partial

from normspec.cases.case import USUAL, Case
from normspec.cases.factors import FACTORS, layouts
from normspec.cases.geometry import (
    extent,
    forms,
    image_axes,
    is_square,
    is_valid,
    lined,
    resized,
    with_sides,
)
from normspec.diagnosis import stages
from normspec_adapters.operators import SLOTS

_UNLESS_NEEDED = (
    *("bias_layout", "running_layout", "repeats", *stages.FIELDS, "modulation", "wide_residual"),
    *(factor.name for factor in layouts.OF_STAGES),
)
"""Fields that are put back to their defaults, which leaves them out of a replay command."""
_SIZES = sorted({1, *(2**power + past for power in range(1, 27) for past in (0, 1))})


def shrink(case: Case, fails: Callable[[Case], bool], *, shapes: int, pinned: bool) -> Case:
    """Simplify a failing case for as long as it `fails`, trying at most `shapes` other shapes.

    What is unusual about a `pinned` case is what its check is about, and stays.
    """
    # A group of one value, or of none, is another matter from the one that is being shrunk.
    narrowest = min(2, extent(case)[1])
    passing: set[Case] = set()

    def accept(candidate: Case) -> bool:
        nonlocal case, shapes
        if (
            candidate in passing
            or candidate == case
            or not is_valid(candidate)
            or extent(candidate)[1] < narrowest
        ):
            return False
        shapes -= candidate.shape != case.shape
        if (shapes < 0 and candidate.shape != case.shape) or not fails(candidate):
            passing.add(candidate)
            return False
        case = candidate
        return True

    def lessen(axis: int, at_size: Callable[[int], Case]) -> None:
        # At a power of two a fast path begins, and just past it a tail or a second block.
        sizes = [n for n in _SIZES if n < case.shape[axis]]
        first = next((at for at, n in enumerate(sizes) if accept(at_size(n))), len(sizes))
        below = sizes[first - 1] if first else 0
        while (size := (below + case.shape[axis]) // 2) > below:
            below = below if accept(at_size(size)) else size

    for factor in () if pinned else FACTORS:
        if factor.levels and not factor.aside:
            accept(factor.removed(case))
    if not any(accept(small) for small in _smallest(case)) or case.size > 8:
        if is_square(case):
            lessen(image_axes(case)[0], lambda side: with_sides(case, side, side))
        for axis in sorted(range(len(case.shape)), key=lambda axis: case.shape[axis]):
            lessen(axis, partial(resized, case, axis))
    for axis in reversed(range(len(case.shape))):
        if case.shape[axis] == 1 and len(case.shape) > 2:
            accept(_without_axis(case, axis))
    for factor in FACTORS:
        if (
            factor.levels
            and factor.shrinks
            and factor.applies(case)
            and (factor.read or factor.index(case))
        ):
            accept(factor.at(case, factor.levels[0].values[0]))
    if case.data in ("uneven", "sparse", "peaks", "ramp") and extent(case)[1] <= 16:
        accept(case.but(data="normal"))
    if case.gate == "wild":
        accept(case.but(gate="random"))
    for name in _UNLESS_NEEDED:
        accept(case.but(**{name: getattr(USUAL, name)}))
    accept(case.but(**{name: getattr(USUAL, name) for name in _unused(case)}))
    return case


def _unused(case: Case) -> list[str]:
    """The fields of arrays that the case's function does not take, and of a mask that it lacks."""
    taken = {SLOTS[name].needs for name in case.signature.inputs}
    modes = ["training", "momentum"] * (not case.operator.takes("training"))
    masks = ["padding", "mask_layout"] * (case.mask == "none")
    return [*{"bias", "running"} - taken, *modes, *masks]


def _without_axis(case: Case, gone: int) -> Case:
    """The case without an axis of size 1, unless it names that axis or takes it for the batch."""
    rank = len(case.shape)
    named = case.axes if case.over_axes else (0, case.channel_axis)
    if gone in (axis % rank for axis in named):
        return case

    def renumbered(axis: int) -> int:
        return axis - (axis > gone) if axis >= 0 else axis + (axis + rank < gone)

    smaller = case.but(shape=case.shape[:gone] + case.shape[gone + 1 :])
    if case.over_axes:
        return smaller.but(axes=tuple(map(renumbered, case.axes)))
    return smaller.but(channel_axis=renumbered(case.channel_axis))


def _smallest(case: Case) -> Iterator[Case]:
    """Shapes worth a try before any search: tiny ones, then ones that are large in one way."""
    count, width = extent(case)
    tiny = (forms(case, *size) for size in ((1, 2), (1, 4), (2, 2), (2, 4)))
    candidates = [form for each in tiny for form in sorted(each, key=lambda c: len(c.shape))]
    candidates += [lined(case, 1, width), lined(case, count, 2)] * (case.size > 64)
    return (each for each in candidates if 0 < each.size < case.size)
