"""The structure of one case: everything but the values, which follow from it."""

from functools import cached_property, lru_cache
from math import prod
from operator import attrgetter
from typing import Any, Literal, NamedTuple, Self

import msgspec

from normspec_adapters.layouts import Layout
from normspec_adapters.operators import (
    OPERATORS,
    SLOTS,
    WITH_RUNNING,
    Operator,
    Signature,
    operator_with,
    signature_with,
)
from normspec_reference.store import EIGHT_BITS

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
    "dips",  # the same, with the large values negative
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
Optional = Literal["none", "neutral", "random"]
Residual = Literal[
    "none",
    "neutral",
    "exact",  # x + residual needs no rounding
    "random",
]
Modulation = Literal[
    "example",  # one value for each example and parameter
    "shared",  # one for each parameter
    "element",
]
Scale = Literal[
    "none",
    "neutral",
    "fitting",  # y takes about the whole range
    "clipping",  # much of y saturates
    "coarse",  # much of y is near the least value above 0
]
Peak = Literal[
    "none",
    "last",  # the last element of the last group
    "-last",
    "first",
    "-first",
    "inner",  # anywhere, and often at the edge of a block
    "-inner",
    "each",  # every group has its own, at another position
    "-each",
]
OutDtype = Literal[
    "none", "float16", "bfloat16", "float32", "float64", "float8_e4m3fn", "float8_e5m2", "int8"
]


class Case(
    msgspec.Struct,
    frozen=True,
    forbid_unknown_fields=True,
    omit_defaults=True,
    cache_hash=True,
    dict=True,
):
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
    borrows: tuple[Literal["bias", "running"], ...] = ()
    """Arguments that the function takes although its plain signature lacks them."""
    heads: bool = False
    """Whether the parameters span the axis before `axes` too, where those are the last ones."""
    residual: Residual = "none"
    """With one, `data` is about the sum."""
    wide_residual: bool = False
    dsum: Optional = "none"
    adaptive_scale: Optional = "none"
    adaptive_shift: Optional = "none"
    modulation: Modulation = "example"
    activation: Literal["none", "relu", "silu", "gelu", "gelu_tanh"] = "none"
    gate: Parameter = "none"
    out_dtype: OutDtype = "none"
    y_scale: Scale = "none"
    out: Literal["none", "given"] = "none"
    saved: tuple[Literal["mean", "rstd", "sum", "y"], ...] = ()
    """The outputs of the backend's own forward that its backward is given."""
    residual_layout: Layout | Copied = "contiguous"
    dsum_layout: Layout | Copied = "contiguous"
    adaptive_scale_layout: Layout | Copied = "contiguous"
    adaptive_shift_layout: Layout | Copied = "contiguous"
    gate_layout: Layout | Copied = "contiguous"
    out_layout: Layout = "contiguous"
    peak: Peak = "none"
    """Where the largest magnitude of a forward's result lies, and its sign."""
    x_zeros: bool = False
    """Whether some of its smaller values are exactly 0, as after a ReLU or dropout."""
    dy_zeros: bool = False

    def __post_init__(self) -> None:
        if self.data in _RENAMED:
            msgspec.structs.force_setattr(self, "data", _RENAMED[self.data])

    @property
    def operator(self) -> Operator:
        """With the arguments that it borrows."""
        return operator_with(self.op, self.keywords) if self.borrows else OPERATORS[self.op]

    @property
    def backward(self) -> bool:
        return self.dy != "none"

    @property
    def function(self) -> str:
        """The name of the public function that the case calls."""
        return f"{self.op}_backward" if self.backward else self.op

    @property
    def signature(self) -> Signature:
        return self._parts.signature

    @property
    def keywords(self) -> tuple[str, ...]:
        """The optional keywords that the call uses."""
        return self._parts.keywords

    @property
    def quantised(self) -> bool:
        return self.out_dtype in EIGHT_BITS and not self.backward

    @property
    def fused(self) -> bool:
        """Whether it is more than a plain call with borrowed arguments."""
        return bool(self.saved) or not {*self.keywords} <= {"bias", *WITH_RUNNING}

    @property
    def staged(self) -> bool:
        """Whether more than an addition and the plain operator lies between x and y."""
        later = {"scale", "shift", "activation", "gate"}.intersection(self.keywords)
        return bool(later) or self.dtype_of("y") != self.dtype

    @property
    def per_head(self) -> bool:
        if not self.heads or not self.over_axes or len(self.shape) <= len(self.axes):
            return False
        last = range(-len(self.axes), 0)
        return all(
            axis in (at, at + len(self.shape)) for axis, at in zip(self.axes, last, strict=True)
        )

    @property
    def over_axes(self) -> bool:
        """Whether the operator takes `axes`, rather than a channel axis."""
        return "axes" in OPERATORS[self.op].grouped_by

    @property
    def divided(self) -> bool:
        """Whether the operator divides its channels into `num_groups`."""
        return "num_groups" in OPERATORS[self.op].grouped_by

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
        return self._parts.inputs

    @property
    def outputs(self) -> tuple[str, ...]:
        """The arrays that it must return: nothing is returned for an absent parameter."""
        return self._parts.outputs

    @property
    def further_outputs(self) -> tuple[str, ...]:
        """Those that are judged if it returns them."""
        return self._parts.further

    @cached_property
    def _parts(self) -> "_Parts":
        return _parts(self.op, self.borrows, self.training, _KINDS(self))

    @property
    def differentiable(self) -> tuple[str, ...]:
        """The forward's arrays whose gradients are among the outputs."""
        outputs = (*self.outputs, *self.further_outputs)
        return tuple(name for name, slot in SLOTS.items() if slot.gradient in outputs)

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
        match SLOTS[name].dtype:
            case "parameter":
                return self.parameter_dtype
            case "residual" if self.wide_residual and self.narrow:
                return "float32"
            case "y" if "out_dtype" in self.keywords:
                return self.out_dtype
            case "bool":
                return "bool"
            case "any":
                return "float32"
        return self.dtype

    def recipe_layout(self, name: str) -> Any:
        """The layout that an input's values are made for."""
        own = getattr(self, f"{SLOTS[name].needs or name}_layout", "")
        return own or (self.parameter_layout if SLOTS[name].per == "parameter" else "contiguous")

    def layout(self, name: str) -> Layout:
        """How an input is laid out."""
        layout: Layout = self.recipe_layout(name)
        return "contiguous" if layout.endswith("-copy") else layout

    def unusual(self) -> dict[str, Any]:
        """The fields that differ from their defaults."""
        named = ((field, getattr(self, field.name)) for field in _DECLARED)
        return {field.name: value for field, value in named if value != field.default}

    def but(self, **changes: object) -> Self:
        """This case with some fields changed."""
        return msgspec.structs.replace(self, **changes)


