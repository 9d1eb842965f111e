"""Factors of size: bands of each size, its divisibility, and the widths of real models."""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import pairwise
from math import prod
from typing import NamedTuple

import numpy as np

from normspec.cases.case import Case
from normspec.cases.factor import CHOICES, Change, Factor, Level
from normspec.cases.geometry import extent, plain
from normspec.cases.matrix import Array

# The sizes of real models, with more weight for those of many.
MODEL_WIDTHS = dict.fromkeys(
    (64, 128, 256, 384, 512, 768, 1024, 1280, 1536, 2048, 2560, 3072, 3584, 4096, 5120, 6144, 7168,
     8192, 12288, 16384), 1.0,
) | dict.fromkeys(
    (96, 192, 320, 576, 640, 896, 1152, 1600, 2304, 2880, 4608, 5376, 6656, 14336, 18432), 0.4
)  # fmt: skip
_MODEL_CHANNELS = dict.fromkeys(
    (3, 32, 64, 96, 128, 192, 256, 320, 384, 512, 640, 768, 960, 1024, 1280, 2048), 0.4
)

_GRID = 65_535
_CHEAP = 2**16


class Dimension(NamedTuple):
    """A size by which kernels choose their code, and its factors."""

    noun: str
    size: Callable[[Case], int]
    band: Factor
    step: Factor
    """The largest of some steps that divides it."""
    exact: Factor
    """Sizes for which some libraries have a kernel of their own."""

    @property
    def factors(self) -> list[Factor]:
        return [*(each for each in (self.exact, self.step) if len(each.levels) > 1), self.band]

    def levels_of(self, size: int) -> dict[Factor, int]:
        """The level of each factor at a size."""
        levels = next(levels for levels, sizes in options(self).items() if size in sizes)
        return dict(zip(self.factors, levels, strict=True))


def _dimension(
    noun: str,
    size: Callable[[Case], int],
    edges: Sequence[int],
    steps: dict[int, float],
    clause: Callable[[int], str],
    exact: Mapping[int, float] = {},
) -> Dimension:
    """A band runs from just over one edge to the next. `steps` has the weight of each."""
    bands = [range(low + 1, high + 1) for low, high in pairwise(edges)]
    ordered, is_spatial = sorted(steps), noun == "spatial size"

    def of(name: str, levels: Sequence[Level], read: Callable[[int], object]) -> Factor:
        unless = {"rank": 2} if is_spatial and name == "band" else {}
        return Factor(
            f"{noun} {name}",
            levels,
            gradient="size.gradient" * (name == "band"),
            unless=unless,
            read=lambda case: read(size(case)),
        )

    def band(values: range) -> Level:
        sizes = f"from {values[0]} to {values[-1]}" if len(values) > 1 else values[0]
        # With no spatial axes, kernels take another path, and many groups have just one value.
        apart = is_spatial and len(values) == 1
        return Level([values], f"the {noun} is {sizes}", 1, clause(values[-1]), apart=apart)

    def step(value: int, following: int) -> Level:
        words = [f"a multiple of {value}"] * (value > 1)
        words += [f"no multiple of {following}"] * bool(following)
        return Level([value], f"the {noun} is {' and '.join(words)}", steps[value])

    known = [Level([n], f"the {noun} is {n}", exact[n]) for n in sorted(exact)]
    return Dimension(
        noun,
        size,
        of("band", [*map(band, bands)], lambda n: bands[bisect_left(edges, n, 1, len(bands)) - 1]),
        of("step", [step(*pair) for pair in pairwise([*ordered, 0])], lambda n: _step(n, ordered)),
        of("exact", [Level([0], f"the {noun} is not that of a model"), *known], lambda n: n),
    )


def _step(size: int, steps: Sequence[int]) -> int:
    return max(step for step in steps if size % step == 0)


def _width_clause(width: int) -> str:
    return "size.wide-groups" if width > _GRID + 1 else "size.widths"


def _count_clause(count: int) -> str:
    return "size.many-groups" if count > 64 else ""


def _channels(case: Case) -> int:
    return case.shape[case.channel_axis]


def _batch(case: Case) -> int:
    return case.shape[case.channel_axis % len(case.shape) == 0]


