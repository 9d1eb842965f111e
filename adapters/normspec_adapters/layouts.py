"""Ways to lay an array out in memory, as strides and an offset into a flat buffer."""

from functools import lru_cache
from math import prod
from typing import Literal, NamedTuple, get_args

Layout = Literal[
    "contiguous",
    "inset",  # contiguous, with other data before and after it
    "offset",  # the same, starting at an unaligned address
    "transposed",  # the first axis varies fastest
    "channels-last",  # axis 1 varies fastest
    "swapped",  # the first two axes have changed places
    "stepped",  # every other element of the last axis
    "padded",  # the leading part of longer rows
    "narrowed",  # the leading part of a longer axis 1, as one of several fused outputs is
    "sliced",  # every other index of the first axis
    "reversed",  # a negative stride on the last axis
    "broadcast",  # stride 0 on the first axis
    "expanded",  # stride 0 on every axis, as the gradient of a sum has
    "unit-huge",  # contiguous, but each axis of size 1 has a stride past a signed 32-bit integer
    "unit-vast",  # the same, past an unsigned one
    "unit-odd",  # the same, with a stride that is a multiple of no vector's width
    "unit-zero",  # the same, with a stride of 0
]
LAYOUTS: tuple[Layout, ...] = get_args(Layout)
UNIT_STRIDES: dict[Layout, int] = {
    "unit-huge": 2**31,
    "unit-vast": 2**32 + 64,
    "unit-odd": 7,
    "unit-zero": 0,
}
"""No step is ever taken along an axis of size 1, so these take no memory."""

_MARGIN = 64


class Placement(NamedTuple):
    """Where a view's elements lie in a buffer of `size` elements."""

    strides: tuple[int, ...]
    offset: int
    size: int


@lru_cache(maxsize=256)
def place(shape: tuple[int, ...], layout: Layout) -> Placement:
    """Lay out `shape`, leaving a margin at both ends in which stray writes show."""
    rank = len(shape)
    axes, extents, steps = list(range(rank)), list(shape), [1] * rank
    match layout:
        case "transposed":
            axes.reverse()
        case "channels-last":
            axes = axes[:1] + axes[2:] + axes[1:2]
        case "swapped":
            axes[:2] = axes[1::-1]
        case "stepped" | "sliced":
            axis = -1 if layout == "stepped" else 0
            extents[axis] *= 2
            steps[axis] = 2
        case "padded":
            extents[-1] += 3
        case "narrowed":
            extents[min(1, rank - 1)] *= 3
        case "reversed":
            steps[-1] = -1
        case "broadcast":
            steps[0] = 0
        case "expanded":
            steps = [0] * rank
    strides = tuple(
        steps[axis] * prod(extents[inner] for inner in axes[axes.index(axis) + 1 :])
        for axis in range(rank)
    )
    if layout in UNIT_STRIDES:
        both = zip(shape, strides, strict=True)
        strides = tuple(UNIT_STRIDES[layout] if size == 1 else stride for size, stride in both)
    start = {"offset": 1, "reversed": max(shape[-1] - 1, 0)}.get(layout, 0)
    return Placement(strides, _MARGIN + start, max(prod(extents), start) + 2 * _MARGIN)


def guarded(shape: tuple[int, ...]) -> Placement:
    """Contiguous from the start of its buffer, with a margin after it."""
    return Placement(place(shape, "contiguous").strides, 0, prod(shape) + _MARGIN)
