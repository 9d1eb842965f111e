"""The sizes of a call, and cases that differ from another in their sizes or structure alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from math import prod
from typing import Any

from normspec.cases.case import Case
from normspec.cases.factor import Factor
from normspec.cases.factors.structure import AXES, CHANNEL_AXIS, RANK, SIGN
from normspec.cases.geometry import extent, groups_of, with_default_axes
from normspec_adapters.operators import OPERATORS

STRUCTURE = (RANK, AXES, CHANNEL_AXIS, SIGN)
"""The factors that change with the shape."""


@dataclass(frozen=True, eq=False)
class Size:
    """A size by which a kernel may choose its code: the product of some `dimensions`."""

    noun: str
    parts: tuple[int, ...]
    is_width: bool = False
    """Whether it is the size of a group."""
    derived: bool = False
    """Whether others say the same more plainly, where they can."""

    @property
    def cause(self) -> str:
        return "width" if self.is_width or self.parts == (3,) else "count"

    def read(self, case: Case) -> int:
        every = dimensions(case)
        return prod(every[part] for part in self.parts)


@lru_cache(maxsize=1024)
def dimensions(case: Case) -> tuple[int, ...]:
    """Over axes: the size of axis 0, the rows for each, and the width.

    By channel: the batch size, the groups of an example, the channels of a group, the spatial size.
    """
    if case.over_axes:
        rows, width = extent(case)
        first = 1 if 0 in groups_of(case).axes else case.shape[0]
        return first, rows // first if first else 1, width
    batch, channels, *spatial = with_default_axes(case).shape
    groups = case.num_groups if case.divided else channels
    return batch, groups, channels // max(groups, 1), prod(spatial)


@cache
def sizes_of(op: str) -> list[Size]:
    operator = OPERATORS[op]
    if operator.takes("axes"):
        return [
            Size("the width", (2,), True),
            Size("the number of rows", (0, 1)),
            Size("the size of axis 0", (0,), derived=True),
            Size("the number of elements", (0, 1, 2), derived=True),
        ]
    divided, pooled = operator.takes("num_groups"), operator.pools_batch
    # Only GroupNorm has several channels in a group.
    channels = (1, 2) if divided else (1,)
    sizes = [
        Size("the spatial size", (3,), not divided and not pooled),
        Size("the number of channels", channels),
        Size("the batch size", (0,)),
        Size("batch size × spatial size", (0, 3), pooled, True),
        Size("the number of elements", (0, *channels, 3), derived=True),
    ]
    if divided:
        sizes += [
            Size("the number of channels a group", (2,)),
            Size("num_groups", (1,)),
            Size("the size of a group", (2, 3), True, True),
        ]
    rows = Size(f"batch size × {'num_groups' if divided else 'channels'}", (0, 1), derived=True)
    return sizes if pooled else [*sizes, rows]


def free_dimensions(op: str) -> list[int]:
    """Those of the `dimensions` that can vary."""
    return sorted({part for size in sizes_of(op) for part in size.parts})


def rebuilt(case: Case, sizes: Sequence[int], changes: Mapping[Factor, Any] = {}) -> Case:
    """The case with other `dimensions`, and with other values of some of `STRUCTURE`."""
    wanted: dict[Factor, Any] = {f: f.read(case) for f in STRUCTURE if f.read and f.applies(case)}
    wanted = wanted | {RANK: len(case.shape)} | dict(changes)
    rank = wanted.pop(RANK)
    if case.over_axes:
        case = case.but(shape=(sizes[0] * sizes[1], sizes[2]), axes=(-1,))
    else:
        batch, groups, each, spatial = sizes
        shape = batch, groups * each, spatial
        case = case.but(shape=shape, channel_axis=1, num_groups=groups if case.divided else 1)
        rank = max(rank, 3) if spatial > 1 and RANK not in changes else rank
    case = RANK.at(case, max(rank, 2))
    if case.over_axes and rank > 2 and (sizes[1] > 1 or RANK not in changes):
        rest = RANK.at(case.but(shape=tuple(sizes[1:])), rank - 1)
        case = case.but(shape=(sizes[0], *rest.shape))
    if rank == 1 and case.over_axes and case.shape[0] == 1:
        case = case.but(shape=case.shape[1:])
    for factor, value in wanted.items():
        case = factor.at(case, value, 0.75)
    return case