_OVER_AXES = (
    _dimension(
        "number of rows",
        lambda case: extent(case)[0],
        (0, 1, 8, 32, 128, 512, 1024, 4096, 16384, _GRID, 2**17),
        {1: 0.5, 2: 0.1, 8: 0.3, 256: 0.4},
        _count_clause,
    ),
    _dimension(
        "width",
        lambda case: extent(case)[1],
        (1, 4, 16, *(2**power for power in range(5, 17)), 2**18),
        {1: 1, 2: 0.2, 4: 0.3, 8: 0.5, 32: 0.5, 128: 1},
        _width_clause,
        MODEL_WIDTHS,
    ),
)
_BY_CHANNEL = (
    _dimension(
        "batch size",
        _batch,
        (0, 1, 8, 64, 256, 1024, 4096, 2**15),
        {1: 0.3, 8: 0.15, 32: 0.2},
        _count_clause,
    ),
    _dimension(
        "number of channels",
        _channels,
        (0, 4, 32, 128, 512, 1024, 2048, 4096, 8192),
        {1: 1, 8: 0.5, 32: 1},
        _width_clause,
        _MODEL_CHANNELS,
    ),
    _dimension(
        "spatial size",
        lambda case: case.size // max(_batch(case) * _channels(case), 1),
        (0, 1, 16, 64, 256, 1024, 4096, 16384, 2**16, 2**18),
        {1: 1, 4: 0.5, 32: 0.5, 256: 0.5},
        _width_clause,
    ),
)


FACTORS = tuple(factor for each in (*_OVER_AXES, *_BY_CHANNEL) for factor in each.factors)


def dimensions(case: Case, width: int | None = None) -> Sequence[Dimension]:
    """The sizes of an operator's x, in the order of its flattened shape.

    With `width`, that is the only width, or the only number of channels.
    """
    first, second, *rest = _OVER_AXES if case.over_axes else _BY_CHANNEL
    return first, _only(second.noun, width) if width else second, *rest


@cache
def _only(noun: str, size: int) -> Dimension:
    return _dimension(noun, lambda _: size, (size - 1, size), {1: 1}, lambda _: "")


@cache
def options(dimension: Dimension) -> dict[tuple[int, ...], Array]:
    """The sizes, from the least, at each combination of a dimension's levels that has any."""
    steps, exact = (
        [each.values[0] for each in f.levels] for f in (dimension.step, dimension.exact)
    )
    found = {}
    for band, level in enumerate(dimension.band.levels):
        sizes = np.arange(level.values[0].start, level.values[0].stop)
        step = np.sum([sizes % each == 0 for each in steps], axis=0) - 1
        model = np.where(np.isin(sizes, exact), np.searchsorted(exact, sizes), 0)
        key = model * len(steps) + step
        for each in np.flatnonzero(np.bincount(key)):
            at = dict(
                zip((dimension.exact, dimension.step), divmod(int(each), len(steps)), strict=True)
            )
            found[tuple(at.get(factor, band) for factor in dimension.factors)] = sizes[key == each]
    return found


def sizes_at(dimension: Dimension, levels: Mapping[Factor, int]) -> list[Array]:
    """Those of the `options` that have some levels."""
    return [
        sizes
        for own, sizes in options(dimension).items()
        if all(levels.get(f, at) == at for f, at in zip(dimension.factors, own, strict=True))
    ]


def roundest(sizes: Array | Sequence[int]) -> int:
    """The first of the sizes that have the most factors of 2."""
    each = np.asarray(sizes)
    return int(each[(each & -each).argmax()])


def drawn_shape(
    candidates: Sequence[Array], fractions: Sequence[float], largest: int
) -> tuple[int, ...]:
    """One of each dimension's sizes. The dearer the shape, the nearer they stay to the least."""
    least = prod(int(sizes[0]) for sizes in candidates)
    room = max(min(max(_CHEAP, 1.15 * least), largest) / least, 1) ** (1 / len(candidates))
    shape = []
    for sizes, fraction in zip(candidates, fractions, strict=True):
        within = int(np.searchsorted(sizes, sizes[0] * room, "right"))
        # The ends of a band lie next to a power of two, and so get more than their share.
        at = int(min(max(1.2 * fraction - 0.1, 0), 0.999) * within)
        # Real sizes are rounder than a level's step, so every other choice takes the roundest near.
        shape.append(roundest(sizes[at * (round(fraction * (CHOICES - 1)) % 2) : at + 1][::-1]))
    return tuple(shape)


def _size_clause(case: Case) -> str:
    count, width = extent(case)
    if width > _GRID:
        return "size.wide-groups"
    return "size.many-groups" if max(count, case.shape[0]) > max(width - 1, 64) else "size.widths"


def _smaller(remove: Change) -> Factor:
    return Factor(
        "size",
        clause=_size_clause,
        running=lambda case: _size_clause(case) * (max(extent(case)) > 64),
        gradient=lambda case: "size.gradient" * (max(extent(case)) > 64),
        remove=remove,
        resizes=True,
    )


SHRINKING = (
    _smaller(lambda case: plain(case, 16, 16) if case.size > 256 else case),
    _smaller(plain),
)
