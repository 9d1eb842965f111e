"""Searching the calls of one function in one dtype."""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import count
from typing import NamedTuple
from zlib import crc32

from normspec.backend.session import Session
from normspec.backend.support import capabilities
from normspec.cases.case import Case
from normspec.cases.cost import CALL, Meter
from normspec.cases.factor import Factor
from normspec.cases.factors import arguments, data
from normspec.cases.plan import Plan, effort_of, endless, plans
from normspec.cases.space import Choices, Row, Space
from normspec.checks.procedures import values
from normspec.diagnosis.blame import Finding
from normspec.oracle.outcome import SUBJECTS, Outcome
from normspec.results.records import Coverage, Settings
from normspec.runner.ledger import Ledger
from normspec.runner.omissions import Omissions
from normspec.runner.tally import Tally
from normspec_adapters import NotApplicable, Unsupported

_STRIKES = 2
"""After this many failures that are put down to a level, it is left out, lest it hide others."""
_OF_VALUES = (
    *(each for each in data.FACTORS if each.levels and each is not data.NON_FINITE),
    arguments.PARAMETER_VALUES,
    arguments.WIDE_PARAMETERS,
    arguments.MOMENTUM,
    arguments.TRAINING,
)


class Searched(NamedTuple):
    """What one round of a search found, and what all its rounds so far have covered."""

    tallies: dict[str, Tally]
    coverage: Coverage | None = None
    can_go_on: bool = False


