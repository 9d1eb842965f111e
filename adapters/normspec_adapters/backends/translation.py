"""Turning normspec's arguments into a framework's, and declining those that have no equivalent.

Nothing here wraps an axis around or raises on one that is invalid: whether invalid arguments are
refused is for the framework to show.
"""

from collections.abc import Callable
from typing import Any

from normspec_adapters.errors import Unsupported


def position(x: Any, axis: int) -> int:
    """Count an axis from the front. One that is out of range stays so."""
    return axis + x.ndim if -x.ndim <= axis < 0 else axis


def trailing(x: Any, axes: tuple[int, ...]) -> tuple[int, ...]:
    """The sizes of `axes`, for a framework that normalises trailing axes only."""
    if [position(x, axis) for axis in axes] != list(range(x.ndim))[-len(axes) :]:
        raise Unsupported("only trailing axes, in order, can be normalised")
    return tuple(x.shape[-len(axes) :])


def require_channels_last(x: Any, channel_axis: int) -> None:
    """Decline any other channel axis."""
    if position(x, channel_axis) != x.ndim - 1:
        raise Unsupported("the channel axis must be the last")


def require_running(mean: Any) -> None:
    """Decline BatchNorm without running statistics."""
    if mean is None:
        raise Unsupported("running statistics are always kept")


def affine(weight: Any, bias: Any) -> bool:
    """Whether there are parameters, for a layer that has either both or neither."""
    if (weight is None) != (bias is None):
        raise Unsupported("weight and bias come only as a pair")
    return weight is not None


def in_order(parameter: Any, axes: list[int]) -> Any:
    """Reorder a parameter that follows `axes` so that it follows them in ascending order."""
    if parameter is None or parameter.ndim != len(axes):
        return parameter
    return parameter.transpose(sorted(range(len(axes)), key=axes.__getitem__))


def channels_last(layer: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Make a default-ε probe whose two values lie in one channel of a channels-last layer."""
    return lambda x: layer(x.reshape(1, 2, 1)).reshape(x.shape)
