"""A covering array, built one row at a time so that what a backend does can steer it.

The libraries for this (PICT, allpairspy, covertable) make the fewest rows, all at once. Here rows
differ in cost a hundredfold, the budget ends before the array does, and which combinations a
backend takes is learnt on the way. So this is a greedy choice of the most gain for the cost.
"""

from collections.abc import Callable, Collection, Iterable
from itertools import combinations, combinations_with_replacement

import numpy as np

from normspec.cases.factor import Factor, Level
from normspec.cases.matrix import Array
from normspec.cases.space import Row, Space

_SIZES = 3.0
"""What a pair of sizes is worth, beside any other pair or triple."""
_PRICE = {2: 0.25, 3: 0.4}
"""By strength, the share of a row's gain that a level must bring to be worth doubling its cost."""
_CANDIDATES, _TRIES = 64, 30


class Covering:
    """The weight of each pair of levels, and each triple with a size in it, that no case has had.

    Triples of features alone need no planning: nearly all turn up within a hundred rows.
    """

    def __init__(
        self, space: Space, weigh: Callable[[Factor, Level], float], costs: Array, strength: int
    ) -> None:
        """`costs` is that of each of the space's shapes, and infinite for one that is too large."""
        weights = {(f, at): weigh(f, f.levels[at]) for f in space.factors for at in space.levels(f)}
        # Levels are numbered, the sizes first. Number 0 stands for all that have no weight.
        self._picks = [(space.factors[0], 0), *(pick for pick in weights if weights[pick])]
        self._numbers = {pick: number for number, pick in enumerate(self._picks) if number}
        self._weights = np.array([0, *map(weights.get, self._picks[1:])], np.float32)
        levels = [Level(()), *(factor.levels[at] for factor, at in self._picks[1:])]
        self._apart = np.array([level.apart for level in levels])
        self._is_band = [any(isinstance(v, range) for v in level.values) for level in levels]
        self._surcharges = np.array([level.cost for level in levels], np.float32)
        owners = np.array([-1, *(space.factors.index(factor) for factor, _ in self._picks[1:])])
        self._owners, self._is_feature = owners, owners >= len(space.sizes)
        self._sizes = int((~self._is_feature).sum())
        # A row takes one level of each feature, and so about this share of what one can gain.
        share = self._is_feature * np.minimum(1.5 / np.bincount(owners + 1)[owners + 1], 1)
        self._share = share.astype(np.float32)

        affordable = np.isfinite(costs)
        self._size_factors, self._shape_levels = space.sizes, space.shapes()[0][affordable]
        self._costs, self._wear = costs[affordable], costs[affordable]
        columns = [
            np.array([self._numbers.get((factor, at), 0) for at in range(len(factor.levels))])[each]
            for factor, each in zip(space.sizes, self._shape_levels.T, strict=True)
        ]
        self._shapes = np.stack(columns, axis=1)
        self._shape_pairs = self._tuples(combinations_with_replacement, 2)
        self._shape_triples = self._tuples(combinations, 3)

        self._allowed = owners[:, None] != owners
        for one, other in space.conflicts:
            self._bar(self._numbers.get(one, 0), self._numbers.get(other, 0))
        self._strength, self._last_gain = strength, 0.0
        self._pairs, self._triples = self._wanted()
        self._prospects = np.zeros_like(self._pairs)
        self._refresh(np.arange(self._sizes))
        self._estimates = self._gains(slice(None)) / self._costs
        self.finished = False
        """Whether nothing is left that a row could cover."""

    def next_row(self, affordable: float, keep: Row | None = None) -> Row:
        """Levels that cover much for their cost, or none if nothing affordable is left to cover.

        With `keep`, the row has those levels. A factor is left out if none of its levels counts.
        """
        if keep:
            return self._completed(keep)
        # What a shape promises may be out of its reach, and another's not.
        for _ in range(_TRIES):
            self.finished, (number, shape) = False, self._next_shape(affordable)
            if not shape or (shape := self._completed(shape)):
                return shape
            self._wear[number] *= 1000
            self._estimates[number] /= 1000
        self.finished = True
        return {}

    def _completed(self, row: Row) -> Row:
        """The row with a level of each feature, or none if that would cover nothing."""
        chosen = self._numbered(row)
        apart = [number for number in chosen if self._apart[number]]
        sizes = [number for number in apart or chosen if number < self._sizes]
        # What each pair of further levels would gain, beside these sizes.
        gains = np.zeros_like(self._pairs) if apart else self._pairs
        if self._strength > 2:
            gains = gains + self._triples[sizes].sum(0)
        scores = gains.diagonal() + gains[chosen].sum(0) + self._pairs[apart].sum(0)
        scores += 0.05 * (gains @ self._share)  # a look ahead, at the features yet to be chosen
        # However dear a level is, it must meet each band once.
        is_due = self._pairs[[number for number in sizes if self._is_band[number]]].any(0)
        scores -= _PRICE[self._strength] * self._last_gain * self._surcharges * ~is_due
        scores[~(self._is_feature & self._allowed[chosen].all(0) & (self._weights > 0))] = -np.inf
        gains, total = np.where(self._allowed, gains, -np.inf), 0.0
        while scores[number := int(scores.argmax())] > -np.inf:
            total += scores[number]
            scores += gains[number]
            chosen.append(number)
        at = np.array(chosen)
        self._last_gain = (self._last_gain + total) / 2
        is_new = gains[at[:, None], at].max() > 0 or self._pairs[at[:, None], at].any()
        return row | dict(self._picks[number] for number in chosen) if is_new else {}

    def cover(self, row: Row, only: Collection[Factor] = (), left: float = 0.0) -> None:
        """Leave this share of the weight of the row's combinations, or of those with `only`."""
        every, some = np.zeros((2, len(self._picks)), bool)
        every[self._numbered(row)] = True
        some[self._numbered({factor: row[factor] for factor in only})] = True
        if only and not some.any():
            return
        met, sizes = every[:, None] & every, np.flatnonzero(every[: self._sizes])
        whole = np.where(met, np.float32(left), np.float32(1))
        part = np.where(some[:, None] | some, whole, np.float32(1)) if only else whole
        self._pairs *= part
        for size in sizes if self._strength > 2 else ():
            self._triples[size] *= whole if some[size] else part
        self._refresh(sizes)

    def exclude(self, row: Row) -> None:
        """Plan no more rows that have this one level, these two, or these of sizes alone."""
        numbers, is_of_sizes = self._numbered(row), row.keys() <= {*self._size_factors}
        if len(numbers) == len(row) == 1:
            self._weights[numbers] = 0
        elif len(numbers) == len(row) == 2:
            self._bar(*numbers)
        elif not is_of_sizes:
            return
        # A level goes too if all that is left of some other factor conflicts with it.
        for owner in set(self._owners[self._is_feature]):
            own = self._owners == owner
            if (left := own & (self._weights > 0)).any():
                self._weights *= own | self._allowed[:, left].any(1)
        if is_of_sizes:
            columns = [*map(self._size_factors.index, row)]
            gone = (self._shape_levels[:, columns] == [*row.values()]).all(1)
            self._estimates[gone] = -np.inf
            self._shape_pairs[gone] = self._shape_triples[gone] = 0
        for weights, wanted in zip((self._pairs, self._triples), self._wanted(), strict=True):
            weights *= wanted > 0
        self._refresh(np.arange(self._sizes))

    def shares(self) -> list[float]:
        """The share of the pairs that has been covered and, at strength 3, of the triples."""
        # A triple is stored twice for each size in it, and a pair twice.
        times = 1 + ~self._is_feature[:, None] * 1 + ~self._is_feature
        both = zip((self._pairs, self._triples), self._wanted(), (np.ones(1), times), strict=True)
        shares = [
            1 - float(((left > 0) / stored).sum() / max(((wanted > 0) / stored).sum(), 1))
            for left, wanted, stored in both
        ]
        return [round(share, 3) for share in shares[: self._strength - 1]]

    def _wanted(self) -> tuple[Array, Array]:
        """The weight of every pair and triple that some case could have."""
        n, both = self._sizes, np.outer(~self._is_feature, ~self._is_feature)
        together = np.zeros_like(self._allowed)
        together.flat[self._shape_pairs] = True
        allowed = self._allowed & (together | together.T | ~both)
        weights = self._weights * (self._is_feature | together.diagonal())
        pairs = allowed * np.outer(weights, weights)
        triples: Array = np.zeros((0, *pairs.shape), np.float32)
        if self._strength > 2:
            triples = pairs[:n, :, None] * (allowed * weights)[:n, None] * allowed
            made = np.zeros(triples.shape, bool)
            made.flat[self._shape_triples] = True
            made = made[:, :n, :n]
            made = made | made.transpose(1, 2, 0) | made.transpose(2, 0, 1)
            triples[:, :n, :n] *= made | made.transpose(1, 0, 2)
        pairs *= np.where(both, np.float32(_SIZES), np.float32(1))
        return pairs + np.diag(_SIZES * weights), triples

    def _next_shape(self, affordable: float) -> tuple[int, Row]:
        # Gains only fall, so old estimates are upper bounds, and only the best need working out.
        within = np.where(self._costs <= affordable, self._estimates, -np.inf)
        best = np.argpartition(within, -min(_CANDIDATES, len(within)))[-_CANDIDATES:]
        best = best[within[best] > -np.inf]
        if not best.size:
            return 0, {}
        self._estimates[best] = fresh = self._gains(best) / self._wear[best]
        shape = best[fresh.argmax()]
        # Each use counts against a shape, lest one that falls short hold up the others.
        self._wear[shape] *= 1.1
        levels = self._shape_levels[shape].tolist()
        return shape, dict(zip(self._size_factors, levels, strict=True))

    def _gains(self, shapes: Array | slice) -> Array:
        # Never 0, so that combinations of features alone get the cheapest shape.
        gains: Array = self._prospects.take(self._shape_pairs[shapes]).sum(1) + 1e-6
        if self._strength > 2:
            gains += self._triples.take(self._shape_triples[shapes]).sum(1)
        return gains

    def _refresh(self, sizes: Array) -> None:
        """Work out what a row can expect of each pair of these levels of size."""
        at = sizes[:, None], sizes
        prospects = self._pairs[at] + np.diag(self._pairs[sizes] @ self._share)
        if self._strength > 2:
            prospects += self._triples[at] @ self._share
        self._prospects[at] = prospects

    def _tuples(self, of: Callable[[range, int], Iterable[tuple[int, ...]]], size: int) -> Array:
        """For each shape, the flat index of each of its pairs or triples."""
        columns = np.array(list(of(range(self._shapes.shape[1]), size)), int).reshape(-1, size)
        flat: Array = self._shapes[:, columns] @ len(self._picks) ** np.arange(size)
        apart = self._apart[self._shapes]
        # Beside a level that stands apart, only what it is part of can be covered.
        flat *= apart[:, columns].any(2) | ~apart.any(1, keepdims=True)
        return flat

    def _numbered(self, row: Row) -> list[int]:
        return [*filter(None, map(self._numbers.get, row.items()))]

    def _bar(self, one: int, other: int) -> None:
        self._allowed[one, other] = self._allowed[other, one] = False
