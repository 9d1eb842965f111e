"""The stored defaults of each framework's layers."""

from functools import cache

import msgspec
from recorded import RESULTS

from normspec.files import Stored, read_stored

PATH = RESULTS / "porting" / "defaults.json"


class Running(msgspec.Struct):
    """How a BatchNorm updates its running statistics."""

    batch_share: float
    """The weight of the batch's statistic in the update, at the default momentum."""
    momentum: str
    """Which value the argument `momentum` weights: the convention "new" or "old"."""
    unbiased: bool

    def argument(self, batch_share: float) -> float:
        """The `momentum` that gives the batch this weight."""
        return round(batch_share if self.momentum == "new" else 1 - batch_share, 9)


class Defaults(msgspec.Struct, omit_defaults=True):
    """What a layer does when it is given only the arguments that it requires."""

    eps: dict[str, float]
    """For float32, and for each other dtype in which it differs."""
    channel_axis: int
    roles: list[str]
    """Which of weight, bias, mean and var it holds."""
    groups: int | None = None
    """A GroupNorm's number of groups, or None if that must be given."""
    interleaved: bool = False
    """Whether a group is every n-th channel, and not a run of them."""
    running: Running | None = None


class Measured(Stored, kw_only=True):
    format: str = "normspec-defaults"
    format_version: int = 1
    versions: dict[str, str]
    defaults: dict[str, dict[str, Defaults]]
    """By framework, then by operator."""


@cache
def measured() -> Measured:
    return read_stored(PATH, Measured, "table of defaults")
