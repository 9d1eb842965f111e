"""Seeing an array as a matrix with one row for each group, or in the view of its groups."""

from math import prod
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from normspec.cases.case import Case
from normspec.cases.geometry import groups_of
from normspec_adapters.operators import SLOTS
from normspec_reference.groups import Groups
from normspec_reference.view import gather, spread

Array: TypeAlias = NDArray[Any]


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
    """One of a call's arrays, shaped to broadcast against the view of its groups."""
    per_element = SLOTS[name].per == "element"
    return array.reshape(groups.shape) if per_element else spread(np, array, groups)


def from_view(name: str, view: Array, case: Case) -> Array:
    """The inverse of `to_view`."""
    per_element = SLOTS[name].per == "element"
    return view.reshape(case.shape) if per_element else gather(np, view, groups_of(case))


def along(axis: int, positions: Array) -> Any:
    """An index of these positions along one axis."""
    return (*[slice(None)] * axis, positions)


def bits(array: Array) -> Array:
    """The array as integers, which compare exactly and, beside 16-bit floats, copy quickly."""
    return array.view(f"u{array.itemsize}")


def leaves_one_value(case: Case, mask: Array) -> bool:
    """Whether the mask leaves some group with exactly one real value."""
    return bool((Matrix(case).from_array(mask).sum(1) == 1).any())
