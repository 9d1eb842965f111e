"""Putting variations of a failing case to the backend."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from normspec.backend.session import Session
from normspec.cases.case import Case
from normspec.cases.geometry import is_valid
from normspec.checks.catalogue import CHECKS
from normspec.checks.procedures import Procedure, values
from normspec.diagnosis.blame import Finding, attempt
from normspec.oracle.outcome import Outcome, Problem
from normspec.results.records import Cause


class Experiment:
    """One finding's procedure and subject, tried on other cases."""

    def __init__(
        self,
        session: Session,
        finding: Finding,
        procedure: Procedure | None = None,
        floor: float = 0.0,
    ) -> None:
        """An error up to `floor` is that of another fault, and does not count."""
        self.session, self.finding, self._floor = session, finding, floor
        self.subject = finding.problem.subject
        self.procedure = procedure or CHECKS[finding.check].procedure
        self._small: dict[Case, Outcome | None] = {}
        self._large: dict[Case, Outcome | None] = {}

    def by_value(self) -> "Experiment":
        """The same, judged against the truth."""
        return (
            self
            if self.procedure is values
            else Experiment(self.session, self.finding, values, self._floor)
        )

    def outcome(self, case: Case) -> Outcome | None:
        """None if the case is invalid, or declined."""
        kept = self._small if case.size <= 2**16 else self._large
        if case not in kept:
            if kept is self._large:
                kept.clear()  # Only the latest is worth its memory.
            kept[case] = attempt(self.procedure, self.session, case) if is_valid(case) else None
        return kept[case]

    def as_run(self, case: Case) -> Case:
        """The case in the form in which the backend got it."""
        outcome = self.outcome(case)
        return outcome.call.case if outcome else case

    def problem(self, case: Case) -> Problem | None:
        outcome = self.outcome(case)
        found = outcome.problem(self.subject) if outcome else None
        return None if found and self._floor and found.error <= self._floor else found

    def fails(self, case: Case) -> bool:
        """Whether the case fails in the finding's way, and no less gravely."""
        found, known = self.problem(case), self.finding.problem
        return found is not None and found.raised == known.raised and found.weak <= known.weak

    def passes(self, case: Case) -> bool:
        """Whether the case was judged, and is right; or as nearly as the finding is not."""
        outcome = self.outcome(case)
        if outcome is None or not (self.subject in outcome.ratios or outcome.problem(self.subject)):
            return False
        found, known = self.problem(case), self.finding.problem
        if found and known.raised and not found.raised:
            return True
        return found is None or (found.weak and known.ratio is None)

    def all_pass(self, cases: Iterable[Case]) -> bool:
        return all(
            self.passes(each)
            for case in cases
            for each in reseeded(case, 2 if case.size > 2**15 else 4)
        )

    def mostly_fail(self, cases: Iterable[Case]) -> bool:
        """Whether each structure fails; random data can hide a fault, so it gets a few tries."""
        return all(any(map(self.problem, reseeded(case, 3))) for case in cases)

    def fails_anew(self, case: Case) -> bool:
        """Whether most other values fail too. If not, passing without a feature may be luck.

        A tiny case can be right by coincidence, so the one that it was shrunk from counts too.
        """
        return any(
            sum(bool(self.problem(each)) for each in reseeded(structure, 5)[1:]) >= 3
            for structure in (case, self.finding.case)
        )


class Diagnosis(NamedTuple):
    """A cause that has been tested, and the test by which other failures can be put down to it."""

    cause: Cause
    explains: Callable[[Experiment, Case], bool]
    clause: str = ""
    """The clause that the cause is about, if it says."""
    hidden: Callable[[Outcome], bool] = lambda _: False
    """Whether a right outcome says nothing, since its values would hide the cause anyway."""


def reseeded(case: Case, number: int) -> list[Case]:
    return [case.but(seed=case.seed + step) for step in range(number)]
