"""The structure of one case: everything but the values, which follow from it."""

from math import prod
from typing import Any, Literal, Self

import msgspec

from normspec_adapters.layouts import Layout

Copied = Literal["broadcast-copy", "expanded-copy"]
"""Contiguous, with the repeating values of a layout that has a stride of 0."""

Data = Literal[
    "normal",  # each group has its own mean and deviation, of like size
    "peaks",  # two values outweigh all others, so that skipping either shows in any length
    "ramp",  # rising along the group, so that its blocks have different means
    "landmarks",  # peaks and ramps in turn
    "zeros",
    "non-finite",  # normal, but with a NaN or an infinity in some groups
    "offset",  # a mean of `offset` deviations
    "constant",  # one value a group
    "flicker",  # constant, but for one element that differs by one part in `offset`
    "spiky",  # a few large values among small ones
    "extremes",  # nearly the same size throughout, in both signs
    "mixed",  # groups of very different sizes side by side, zero ones among them
    "medley",  # each group of the next family in turn, starting from number `offset`
]
Parameter = Literal["none", "neutral", "random", "wild"]
Mask = Literal["none", "all", "random", "lengths", "leading", "one", "empty-group", "nothing"]
Padding = Literal["large", "zero", "nan", "inf"]
Upstream = Literal["none", "random", "aligned", "sparse", "large"]


class Case(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A recipe for one call. Fields that `op` has no use for keep their defaults."""

    op: str
    dtype: str
    shape: tuple[int, ...]
    axes: tuple[int, ...] = (-1,)
    channel_axis: int = 1
    num_groups: int = 1
    eps: float = 1e-5
    training: bool = True
    momentum: float = 0.25
    running: Parameter = "random"
    weight: Parameter = "random"
    bias: Parameter = "random"
    wide_parameters: bool = False
    """float32 parameters and running statistics beside 16-bit x."""
    data: Data = "normal"
    scale: float = 4.0
    offset: float = 0.0
    mask: Mask = "none"
    padding: Padding = "large"
    dy: Upstream = "none"
    """The kind of upstream gradient. With one, the case calls the backward function."""
    x_layout: Layout | Copied = "contiguous"
    dy_layout: Layout | Copied = "contiguous"
    parameter_layout: Layout | Copied = "contiguous"
    mask_layout: Layout | Copied = "contiguous"
    seed: int = 0

    @property
    def function(self) -> str:
        """The name of the public function that the case calls."""
        return self.op if self.dy == "none" else f"{self.op}_backward"

    @property
    def over_axes(self) -> bool:
        """Whether the operator takes `axes`, rather than a channel axis."""
        return self.op in ("layer_norm", "rms_norm")

    @property
    def inference(self) -> bool:
        return self.op == "batch_norm" and not self.training

    @property
    def narrow(self) -> bool:
        """Whether x has 16 bits."""
        return self.dtype.endswith("16")

    @property
    def parameter_dtype(self) -> str:
        return "float32" if self.wide_parameters else self.dtype

    @property
    def size(self) -> int:
        return prod(self.shape)

    def unusual(self) -> dict[str, Any]:
        """The fields that differ from their defaults."""
        named = ((field, getattr(self, field.name)) for field in msgspec.structs.fields(self))
        return {field.name: value for field, value in named if value != field.default}

    def compacted(self, array: str) -> Self:
        """This case with x, dy, the mask or each parameter made contiguous, and the same values."""
        layout = getattr(self, f"{array}_layout").removesuffix("-copy")
        repeats = layout in ("broadcast", "expanded")
        return self.but(**{f"{array}_layout": f"{layout}-copy" if repeats else "contiguous"})

    def but(self, **changes: object) -> Self:
        """This case with some fields changed."""
        return msgspec.structs.replace(self, **changes)


USUAL = Case("", "", ())
"""Holds each field's default."""
NEUTRAL = {"weight": "neutral", "bias": "neutral"}
"""Fields for parameters that change nothing."""
