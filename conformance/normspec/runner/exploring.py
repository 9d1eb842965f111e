"""Hypothesis's own searches: towards the largest error over bound, and over sequences of calls."""

from collections.abc import Callable, Collection
from contextlib import suppress
from typing import get_args

import hypothesis
from hypothesis import given, stateful
from hypothesis import strategies as st

from normspec import strategies
from normspec.backend.session import Session
from normspec.cases.case import Case, Step
from normspec.cases.factors import arguments, data
from normspec.cases.geometry import with_default_axes
from normspec.cases.plan import Effort
from normspec.cases.space import Space
from normspec.checks.procedures import values
from normspec.checks.sequence import Sequence
from normspec.diagnosis.blame import attempt
from normspec.oracle.outcome import Outcome
from normspec.runner.drawing import contained, settings
from normspec.runner.ledger import Ledger
from normspec.runner.omissions import Omissions
from normspec_adapters import NotApplicable, Unsupported

_OF_VALUES = (
    data.DATA,
    data.EPS,
    data.DY,
    arguments.PARAMETER_VALUES,
    arguments.WIDE_PARAMETERS,
    arguments.MOMENTUM,
    arguments.TRAINING,
)
_SMALL, _EVERY_BAND = 2**12, 2**18


class _Found(Exception):
    """Tells Hypothesis to shrink."""


class Explorer:
    """One turn of Hypothesis on one function."""

    def __init__(
        self, session: Session, ledger: Ledger, base: Case, has: Collection[str], omitted: Omissions
    ) -> None:
        self._session, self._ledger, self._omitted = session, ledger, omitted
        shape = with_default_axes(base).shape if session.compiles else None
        self._space = Space(base, has, shape, session.limits)
        self._failure: tuple[Case, Outcome] | None = None

    def explore(self, effort: Effort, seed: int, *, values_only: bool) -> None:
        space = self._space
        varied = {
            factor: [at for at in space.levels(factor) if at in self._omitted.allowed(factor)]
            for factor in space.features
            if factor in _OF_VALUES or not (values_only or factor is arguments.STEPS)
            if factor.free or not self._session.compiles
        }
        # State shows best where the data hides nothing.
        common = {f: [at for at in levels if f.levels[at].weight] for f, levels in varied.items()}
        self._run(self._climb, strategies.cases(space, varied, _SMALL), effort.examples, seed)
        self._run(self._steps, strategies.cases(space, common, _EVERY_BAND), effort.sequences, seed)

    def _run(
        self,
        search: Callable[[st.SearchStrategy[Case], int, int], None],
        cases: st.SearchStrategy[Case],
        examples: int,
        seed: int,
    ) -> None:
        self._failure = None
        with contained(), suppress(_Found):
            search(cases, examples, seed)
        if self._failure:
            self._ledger.charge(*self._failure)

    def _observe(self, case: Case, outcome: Outcome) -> None:
        """Hypothesis shrinks a failure of a new kind, so the last that it shows is the smallest."""
        self._ledger.credit(self._space.row(case), case, outcome)
        is_new = any(map(self._ledger.is_first, outcome.problems))
        if is_new or (outcome.problems and not self._failure):
            self._failure = case, outcome
        if is_new:
            raise _Found

    def _climb(self, cases: st.SearchStrategy[Case], examples: int, seed: int) -> None:
        @hypothesis.seed(seed)
        @settings(examples)
        @given(cases)
        def climb(case: Case) -> None:
            if outcome := attempt(values, self._session, case):
                self._observe(case, outcome)
                hypothesis.target(max(outcome.ratios.values(), default=0.0))

        climb()

    def _steps(self, cases: st.SearchStrategy[Case], examples: int, seed: int) -> None:
        session, observe = self._session, self._observe

        @hypothesis.seed(seed)
        class Calls(stateful.RuleBasedStateMachine):
            sequence: Sequence | None = None

            @stateful.initialize(case=cases)
            def first_call(self, case: Case) -> None:
                with suppress(Unsupported, NotApplicable):
                    self.case, self.sequence = case, Sequence(session, case)

            @stateful.rule(step=st.sampled_from(get_args(Step)))
            def next_call(self, step: Step) -> None:
                sequence, self.sequence = self.sequence, None
                with suppress(Unsupported, NotApplicable):
                    if sequence and sequence.can_go_on:
                        sequence.step(step)
                        self.case = self.case.but(steps=(*self.case.steps, step))
                        self.sequence = sequence

            @stateful.invariant()
            def every_output_is_right(self) -> None:
                if self.sequence:
                    observe(self.case, self.sequence.outcome)

        stateful.run_state_machine_as_test(Calls, settings=settings(examples))
