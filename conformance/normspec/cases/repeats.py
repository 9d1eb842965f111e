"""Large cases made of a few distinct groups, whose exact values and bounds are computed once."""

import numpy as np

from normspec.cases.case import Case
from normspec.cases.geometry import extent, groups_of, kept_axes, with_view
from normspec.cases.matrix import Array, along, bits, from_view, to_view

_PERIODS = (509, 127, 31, 7)
"""Primes, so that an index that wraps, or is out by a block, finds another group."""
_SHORT_PERIOD = 3
_ELEMENTS = 4096
"""Distinct elements, up to which a longer period costs next to nothing."""


class Repeats:
    """Which of its distinct groups each group of a case is a copy of."""

    def __init__(self, case: Case, apart: dict[int, Array]) -> None:
        """`apart` lists, for an axis of the view, positions that differ from all the others."""
        self.groups = groups = groups_of(case)
        self._index: dict[int, Array] = {}
        self.apart = dict(apart)
        """The same, as positions among the distinct groups."""
        shape, period = list(groups.shape), _period(extent(case)[1])
        for axis in sorted(kept_axes(groups), key=lambda axis: -shape[axis]):
            if shape[axis] > period + 2:
                index = np.arange(shape[axis]) % period
                if axis in apart:
                    index[apart[axis]] = period + np.arange(len(apart[axis])) % 2
                    # Number them again, in case some group is left with no copy.
                    used = np.bincount(index) > 0
                    index = (used.cumsum() - 1)[index]
                    self.apart[axis] = np.arange(used[:period].sum(), used.sum())
                self._index[axis], shape[axis] = index, int(index.max()) + 1
            period = _SHORT_PERIOD
        self._case, self.distinct = case, with_view(case, tuple(shape))
        self._first = {axis: _one_of_each(index) for axis, index in self._index.items()}

    def expand(self, name: str, array: Array) -> Array:
        """The whole of an array, from its distinct part."""
        view = _take(to_view(name, array, groups_of(self.distinct)), self._index)
        return np.asarray(from_view(name, view, self._case), order="C")

    def fold(self, arrays: dict[str, Array]) -> dict[str, Array] | None:
        """The distinct part of each array, or None if some copies differ, even in one bit."""
        folded = {}
        for name, array in arrays.items():
            view = to_view(name, array, self.groups)
            part = _take(view, self._first, picking=True)
            if not np.array_equal(bits(_take(part, self._index)), bits(view)):
                return None
            folded[name] = from_view(name, part, self.distinct)
        return folded

    def locate(self, name: str, part: Array, at: tuple[int, ...]) -> tuple[int, ...]:
        """The first copy, in the whole of an array, of an element of its distinct `part`."""
        marked = np.zeros(part.shape, bool)
        marked[at] = True
        whole = self.expand(name, marked)
        return tuple(map(int, np.unravel_index(whole.argmax(), whole.shape)))

    def copies(self) -> dict[int, Array]:
        """For each axis of the view that repeats, how often each distinct position occurs."""
        rank = len(self.groups.shape)
        return {
            axis: np.bincount(index).reshape([-1 if each == axis else 1 for each in range(rank)])
            for axis, index in self._index.items()
        }


def distinct_elements(elements: Array, groups: Array) -> Array:
    """About how many elements are distinct, in cases of so many elements and groups."""
    distinct: Array = np.maximum(elements * np.minimum(2 * _PERIODS[-1] / groups, 1), _ELEMENTS)
    return np.minimum(distinct, elements)


def _one_of_each(index: Array) -> Array:
    positions = np.zeros(index.max() + 1, int)
    positions[index] = np.arange(len(index))
    return positions


def _period(width: int) -> int:
    return next((period for period in _PERIODS if period * width <= _ELEMENTS), _PERIODS[-1])


def _take(view: Array, indices: dict[int, Array], *, picking: bool = False) -> Array:
    """Index each of those axes along which the view varies."""
    taken = bits(view)
    # Inner axes are slow to copy along, so they are dealt with while the array is small.
    for axis in sorted(indices, reverse=not picking):
        if view.shape[axis] > 1:
            whole = taken.flags.c_contiguous or not picking  # or `take` would first copy it all
            at = indices[axis]
            taken = taken.take(at, axis) if whole else taken[along(axis, at)]
    return taken.view(view.dtype)
