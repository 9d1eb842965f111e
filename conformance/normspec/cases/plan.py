"""The covering arrays that a function is put through, and how much each profile spends on them."""

from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import count
from math import prod
from typing import NamedTuple
from zlib import crc32

import numpy as np

from normspec.cases.case import Case
from normspec.cases.cost import CALL, COMPILATION, EAGER, Costs, Meter
from normspec.cases.covering import Covering
from normspec.cases.factor import Factor, Level
from normspec.cases.factors.arguments import MASK
from normspec.cases.factors.data import FIRST
from normspec.cases.geometry import is_valid, with_default_axes
from normspec.cases.interpreted import Ceiling, rows_by_channel
from normspec.cases.matrix import Array
from normspec.cases.repeats import distinct_elements
from normspec.cases.space import Choices, Row, Space
from normspec_adapters.limits import NO_LIMITS, Limits


class Effort(NamedTuple):
    """What one function gets in one dtype. Costs are in calls of the smallest size."""

    paths: float
    """For the array that crosses sizes with the features by which kernels choose their code."""
    pairs: float
    """For the one that crosses every level, however rare, with every other."""
    strength: int
    largest: int
    """The most elements of x."""
    examples: int = 0
    """How many cases Hypothesis tries on its way towards the largest error."""
    sequences: int = 0
    """How many runs its state machine makes."""


EFFORTS = {
    "quick": Effort(95, 8, 2, 2**21),
    "standard": Effort(3400, 45, 3, 5 * 2**20, 20, 3),
    "thorough": Effort(15_500, 550, 3, 2**24, 500, 60),
}
COMPILATIONS = {"quick": (8, 6), "standard": (55, 36), "thorough": (160, 120)}
"""For a backend that compiles, how many shapes the first array has: over axes, and by channel."""

_INTERPRETED = {
    "quick": Effort(125, 16, 2, Ceiling().elements),
    "standard": Effort(1200, 100, 2, Ceiling().elements, 10, 1),
    "thorough": Effort(22_000, 1200, 3, Ceiling().elements, 200, 20),
}
_SHARES = {"bfloat16": 1, "float32": 1, "float16": 0.8, "float64": 0.7}
"""Of the standard profile's first array. Kernels are mostly written once for both dtypes of a
kind, and each dtype gets other cases, so the two that models mostly run in get the most."""
_BYTES = 20 * 2**20
"""The most that x takes in that profile. A backward holds some 25 such arrays at once."""
_FEATURE = {2: 0.15, 3: 0.07}
"""By strength, the weight of a feature beside a size, whose many levels are the harder to cross."""
_NOISE = 0.2
_SMALL = 2**15
_EVERY_LEVEL = 20
"""Rows enough for that, since a row has a level of every factor."""
_VARIATIONS = 4
"""How many cases share one compilation."""


