"""Making single elements count in a maximum.

amax and a computed scale go by one element of their share. A reduction that skips some part is
right unless the largest magnitude lies there, so a peak puts it in each likely place in turn.
"""

import numpy as np

from normspec.cases.case import Case
from normspec.cases.geometry import extent, groups_of, kept_axes
from normspec.cases.matrix import Array, Matrix, from_view, to_view
from normspec.cases.positions import chosen, edges
from normspec.cases.values import Rng, noise
from normspec_adapters.operators import SLOTS

AT_ENDS = ("last", "-last", "first", "-first")
_FACTORS = {"weight": 4.0, "scale": 1.5, "gate": 4.0}
"""For each array that multiplies h, a value above all its random ones."""
_MODEST = 4
"""A peak in deviations, where more would strain a kernel that shifts by its first element."""


def group_of(rng: Rng, case: Case) -> dict[int, Array]:
    """Where the one group with a peak lies along each axis of the view, if there is one."""
    if _place(case) in ("none", "each"):
        return {}
    groups = groups_of(case)
    return {a: np.array([_position(rng, case, groups.shape[a])]) for a in kept_axes(groups)}


class Peak:
    """The element of a call that has the largest magnitude, or that of each group."""

    def __init__(self, rng: Rng, case: Case, group: dict[int, Array], real: Array | None) -> None:
        """`real` is the mask, with a row for each group."""
        self._rng, self._case, self._groups = rng, case, groups_of(case)
        (count, width), shape = extent(case), self._groups.shape
        self._rows = self._columns = np.zeros(0, int)
        if _place(case) == "each":
            self._rows, self._columns = np.arange(count), chosen(rng, width, count)
        elif _place(case) != "none":
            numbers = np.arange(count).reshape([shape[axis] for axis in group])
            self._rows = numbers[tuple(group.values())].reshape(1)
            row = np.ones(width) if real is None else real[self._rows[0]]
            among = np.flatnonzero(row) if row.any() else np.arange(width)
            self._columns = among[[_position(rng, case, len(among))]]

    def put_in(self, x: Array) -> None:
        """Replace the groups of x that have a peak."""
        case, rows, columns = self._case, self._rows, self._columns
        if not rows.size:
            return
        # The one peak of a call must outdo those that other groups have by their distribution.
        alone = (columns > 0) & (_place(case) != "each")
        height = _MODEST * np.where(alone, x.shape[1] ** 0.5, 1)
        z = noise(self._rng, (len(rows), x.shape[1]), case.dtype) / height[:, None]
        # An activation would take a negative one away.
        negative = case.peak.startswith("-") and case.activation == "none"
        z[np.arange(len(rows)), columns] = -1 if negative else 1
        x[rows] = z * 16 * min(abs(case.scale), 4)

    def keeping(self, name: str, array: Array) -> Array:
        """Another array's random values, changed so that the peak of x is that of y too."""
        case = self._case
        if len(self._rows) != 1 or name not in _FACTORS:
            return array
        if getattr(case, SLOTS[name].needs) not in ("random", "part-neutral"):
            return array
        marked = np.zeros(extent(case), bool)
        marked[self._rows, self._columns] = True
        view = to_view(name, array, self._groups).copy()
        at = np.nonzero(to_view("x", Matrix(case).to_array(marked), self._groups))
        view[tuple(each % size for each, size in zip(at, view.shape, strict=True))] = _FACTORS[name]
        return from_view(name, view, case)


def _place(case: Case) -> str:
    return case.peak.removeprefix("-") if case.size and not case.backward else "none"


def _position(rng: Rng, case: Case, length: int) -> int:
    if _place(case) == "inner":
        return int(rng.choice([rng.choice(edges(length)), rng.integers(length)]))
    return length - 1 if _place(case) == "last" else 0
