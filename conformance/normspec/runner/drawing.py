"""Running Hypothesis on settings of our own, and drawing the values of covering arrays."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache

import hypothesis
from hypothesis import HealthCheck, Phase, Verbosity, configuration, given
from hypothesis.errors import Flaky

from normspec import strategies
from normspec.cases.space import Choices

_DRAWS, _STEPS = 70, 4


@cache
def draw_choices(seed: int) -> tuple[Choices, ...]:
    """The values that covering arrays take within their levels, the same for the same seed."""
    drawn: list[Choices] = []

    @hypothesis.seed(seed)
    @settings(_DRAWS)
    @given(strategies.choices())
    def collect(choices: Choices) -> None:
        drawn.append(choices)

    with contained():
        collect()
    # Hypothesis starts with examples that are mostly zeros, which would all be the same case.
    return tuple(choices for choices in drawn if choices.count(0) < len(choices) // 2)


def settings(examples: int) -> hypothesis.settings:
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
def contained() -> Iterator[None]:
    """Let Hypothesis leave no files, and end quietly on a failure that comes and goes."""
    home = configuration.storage_directory(intent_to_write=False).home_directory
    configuration.set_hypothesis_home_dir(os.devnull)
    try:
        with suppress(Flaky):
            yield
    finally:
        configuration.set_hypothesis_home_dir(home)
