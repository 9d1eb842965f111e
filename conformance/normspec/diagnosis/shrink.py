"""Finding the smallest case that fails in the same way.

Most failures come from fixed cases, which Hypothesis cannot shrink, so one shrinker serves all.
"""

from collections.abc import Callable, Iterator

import msgspec

from normspec.cases.case import Case
from normspec.cases.geometry import extent, forms, is_valid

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

    if not any(accept(small) for small in _smallest(case)) and case.size:
        for axis in sorted(range(len(case.shape)), key=lambda axis: case.shape[axis]):
            if not any(accept(_resized(case, axis, n)) for n in range(1, min(4, case.shape[axis]))):
                passing = 3
                while (size := (passing + case.shape[axis]) // 2) > passing:
                    passing = passing if accept(_resized(case, axis, size)) else size
    for name, value in _SIMPLEST.items():
        if getattr(case, name) != "none":
            accept(case.but(**{name: value}))
    return case


def _smallest(case: Case) -> Iterator[Case]:
    for count, width in ((1, 2), (1, 4), (2, 2), (2, 4)):
        if count * width < case.size:
            yield from sorted(forms(case, count, width), key=lambda form: len(form.shape))


def _resized(case: Case, axis: int, size: int) -> Case:
    resized = case.but(shape=(*case.shape[:axis], size, *case.shape[axis + 1 :]))
    one_each = case.op == "group_norm" and case.num_groups == case.shape[axis] > 4
    return resized.but(num_groups=size) if one_each and not is_valid(resized) else resized
