"""What a backend says, beforehand, that it does not take."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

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
    """

    ranks: Collection[int] | None = None
    axes: Sequence[int] | None = None
    channel_axis: int | None = None
    weight: bool | None = None
    bias: bool | None = None
    max_width: int | None = None
    width_multiple: int = 1
    contiguous: bool = False

    def __post_init__(self) -> None:
        def integers(values: object) -> bool:
            return isinstance(values, Collection) and {*map(type, values)} == {int}

        def positive(value: object) -> bool:
            return type(value) is int and value > 0

        for names, valid, example in (
            (("ranks", "axes"), integers, "a list of integers, such as [2]"),
            (("channel_axis",), lambda value: type(value) is int, "an integer"),
            (("max_width", "width_multiple"), positive, "a positive integer"),
            (("weight", "bias", "contiguous"), lambda value: type(value) is bool, "True or False"),
        ):
            for name in names:
                value = getattr(self, name)
                if value is not getattr(Limits, name) and not valid(value):
                    raise SetupError(f"The limit `{name}` must be {example}, not {value!r}.")
