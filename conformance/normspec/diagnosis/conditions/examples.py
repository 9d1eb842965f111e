"""Calls that fail and calls that pass, and the fewest terms that tell them apart."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache
from itertools import count
from math import inf
from random import Random
from statistics import median_low

import numpy as np

from normspec.backend.support import capabilities, kernel_for
from normspec.cases.case import Case
from normspec.cases.cost import COMPILATION, EAGER, INTERPRETED_ROW, Meter
from normspec.cases.geometry import extent, is_valid, squared
from normspec.diagnosis.conditions.features import LONG_AXES, SQUARE, features_of
from normspec.diagnosis.conditions.sizes import Size, free_dimensions, sizes_of
from normspec.diagnosis.conditions.terms import Term, Trait, narrowest
from normspec.diagnosis.conditions.values import with_values
from normspec.diagnosis.experiment import Diagnosis, Experiment
from normspec.oracle.outcome import Problem

PROPOSALS = 40
"""How many variations are made in the hope that one has what is wanted."""
_TRIES, _COMPILATIONS = 250, 40
_INTERPRETED_ROWS = 2000
_LARGEST = 2**23
FAINT = 1000
"""An error so many times smaller than a fault's is that of another, and counts as a pass."""
_GROSS = 100
"""The error over bound from which a fault is plain."""
_ROOM = 8
"""So wide a group shows a fault even when some of it is masked out."""

Vary = Callable[[Case, int], Case]
"""Makes a variation on a case. It is told how many have been turned down."""


