"""Factors of the rank of x, its axes, and how it falls into groups."""

from bisect import bisect_left
from functools import lru_cache
from math import gcd, isqrt
from typing import Literal

from normspec.cases import geometry
from normspec.cases.case import Case
from normspec.cases.factor import SAME, Factor, Level, setting
from normspec.cases.factors.arguments import TRAINING
from normspec.cases.geometry import extent, flattened, forms, groups_of, permuted, plain, resized

_USUAL_GROUPS = 32
"""Nearly every model's GroupNorm has so many."""


@lru_cache(maxsize=1024)
def _divisors(n: int) -> list[int]:
    small = [d for d in range(1, isqrt(n) + 1) if n % d == 0]
    return sorted({*small, *(n // d for d in small)})


@lru_cache(maxsize=1024)
def split(n: int, parts: int) -> tuple[int, ...]:
    """`n` as a product of sizes that are as alike as can be."""
    if parts == 1 or n == 0:
        return (n, *[1] * (parts - 1))
    first = min(_divisors(n), key=lambda d: max(d**parts / n, n / d**parts))
    return (first, *split(n // first, parts - 1))


def _with_rank(case: Case, rank: int | Literal["square"], _: float) -> Case:
    case = flattened(case)
    if rank == "square":
        if not case.over_axes:
            return geometry.squared(_with_rank(case, 4, 0))
        rows, width = case.shape
        batch = gcd(rows, 2)  # Most of the rows are the pixels of an image.
        return geometry.squared(case.but(shape=(batch, 1, rows // batch, width)))
    if case.over_axes:
        return case.but(shape=(*split(case.shape[0], rank - 1), case.shape[1]))
    batch, channels, spatial = case.shape
    if max(rank, case.operator.least_rank) > 2:
        return case.but(shape=(batch, channels, *split(spatial, max(rank, 3) - 2)))
    pooled = case.operator.pools_batch
    return case.but(shape=(batch * spatial, channels) if pooled else (batch, channels * spatial))


def _axes_kind(case: Case) -> str:
    axes = groups_of(case).axes
    if list(axes) != sorted(axes):
        return "unsorted"
    if axes[0] < len(case.shape) - len(axes):
        return "inner" if axes == (1,) else "scattered"
    return "trailing" if len(axes) > 1 else "last"


def _with_axes(case: Case, kind: str, fraction: float) -> Case:
    """From a case whose groups lie along the last axis."""
    if kind == "last":
        return case
    case = case if len(case.shape) > 2 else _with_rank(case, 3, 0)
    rank = len(case.shape)
    if kind == "inner":
        return permuted(case, (0, rank - 1, *range(1, rank - 1)))
    count, width = extent(case)
    spanned = 2 + (rank > 3 and fraction > 0.5)
    shape = (*split(count, rank - spanned), *split(width, spanned))
    case = case.but(shape=shape, axes=tuple(range(-spanned, 0)))
    if kind == "scattered":
        return permuted(case, (rank - spanned, *range(rank - spanned), *range(rank)[1 - spanned :]))
    # Three axes in a cycle tell a permutation from its inverse.
    return case.but(axes=(*case.axes[1:], case.axes[0])) if kind == "unsorted" else case


def _channel_kind(case: Case) -> str:
    axis = case.channel_axis % len(case.shape)
    return "first" if axis == 1 else "last" if axis == len(case.shape) - 1 else "other"


def _with_channel_axis(case: Case, kind: str, fraction: float) -> Case:
    """From a case whose channels lie along axis 1."""
    case = case if len(case.shape) > 2 or kind == "first" else _with_rank(case, 3, 0)
    rank = len(case.shape)
    if kind == "last":
        return geometry.channels_last(case).but(channel_axis=-1)
    others = [*range(2, rank - 1), *[0] * case.operator.pools_batch]
    if kind != "other" or not others:
        return case
    order = [0, *range(2, rank)]
    order.insert(others[int(fraction * (len(others) - 0.01))], 1)
    return permuted(case, tuple(order))


def _is_negative(case: Case) -> bool:
    return min(case.axes if case.over_axes else (case.channel_axis,)) < 0


def _with_sign(case: Case, negative: bool, _: float) -> Case:
    def spelt(axis: int) -> int:
        return axis % len(case.shape) - len(case.shape) * negative

    if case.over_axes:
        return case.but(axes=tuple(map(spelt, case.axes)))
    return case.but(channel_axis=spelt(case.channel_axis))


def _grouping(channels: int, groups: int) -> str:
    each = channels // groups
    if groups == _USUAL_GROUPS and each > 1:
        return "usual"
    return "one" if groups == 1 else ("each", "few", "some", "many")[bisect_left((1, 3, 32), each)]


def _with_grouping(case: Case, kind: str, fraction: float) -> Case:
    channels = case.shape[case.channel_axis]
    fitting = [n for n in _divisors(channels) if _grouping(channels, n) == kind]
    if not fitting and kind == "usual":
        return _with_grouping(case, "some", fraction)
    return case.but(num_groups=fitting[int(fraction * (len(fitting) - 0.01))] if fitting else 1)


def _degeneracy(case: Case) -> str:
    if case.size == 0:
        return "empty"
    if extent(case)[1] == 1 and not case.inference:
        return "one-value"
    return "batch-of-one" if case.shape[0] == 1 and len(case.shape) > 1 else "ordinary"


def _degenerate(case: Case, kind: str, _: float) -> Case:
    if kind == "ordinary":
        return case
    groups = groups_of(case)
    if kind == "one-value":
        view = tuple(1 if axis in groups.axes else size for axis, size in enumerate(groups.shape))
        return geometry.with_view(case, view)
    if 0 in groups.parameter_axes:  # axis 0 is then no batch
        return case
    return resized(case, 0, int(kind != "empty"))


def _no_unit_axes(case: Case) -> Case:
    grown = case.but(shape=tuple(size if size > 1 else 3 for size in case.shape))
    return grown if extent(grown)[1] > 1 else plain(grown)


DEGENERACY = Factor(
    "degeneracy",
    (
        Level(["ordinary"]),
        Level(
            ["batch-of-one"],
            "the batch size is 1",
            0,
            "batch.size-one",
            "batch-of-one",
        ),
        Level(
            ["one-value"],
            "a group has one value",
            0,
            "batch.single-value",
            "one-value",
            apart=True,
        ),
        Level(["empty"], "the batch is empty", 0, "batch.empty", "empty-batch", apart=True),
    ),
    clause="axes.rank",
    running=SAME,
    gradient="gradient.degenerate",
    read=_degeneracy,
    put=_degenerate,
    shrinks=False,
    remove=_no_unit_axes,
    resizes=True,
)
SIGN = Factor(
    "sign",
    (
        Level([False], "no axis is negative", 0.05),
        Level([True], "an axis is negative", 0.05, cause="negative-axis"),
    ),
    read=_is_negative,
    put=_with_sign,
    shrinks=False,
    remove=lambda case: case,
)
AXES = Factor(
    "axes",
    (
        Level(["last"], "the last axis is normalised", 1),
        Level(["trailing"], "there are several axes", 0.2, "axes.trailing", "several-axes"),
        Level(
            ["inner"],
            "the axis is 1 but not the last",
            0.15,
            "axes.any",
            "inner-axes",
            apart=True,
            cost=0.3,
        ),
        Level(["scattered"], "the axes are not the trailing ones", 0, "axes.any", "inner-axes"),
        Level(
            ["unsorted"],
            "`axes` is not in ascending order",
            0,
            "axes.order",
            "axes-order",
        ),
    ),
    applies=lambda case: case.over_axes,
    needs=frozenset({"axes"}),
    unless={"rank": 2},
    read=_axes_kind,
    put=_with_axes,
    shrinks=False,
    remove=lambda case: case if _axes_kind(case) == "last" else flattened(case),
)
CHANNEL_AXIS = Factor(
    "channel_axis",
    (
        Level(["first"], "the channel axis is 1", 1),
        Level(["last"], "the channel axis is the last", 1),
        Level(["other"], "the channel axis is neither 1 nor the last"),
    ),
    clause="axes.channel",
    words="the channel axis is not 1",
    cause="channel-axis",
    applies=lambda case: not case.over_axes,
    needs=frozenset({"channel_axis"}),
    unless={"rank": 2},
    read=_channel_kind,
    put=_with_channel_axis,
    shrinks=False,
    remove=lambda case: (
        case if _channel_kind(case) == "first" else geometry.with_default_axes(case)
    ),
)
RANK = Factor(
    "rank",
    [
        *(
            Level([rank], f"x has {rank} axes", weight, cause="rank")
            for rank, weight in {2: 0.55, 3: 0.4, 4: 0.25, 5: 0.3}.items()
        ),
        # Nearly all images are square, and only then can height and width be mistaken in silence.
        Level(["square"], "x is a batch of square images", 0.25, cause="square"),
    ],
    clause="axes.rank",
    read=lambda case: "square" if geometry.is_square(case) else min(len(case.shape), 5),
    put=_with_rank,
    shrinks=False,
    remove=flattened,
)
GROUPING = Factor(
    "grouping",
    (
        Level(["some"], "a group has 4 to 32 channels", 1),
        Level(["usual"], f"there are {_USUAL_GROUPS} groups of several channels", 1),
        Level(["many"], "a group has over 32 channels", 0.7),
        Level(["few"], "a group has 2 or 3 channels", 0.5),
        Level(["each"], "a group has one channel", 0.3, cost=0.3),
        Level(["one"], "there is one group", 0.3),
    ),
    clause="axes.groups",
    applies=lambda case: case.divided,
    read=lambda case: _grouping(case.shape[case.channel_axis], case.num_groups),
    put=_with_grouping,
    shrinks=False,
    remove=setting(num_groups=1),
    resizes=True,
    aside=True,
)
FACTORS = (DEGENERACY, TRAINING, SIGN, AXES, CHANNEL_AXIS, RANK)
# Even the plain case fails, so these are ways in which it is not plain enough.
LAST_RESORTS = (
    GROUPING,
    Factor("form", clause="axes.rank", remove=lambda case: forms(case, 4, 16)[-1], aside=True),
    Factor("narrow", clause="size.widths", remove=lambda case: plain(case, 4, 256), resizes=True),
)
BUILDING = (RANK, AXES, CHANNEL_AXIS, GROUPING, SIGN, DEGENERACY)
"""The order in which they give a shape its structure."""
