"""What Hypothesis does in a run: it draws values, climbs towards errors, and tries sequences."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, get_args

import hypothesis
from hypothesis import HealthCheck, Phase, Verbosity, configuration, given, stateful
from hypothesis import strategies as st
from hypothesis.errors import Flaky

from normspec import strategies
from normspec.backend.session import Session
from normspec.cases.case import Case, Step
from normspec.cases.space import Choices
from normspec.checks.procedures import values
from normspec.checks.sequence import Sequence
from normspec.diagnosis.blame import attempt
from normspec.oracle.outcome import Outcome
from normspec_adapters import NotApplicable, Unsupported

Observe = Callable[[Case, Outcome], bool]
"""Is shown each outcome, and says whether it is a failure that is not yet known."""

_DRAWS, _STEPS = 70, 4


class _Found(Exception):
    """Tells Hypothesis to shrink."""


@cache
def draw_choices(seed: int) -> tuple[Choices, ...]:
    """The values that covering arrays take within their levels, the same for the same seed."""
    drawn: list[Choices] = []

    @hypothesis.seed(seed)
    @_settings(_DRAWS)
    @given(strategies.choices())
    def collect(choices: Choices) -> None:
        drawn.append(choices)

    with _contained():
        collect()
    # Hypothesis starts with examples that are mostly zeros, which would all be the same case.
    return tuple(choices for choices in drawn if choices.count(0) < len(choices) // 2)


def climb(
    session: Session, cases: st.SearchStrategy[Case], observe: Observe, examples: int, seed: int
) -> None:
    """Search towards the largest error over bound. The last new failure observed is the smallest."""

    @hypothesis.seed(seed)
    @_settings(examples)
    @given(cases)
    def search(case: Case) -> None:
        if outcome := attempt(values, session, case):
            if observe(case, outcome):
                raise _Found
            hypothesis.target(max(outcome.ratios.values(), default=0.0))

    with _contained():
        search()


def run_sequences(
    session: Session, cases: st.SearchStrategy[Case], observe: Observe, examples: int, seed: int
) -> None:
    """Make sequences of calls, as a state machine. Likewise, the last new failure is the smallest."""

    @hypothesis.seed(seed)
    class Machine(stateful.RuleBasedStateMachine):
        sequence: Sequence | None = None

        @stateful.initialize(case=cases)
        def first_call(self, case: Case) -> None:
            self.case = case
            with suppress(Unsupported, NotApplicable):
                self.sequence = Sequence(session, case)
                self.look(self.sequence)

        @stateful.rule(step=st.sampled_from(get_args(Step)))
        def next_call(self, step: Step) -> None:
            sequence, self.sequence = self.sequence, None
            with suppress(Unsupported, NotApplicable):
                if sequence and sequence.can_go_on:
                    self.case = self.case.but(steps=(*self.case.steps, step))
                    sequence.step(step)
                    self.look(sequence)
                    self.sequence = sequence

        def look(self, sequence: Sequence) -> None:
            if observe(self.case, sequence.outcome):
                raise _Found

    with _contained():
        stateful.run_state_machine_as_test(Machine, settings=_settings(examples))


def _settings(examples: int) -> Any:
    """Settings of our own, whatever profile the caller has loaded."""
    return hypothesis.settings(
        hypothesis.settings.get_profile("default"),
        max_examples=examples,
        stateful_step_count=1 + _STEPS,
        backend="hypothesis",
        database=None,
        deadline=None,
        phases=[Phase.generate, Phase.target, Phase.shrink],
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )


@contextmanager
def _contained() -> Iterator[None]:
    """Let Hypothesis leave no files, and end quietly on a failure, even one that comes and goes."""
    home = configuration.storage_directory(intent_to_write=False).home_directory
    configuration.set_hypothesis_home_dir(os.devnull)
    try:
        with suppress(_Found, Flaky):
            yield
    finally:
        configuration.set_hypothesis_home_dir(home)
