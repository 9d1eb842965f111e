"""What a backend says, beforehand, that it does not take."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from math import inf
from typing import Any, Literal

from normspec_adapters.errors import SetupError


@dataclass(frozen=True, kw_only=True)
class Limits:
    """The calls that a backend takes. Others are unsupported, and are never made.

    A backend can instead raise `Unsupported`. Declare limits where it would crash or be wrong.

    Parameters
    ----------
    ranks
        The numbers of axes that x may have.
    axes
        The only `axes` that LayerNorm and RMSNorm take, such as ``(1,)``.
    channel_axis
        The only channel axis that the other operators take, such as -1.
    weight, bias
        True if it must be given, and False if it must be None.
    max_width, width_multiple
        Limits on the width of a LayerNorm or RMSNorm, and on the others' number of channels.
    contiguous
        True if every array must be contiguous and aligned.
    contiguous_parameters
        True if the weight, bias and running statistics must be.
    parameter_shape
        The only sizes of the normalised axes, or the only number of channels, such as ``(768,)``.
        `axes`, `channel_axis` and `num_groups` then have their usual values unless they are given.
    num_groups, momentum
        The only value of each.
    eps
        The only ε, or a dict of the only one in each dtype.
    training
        False if BatchNorm has only inference.
    running
        True if running statistics must be given.
    wide_parameters
        Beside 16-bit x: True if the parameters must be float32, and False if they must not.
    """

    ranks: Collection[int] | None = None
    axes: Sequence[int] | None = None
    channel_axis: int | None = None
    weight: bool | None = None
    bias: bool | None = None
    max_width: int | None = None
    width_multiple: int = 1
    contiguous: bool = False
    contiguous_parameters: bool = False
    parameter_shape: Sequence[int] | None = None
    num_groups: int | None = None
    momentum: float | None = None
    eps: float | Mapping[str, float] | None = None
    training: Literal[False] | None = None
    running: Literal[True] | None = None
    wide_parameters: bool | None = None

    @property
    def only_axes(self) -> tuple[int, ...]:
        """`axes`, or those that `parameter_shape` implies."""
        return tuple(self.axes or range(-len(self.parameter_shape or ()), 0))

    @property
    def only_channel_axis(self) -> int | None:
        """`channel_axis`, or the one that `parameter_shape` implies."""
        return 1 if self.channel_axis is None and self.parameter_shape else self.channel_axis

    def eps_in(self, dtype: str) -> float | None:
        """The only ε beside x of this dtype, if there is only one."""
        return self.eps.get(dtype) if isinstance(self.eps, Mapping) else self.eps

    def __post_init__(self) -> None:
        def integers(values: object) -> bool:
            return isinstance(values, Collection) and {*map(type, values)} == {int}

        def positive(value: object) -> bool:
            return type(value) is int and value > 0

        def sizes(values: object) -> bool:
            return isinstance(values, Sequence) and bool(values) and all(map(positive, values))

        def numbers(value: Any) -> bool:
            each = value.values() if isinstance(value, Mapping) else [value]
            return all(type(number) in (int, float) and 0 <= number < inf for number in each)

        flags = ("weight", "bias", "contiguous", "contiguous_parameters", "wide_parameters")
        for names, valid, example in (
            (("ranks", "axes"), integers, "a list of integers, such as [2]"),
            (("channel_axis",), lambda value: type(value) is int, "an integer"),
            (("max_width", "width_multiple", "num_groups"), positive, "a positive integer"),
            (("parameter_shape",), sizes, "a list of positive integers, such as [768]"),
            (("eps",), numbers, "a number that is not negative"),
            (("momentum",), lambda m: type(m) in (int, float) and 0 <= m <= 1, "from 0 to 1"),
            (("training",), lambda value: value is False, "False"),
            (("running",), lambda value: value is True, "True"),
            (flags, lambda value: type(value) is bool, "True or False"),
        ):
            for name in names:
                value = getattr(self, name)
                if value is not getattr(Limits, name) and not valid(value):
                    raise SetupError(f"The limit `{name}` must be {example}, not {value!r}.")
        if self.parameter_shape and self.axes and len(self.parameter_shape) != len(self.axes):
            raise SetupError("The limit `parameter_shape` must have a size for each of `axes`.")


NO_LIMITS = Limits()