_DECLARED = msgspec.structs.fields(Case)  # Each call of this takes milliseconds.


class _Parts(NamedTuple):
    """What follows from which of a case's arguments are absent."""

    keywords: tuple[str, ...]
    signature: Signature
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    further: tuple[str, ...]


_FIELDS = (
    *sorted({slot.needs for slot in SLOTS.values()} - {""}),
    "activation",
    "out_dtype",
    "y_scale",
)
_KINDS = attrgetter(*_FIELDS)


@lru_cache(maxsize=4096)
def _parts(op: str, borrows: tuple[str, ...], training: bool, values: tuple[str, ...]) -> _Parts:
    kinds = dict(zip(_FIELDS, values, strict=True))
    backward, operator = kinds["dy"] != "none", OPERATORS[op]
    quantised = kinds["out_dtype"] in EIGHT_BITS and not backward
    absent = {name for name, kind in kinds.items() if kind == "none"}
    absent |= {"dsum"} if "residual" in absent else set()
    absent |= set() if quantised or kinds["y_scale"] == "neutral" else {"y_scale"}

    def is_used(keyword: str) -> bool:
        if keyword in ("bias", *WITH_RUNNING):
            return ("bias" if keyword == "bias" else "running") in borrows
        field = keyword if keyword in kinds else SLOTS[keyword].needs
        return bool(field) and field not in absent

    keywords = tuple(filter(is_used, operator.optional(backward=backward)))
    signature = signature_with(f"{op}_backward" if backward else op, keywords)
    inputs = tuple(name for name in signature.inputs if SLOTS[name].needs not in absent)
    further = ["dresidual" if backward else "sum"] * ("residual" in keywords)
    if backward and "weight" in absent:
        further += ["dbias"] * ("bias" in inputs)
        absent.add("bias")  # dbias takes its shape from the weight, unless the bias is given.
    outputs = [name for name in signature.outputs if SLOTS[name].needs not in absent]
    outputs += ["y_scale"] * (quantised and "y_scale" in absent)
    if not backward:
        inference = not training and "training" in signature.keywords
        further += [*(["mean"] * operator.centred + ["rstd"]) * (not inference), "amax"]
    required = tuple(name for name in outputs if name not in further)
    return _Parts(keywords, signature, inputs, required, tuple(further))


USUAL = Case("", "", ())
"""Holds each field's default."""
NEUTRAL = {"weight": "neutral", "bias": "neutral"}
"""Fields for parameters that change nothing."""
