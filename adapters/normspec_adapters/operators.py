"""The five operators and their arrays, as data. Their signatures and gradients follow from it."""

from collections.abc import Callable
from functools import cache, partial
from typing import Literal, NamedTuple

from normspec_reference import groups
from normspec_reference.store import EIGHT_BITS

DTYPES = ("float16", "bfloat16", "float32", "float64")
OUT_DTYPES = (*DTYPES, *EIGHT_BITS)

FEATURES = frozenset({"axes", "channel_axis", "mask"})
"""Keywords of the plain signatures that a backend's function may leave out, and so not have."""
STAGES = ("residual", "scale", "shift", "activation", "gate")
"""The keywords of a fused kernel, which its backward takes too."""
STORE = ("out_dtype", "y_scale", "out")
"""Those that only its forward takes."""
SAVED = ("mean", "rstd", "sum", "y")
"""The forward's outputs that a backward can ask for."""
STRUCTURAL = ("axes", "channel_axis", "num_groups", "training", "wanted", "activation", "out_dtype")
"""Keywords that a compiler must know the values of."""


class Slot(NamedTuple):
    """One array of a call."""

    name: str
    per: Literal["element", "parameter", "modulation", "group", "share"]
    """What it has one value for. A share is the whole call, a group, or a block of a group."""
    dtype: Literal["x", "parameter", "residual", "y", "bool", "any"]
    """Whose dtype it has. A backend may return "any" in a float dtype of its choice."""
    needs: str = ""
    """The field of a case that says whether it is None."""
    subject: str = ""
    """For an output, what clauses speak of it as."""
    gradient: str = ""
    """For an input, the output of the backward that holds its gradient."""


SLOTS = {
    slot.name: slot
    for slot in (
        Slot("x", "element", "x", gradient="dx"),
        Slot("dy", "element", "x", needs="dy"),
        Slot("mask", "element", "bool", needs="mask"),
        Slot("weight", "parameter", "parameter", needs="weight", gradient="dweight"),
        Slot("bias", "parameter", "parameter", needs="bias", gradient="dbias"),
        Slot("running_mean", "parameter", "parameter", needs="running", subject="running"),
        Slot("running_var", "parameter", "parameter", needs="running", subject="running"),
        Slot("residual", "element", "residual", needs="residual", gradient="dresidual"),
        Slot("dsum", "element", "residual", needs="dsum"),
        Slot("scale", "modulation", "x", needs="adaptive_scale", gradient="dscale"),
        Slot("shift", "modulation", "x", needs="adaptive_shift", gradient="dshift"),
        Slot("gate", "element", "x", needs="gate", gradient="dgate"),
        Slot("out", "element", "y", needs="out"),
        Slot("y", "element", "y", subject="y"),
        Slot("sum", "element", "residual", subject="sum"),
        Slot("mean", "group", "any", subject="statistics"),
        Slot("rstd", "group", "any", subject="statistics"),
        Slot("y_scale", "share", "any", subject="y_scale"),
        Slot("amax", "share", "any", subject="amax"),
        Slot("dx", "element", "x", subject="dx"),
        Slot("dweight", "parameter", "parameter", needs="weight", subject="parameters"),
        Slot("dbias", "parameter", "parameter", needs="bias", subject="parameters"),
        Slot("dresidual", "element", "residual", subject="dx"),
        Slot("dscale", "modulation", "x", subject="stages"),
        Slot("dshift", "modulation", "x", subject="stages"),
        Slot("dgate", "element", "x", subject="stages"),
    )
}
RUNNING = tuple(name for name, slot in SLOTS.items() if slot.subject == "running")
WITH_RUNNING = (*RUNNING, "training", "momentum")
STATE = "state"
"""What else a layer keeps between steps. It is handed back as it came, and is not judged."""


class Signature(NamedTuple):
    """The names of a function's positional arrays, keywords and outputs."""

    arrays: tuple[str, ...]
    keywords: tuple[str, ...]
    outputs: tuple[str, ...]

    @property
    def inputs(self) -> tuple[str, ...]:
        """Every array that it takes, by position or by keyword."""
        return (*self.arrays, *(name for name in self.keywords if name in SLOTS))

    def __str__(self) -> str:
        keywords = (f"{name}=None" if name in SLOTS else name for name in self.keywords)
        return f"({', '.join((*self.arrays, '*', *keywords))})"


