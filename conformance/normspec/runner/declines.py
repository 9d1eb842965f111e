"""Finding what it is about a call that makes a backend decline it."""

from collections.abc import Callable, Iterator
from itertools import product
from math import prod
from typing import Any, NamedTuple

from normspec.cases.case import Case
from normspec.cases.factors.sizes import Dimension, roundest, sizes_at
from normspec.cases.space import Pick, Row, Space

Point = dict[Any, int]
"""The level of each feature, and the size along each dimension."""

_LARGEST = 2**23


class Declined(NamedTuple):
    """Levels at which no call was taken, and one such call."""

    levels: Row
    case: Case
    reason: Exception


class Declines:
    """Puts simpler calls to a backend than one that it has declined."""

    def __init__(self, space: Space, base: Case, put: Callable[[Case], Exception | None]) -> None:
        """The backend takes `base`. `put` runs a case, or gives the reason that it is declined."""
        self._space, self._base, self._put = space, base, put
        self._reasons: dict[Case, Exception | None] = {}

    def behind(self, row: Row, taken: set[Pick]) -> Iterator[Declined]:
        """The levels for which a row was declined. Those in `taken` have been in other calls."""
        space = self._space
        point: Point = {factor: row[factor] for factor in space.features}
        point |= {each: space.least(each, row) for each in space.dimensions}
        # A limit may lie inside a band, or concern only one of a level's values.
        if not self._reason(point):
            return
        usual = self._usual()
        # Levels that have been taken are seldom to blame, and so go back all at once.
        familiar = [factor for factor in space.features if (factor, row[factor]) in taken]
        # Sizes go back first, which makes the calls cheap, and again once no feature reshapes them.
        for keys in [familiar] + [[key] for key in (*space.dimensions, *point)]:
            if self._reason(simpler := point | {key: usual[key] for key in keys}):
                point = simpler
        levels = {f: point[f] for f in space.features if point[f] != usual[f]}
        if blamed := [each for each in space.dimensions if point[each] != usual[each]]:
            for sizes in self._sizes(point, blamed):
                yield self._declined(levels | sizes, point)
        elif levels or not space.dimensions:
            # A user's own shape has no simpler level to go back to.
            yield self._declined(levels or {space.sizes[0]: 0}, point)

    def _usual(self) -> Point:
        space, base = self._space, self._base
        own: Point = {factor: space.base[factor] for factor in space.features}
        own |= {each: each.size(base) for each in space.dimensions}
        # The roundest size in a band is the likeliest to be taken beside any other.
        rounder = own | {d: d.band.level(base).values[0][-1] for d in space.dimensions}
        return own if self._reason(rounder) else rounder

    def _sizes(self, point: Point, blamed: list[Dimension]) -> Iterator[Row]:
        """The widest levels of these sizes at which every call is declined."""
        first, *others = blamed
        cell = {f: at for each in blamed for f, at in each.levels_of(point[each]).items()}
        bands = [each.band for each in blamed]
        for factors in [bands] if others else ([first.step], bands, [first.exact], [*cell]):
            levels = {factor: cell[factor] for factor in factors if factor in cell}
            if levels and self._declines_all(point, blamed, levels):
                yield levels
                yield from self._beyond(point, first, cell) if factors == [first.band] else ()
                return

    def _beyond(self, point: Point, dimension: Dimension, cell: Row) -> Iterator[Row]:
        """A band may be the first past a limit, which is worth saying in so many words."""
        for at in range(cell[dimension.band] + 1, len(dimension.band.levels)):
            if not self._declines_all(point, [dimension], {dimension.band: at}):
                return
            yield {dimension.band: at}

    def _declines_all(self, point: Point, blamed: list[Dimension], levels: Row) -> bool:
        """A kernel may take only a few sizes of a level, such as the powers of two."""

        def samples(dimension: Dimension) -> list[int]:
            each = sizes_at(dimension, levels)
            least = sorted(int(sizes[0]) for sizes in each)
            if len(blamed) > 1:
                return [least[0], roundest(least)]
            return sorted({*least, *map(roundest, each)})

        every = (sizes for sizes in product(*map(samples, blamed)) if prod(sizes) <= _LARGEST)
        return all(self._reason(point | dict(zip(blamed, each, strict=True))) for each in every)

    def _declined(self, levels: Row, point: Point) -> Declined:
        reason = self._reason(point)
        assert reason
        return Declined(levels, self._case(point), reason)

    def _case(self, point: Point) -> Case:
        sizes = tuple(point[each] for each in self._space.dimensions)
        return self._space.case(self._space.base | point, [0], sizes=sizes)

    def _reason(self, point: Point) -> Exception | None:
        if (case := self._case(point)) not in self._reasons:
            reason = self._put(case)
            # Its traceback would keep the call's arrays.
            self._reasons[case] = reason and reason.with_traceback(None)
        return self._reasons[case]
