"""Seeing an array as a matrix with one row for each group."""

from normspec.cases.call import Array
from normspec.cases.case import Case
from normspec.cases.geometry import extent, groups_of, kept_axes


class Matrix:
    """Converts between arrays of a case's shape and matrices of its groups."""

    def __init__(self, case: Case) -> None:
        self.groups = groups_of(case)
        self.shape = extent(case)
        self._array_shape = case.shape
        self._order = kept_axes(self.groups) + tuple(sorted(self.groups.axes))

    def from_array(self, array: Array) -> Array:
        return array.reshape(self.groups.shape).transpose(self._order).reshape(self.shape)

    def to_array(self, matrix: Array) -> Array:
        sorted_view = matrix.reshape([self.groups.shape[axis] for axis in self._order])
        back = [self._order.index(axis) for axis in range(len(self._order))]
        return sorted_view.transpose(back).reshape(self._array_shape)


def leaves_one_value(case: Case, mask: Array) -> bool:
    """Whether the mask leaves some group with exactly one real value."""
    return bool((Matrix(case).from_array(mask).sum(1) == 1).any())
