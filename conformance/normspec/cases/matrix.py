"""Seeing an array as a matrix with one row for each group, or in the view of its groups."""

from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from normspec.cases.case import Case
from normspec.cases.geometry import extent, groups_of, shape_of
from normspec_adapters.operators import SLOTS
from normspec_reference.groups import Groups
from normspec_reference.view import gather, spread

type Array = NDArray[Any]


class Matrix:
    """Converts between arrays of a case's shape and matrices of its groups."""

    def __init__(self, case: Case, *, by_parameter: bool = False) -> None:
        """With `by_parameter`, a row holds the elements that share one weight instead."""
        self.groups = groups = groups_of(case)
        along = sorted(groups.shared_axes if by_parameter else groups.axes)
        across = [axis for axis in range(len(groups.shape)) if axis not in along]
        self.shape = prod(groups.shape[a] for a in across), prod(groups.shape[a] for a in along)
        self._array_shape, self._order = case.shape, across + along

    def from_array(self, array: Array) -> Array:
        return array.reshape(self.groups.shape).transpose(self._order).reshape(self.shape)

    def to_array(self, matrix: Array) -> Array:
        sorted_view = matrix.reshape([self.groups.shape[axis] for axis in self._order])
        back = [self._order.index(axis) for axis in range(len(self._order))]
        return sorted_view.transpose(back).reshape(self._array_shape)


def to_view(name: str, array: Array, groups: Groups) -> Array:
    """One of a call's arrays, shaped to broadcast against the view of its groups.

    One with values for shares has an axis more, for the blocks of a group.
    """
    match SLOTS[name].per:
        case "parameter":
            return spread(np, array, groups)  # type: ignore[no-any-return]
        case "modulation":
            return array.reshape(groups.view_of(array.shape))
        case "element":
            return array.reshape(groups.shape)
    if array.ndim == 0:
        return array.reshape((1,) * (len(groups.shape) + 1))
    kept = (1 if axis in groups.axes else size for axis, size in enumerate(groups.shape))
    return array.reshape(*kept, *array.shape[1:])


def from_view(name: str, view: Array, case: Case) -> Array:
    """The inverse of `to_view`."""
    if SLOTS[name].per == "parameter":
        return gather(np, view, groups_of(case))  # type: ignore[no-any-return]
    if SLOTS[name].per == "share" and view.size != 1:
        return view.reshape(extent(case)[0], view.shape[-1])
    if SLOTS[name].per == "modulation":
        at = case.channel_axis % len(case.shape)
        merged = (*view.shape[:at], prod(view.shape[at : at + 2]), *view.shape[at + 2 :])
        return view.reshape(merged) if case.divided else view
    return view.reshape(shape_of(case, name))


def along(axis: int, positions: Array) -> Any:
    """An index of these positions along one axis."""
    return (*[slice(None)] * axis, positions)


def bits(array: Array) -> Array:
    """The array as integers, which compare exactly and, beside 16-bit floats, copy quickly."""
    return array.view(f"u{array.itemsize}")


def leaves_one_value(case: Case, mask: Array) -> bool:
    """Whether the mask leaves some group with exactly one real value."""
    return bool((Matrix(case).from_array(mask).sum(1) == 1).any())
