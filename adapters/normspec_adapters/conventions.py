"""Differences on which good frameworks disagree."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from typing import Literal, Self, get_args

from normspec_adapters.errors import SetupError, choose


@dataclass(frozen=True, kw_only=True)
class Conventions:
    """What a backend declares, and is then judged by. Each default is the reference's."""

    momentum: Literal["new", "old"] = "new"
    """Which side of the running update `momentum` weights."""
    running_var: Literal["unbiased", "biased"] = "unbiased"
    """Whether the batch variance in that update divides by n − 1 or by n."""
    running_update: Literal["returned", "in-place"] = "returned"
    """Whether new running statistics are returned, or written into the arrays given."""
    masked_output: Literal["zero", "unspecified"] = "zero"
    """What y and dx hold where they are masked out."""
    one_value: Literal["bias", "raise"] = "bias"
    """Whether training BatchNorm and InstanceNorm may refuse a group of one value."""
    weight: Literal["plain", "one-plus"] = "plain"
    """Whether the scale is `weight` or `1 + weight`."""
    output_dtype: Literal["input", "promoted"] = "input"
    """Whether y has x's dtype or, beside wider parameters, theirs."""
    gate: Literal["after", "before"] = "after"
    """Whether the gate multiplies the result, or what is normalised."""
    rounding: Literal["any", "once", "before-weight"] = "any"
    """Where a 16-bit result is rounded."""
    parameter_shape: Literal["exact", "broadcast"] = "exact"
    """Whether the parameters may also span the axis before `axes`, as with one for each head."""
    overwrites: str = "none"
    """The inputs that a kernel may write to, such as ``x,residual``."""

    @cached_property
    def writable(self) -> frozenset[str]:
        return frozenset(self.overwrites.split(",")) - {"none"}

    def declare(self, changes: Mapping[str, str]) -> Self:
        """Return these conventions with `changes`, given as text, applied."""
        if not isinstance(changes, Mapping):
            raise SetupError(
                f'Conventions are a dict such as {{"momentum": "old"}}, not {changes!r}.'
            )
        declared = self
        for spelt, value in changes.items():
            name = choose("convention", spelt.replace("-", "_"), CHOICES)
            if name == "overwrites":
                value = _inputs(value)
            else:
                value = choose(f"value for {name}", str(value).replace("_", "-"), CHOICES[name])
            declared = replace(declared, **{name: value})  # type: ignore[arg-type]
        return declared

    def as_dict(self) -> dict[str, str]:
        """Each convention's name and value."""
        return asdict(self)


CHOICES: dict[str, tuple[str, ...]] = {
    field.name: get_args(field.type) for field in fields(Conventions)
} | {"overwrites": ("none", "x", "residual", "gate", "dy", "dsum", "sum", "y")}


def _inputs(value: object) -> str:
    """A list of inputs, or text that lists them, in one spelling."""
    words = value if isinstance(value, list | tuple) else str(value).replace(",", " ").split()
    names = {choose("input for overwrites", word, CHOICES["overwrites"]) for word in words}
    return ",".join(name for name in CHOICES["overwrites"][1:] if name in names) or "none"
