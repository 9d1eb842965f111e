"""The calls that one function can be given, as rows with a level of each factor."""

from collections.abc import Collection, Sequence
from functools import cache, cached_property
from itertools import cycle, product
from math import prod

import numpy as np

from normspec.cases.case import Case
from normspec.cases.factor import CHOICES, Factor, Level
from normspec.cases.factors import FACTORS, data, sizes, structure
from normspec.cases.factors.arguments import CALL
from normspec.cases.fixed import fitted, fixed_factors
from normspec.cases.geometry import is_valid
from normspec.cases.matrix import Array
from normspec_adapters import Limits
from normspec_adapters.limits import NO_LIMITS

Row = dict[Factor, int]
"""The index of each factor's level."""
Pick = tuple[Factor, int]
Choices = Sequence[int]
"""A choice for each factor in turn, which picks one of its level's values."""

EVERYTHING = frozenset(
    {
        "axes",
        "channel_axis",
        "mask",
        "parameters",
        "running",
        "strides",
        "negative strides",
        "state",
    }
)
MOST_FACTORS = 36
"""A fused kernel has more, which take the same choices again."""

# Structure comes first and the values last, since hard data depends on ε and on the width.
_LATE = (data.DATA, data.FIRST, data.NON_FINITE)
_BUILDING = (
    *structure.BUILDING,
    *(each for each in FACTORS if each.levels and each not in (*structure.BUILDING, *_LATE)),
    *_LATE,
)


class Space:
    """The factors that apply to a function on a backend, and the cases that their levels make."""

    def __init__(
        self,
        plain: Case,
        has: Collection[str],
        shape: tuple[int, ...] | None = None,
        limits: Limits = NO_LIMITS,
    ) -> None:
        """`has` is what the backend has of all that factors need. With `shape`, x has no other."""
        self.plain = plain.but(axes=(-1,), channel_axis=1, num_groups=1, repeats=True)
        if shape and is_valid(self.plain.but(shape=shape, axes=plain.axes)):
            self.plain = self.plain.but(axes=plain.axes)  # The backend may take no others.
        self._has, self._limits = has, limits
        self.width = prod(limits.parameter_shape) if limits.parameter_shape else None
        """The only width or number of channels, if there is only one."""
        self.dimensions = () if shape else sizes.dimensions(plain, self.width)
        self.sizes = [factor for each in self.dimensions for factor in each.factors]
        reshaping = (structure.RANK, structure.AXES, structure.DEGENERACY) if shape else ()
        # Even a single rank stays a factor, since it rules some sizes out.
        fixed = fixed_factors(limits, plain) - {"rank"}
        self.features = [
            factor
            for factor in _BUILDING
            if factor.applies(plain) and factor.needs.issubset(has) and factor not in reshaping
            if factor.name not in fixed
        ]
        if shape:
            only = Level([shape], f"x has shape {shape}", 1)
            self.sizes = [Factor("shape", [only], read=lambda _: None)]
        self.factors = self.sizes + self.features
        self.base = {factor: factor.index(plain) for factor in self.factors}
        """The levels of a case that the backend takes. They stand in for those left open."""

    def levels(self, factor: Factor) -> list[int]:
        """Those of a factor's levels that the backend can be given."""
        if factor is structure.RANK and self.width and (ranks := self._limits.ranks):
            taken = {min(max(rank, 2), 5) for rank in ranks} | {"square" * (4 in ranks)}
            return [at for at, each in enumerate(factor.levels) if each.values[0] in taken]
        return [at for at, each in enumerate(factor.levels) if each.needs in ("", *self._has)]

    def case(
        self, row: Row, choices: Choices, largest: int = 2**62, *, sizes: tuple[int, ...] = ()
    ) -> Case:
        """A case at the row's levels, or as near to them as they can be had together.

        With `sizes`, one for each dimension, none are drawn.
        """
        fractions = {f: c / (CHOICES - 1) for f, c in zip(self.factors, cycle(choices))}
        fields: dict[str, object] = {"shape": sizes or self._shape(row, fractions, largest)}
        changes = []
        for factor in self.features:
            values = factor.levels[row[factor]].values
            # What is left of the fraction, once it has picked a value, settles the rest.
            place, rest = divmod(fractions[factor] * (len(values) - 0.001), 1)
            if factor.put:
                changes.append((factor.put, values[int(place)], rest))
            else:
                fields[factor.name] = values[int(place)]
        case = self.plain.but(**fields)
        for put, value, rest in changes:
            changed = put(case, value, rest)
            case = changed if changed.size <= max(largest, case.size) else case
        return fitted(self._limits, case.but(training=True) if case.running == "none" else case)

    def least(self, dimension: sizes.Dimension, row: Row) -> int:
        """The least size along a dimension at the row's levels."""
        return int(_nearest(dimension, row)[0])

    def compatible(self, row: Row) -> Row:
        """The row, with each factor that conflicts with another back at its first level."""
        barred = (
            one
            for one, other in self.conflicts
            if row[one[0]] == one[1] and row[other[0]] == other[1]
        )
        return row | {factor: 0 for factor, _ in barred}

    def row(self, case: Case) -> Row:
        """The levels that a case is at."""
        row = {factor: factor.index(case) for factor in self.factors}
        # What a backend insists on, such as no bias, is part of its plain call.
        unusual = {f.unless.get("call") for f, at in row.items() if at not in (0, self.base[f])}
        row[CALL] = 0 if "plain" in unusual else 2 if "dense" in unusual else 1
        return row

    def shapes(self) -> tuple[Array, Array]:
        """Each combination of the size factors' levels, and the least shape that it has."""
        if self.dimensions:
            return _combinations(tuple(self.dimensions))
        least = [[np.prod(level.values[0])] for level in self.sizes[0].levels]
        return np.arange(len(least))[:, None], np.array(least)

    @cached_property
    def conflicts(self) -> list[tuple[Pick, Pick]]:
        """The pairs of levels that no call has."""
        named = {factor.name: factor for factor in self.factors}
        return [
            ((factor, own), (named[name], at))
            for factor in self.factors
            for own in range(1, len(factor.levels))
            for name, value in factor.unless.items()
            for at, other in enumerate(named[name].levels if name in named else ())
            if value in other.values and (own != self.base[factor] or name != CALL.name)
        ]

    def _shape(self, row: Row, fractions: dict[Factor, float], largest: int) -> tuple[int, ...]:
        if not self.dimensions:
            shape: tuple[int, ...] = self.sizes[0].levels[row[self.sizes[0]]].values[0]
            return shape
        options = [_nearest(each, row) for each in self.dimensions]
        return sizes.drawn_shape(
            options, [fractions[each.band] for each in self.dimensions], largest
        )


def _nearest(dimension: sizes.Dimension, row: Row) -> Array:
    options, levels = sizes.options(dimension), tuple(row[f] for f in dimension.factors)
    if levels in options:
        return options[levels]

    # An exact size settles the band, and the band matters more than the step.
    def distance(other: tuple[int, ...]) -> list[int]:
        *exact, step, band = (abs(a - b) for a, b in zip((0, *other), (0, *levels), strict=True))
        return [*exact, band, step]

    return options[min(options, key=distance)]


@cache
def _combinations(dimensions: tuple[sizes.Dimension, ...]) -> tuple[Array, Array]:
    each = [list(sizes.options(dimension).items()) for dimension in dimensions]
    picks = list(product(*each))
    levels = [[level for levels, _ in pick for level in levels] for pick in picks]
    return np.array(levels), np.array([[options[0] for _, options in pick] for pick in picks])