def effort_of(profile: str, plain: Case, costs: Costs, *, differentiated: bool = False) -> Effort:
    """A `differentiated` forward is also run, and its y judged, in the search of its backward."""
    effort = (_INTERPRETED if costs.interpreted else EFFORTS)[profile]
    if costs.compiles:
        effort = effort._replace(
            paths=COMPILATIONS[profile][not plain.over_axes] * 1.1 * COMPILATION / CALL,
            pairs=effort.pairs + 2 * COMPILATION / CALL,
            strength=2,
            largest=min(effort.largest, 2**21),
        )
    if profile != "standard":
        return effort
    share = _SHARES[plain.dtype] / (2 if differentiated and costs == EAGER else 1)
    largest = min(effort.largest, _BYTES // np.dtype(plain.dtype).itemsize)
    return effort._replace(paths=effort.paths * share, largest=largest)


class Plan:
    """One covering array."""

    def __init__(
        self,
        space: Space,
        base: Case,
        weigh: Callable[[Factor, Level], float],
        budget: float,
        strength: int = 2,
        largest: float = np.inf,
        *,
        costs: Costs = EAGER,
        most_rows: float = np.inf,
    ) -> None:
        self.space, self._most_rows = space, most_rows
        self._budget, self._compiles = budget * CALL, costs.compiles
        least = space.shapes()[1]
        elements, groups, rows = least.prod(1), _group_counts(base, least), np.zeros(len(least))
        if costs.interpreted:
            rows = least[:, 0] if base.over_axes else rows_by_channel(base, *least.T[:2])
        each = costs.of(elements, distinct_elements(elements, groups), groups, rows)
        # These are the least of their bands, which end at up to four times as many.
        within = (elements <= largest) & (2 * rows <= Ceiling().rows)
        self.covering = Covering(space, weigh, np.where(within, each, np.inf), strength)

    def rows(self, meter: Meter, draws: Iterator[Choices]) -> Iterator[tuple[Row, Choices]]:
        """Rows, until the meter shows that the budget is spent. The caller covers each."""
        end, made = meter.spent + self._budget, 0
        while made < self._most_rows and (row := self.covering.next_row(end - meter.spent)):
            choices, made = next(draws), made + 1
            yield self.space.base | row, choices
            compiled = {factor: at for factor, at in row.items() if not factor.free}
            for _ in range(_VARIATIONS - 1 if self._compiles else 0):
                if row := self.covering.next_row(np.inf, compiled):
                    yield self.space.base | row, choices

    def cover(self, row: Row, actual: Row) -> None:
        """Note the levels that a row's case turned out to have: none, if it said nothing."""
        if actual:
            apart = [
                f
                for f, at in actual.items()
                if f.levels[at].apart and at == row[f] != self.space.base[f]
            ]
            self.covering.cover(actual, apart)
        # Some levels cannot be had together, and must not be asked for again and again.
        if missed := [factor for factor, at in row.items() if actual.get(factor) != at]:
            self.covering.cover(row, missed if actual else (), left=0.25)


def plans(
    base: Case,
    has: Collection[str],
    effort: Effort,
    shapes: Sequence[tuple[int, ...]] = (),
    *,
    seed: int,
    costs: Costs = EAGER,
    limits: Limits = NO_LIMITS,
) -> list[Plan]:
    """The arrays of code paths and of all pairs, and one for each given shape."""
    space, rng = Space(base, has, limits=limits), np.random.default_rng(seed)

    def on_paths(factor: Factor, level: Level) -> float:
        # A little noise gives each seed and dtype other rows, where many are about as good.
        noise = rng.lognormal(0, _NOISE)
        return level.weight * noise * (_FEATURE[effort.strength] if factor in space.features else 1)

    def in_pairs(factor: Factor, level: Level) -> float:
        if factor in space.features:
            return factor is not FIRST and (factor.free or factor is MASK or not costs.compiles)
        return factor.name.endswith(("band", "shape")) * 0.3

    def with_shape(factor: Factor, level: Level) -> float:
        return (10 if "plain" in level.values else 1) if factor in space.features else 100

    small = Space(base, has, with_default_axes(base).shape, limits) if costs.compiles else space
    room = 8 * (space.width or 0)  # Enough for a few rows, however wide they must be.
    largest, cheap = max(effort.largest, room), max(_SMALL, room)
    made = [
        Plan(space, base, on_paths, effort.paths, effort.strength, largest, costs=costs),
        # For a backend that compiles, its rows all have one shape.
        Plan(small, base, in_pairs, effort.pairs, 2, cheap, costs=costs._replace(compiles=False)),
    ]
    for shape in _readings(base, has, shapes):
        own = Space(base, has, shape, limits)
        # Every level meets the shape, whatever that costs. Pairs of them do if it is cheap.
        rows = _EVERY_LEVEL + (costs == EAGER and prod(shape) <= _SMALL) * int(effort.pairs)
        made.append(Plan(own, base, with_shape, np.inf, most_rows=rows))
    return made


def _group_counts(case: Case, shapes: Array) -> Array:
    """About how many groups an operator makes of each of some flattened shapes."""
    if shapes.shape[1] < 3:
        return shapes[:, 0]
    channels = np.minimum(shapes[:, 1], 8) if case.divided else shapes[:, 1]
    counts: Array = channels if case.operator.pools_batch else shapes[:, 0] * channels
    return counts


def _readings(
    base: Case, has: Collection[str], shapes: Sequence[tuple[int, ...]]
) -> list[tuple[int, ...]]:
    """The shapes that suit the operator, with their channels first and, if they can be, last."""
    both_ways = "channel_axis" in has and not base.over_axes
    last = [(s[0], s[-1], *s[1:-1]) for s in shapes if len(s) > 2 and both_ways]
    usual = base.but(axes=(-1,), channel_axis=1, num_groups=1)
    return [shape for shape in dict.fromkeys([*shapes, *last]) if is_valid(usual.but(shape=shape))]


def seed_of(seed: int, plain: Case) -> int:
    """A seed for one function and dtype, from that of the run."""
    return crc32(f"{seed} {plain.function} {plain.dtype}".encode()) % 10**6


def endless(draws: Sequence[Choices], start: int) -> Iterator[Choices]:
    """Each draw in turn, and on each further round with its choices given to other factors."""
    for number in count(start):
        turn, at = divmod(number, len(draws))
        cut = turn % len(draws[at])
        yield (*draws[at][cut:], *draws[at][:cut])
