"""The arguments of one call, and the groups into which they split x."""

from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

LAYER, RMS, BATCH, GROUP, INSTANCE = OPERATORS = (
    "layer_norm",
    "rms_norm",
    "batch_norm",
    "group_norm",
    "instance_norm",
)


@dataclass(frozen=True)
class Grouping:
    """A way to lay an array out as a matrix with one group in each row."""

    shape: tuple
    order: tuple
    groups: int
    width: int

    @classmethod
    def by(cls, shape, leading):
        """One group for each position along the leading axes."""
        rest = [axis for axis in range(len(shape)) if axis not in leading]
        groups, width = (prod(shape[axis] for axis in axes) for axes in (leading, rest))
        return cls(shape, (*leading, *rest), groups, width)

    def rows(self, a):
        arranged = a.reshape(self.shape).transpose(self.order)
        return np.ascontiguousarray(arranged).reshape(self.groups, self.width)

    def restore(self, rows):
        arranged = rows.reshape([self.shape[axis] for axis in self.order])
        return arranged.transpose(np.argsort(self.order))


@dataclass(frozen=True)
class Call:
    operator: str
    x: np.ndarray
    eps: float
    weight: np.ndarray | None = None
    bias: np.ndarray | None = None
    dy: np.ndarray | None = None
    mask: np.ndarray | None = None
    running_mean: np.ndarray | None = None
    running_var: np.ndarray | None = None
    axes: tuple = (-1,)
    channel_axis: int = 1
    num_groups: int | None = None
    training: bool = True
    momentum: float = 0.0

    @property
    def parameter_axes(self):
        axes = self.axes if self.operator in (LAYER, RMS) else self.channel_axis
        return normalize_axis_tuple(axes, self.x.ndim)

    @property
    def channels(self):
        return self.x.shape[self.channel_axis]

    @property
    def channels_last(self):
        return self.x.ndim > 2 and self.parameter_axes == (self.x.ndim - 1,)

    @property
    def mixed(self):
        """Whether a parameter or running statistic is wider than x."""
        others = (self.weight, self.bias, self.running_mean)
        return any(a is not None and a.dtype != self.x.dtype for a in others)

    @cached_property
    def grouping(self):
        shape, axes = self.x.shape, self.parameter_axes
        if self.operator in (LAYER, RMS):
            return Grouping.by(shape, [axis for axis in range(len(shape)) if axis not in axes])
        if self.operator == BATCH:
            return Grouping.by(shape, axes)
        if axes == (0,):
            raise ValueError("axis 0 is the batch and cannot hold the channels")
        each = Grouping.by(shape, (0, *axes))
        if self.operator == INSTANCE:
            return each
        if self.num_groups < 1 or self.channels % self.num_groups:
            raise ValueError(f"{self.num_groups} groups do not divide {self.channels} channels")
        run = self.channels // self.num_groups
        return Grouping(shape, each.order, shape[0] * self.num_groups, run * each.width)

    @property
    def groups(self):
        return self.grouping.groups

    @property
    def width(self):
        return self.grouping.width
