"""Searching the calls of one function in one dtype."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import partial
from itertools import count, product
from typing import NamedTuple

from normspec.backend.keywords import offered
from normspec.backend.session import Session
from normspec.cases.case import Case
from normspec.cases.cost import CALL, Meter
from normspec.cases.interpreted import LEFT_OUT
from normspec.cases.plan import Plan, effort_of, endless, plans, seed_of
from normspec.cases.space import Choices, Pick, Row, Space
from normspec.checks.fused import showing_order
from normspec.checks.procedures import values
from normspec.diagnosis.blame import Finding, attempt
from normspec.oracle.judge import observed_order
from normspec.oracle.outcome import SUBJECTS, Outcome
from normspec.results.records import Coverage, Settings, Support
from normspec.runner.declines import Declines
from normspec.runner.ledger import Ledger
from normspec.runner.omissions import FAILED, Omissions
from normspec.runner.tally import Tally
from normspec_adapters import NotApplicable, Unsupported

_STRIKES = 2
"""After this many failures that are put down to a level, it is left out, lest it hide others."""


class Searched(NamedTuple):
    """What one round of a search found, and what all its rounds so far have covered."""

    tallies: dict[str, Tally]
    coverage: Coverage | None = None
    can_go_on: bool = False
    support: Support | None = None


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
        """`selected` has the clauses that were asked for, and `known` what has been found."""
        self._session, self._shapes, self._plain = session, settings.shapes, plain
        self._base = session.suit(offered(session.adapter.kernels[plain.function], plain))
        self._has, self._main = session.has(plain), SUBJECTS[plain.outputs[0]]
        self._effort = effort_of(
            settings.profile, plain, session.costs, differentiated=session.differentiates(plain)
        )
        self._ledger = Ledger(session, selected, known)
        self._meter = Meter(session.costs)
        self._seeds = count(seed := seed_of(settings.seed, plain), 10)
        self._draws = endless(draws, seed)
        self._space = Space(self._base, self._has, limits=session.limits)
        self._omissions, self._shares = Omissions(), [0.0] * (self._effort.strength - 1)
        self._plans: list[Plan] = []
        self._strikes, self._taken = Counter[Pick](), set[Pick]()
        self._judged: set[tuple[int, ...]] = set()
        self._largest = self._rounds = 0

    def round(self) -> Searched:
        self._session.meter, self._rounds = self._meter, self._rounds + 1
        if self._can_go_on:
            self._make_plans()
        for plan in self._plans:
            self._follow(plan)
        for plan in self._plans[:1]:
            self._shares = [*map(max, self._shares, plan.covering.shares())]
        if self._can_go_on and self._effort.examples:
            # Imported late, since the quick profile does without.
            from normspec.runner.exploring import Explorer

            explorer = Explorer(self._session, self._ledger, self._base, self._has, self._omissions)
            # Every other round is about the values alone, in which small errors hide.
            explorer.explore(self._effort, next(self._seeds), values_only=self._rounds % 2 == 1)
        left_out = [LEFT_OUT] * self._session.interpreted + self._omissions.words()
        left_out += ["nothing more: even the plainest call fails"] * (not self._can_go_on)
        base, calls = self._base, self._meter.calls
        coverage = Coverage(
            base.function, base.dtype, calls, self._largest, left_out, *self._shares
        )
        shapes = [shape for shape in self._shapes if shape in self._judged]
        support = Support(base.function, base.dtype, shapes=shapes, rounding=self._order())
        return Searched(self._ledger.hand_over(), coverage, self._can_go_on, support)

    def _order(self) -> str:
        """The order of rounding in an ordinary call."""
        has_one = self._plain.narrow and not self._plain.backward and self._can_go_on
        outcome = attempt(values, self._session, showing_order(self._plain)) if has_one else None
        return observed_order(outcome, self._session.conventions) if outcome else ""

    @property
    def _can_go_on(self) -> bool:
        return not self._ledger.never_gives(self._main)

    def _make_plans(self) -> None:
        """Start each array anew, unless an earlier round has left some of it to do."""
        fresh = plans(
            self._base,
            self._has,
            self._effort,
            self._shapes,
            seed=next(self._seeds),
            costs=self._session.costs,
            limits=self._session.limits,
        )
        both = zip(self._plans or fresh, fresh, strict=True)
        self._plans = [new if old.covering.finished else old for old, new in both]
        for levels in self._omissions.rows:
            self._leave_out(levels, "")
        # A level that makes the backend raise or crash is dear, and shows nothing else.
        raising = [finding for finding in self._ledger.findings if finding.problem.raised]
        for finding, factor in product(raising, self._space.features):
            at = factor.index(finding.case)
            is_blamed = finding.clause == factor.charge(finding.case, self._main)
            if is_blamed and at not in (0, self._space.base[factor]):
                self._leave_out({factor: at}, FAILED)

    def _follow(self, plan: Plan) -> None:
        declines = Declines(plan.space, self._base, partial(self._put, plan, {}))
        for row, choices in plan.rows(self._meter, self._draws):
            if not self._can_go_on:
                return
            case = plan.space.case(row, choices).but(seed=next(self._seeds))
            if not self._ledger.wants(row, case):
                self._meter.spent += CALL + case.size
                plan.cover(row, row)
            elif self._put(plan, row, case):
                # It covers nothing, so its combinations are planned again with other levels.
                plan.cover(row, {})
                self._meter.spent += CALL
                for levels, declined, reason in declines.behind(row, self._taken):
                    self._ledger.decline(levels, declined, reason)
                    why = "declined" if isinstance(reason, Unsupported) else str(reason)
                    self._leave_out(levels, why)

    def _put(self, plan: Plan, planned: Row, case: Case) -> Exception | None:
        """Run a case and account for it, or return the reason that it is declined."""
        try:
            suited = self._session.suit(case)
            if suited != case and plan.space.row(suited) != plan.space.row(case):
                raise Unsupported("it takes such calls only in another form")
            outcome = values(self._session, case)
        except (Unsupported, NotApplicable) as reason:
            return reason
        # Not quite the row that was planned, perhaps: a transposed vector is contiguous.
        row = plan.space.row(case)
        problem = outcome.problem(self._main)
        plan.cover(planned or row, row if outcome.outputs and (not problem or problem.weak) else {})
        self._taken.update(row.items())
        self._largest = max(self._largest, case.size)
        if outcome.outputs or outcome.problems:
            self._judged.add(outcome.call.case.shape)
        self._account(row, case, outcome)
        return None

    def _account(self, row: Row, case: Case, outcome: Outcome) -> None:
        self._ledger.credit(row, case, outcome)
        for finding in self._ledger.charge(case, outcome):
            # Assorted data holds the hard values, and the variance near ε.
            name = "data" if finding.factor in ("eps", "scale", "range") else finding.factor
            for factor, at in row.items():
                if factor.name == name and at not in (0, self._space.base.get(factor)):
                    self._strikes[factor, at] += 1
                    if self._strikes[factor, at] == _STRIKES:
                        self._leave_out({factor: at}, FAILED)

    def _leave_out(self, levels: Row, why: str) -> None:
        self._omissions.add(levels, why)
        for plan in self._plans:
            plan.covering.exclude(levels)