class Search:
    """Covering arrays, then Hypothesis's own searches, round after round."""

    def __init__(
        self,
        session: Session,
        plain: Case,
        settings: Settings,
        selected: Collection[str],
        known: Sequence[Finding],
        draws: Sequence[Choices],
    ) -> None:
        """`known` is what the pinned cases found. Raises Unsupported if there is no such function."""
        self._session, self._settings, self._base = session, settings, session.suit(plain)
        self._has = capabilities(session.adapter, plain)
        self._effort = effort_of(settings.profile, plain, compiles=session.compiles)
        self._ledger, self._meter = (
            Ledger(session, selected, known),
            Meter(compiles=session.compiles),
        )
        self._main = SUBJECTS[plain.outputs[0]]
        seed = crc32(f"{settings.seed} {plain.function} {plain.dtype}".encode()) % 10**6
        self._seeds, self._draws = count(seed, 10), endless(draws, seed)
        self._omissions, self._strikes = Omissions(), Counter[tuple[Factor, int]]()
        self._largest, self._rounds, self._shares = 0, 0, [0.0] * (self._effort.strength - 1)
        self._plans: list[Plan] = []
        self._taken: set[tuple[Factor, int]] = set()

    def round(self) -> Searched:
        self._session.meter, self._rounds = self._meter, self._rounds + 1
        if not self._ledger.fails_everywhere(self._main):
            self._make_plans()
            for plan in self._plans:
                self._follow(plan)
            self._shares = list(map(max, self._shares, self._plans[0].covering.shares()))
        if self._ledger.fails_everywhere(self._main):
            self._omissions.note("nothing more", "even the plainest call fails")
        elif self._effort.examples:
            self._draw()
        tallies = dict(self._ledger.tallies)
        self._ledger.tallies.clear()
        base, shares = self._base, [round(share, 3) for share in self._shares]
        coverage = Coverage(
            base.function,
            base.dtype,
            self._meter.calls,
            self._largest,
            self._omissions.words(),
            *shares,
        )
        return Searched(tallies, coverage, not self._ledger.fails_everywhere(self._main))

    def _make_plans(self) -> None:
        """Start each array anew, unless an earlier round has left some of it to do."""
        shapes, compiles = self._settings.shapes, self._session.compiles
        fresh = plans(self._base, self._has, self._effort, shapes, seed=next(self._seeds), compiles=compiles)
        kept = self._plans or fresh
        self._plans = [
            new if old.covering.finished else old for old, new in zip(kept, fresh, strict=True)
        ]
        # A level that makes the backend raise or crash is dear, and shows nothing else.
        raising = {f.clause for f in self._ledger.findings if f.problem.raised}
        for factor in self._plans[0].space.features:
            for at, level in enumerate(factor.levels):
                clause = factor.gradient if self._base.backward else level.clause or factor.clause
                if clause in raising and at != self._plans[0].base[factor] and at:
                    self._omissions.add({factor: at}, "already fails")
        for row in self._omissions.rows:
            self._exclude(row)

    def _follow(self, plan: Plan) -> None:
        for row, choices in plan.rows(self._meter, self._draws):
            case = plan.space.case(row, choices).but(seed=next(self._seeds))
            if not self._ledger.wants(row, case):
                self._meter.spent += CALL + case.size
                plan.cover(row, row)
            elif reason := self._put(plan, row, case):
                plan.cover(row, {})
                self._learn(plan, row, reason)
            if self._ledger.fails_everywhere(self._main):
                return

    def _put(self, plan: Plan, row: Row, case: Case) -> Exception | None:
        """Run a row's case and account for it, or return the reason that it is declined."""
        try:
            if self._session.suit(case) != case:
                raise Unsupported("it takes such calls only in another form")
            outcome = values(self._session, case)
        except (Unsupported, NotApplicable) as reason:
            self._meter.spent += CALL // 4
            return reason
        actual, problem = plan.space.row(case), outcome.problem(self._main)
        self._account(actual, case, outcome)
        self._taken.update(actual.items())
        plan.cover(row, actual if outcome.outputs and not (problem and not problem.weak) else {})
        return None

    def _account(self, row: Row, case: Case, outcome: Outcome) -> None:
        self._largest = max(self._largest, case.size)
        self._ledger.credit(row, case, outcome)
        for finding in self._ledger.charge(case, outcome):
            # Assorted data holds the hard values, and the variance near ε.
            name = "data" if finding.factor in ("eps", "scale", "range") else finding.factor
            for factor, at in row.items():
                if factor.name == name and at and at != self._plans[0].base.get(factor):
                    self._strikes[factor, at] += 1
                    if self._strikes[factor, at] == _STRIKES:
                        self._leave_out({factor: at}, "already fails")

    def _learn(self, plan: Plan, row: Row, reason: Exception) -> None:
        """Find the fewest of a declined row's levels that are declined, and plan without them."""
        least = [0] * len(row)

        def declined(trial: Row) -> Exception | None:
            return self._put(plan, trial, plan.space.case(trial, least))

        # A limit may lie inside a band, or concern only one of a level's values.
        if not declined(row):
            return
        # Levels that have been taken before are seldom to blame, and so go back all at once.
        taken = [factor for factor, at in row.items() if (factor, at) in self._taken]
        for factors in (taken, *([factor] for factor in row)):
            simpler = row | {factor: plan.base[factor] for factor in factors}
            if simpler != row and (again := declined(simpler)):
                row, reason = simpler, again
        # A user's own shape has no simpler level to go back to.
        levels = {f: at for f, at in row.items() if at != plan.base[f]} or {plan.space.sizes[0]: 0}
        self._ledger.decline(levels, plan.space.case(row, least), reason)
        self._leave_out(levels, "declined" if isinstance(reason, Unsupported) else str(reason))

    def _leave_out(self, levels: Row, why: str) -> None:
        self._omissions.add(levels, why)
        self._exclude(levels)

    def _exclude(self, levels: Row) -> None:
        for plan in self._plans:
            plan.covering.exclude(levels)

    def _draw(self) -> None:
        """Hand over to Hypothesis. It is imported late, since the quick profile does without."""
        from normspec import strategies
        from normspec.runner import drawing

        compiles = self._session.compiles
        space = Space(self._base, self._has, [self._base.shape] if compiles else ())
        # Every other round is about the values alone, in which small errors hide.
        varied = _OF_VALUES if self._rounds % 2 else space.features
        levels = {
            factor: allowed
            for factor in space.features
            if factor in varied and factor is not arguments.STEPS and (factor.free or not compiles)
            if (
                allowed := [
                    at for at in space.levels(factor) if at in self._omissions.allowed(factor)
                ]
            )
        }
        # Steps show most where the data hides least.
        stateful = {f: [at for at in levels[f] if f.levels[at].weight] for f in levels}
        for search, among, largest, examples in (
            (drawing.climb, levels, 2**12, self._effort.examples),
            (
                drawing.run_sequences,
                {f: at for f, at in stateful.items() if at},
                2**18,
                self._effort.sequences,
            ),
        ):
            failures: list[tuple[Case, Outcome]] = []

            def observe(case: Case, outcome: Outcome) -> bool:
                self._ledger.credit(space.row(case), case, outcome)
                new = any(map(self._ledger.is_first, outcome.problems))
                if outcome.problems and (new or not failures):  # noqa: B023
                    failures[:] = [(case, outcome)]  # noqa: B023
                return new

            cases = strategies.cases(space, space.row(self._base), among, largest)
            search(self._session, cases, observe, examples, next(self._seeds))
            for failure in failures:
                self._ledger.charge(*failure)
