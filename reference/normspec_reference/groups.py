"""Which elements form a group, and where the parameters attach: all that tells operators apart."""

from collections.abc import Sequence
from operator import index
from typing import NamedTuple

type Shape = tuple[int, ...]


class Groups(NamedTuple):
    """A split of x into groups."""

    shape: Shape
    """x is viewed in this shape: its own, except that GroupNorm splits the channel axis in two."""
    axes: Shape
    """The axes of that view which one group spans."""
    parameter_axes: Shape
    """The axes of that view along which weight and bias vary, in their order."""
    parameter_shape: Shape
    """The shape in which the caller gives weight and bias."""
    centred: bool = True
    """Whether the mean is taken."""

    @property
    def shared_axes(self) -> Shape:
        """The axes of the view along which one weight serves every element."""
        return _other_axes(self.shape, *self.parameter_axes)

    def view_of(self, shape: Shape) -> Shape:
        """The shape in the view of an array that has x's rank, and broadcasts to x."""
        if len(shape) == len(self.shape):
            return shape
        at = self.parameter_axes[0]
        split = (1, 1) if shape[at] == 1 else self.shape[at : at + 2]
        return (*shape[:at], *split, *shape[at + 1 :])


def layer_groups(
    shape: Shape, axes: Sequence[int], heads: bool = False, *, centred: bool = True
) -> Groups:
    """A group spans `axes`. So do the parameters, and with `heads` the axis before them too."""
    if not isinstance(axes, Sequence) or not axes:
        raise ValueError(f"axes must be a non-empty tuple, such as (-1,), not {axes!r}")
    spanned = tuple(_axis(axis, shape, "axis") for axis in axes)
    if len(set(spanned)) < len(spanned):
        raise ValueError(f"axes={tuple(axes)} repeats an axis of x {shape}; list each axis once")
    along = (spanned[0] - 1, *spanned) if heads else spanned
    if heads and along != tuple(range(len(shape)))[-len(along) :]:
        raise ValueError(f"a weight for each head needs the last axes of x {shape}, not {axes}")
    return Groups(shape, spanned, along, tuple(shape[axis] for axis in along), centred)


def batch_groups(shape: Shape, channel_axis: int) -> Groups:
    """A group is one channel of the whole batch."""
    _require_rank(shape, 2, "batch_norm")
    channel = _axis(channel_axis, shape, "channel_axis")
    return Groups(shape, _other_axes(shape, channel), (channel,), (shape[channel],))


def instance_groups(shape: Shape, channel_axis: int) -> Groups:
    """A group is one channel of one example."""
    _require_rank(shape, 3, "instance_norm")
    channel = _channel_beside_batch(channel_axis, shape)
    return Groups(shape, _other_axes(shape, 0, channel), (channel,), (shape[channel],))


def channel_groups(shape: Shape, channel_axis: int, num_groups: int) -> Groups:
    """A group is a run of adjacent channels of one example."""
    _require_rank(shape, 2, "group_norm")
    channel = _channel_beside_batch(channel_axis, shape)
    channels = shape[channel]
    if index(num_groups) < 1 or channels % num_groups:
        raise ValueError(
            f"num_groups must be a positive divisor of the {channels} channels, not {num_groups}"
        )
    view = (*shape[:channel], num_groups, channels // num_groups, *shape[channel + 1 :])
    return Groups(view, _other_axes(view, 0, channel), (channel, channel + 1), (channels,))


def _other_axes(shape: Shape, *kept: int) -> Shape:
    return tuple(axis for axis in range(len(shape)) if axis not in kept)


def _axis(axis: int, shape: Shape, name: str) -> int:
    rank = len(shape)
    if not -rank <= index(axis) < rank:
        raise ValueError(f"{name} {axis} is out of range for x {shape}; use {-rank} to {rank - 1}")
    return index(axis) % rank


def _channel_beside_batch(channel_axis: int, shape: Shape) -> int:
    channel = _axis(channel_axis, shape, "channel_axis")
    if channel == 0:
        raise ValueError("axis 0 is the batch, so channel_axis must name another axis, such as 1")
    return channel


def _require_rank(shape: Shape, least: int, operator: str) -> None:
    if len(shape) < least:
        raise ValueError(f"{operator} needs x with at least {least} axes, not {shape}; add an axis")
