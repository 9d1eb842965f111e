"""The five operators and their arrays, as data. Their signatures and gradients follow from it."""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

from normspec_reference import groups

DTYPES = ("float16", "bfloat16", "float32", "float64")

FEATURES = frozenset({"axes", "channel_axis", "mask"})
"""Keywords that a backend's function may leave out, and so not have."""
STRUCTURAL = ("axes", "channel_axis", "num_groups", "training", "wanted")
"""Keywords that a compiler must know the values of."""


class Slot(NamedTuple):
    """One array of a call."""

    name: str
    per: Literal["element", "parameter"]
    """What it has one value for."""
    dtype: Literal["x", "parameter", "bool"]
    """Whose dtype it has."""
    needs: str = ""
    """The optional argument without which it is None."""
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
        Slot("y", "element", "x", subject="y"),
        Slot("dx", "element", "x", subject="dx"),
        Slot("dweight", "parameter", "parameter", needs="weight", subject="parameters"),
        Slot("dbias", "parameter", "parameter", needs="bias", subject="parameters"),
    )
}
RUNNING = tuple(name for name, slot in SLOTS.items() if slot.subject == "running")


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

    @property
    def backward(self) -> Signature:
        arrays, keywords, _ = self.forward
        return Signature(
            ("dy", *(name for name in arrays if name != "bias")),
            tuple(name for name in keywords if name != "momentum"),
            tuple(SLOTS[name].gradient for name in arrays if SLOTS[name].gradient),
        )

    def takes(self, name: str) -> bool:
        """Whether its forward has this array or keyword."""
        return name in self.forward.arrays or name in self.forward.keywords


_AFFINE = ("x", "weight", "bias")
OPERATORS = {
    "layer_norm": Operator(
        Signature(_AFFINE, ("axes", "eps", "mask"), ("y",)),
        groups.layer_groups,
        grouped_by=("axes",),
        least_rank=1,
    ),
    "rms_norm": Operator(
        Signature(("x", "weight"), ("axes", "eps", "mask"), ("y",)),
        partial(groups.layer_groups, centred=False),
        grouped_by=("axes",),
        centred=False,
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
        may_refuse_one_value=True,
    ),
}
OPS = tuple(OPERATORS)
SIGNATURES = {op: operator.forward for op, operator in OPERATORS.items()} | {
    f"{op}_backward": operator.backward for op, operator in OPERATORS.items()
}
