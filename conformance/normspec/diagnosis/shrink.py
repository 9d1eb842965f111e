"""Finding the smallest case that fails in the same way.

Most failures come from fixed cases, which Hypothesis cannot shrink, so one shrinker serves all.
"""

from collections.abc import Callable, Iterator

import msgspec

from normspec.cases.case import USUAL, Case
from normspec.cases.geometry import extent, forms, is_valid, lined, resized

_SIMPLEST = {
    field.name: field.default
    for field in msgspec.structs.fields(Case)
    if field.name.endswith("layout")
} | {
    "mask": "none",
    "padding": "zero",
    "wide_parameters": False,
    "training": True,
    "eps": 1e-5,
    "weight": "neutral",
    "bias": "neutral",
    "running": "neutral",
}


def shrink(case: Case, fails: Callable[[Case], bool], *, shapes: int) -> Case:
    """Simplify a failing case for as long as it `fails`, trying at most `shapes` other shapes."""
    # A group of one value, or of none, is another matter from the one that is being shrunk.
    narrowest = min(2, extent(case)[1])
    tried = {case}

    def accept(candidate: Case) -> bool:
        nonlocal case, shapes
        if candidate in tried or not is_valid(candidate) or extent(candidate)[1] < narrowest:
            return False
        tried.add(candidate)
        shapes -= candidate.shape != case.shape
        if (shapes < 0 and candidate.shape != case.shape) or not fails(candidate):
            return False
        case = candidate
        return True

    if not any(accept(small) for small in _smallest(case)) or case.size > 8:
        for axis in sorted(range(len(case.shape)), key=lambda axis: case.shape[axis]):
            if not any(accept(resized(case, axis, n)) for n in range(1, min(4, case.shape[axis]))):
                passing = 3
                while (size := (passing + case.shape[axis]) // 2) > passing:
                    passing = passing if accept(resized(case, axis, size)) else size
    for axis in reversed(range(len(case.shape))):
        if case.shape[axis] == 1 and len(case.shape) > 2:
            accept(_without_axis(case, axis))
    for name, value in _SIMPLEST.items():
        # An absent parameter, and ε = 0, are what some clauses are about.
        absent = getattr(case, name) == "none" or (name == "eps" and case.eps == 0)
        if not absent and name not in _unused(case):
            accept(case.but(**{name: value}))
    accept(case.but(**{name: getattr(USUAL, name) for name in _unused(case)}))
    return case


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


def _unused(case: Case) -> list[str]:
    """The fields that have no effect on this case."""
    unused = ["padding", "mask_layout"] * (case.mask == "none")
    unused += ["running", "momentum"] * (case.op != "batch_norm")
    return unused + ["bias"] * (case.op == "rms_norm" or case.dy != "none")


def _smallest(case: Case) -> Iterator[Case]:
    """Shapes worth a try before any search: tiny ones, then ones that are large in one way."""
    count, width = extent(case)
    tiny = (forms(case, *size) for size in ((1, 2), (1, 4), (2, 2), (2, 4)))
    candidates = [form for each in tiny for form in sorted(each, key=lambda c: len(c.shape))]
    candidates += [lined(case, 1, width), lined(case, count, 2)] * (case.size > 64)
    return (each for each in candidates if 0 < each.size < case.size)
