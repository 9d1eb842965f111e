"""The structure of one case: everything but the values, which follow from it."""

from functools import cache
from math import prod
from operator import attrgetter
from typing import Any, Literal, Self

import msgspec

from normspec_adapters.layouts import Layout
from normspec_adapters.operators import OPERATORS, SIGNATURES, SLOTS, Operator, Signature

Copied = Literal["broadcast-copy", "expanded-copy"]
"""Contiguous, with the repeating values of a layout that has a stride of 0."""

Data = Literal[
    "normal",  # each group has its own mean and deviation, of like size
    "sparse",  # so few values matter that skipping any one of them shows, in any length
    "peaks",  # the last value and one more outweigh all others
    "ramp",  # rising along the group, so that its blocks have different means
    "uneven",  # peaks and ramps in turn
    "zeros",
    "non-finite",  # normal, but with a NaN or an infinity in some groups
    "offset",  # a mean of `offset` deviations
    "constant",  # one value a group
    "almost-constant",  # but for one element that differs by one part in `offset`
    "spiky",  # a few large values among small ones
    "extremes",  # nearly the same size throughout, in both signs
    "mixed",  # groups of very different sizes side by side, zero ones among them
    "assorted",  # each group from the next distribution in turn, starting from number `offset`
]
_RENAMED = {
    "landmarks": "uneven",
    "flicker": "almost-constant",
    "medley": "assorted",
}
Parameter = Literal[
    "none",
    "neutral",  # changes nothing
    "random",
    "part-neutral",  # random, but for a few entries at which the bound is at its tightest
    "wild",  # zero, tiny, large and negative entries
]
Mask = Literal["none", "all", "random", "lengths", "leading", "one", "empty-group", "nothing"]
Padding = Literal["large", "zero", "nan", "inf"]
Upstream = Literal[
    "none",
    "random",
    "aligned",  # its sums do not cancel
    "large",  # the same, as under loss scaling
    "sparse",  # a few terms of each sum outweigh the rest
    "spread",  # the same, with other positions for each entry of dweight and dbias
]
Step = Literal[
    "overwrite",  # every array gets new values in place
    "overwrite-inputs",
    "overwrite-parameters",
    "new-arrays",  # of the same shapes, and with another ε
    "switch-mode",  # from training to inference, or back
]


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
    data: Data | Literal["landmarks", "flicker", "medley"] = "normal"
    """The last three are other names for some of the rest, which stored recipes may have."""
    scale: float = 4.0
    offset: float = 0.0
    mask: Mask = "none"
    padding: Padding = "large"
    dy: Upstream = "none"
    """The kind of upstream gradient. With one, the case calls the backward function."""
    x_layout: Layout | Copied = "contiguous"
    dy_layout: Layout | Copied = "contiguous"
    parameter_layout: Layout | Copied = "contiguous"
    """That of the weight, and of the next two unless they have their own."""
    bias_layout: Layout | Copied | Literal[""] = ""
    running_layout: Layout | Copied | Literal[""] = ""
    mask_layout: Layout | Copied = "contiguous"
    repeats: bool = False
    """Whether a large case is made of a few distinct groups, which is far cheaper to judge."""
    steps: tuple[Step, ...] = ()
    """The calls that follow the first."""
    seed: int = 0
    frozen: tuple[Literal["x", "weight", "bias"], ...] = ()
    """The inputs that need no gradient. Only a backward by autodiff can be told so."""

    def __post_init__(self) -> None:
        if self.data in _RENAMED:
            msgspec.structs.force_setattr(self, "data", _RENAMED[self.data])

    @property
    def operator(self) -> Operator:
        return OPERATORS[self.op]

    @property
    def backward(self) -> bool:
        return self.dy != "none"

    @property
    def function(self) -> str:
        """The name of the public function that the case calls."""
        return f"{self.op}_backward" if self.backward else self.op

    @property
    def signature(self) -> Signature:
        return SIGNATURES[self.function]

    @property
    def over_axes(self) -> bool:
        """Whether the operator takes `axes`, rather than a channel axis."""
        return "axes" in self.operator.grouped_by

    @property
    def divided(self) -> bool:
        """Whether the operator divides its channels into `num_groups`."""
        return "num_groups" in self.operator.grouped_by

    @property
    def inference(self) -> bool:
        return not self.training and self.operator.takes("training")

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

    @property
    def inputs(self) -> tuple[str, ...]:
        """The arrays that the call is given; the rest are None."""
        return _present(self.op, *_OPTIONAL(self))[0]

    @property
    def outputs(self) -> tuple[str, ...]:
        """The arrays that it must return: nothing is returned for an absent parameter."""
        return _present(self.op, *_OPTIONAL(self))[1]

    @property
    def differentiable(self) -> tuple[str, ...]:
        """The forward's arrays whose gradients are among the outputs."""
        outputs = self.outputs
        return tuple(n for n in self.operator.forward.arrays if SLOTS[n].gradient in outputs)

    @property
    def wanted(self) -> tuple[str, ...]:
        """Those of them that need a gradient: all, if none would be left."""
        every = self.differentiable
        return tuple(name for name in every if name not in self.frozen) or every

    @property
    def options(self) -> dict[str, Any]:
        """The keywords of the call that are not arrays."""
        return {name: getattr(self, name) for name in self.signature.keywords if name not in SLOTS}

    def dtype_of(self, name: str) -> str:
        """The dtype of one of the call's arrays."""
        return {"x": self.dtype, "parameter": self.parameter_dtype}.get(SLOTS[name].dtype, "bool")

    def recipe_layout(self, name: str) -> Any:
        """The layout that an input's values are made for."""
        return getattr(self, f"{SLOTS[name].needs or name}_layout", "") or self.parameter_layout

    def layout(self, name: str) -> Layout:
        """How an input is laid out."""
        layout: Layout = self.recipe_layout(name)
        return "contiguous" if layout.endswith("-copy") else layout

    def unusual(self) -> dict[str, Any]:
        """The fields that differ from their defaults."""
        named = ((field, getattr(self, field.name)) for field in msgspec.structs.fields(self))
        return {field.name: value for field, value in named if value != field.default}

    def but(self, **changes: object) -> Self:
        """This case with some fields changed."""
        return msgspec.structs.replace(self, **changes)


_NEEDED = sorted({slot.needs for slot in SLOTS.values()} - {""})
_OPTIONAL = attrgetter(*_NEEDED)


@cache
def _present(op: str, *kinds: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    absent = {name for name, kind in zip(_NEEDED, kinds, strict=True) if kind == "none"}
    if "dy" not in absent and "weight" in absent:
        absent.add("bias")  # A backward is given no bias, and takes its shape from the weight.
    signature = SIGNATURES[op if "dy" in absent else f"{op}_backward"]
    inputs, outputs = (
        tuple(name for name in names if SLOTS[name].needs not in absent)
        for names in (signature.inputs, signature.outputs)
    )
    return inputs, outputs


USUAL = Case("", "", ())
"""Holds each field's default."""
NEUTRAL = {"weight": "neutral", "bias": "neutral"}
"""Fields for parameters that change nothing."""
