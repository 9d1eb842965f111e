"""Differences on which good frameworks disagree."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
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

    def declare(self, changes: Mapping[str, str]) -> Self:
        """Return these conventions with `changes`, given as text, applied."""
        if not isinstance(changes, Mapping):
            raise SetupError(
                f'Conventions are a dict such as {{"momentum": "old"}}, not {changes!r}.'
            )
        declared = self
        for spelt, value in changes.items():
            name = choose("convention", spelt.replace("-", "_"), CHOICES)
            value = choose(f"value for {name}", str(value).replace("_", "-"), CHOICES[name])
            declared = replace(declared, **{name: value})  # type: ignore[arg-type]
        return declared

    def as_dict(self) -> dict[str, str]:
        """Each convention's name and value."""
        return asdict(self)


CHOICES: dict[str, tuple[str, ...]] = {
    field.name: get_args(field.type) for field in fields(Conventions)
}
