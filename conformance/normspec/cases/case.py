"""The structure of one case: everything but the values, which follow from it."""

from typing import Literal, Self

import msgspec

from normspec_adapters.layouts import Layout

Data = Literal[
    "normal",  # each group has its own mean and deviation, of like size
    "offset",  # a mean of `offset` deviations
    "constant",  # one value a group
    "zeros",
    "spiky",  # a few large values among small ones
    "landmarks",  # nearly all zero, so that skipping any of the rest shows however long the group
    "ramp",  # rising along the group, so that its blocks have different means
    "extremes",  # the same size throughout, in both signs
    "mixed",  # groups of very different sizes side by side, zero and constant ones among them
    "non-finite",  # normal, but with a NaN or an infinity in some groups
]
Parameter = Literal["none", "neutral", "random", "wild"]
Mask = Literal["none", "all", "random", "lengths", "leading", "one", "empty-group", "nothing"]
Padding = Literal["large", "zero", "nan", "inf"]
Upstream = Literal["none", "random", "aligned", "sparse"]


class Case(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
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
    x_layout: Layout = "contiguous"
    dy_layout: Layout = "contiguous"
    parameter_layout: Layout = "contiguous"
    mask_layout: Layout = "contiguous"
    seed: int = 0

    @property
    def function(self) -> str:
        """The name of the public function that the case calls."""
        return self.op if self.dy == "none" else f"{self.op}_backward"

    def but(self, **changes: object) -> Self:
        """This case with some fields changed."""
        return msgspec.structs.replace(self, **changes)
