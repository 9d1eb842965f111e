"""Trying to show that a term is false: cases that break it alone, and might still fail."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from functools import partial
from itertools import chain, combinations_with_replacement, cycle, islice
from math import ceil, isqrt
from statistics import fmean, median_low

from normspec.cases.case import Case
from normspec.diagnosis.conditions import variations
from normspec.diagnosis.conditions.examples import FAINT, PROPOSALS, Examples
from normspec.diagnosis.conditions.features import RANK_FEATURE, Feature
from normspec.diagnosis.conditions.sizes import Size, dimensions, rebuilt
from normspec.diagnosis.conditions.terms import Term, narrowest

_SHARP = 4
"""How the error over bound must jump at a term's edge. Less is the bound growing, not a branch."""
_SHARP_IN_8_BITS = 1.25
"""Those bounds do not grow, and a wrong rounding or a scale that clips is only twice beyond."""
_RIVALS = 3
"""How many cases are spent on telling a term from others that would explain the same passes."""


class Challenge:
    """The challenge of one term."""

    def __init__(self, examples: Examples, term: Term, settled: set[Hashable]) -> None:
        """`settled` has the sizes at which earlier challenges saw a pass."""
        self._examples, self._term, self._settled = examples, term, settled
        self._random = examples.random
        self._passes: dict[Case, float] = {}

    def stands(self) -> bool:
        """Whether the term is still needed after every case."""
        examples, term = self._examples, self._term
        if isinstance(term.trait, Feature):
            cases = self._of_feature(term.trait)
        elif term.test == "no power":
            cases = self._of_power(term.trait)
        else:
            cases = (self._of_bound if term.is_bound else self._of_multiple)(term.trait)
        for case in filter(
            None, chain(cases, self._reshaped(), self._at_random(), self._unrivalled())
        ):
            run = examples.add(case)
            if term not in examples.terms or examples.exhausted:
                return False
            if run in examples.passing and examples.broken(run) == [term]:
                self._passes[run] = examples.passing[run]
        return True

    @property
    def outdated(self) -> bool:
        """Whether a term that was found since would account for one of its passes."""
        return any(self._examples.broken(case) != [self._term] for case in self._passes)

    @property
    def otherwise_wrong(self) -> float:
        """The share of the calls that broke it which were still wrong, in another output."""
        return fmean(case in self._examples.otherwise_wrong for case in self._passes)

    def proven(self) -> Term | None:
        """What can be said once it stands: nothing, if the error merely fades."""
        term = self._term
        if len(self._passes) < (4 if isinstance(term.trait, Size) else 2) or not self._is_sharp():
            return None
        # What lies between the last failure and the first pass could not be tried.
        step = {"from": 1, "to": -1}.get(term.test) if term.value else None
        return term._replace(value=self._nearest_pass() + step) if step else term

    def _is_sharp(self) -> bool:
        # So slight an error comes and goes with the size by chance, unless a peak brings it about.
        is_steady = isinstance(self._term.trait, Feature) or self._examples.has_peak
        least = _SHARP_IN_8_BITS if self._examples.of_8_bits and is_steady else _SHARP
        return self._strength() > max([least, *(FAINT * r for r in self._passes.values() if r > 1)])

    def _strength(self) -> float:
        """The error over bound just inside the term."""
        examples, term = self._examples, self._term
        inside = examples.failing.items()
        if not term.is_bound:
            usual, smallest = (
                median_low(examples.failing.values()),
                min(examples.failing, key=lambda case: case.size),
            )
            return usual if term.test == "among" else min(usual, examples.on_dense_data(smallest))
        edge = ((r, case) for case, r in inside if examples.read(term.trait, case) == term.value)
        ratio, case = max(edge, key=lambda pair: pair[0])
        # In a long sum, one wrong term shows only while sparse data happens to hit it.
        return min(ratio, examples.on_dense_data(case)) if term.test == "to" else ratio

    def _nearest_pass(self) -> int:
        examples, term = self._examples, self._term
        alone = (case for case in examples.passing if examples.broken(case) == [term])
        values: list[int] = [examples.read(term.trait, case) for case in alone]
        return min(values, key=lambda value: abs(value - term.value))

    def _reshaped(self) -> Iterator[Case | None]:
        """Cases that passed, with each other value of a feature that goes with the shape."""
        examples = self._examples
        for feature in (each for each in examples.features if each.is_of_shape):
            for case in sorted(self._passes, key=lambda case: -min(case.shape, default=0))[:2]:
                others = (feature.put(case, value) for value in feature.values)
                yield from (each for each in others if feature.read(each) != feature.read(case))

    def _at_random(self) -> Iterator[Case | None]:
        """Cases of other proportions, since one size can stand in for another that it goes with."""
        examples, random, trait = self._examples, self._random, self._term.trait
        if not self._is_sharp():
            return

        def traded(case: Case, _: int) -> Case:
            return variations.traded(case, random)

        def anything(case: Case, _: int) -> Case:
            case = variations.with_other_sizes(case, random, max(2**13, 3 * case.size))
            case = variations.with_other_features(case, examples.features, random, 0.2)
            own = [trait] if isinstance(trait, Feature) else []
            return variations.with_other_features(case, own, random, 1)

        for vary in [traded] * 3 * isinstance(trait, Size) + [anything] * 2:
            yield examples.propose(vary, self._term)

    def _unrivalled(self) -> Iterator[Case]:
        """Cases whose pass would have fewer other explanations than any pass so far.

        A pass shows only that some size is unlike that of every failure, and not which.
        """
        examples, random, trait = self._examples, self._random, self._term.trait
        if not self._passes or not self._is_sharp():
            return
        rivals = [
            term
            for size in examples.sizes
            for term in narrowest(size, {examples.read(size, case) for case in examples.failing})
        ]

        def unlike(case: Case) -> set[Term]:
            return {term for term in rivals if not term.admits(examples.read(term.trait, case))}

        def vary(case: Case, attempt: int) -> Case:
            if attempt % 2:
                case = variations.with_other_sizes(case, random, 2 * case.size)
            if isinstance(trait, Feature):
                return variations.with_other_features(case, [trait], random, 1)
            value = trait.read(random.choice([*self._passes]))
            return variations.with_size(case, trait, value, random)

        for _ in range(_RIVALS):
            known = [*map(unlike, self._passes)]
            if not all(known):
                return
            new = {case: unlike(case) for case in examples.proposals(vary, self._term)}
            telling = [case for case in new if not any(each <= new[case] for each in known)]
            if telling:
                yield min(telling, key=lambda case: (len(new[case]), case.size))

    def _of_feature(self, feature: Feature) -> Iterator[Case | None]:
        """Each other value twice, and then with each dimension larger."""
        examples, random, tried = self._examples, self._random, Counter[Hashable]()

        def vary(case: Case, attempt: int) -> Case:
            if attempt >= PROPOSALS // 2:  # Some values need a larger shape, or more axes.
                case = variations.with_other_sizes(case, random, max(2**12, 4 * case.size))
                case = variations.with_other_features(case, [RANK_FEATURE], random, 0.5)
            return variations.with_other_features(case, [feature], random, 1)

        def larger(part: int, case: Case, attempt: int) -> Case:
            return vary(variations.scaled(case, part, 5), attempt % (PROPOSALS // 2))

        def is_due(times: int, case: Case) -> bool:
            return tried[feature.read(case)] < times

        for times in (1, 2):
            while case := examples.propose(vary, self._term, partial(is_due, times)):
                tried[feature.read(case)] += 1
                yield case
        # The other value may only have hidden the fault, as a mask shortens a sum.
        yield from (examples.propose(partial(larger, part), self._term) for part in examples.free)

    def _of_multiple(self, size: Size) -> Iterator[Case | None]:
        step = self._term.value

        def odd_multiple(unit: int, value: int) -> int:
            return (value // unit + self._random.randint(-1, 2) | 1) * unit

        # First what would widen it least.
        units = (step // 2, 1, 1) if self._term.test == "multiple" else (step, 2 * step, 8 * step)
        for unit in (*units[:1] * 2, *units):
            yield self._at(size, partial(odd_multiple, unit))
        # It may really be about a part of this size, or about a product that this is part of.
        if self._term.test == "multiple":
            for part in self._examples.free:
                yield self._at(size, partial(odd_multiple, units[0]), beside=(part, step))
        else:
            for pair in combinations_with_replacement(size.parts, 2):
                yield self._examples.propose(partial(self._rounder, size, pair), self._term)

    def _of_power(self, size: Size) -> Iterator[Case | None]:
        def power(further: int, value: int) -> int:
            return 1 << value.bit_length() + further

        return (self._at(size, partial(power, further)) for further in (0, -1, 1, 2, 4, 6))

    def _rounder(self, size: Size, parts: tuple[int, int], case: Case, _: int) -> Case:
        """The case with a size that is a multiple, of which these parts share the factors of 2."""
        sizes = [n | (part in size.parts) for part, n in enumerate(dimensions(case))]
        for part in islice(cycle(parts), self._term.value.bit_length() - 1):
            sizes[part] *= 2
        return rebuilt(case, sizes)

    def _of_bound(self, size: Size) -> Iterator[Case | None]:
        examples, edge = self._examples, self._term.value
        nearest, upper = self._nearest_pass(), self._term.test == "to"
        if (size, nearest) not in self._settled:
            # That pass may have had another reason, or belong to a size that is related.
            yield self._at(size, nearest)
            for part in size.parts if len(size.parts) > 1 else ():
                yield examples.propose(partial(self._by_way_of, size, part, nearest), self._term)
        while self._is_sharp():
            self._settled.add((size, nearest))
            gap = range(min(edge, nearest) + 1, max(edge, nearest))
            if gap and (case := self._at(size, _between(gap), gap)):
                yield case
            if nearest == (nearest := self._nearest_pass()):
                break
        else:
            return
        for part in self._examples.free:
            if part not in size.parts:
                for value in (nearest, nearest + 1 if upper else nearest // 2 | 1):
                    yield self._at(size, value, beside=(part, 0 if upper else 9))
            elif len(size.parts) > 1:
                yield examples.propose(partial(self._by_way_of, size, part, nearest), self._term)
        beyond = (
            nearest + 1,
            3 * nearest // 2 | 1,
            2 * nearest,
            4 * nearest + 3,
            (nearest | 1023) + 1,
        )
        # Round neighbours too, in case the sizes between pass only for being odd.
        rounder = (edge * 5 // 4, edge * 3 // 2) if upper else (edge * 3 // 4, edge // 2)
        for value in (nearest, *rounder, *(beyond if upper else (nearest - 1, nearest // 2 | 1))):
            yield self._at(size, value)

    def _by_way_of(self, size: Size, part: int, value: int, case: Case, _: int) -> Case:
        """The case with a size at about this value, by a change to one of its parts alone."""
        factor = value / max(size.read(case), 1)
        return variations.scaled(case, part, factor if factor < 1 else ceil(factor) | 1)

    def _at(
        self,
        size: Size,
        target: int | Callable[[int], int],
        within: range = range(1, 2**31),
        beside: tuple[int, float] | None = None,
    ) -> Case | None:
        """A case with its size near a target. Another dimension may be scaled `beside` it."""
        random, term = self._random, self._term
        steps = (t.value for t in self._examples.terms if t.trait is size and t.test == "multiple")
        step = max(steps, default=1)

        def vary(case: Case, attempt: int) -> Case:
            value = target(size.read(case)) if callable(target) else target
            if term.is_bound:
                value = (value // step + round(random.uniform(-attempt, attempt) / 8)) * step
            if beside:
                part, factor = beside
                # Another term may leave that dimension less room.
                case = variations.scaled(
                    case, part, factor if attempt < 10 else min(factor, 2 + attempt % 2)
                )
            elif attempt >= PROPOSALS // 2:
                case = variations.with_other_sizes(case, random, 2 * case.size)
            return variations.with_size(case, size, max(value, 1), random)

        return self._examples.propose(
            vary, term, lambda case: size.read(case) in within, smallest=True
        )


def _between(gap: range) -> int:
    """The size to try next. Kernels mostly branch at a power of two."""
    middle, before = isqrt(gap[0] * gap[-1]), gap[0] - 1
    if powers := [1 << power for power in range(24) if 1 << power in gap]:
        return min(powers, key=lambda power: abs(power - middle))
    if before.bit_count() == 1:
        return gap[0]
    return gap[-1] if gap.stop.bit_count() == 1 else middle
