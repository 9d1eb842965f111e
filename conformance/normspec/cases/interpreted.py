"""What an interpreter can afford. It takes as long over one row as a kernel does over a call."""

from typing import Any, NamedTuple

from normspec.cases.case import Case
from normspec.cases.geometry import extent, is_valid


def rows(case: Case) -> float:
    """About how many times a kernel's body runs."""
    if not is_valid(case):
        return 0
    if case.over_axes:
        return extent(case)[0]
    channel = case.channel_axis % len(case.shape)
    return float(rows_by_channel(case, case.shape[channel == 0], case.shape[channel]))


def rows_by_channel(case: Case, batch: Any, channels: Any) -> Any:
    """Some kernels have a program for each group, and some loop over its channels too."""
    return channels if case.operator.pools_batch else batch * channels / 2


class Ceiling(NamedTuple):
    """The largest case that is interpreted."""

    rows: float = 256
    elements: int = 2**18

    def admits(self, case: Case) -> bool:
        return case.size <= self.elements and rows(case) <= self.rows

    def raised_to(self, case: Case) -> "Ceiling":
        return Ceiling(max(self.rows, rows(case)), max(self.elements, case.size))


TOO_LARGE = "too large to interpret"
LEFT_OUT = f"no x of over {Ceiling().rows} rows or {Ceiling().elements:,} elements: {TOO_LARGE}"
