"""The reference calls that have a fit's groups and parameters."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np

from normspec.layers.blocks import Blocks
from normspec.layers.probe import Values
from normspec_adapters.arrays.library import Shape

_BY_CHANNEL = {"training": True, "momentum": 0}


@dataclass(frozen=True)
class Call:
    """A reference function and its keywords but for ε."""

    op: str
    keywords: dict[str, Any]
    axes: Shape | None
    """The axes of x along which its parameters lie, or None if they must be applied after it."""
    x: str = "x"
    suffix: str = ""
    running: str = "None, None"

    def __str__(self) -> str:
        shown = (f"{k}={v}" for k, v in self.keywords.items() if k not in _BY_CHANNEL)
        return f"{self.op} with {', '.join(shown)}"

    def size(self, shape: Shape) -> Shape:
        """The shape of its parameters."""
        return tuple(shape[axis] for axis in self.axes or ())

    def parameter(self, values: Values, shape: Shape) -> Values:
        """Values that broadcast to x, in the shape that the call wants."""
        if self.axes is None:
            return values
        spread = [size if axis in self.axes else 1 for axis, size in enumerate(shape)]
        return np.broadcast_to(values, spread).reshape(self.size(shape)).copy()

    def source(self, eps: float, *, weight: bool, bias: bool) -> str:
        """The call as Python."""
        passes_weight = weight and self.axes is not None
        passes_bias = bias and self.axes is not None and self.op != "rms_norm"
        arguments = [self.x, "weight" if passes_weight else "None"]
        arguments += ["bias" if passes_bias else "None"] * (self.op != "rms_norm")
        arguments += [self.running] * (self.op == "batch_norm")
        arguments += [f"{name}={value}" for name, value in self.keywords.items()]
        after = " * weight" * (weight > passes_weight) + " + bias" * (bias > passes_bias)
        return f"{self.op}({', '.join(arguments)}, eps={eps:.8g}){self.suffix}{after}"


def matching_calls(
    blocks: Blocks, centred: bool, varying: set[int], sizes: list[Shape]
) -> list[Call]:
    """The calls whose parameters can vary along the axes `varying`, the most natural first."""
    shape = blocks.shape
    calls = [call for call in _calls(blocks, centred) if varying <= set(call.axes or ())]
    if not varying:  # Axis 0 passes for the channels only if parameters lie along it.
        calls = [call for call in calls if call.keywords.get("channel_axis") != 0]

    def oddness(call: Call) -> tuple[bool, int, bool]:
        size = call.size(shape)
        spans_batch = call.op == "batch_norm" and blocks.extents[0] > 1
        return size not in sizes, prod(size) if varying else 0, not spans_batch

    return sorted(calls, key=oddness) or [_roundabout(blocks, centred, varying)]


def inference_call(channel: int, channels: int) -> Call:
    """BatchNorm with statistics that leave everything to the weight and bias."""
    keywords = {"channel_axis": channel, **_BY_CHANNEL, "training": False}
    running = f"zeros({channels}), ones({channels})"
    return Call("batch_norm", keywords, (channel,), suffix="[0]", running=running)


def _calls(blocks: Blocks, centred: bool) -> Iterator[Call]:
    shape, extents, rank = blocks.shape, blocks.extents, len(blocks.shape)
    if all(k in (1, size) for size, k in zip(shape, extents, strict=True)):
        axes = tuple(axis for axis in range(rank) if extents[axis] > 1)
        # From the end where they are the last axes, which holds for x of any rank.
        written = tuple(a - rank for a in axes) if axes[0] + len(axes) == rank else axes
        yield Call("layer_norm" if centred else "rms_norm", {"axes": written}, axes)
    for channel in range(rank if centred and rank > 1 else 0):
        k, where = extents[channel], {"channel_axis": -1 if channel == rank - 1 > 1 else channel}
        others = [axis for axis in range(rank) if axis != channel]
        if channel and extents[0] == 1 and all(extents[a] == shape[a] for a in others[1:]):
            if k == 1 and rank > 2:
                yield Call("instance_norm", where, (channel,))
            yield Call("group_norm", {"num_groups": shape[channel] // k, **where}, (channel,))
        if k == 1 and all(extents[axis] == shape[axis] for axis in others):
            yield Call("batch_norm", where | _BY_CHANNEL, (channel,), suffix="[0]")


def _roundabout(blocks: Blocks, centred: bool, varying: set[int]) -> Call:
    """A call for a layer with no batch axis, or else one that leaves the parameters outside."""
    for call in _calls(Blocks((1, *blocks.shape), (1, *blocks.extents)), centred):
        axes = tuple(axis - 1 for axis in call.axes or ())
        if call.op == "group_norm" and axes == (0,) and varying <= {0}:
            return replace(call, axes=axes, x="x[None]", suffix="[0]")
    runs = [
        run
        for size, k in zip(blocks.shape, blocks.extents, strict=True)
        for run in ([(size // k, 1), (k, k)] if 1 < k < size else [(size, k)])
    ]
    view = Blocks(*zip(*runs, strict=True))
    call = replace(next(_calls(view, centred)), axes=None)
    if view == blocks:
        return call
    return replace(call, x=f"x.reshape{view.shape}", suffix=".reshape(x.shape)")