class Operator(NamedTuple):
    """All that tells one operator from another."""

    forward: Signature
    grouping: Callable[..., groups.Groups]
    """Takes the shape of x and the values of `grouped_by`."""
    grouped_by: tuple[str, ...]
    centred: bool = True
    pools_batch: bool = False
    """Whether a group spans the batch, whatever the keywords."""
    least_rank: int = 2
    may_refuse_one_value: bool = False
    """Whether the convention `one_value` concerns it."""
    borrows: tuple[str, ...] = ()
    """Arguments of other operators that a backend may add to it, as keywords."""

    @property
    def backward(self) -> Signature:
        arrays, keywords, _ = self.forward
        return Signature(
            ("dy", *(name for name in arrays if name != "bias")),
            tuple(name for name in keywords if name != "momentum"),
            tuple(SLOTS[name].gradient for name in arrays if SLOTS[name].gradient),
        )

    def optional(self, *, backward: bool) -> tuple[str, ...]:
        """The keywords that a backend may add to the plain signature."""
        if not backward:
            return (*self.borrows, *STAGES, *STORE)
        borrowed = (name for name in self.borrows if name not in ("bias", "momentum"))
        saved = (name for name in SAVED if self.centred or name != "mean")
        return (*borrowed, "bias", *STAGES, "dsum", *saved)

    def takes(self, name: str) -> bool:
        """Whether its forward has this array or keyword."""
        return name in self.forward.arrays or name in self.forward.keywords


_AFFINE = ("x", "weight", "bias")
OPERATORS = {
    "layer_norm": Operator(
        Signature(_AFFINE, ("axes", "eps", "mask"), ("y",)),
        groups.layer_groups,
        grouped_by=("axes", "per_head"),
        least_rank=1,
    ),
    "rms_norm": Operator(
        Signature(("x", "weight"), ("axes", "eps", "mask"), ("y",)),
        partial(groups.layer_groups, centred=False),
        grouped_by=("axes", "per_head"),
        centred=False,
        borrows=("bias",),
        least_rank=1,
    ),
    "batch_norm": Operator(
        Signature(
            (*_AFFINE, *RUNNING),
            ("channel_axis", "training", "momentum", "eps", "mask"),
            ("y", *RUNNING),
        ),
        groups.batch_groups,
        grouped_by=("channel_axis",),
        pools_batch=True,
        may_refuse_one_value=True,
    ),
    "group_norm": Operator(
        Signature(_AFFINE, ("num_groups", "eps", "channel_axis", "mask"), ("y",)),
        groups.channel_groups,
        grouped_by=("channel_axis", "num_groups"),
    ),
    "instance_norm": Operator(
        Signature(_AFFINE, ("eps", "channel_axis", "mask"), ("y",)),
        groups.instance_groups,
        grouped_by=("channel_axis",),
        least_rank=3,
        borrows=WITH_RUNNING,
        may_refuse_one_value=True,
    ),
}
OPS = tuple(OPERATORS)
SIGNATURES = {op: operator.forward for op, operator in OPERATORS.items()} | {
    f"{op}_backward": operator.backward for op, operator in OPERATORS.items()
}


@cache
def operator_with(op: str, keywords: tuple[str, ...]) -> Operator:
    """An operator whose forward has those of these optional keywords that it can have."""
    operator = OPERATORS[op]
    added = tuple(name for name in operator.optional(backward=False) if name in keywords)
    arrays, plain, outputs = operator.forward
    running = (name for name in added if name in RUNNING)
    return operator._replace(forward=Signature(arrays, (*plain, *added), (*outputs, *running)))


@cache
def signature_with(function: str, keywords: tuple[str, ...]) -> Signature:
    """The signature of a function that has these optional keywords."""
    op = function.removesuffix("_backward")
    forward = operator_with(op, keywords).forward
    if function == op:
        return forward
    arrays, plain, _ = SIGNATURES[function]
    added = (name for name in OPERATORS[op].optional(backward=True) if name in keywords)
    gradients = filter(None, (SLOTS[name].gradient for name in forward.inputs))
    return Signature(arrays, (*plain, *added), tuple(gradients))