class Examples:
    """The cases that have been tried near one failure, each with its error over bound."""

    def __init__(
        self, experiment: Experiment, values: Sequence[Case], diagnosis: Diagnosis | None = None
    ) -> None:
        """A case passes only if it does so with the kinds of value of each of `values`."""
        session, adapter, first = experiment.session, experiment.session.adapter, values[0]
        self.features = features_of(
            first, capabilities(adapter, first), kernel_for(adapter, first).required
        )
        self.sizes, self.free = sizes_of(first.op), free_dimensions(first.op)
        self.failing: dict[Case, float] = {}
        self.passing: dict[Case, float] = {}
        self.terms: list[Term] = []
        """They hold for all that fail, and between them rule out as many as can be of the rest."""
        self.apart: list[Case] = []
        """Failing cases that no one condition has in common with the rest."""
        self.otherwise_wrong: set[Case] = set()
        """Those that pass in the output at issue, and are far out in another."""
        self.of_8_bits = first.quantised and experiment.subject in ("y", "y_scale")
        self.has_peak = first.peak != "none"
        self.random = Random(first.seed)
        self.read = cache(lambda trait, case: trait.read(case))
        self._experiment, self._values, self._seeds = experiment, values, count(first.seed + 1)
        self._diagnosis = diagnosis
        self._meter, self._tries = Meter(session.costs), 0
        usual = 3 * EAGER.of(first.size, 0, extent(first)[0])
        self._budget = _COMPILATIONS * COMPILATION if session.compiles else _TRIES * usual
        if session.interpreted and not session.compiles:
            self._budget = _INTERPRETED_ROWS * INTERPRETED_ROW

    @property
    def exhausted(self) -> bool:
        return self._tries >= _TRIES or self._meter.spent > self._budget

    def broken(self, case: Case) -> list[Term]:
        """The terms that do not hold for a case."""
        return [term for term in self.terms if not term.admits(self.read(term.trait, case))]

    def add(self, case: Case) -> Case | None:
        """Try a case on fresh data. Returns it as it was run, or None if it showed nothing."""
        self._tries += 1
        experiment, passed = self._experiment, dict[Case, float]()
        tries = [with_values(case, like) for like in self._values]
        # Padding at one end, or none, may hide just the elements that matter.
        tries += [tries[0].but(mask="random")] * (case.mask in ("all", "lengths", "leading"))
        for each in (each.but(seed=next(self._seeds)) for each in tries):
            if not (outcome := experiment.outcome(each)):
                if passed:
                    break
                return None
            self._meter.charge(outcome.call)
            run, problem = experiment.session.suit(each), experiment.problem(each)
            if problem and (experiment.fails(each) or self._is_as_large(problem)):
                return self._add_failing(run, problem.ratio or inf)
            if not np.any(outcome.call.arrays.get("mask", True)):
                return None
            if experiment.passes(each):
                if self._diagnosis and self._diagnosis.hidden(outcome):
                    continue
                passed[run] = outcome.ratios.get(experiment.subject, 0.0)
                if any(map(self._is_in_another_output, outcome.problems)):
                    self.otherwise_wrong.add(next(iter(passed)))
            elif problem and problem.weak:
                passed[run] = problem.ratio or inf
            else:
                return None
        if not passed:
            return None
        run = next(iter(passed))
        self.passing[run] = max(passed.values())
        if self.failing and not self.broken(run):
            self.terms, explained = self._cover(self.failing)
            if len(self.passing) - explained > 1 and self._is_gross:
                self._split(run)
        return run

    def on_dense_data(self, case: Case) -> float:
        """The error over bound of a failing case, where no one value outweighs the others."""
        data = "normal" if case.data in ("sparse", "peaks", "uneven") else case.data
        dense = case.but(data=data, dy="aligned" if case.dy in ("sparse", "spread") else case.dy)
        problem = self._experiment.problem(dense)
        return problem.ratio or inf if problem else 0.0

    def propose(
        self,
        vary: Vary,
        breaking: Term | None = None,
        wanted: Callable[[Case], bool] = lambda _: True,
        *,
        smallest: bool = False,
    ) -> Case | None:
        """A variation on a failing case, that breaks one term or none."""
        return next(self.proposals(vary, breaking, wanted, smallest=smallest), None)

    def proposals(
        self,
        vary: Vary,
        breaking: Term | None = None,
        wanted: Callable[[Case], bool] = lambda _: True,
        *,
        smallest: bool = False,
    ) -> Iterator[Case]:
        # Where the error is greatest, a change is least likely to hide it.
        strong = median_low(self.failing.values())
        origins = [case for case, ratio in self.failing.items() if ratio >= min(strong, 100)]
        origins.sort(key=lambda case: (extent(case)[1] < _ROOM, case.size))
        hiding = [f for f in self.features if f.hides and not (breaking and f is breaking.trait)]
        # Other sizes are seldom square by chance.
        is_square = any(term.trait is SQUARE and term != breaking for term in self.terms)
        for attempt in range(PROPOSALS):
            among = 1 + attempt // 4 if smallest else 2 + len(origins) * (20 + attempt) // 60
            origin = self.random.choice(origins[:among])
            case = vary(origin, attempt)
            case = self._experiment.session.fit(squared(case) if is_square else case)
            if case == origin or not self._is_usable(case) or not wanted(case):
                continue
            if self.broken(case) == [breaking] * bool(breaking) and not any(
                self.read(f, case) in f.hides and self.read(f, origin) not in f.hides
                for f in hiding
            ):
                yield case

    def _is_as_large(self, problem: Problem) -> bool:
        """Whether an error that weak arithmetic could explain is like those that it could not."""
        usual = median_low(self.failing.values() or [inf])
        is_alike = problem.weak and not self._experiment.finding.problem.raised
        return is_alike and (problem.ratio or inf) > usual / FAINT

    def _is_in_another_output(self, problem: Problem) -> bool:
        """Whether a problem could be the same fault, showing elsewhere."""
        ours = self._experiment.finding.problem
        is_gross = not problem.weak or (problem.ratio or inf) > FAINT
        return is_gross and problem.subject != ours.subject and not ours.raised

    def _is_usable(self, case: Case) -> bool:
        if not is_valid(case) or case.size > max(_LARGEST, 2 * self._values[0].size):
            return False
        if case.inference:
            return case.running != "none"
        # In a group of one or two, y is much the same whatever the fault, and dx is 0.
        # Nor does a peak stand out in a narrow one.
        least = 3 if case.mask == "none" and not self.has_peak else _ROOM
        return extent(case)[1] >= least or extent(self._values[0])[1] <= 1

    def _add_failing(self, case: Case, ratio: float) -> Case | None:
        if case.size and not self._values[0].size:  # Or 0 would pass for a very round size.
            self.apart.append(case)
            return None
        if self.broken(case) or not self.failing:
            terms, explained = self._cover([*self.failing, case])
            # A pass or two may be luck, but no one condition leaves more unexplained.
            lost = sum(map(bool, map(self.broken, self.passing))) - explained
            if lost > 2 or (lost > 1 and self._is_gross):
                self.apart.append(case)
                return None
            self.terms = terms
        self.failing[case] = ratio
        return case

    @property
    def _is_gross(self) -> bool:
        """Whether the fault is so plain that a pass cannot be luck."""
        return self.on_dense_data(next(iter(self.failing))) > _GROSS

    def _split(self, between: Case) -> None:
        """Take the failures beyond a pass for another fault, if that explains every pass."""
        first = next(iter(self.failing))

        def near(size: Size) -> dict[Case, float]:
            at, side = self.read(size, between), self.read(size, first) - self.read(size, between)
            return {c: r for c, r in self.failing.items() if (self.read(size, c) - at) * side > 0}

        for kept in sorted(filter(None, map(near, self.sizes)), key=len, reverse=True):
            terms, explained = self._cover(kept)
            if explained == len(self.passing):
                self.apart += [case for case in self.failing if case not in kept]
                self.failing, self.terms = kept, terms
                return

    def _cover(self, failing: Collection[Case]) -> tuple[list[Term], int]:
        """Choose terms greedily. Also says how many of the passes they rule out."""
        traits: list[Trait] = [*self.features, *self.sizes]
        rules_out = {}
        for trait in traits:
            passes = [self.read(trait, case) for case in self.passing]
            for term in narrowest(trait, {self.read(trait, case) for case in failing}):
                rules_out[term] = {at for at, value in enumerate(passes) if not term.admits(value)}
        left = set().union(*rules_out.values())
        explained, chosen = len(left), list[Term]()

        while left:
            chosen.append(max(rules_out, key=lambda t: (len(rules_out[t] & left), _plainness(t))))
            left -= rules_out[chosen[-1]]
        # Beside those that came after it, a term may be needless, or a plainer one may do.
        for term in [*chosen]:
            own = rules_out[term].difference(*(rules_out[t] for t in chosen if t != term))
            enough = (term, *(other for other in rules_out if own <= rules_out[other]))
            at = chosen.index(term)
            chosen[at : at + 1] = [max(enough, key=_plainness)] * bool(own)
        return chosen, explained


def _plainness(term: Term) -> tuple[bool, bool]:
    """Where two terms say the same, the plainer is the better."""
    is_odd = term.trait is LONG_AXES or term.test == "no power"
    return not is_odd, not (isinstance(term.trait, Size) and term.trait.derived)
