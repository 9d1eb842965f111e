"""Shapes like those of real models, on which each clause tries its own feature.

Kernels choose a code path by several sizes at once, and a fault may lie on just one of them. One
call with a medley of groups looks for every fault that depends on the values.
"""

from collections.abc import Iterator
from typing import Any

from normspec.cases.case import Case
from normspec.cases.families import MEDLEY_EPS
from normspec.cases.geometry import extent, is_valid, permuted
from normspec.clauses.scope import Scope

SMALL, MEDIUM, LARGE = 12_000, 300_000, 2**24

_LAST = (-1,)
_OVER_AXES = (
    ((3, 40), _LAST), ((2, 3, 64), _LAST), ((4, 12, 128), _LAST), ((9, 256), _LAST),
    ((2, 4, 520), _LAST), ((8, 1024), _LAST), ((4, 2048), _LAST), ((4, 2563), _LAST),
    ((1, 4096), _LAST), ((2, 5, 7, 96), _LAST), ((67, 33), _LAST), ((260, 32), _LAST),
    ((2, 64, 5, 5), (1,)), ((3, 300, 4), (1,)), ((8, 6, 9, 9), (1, 2, 3)),
    ((1, 16_392), _LAST), ((8, 8192), _LAST), ((257, 128), _LAST), ((2, 515, 72), _LAST),
    ((197, 768), _LAST), ((35, 4100), _LAST),
    ((1027, 1024), _LAST),
)  # fmt: skip
_BY_CHANNEL = (
    ((8, 6, 1, 1), 3), ((2, 32, 4, 4), 8), ((2, 100, 3, 3), 4), ((2, 320, 2, 2), 32),
    ((1, 128, 7, 7), 64), ((3, 3, 33, 33), 1), ((2, 4, 32, 32), 2), ((17, 24, 5, 5), 8),
    ((2, 1032, 2, 2), 8), ((130, 32, 2), 4), ((2, 4, 1030), 2), ((1, 2, 17, 17, 17), 2),
    ((2, 16, 3, 4, 5), 4), ((70, 67), 1), ((33, 256), 32),
    ((2, 32, 33, 32), 8), ((2, 4, 97, 97), 2), ((1030, 72), 8),
    ((33, 64, 14, 14), 32),
)  # fmt: skip


def workloads(scope: Scope, largest: int, **changes: Any) -> Iterator[Case]:
    """Each workload of up to `largest` elements, in each placement of its channels, as a medley."""
    if scope.reach < 2:
        return
    if scope.plain.over_axes:
        cases = [scope.shaped(*shape, axes=axes) for shape, axes in _OVER_AXES]
    else:
        divided = scope.op == "group_norm"
        cases = [scope.shaped(*shape, num_groups=g if divided else 1) for shape, g in _BY_CHANNEL]
    for case in cases:
        if is_valid(case) and case.size <= largest * (3 if scope.reach > 2 else 1):
            for placed in placements(scope, case):
                yield from medleys(placed.but(**changes))


def placements(scope: Scope, case: Case) -> Iterator[Case]:
    """The case, then with its channels last in memory, and then last by `channel_axis`."""
    if scope.fit(case) == case:
        yield case
    if not case.over_axes and len(case.shape) > 2:
        yield case.but(x_layout="channels-last", dy_layout="channels-last")
        if "channel_axis" in scope.features:
            yield permuted(case, (0, *range(2, len(case.shape)), 1)).but(channel_axis=-1)


def medleys(case: Case) -> Iterator[Case]:
    """Enough turns of the medley for a few groups to hold each of its first kinds."""
    if case.data != "normal":
        yield case
        return
    for first in range(0, 4, extent(case)[0]):
        yield case.but(data="medley", offset=float(first), eps=MEDLEY_EPS)
