"""Causes that are a condition: the case fails at some level of a factor, and passes without it."""

from collections.abc import Iterator

from normspec.cases.case import Case
from normspec.cases.factors import FACTORS
from normspec.cases.factors.structure import DEGENERACY
from normspec.cases.fill import fill
from normspec.cases.matrix import leaves_one_value
from normspec.diagnosis.experiment import Diagnosis, Experiment
from normspec.results.records import Cause

_HINTS = {
    "none-argument": " (if it needs that argument, raise normspec.Unsupported)",
    "non-finite-padding": ", as if it were multiplied by zero",
}
_OF_SIZE = ("batch-of-one", "one-value")


def _conditions(case: Case) -> Iterator[tuple[str, str, Case]]:
    """What is special about a case, in a slug and in words, and the nearest case without it."""
    for factor in FACTORS:
        level = factor.level(case) if factor.applies(case) else None
        if level and level.cause and not _is_chance(case, level.cause):
            if callable(level.instead):
                yield level.cause, level.words, level.instead(case)
            elif level.instead is None:
                yield level.cause, level.words, factor.removed(case)
            else:
                yield level.cause, level.words, factor.at(case, level.instead)
        if (
            level
            and factor.cause
            and factor.removed(case) != case
            and not _is_chance(case, factor.cause)
        ):
            yield factor.cause, factor.words, factor.removed(case)


def _is_chance(case: Case, cause: str) -> bool:
    """Whether taking the condition away would change more than that, and so prove nothing."""
    if cause == "mask" and case.mask != "one":
        # A group of one value is hard with no mask too.
        return not case.size or leaves_one_value(case, fill(case).arrays["mask"])
    return cause == "rank" and case.mask in ("lengths", "leading")


def _controls(case: Case, cause: str, without: Case) -> list[Case]:
    """A mask also changes the values of a group, so such values must pass with no mask too."""
    if cause != "mask":
        return [without]
    if case.mask == "one":
        return [without, DEGENERACY.at(without, "one-value")]
    return [without, without.but(data="ramp", offset=0.0)]


def only_when(experiment: Experiment, case: Case) -> Diagnosis | None:
    """The first condition without which the case passes."""
    cause = _first_cure(experiment, case)
    if cause is None or not experiment.fails_anew(case):
        return None

    def explains(other: Experiment, theirs: Case) -> bool:
        alike = other.finding.problem.raised == experiment.finding.problem.raised
        alike &= theirs.function == case.function
        if not alike or cause.kind not in (kind for kind, *_ in _conditions(theirs)):
            return False
        return (cure := _first_cure(other, theirs)) is not None and cure.kind == cause.kind

    return Diagnosis(cause, explains)


def _first_cure(experiment: Experiment, case: Case) -> Cause | None:
    # What shrinking brought in, such as a batch of one, the failure cannot depend on.
    original = {kind for kind, *_ in _conditions(experiment.finding.case)}
    for kind, words, without in _conditions(case):
        if (
            (kind in original or kind not in _OF_SIZE)
            and without != case
            and experiment.all_pass(_controls(case, kind, without))
        ):
            return Cause(kind, f"fails only when {words}{_HINTS.get(kind, '')}")
    return None
