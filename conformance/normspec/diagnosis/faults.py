"""A fault, and which findings are signs of it."""

import msgspec

from normspec.cases.case import Case
from normspec.diagnosis import severity
from normspec.diagnosis.blame import DEFINITION, STEP, Finding
from normspec.diagnosis.conditions import Condition, with_values
from normspec.diagnosis.experiment import Diagnosis, Experiment
from normspec.results.records import Cause, Cell, Failure
from normspec.spec import clauses

OF_16_BITS = {
    "narrow-statistics": "has statistics of only 16 bits",
    "narrow-sums": "sums in 16 bits",
    "cancellation": "loses the variance at a large mean",
    "overflow": "overflows for large x",
    "small-values": "fails for small x",
    "large-mean": "fails at a large mean",
}
"""What one step in 16 bits can bring about, the most telling first."""
OF_ARITHMETIC = (*OF_16_BITS, "rough-root", "float32-inside")
"""The kinds of cause whose errors depend on the values."""


def unexplained(finding: Finding) -> Failure:
    """A finding as it stands, without running anything."""
    check, case, problem = finding.check, finding.case, finding.problem
    return Failure(
        DEFINITION if finding.everywhere else finding.clause,
        check,
        case,
        problem.message,
        [finding.cell],
        rank=finding.rank,
        symptom=severity.symptom(problem),
        worst=finding.example,
    )


def is_optional(finding: Finding) -> bool:
    return clauses()[finding.clause].level == "SHOULD"


def _is_ordinary(finding: Finding) -> bool:
    """Whether its error is of the usual size for its fault. A wild weight magnifies any."""
    return severity.is_realistic(finding.case) and finding.case.weight != "wild"


class Fault:
    """What has been learnt from one finding, and the others that were put down to the same."""

    def __init__(self, finding: Finding, smallest: Failure, diagnosis: Diagnosis | None = None):
        self.smallest, self.diagnosis = smallest, diagnosis
        self.condition = Condition()
        self.pattern: Cause | None = None
        self.restart(finding)

    def restart(self, first: Finding, *others: Finding) -> None:
        """Let these be its only findings."""
        self.findings: list[Finding] = []
        self.cells: dict[Cell, None] = {}
        self.error = first.problem.error
        """The largest on ordinary values, which alone can be compared."""
        self._functions, self._subjects = set[str](), set[str]()
        self.add(first, *others)

    def add(self, *findings: Finding) -> None:
        for finding in findings:
            self.findings.append(finding)
            self.cells[finding.cell] = None
            self._functions.add(finding.case.function)
            self._subjects.add(finding.problem.subject)
            if finding.problem.error > self.error and _is_ordinary(finding):
                self.error = finding.problem.error

    @property
    def cause(self) -> Cause | None:
        """What says most: a mechanism, a condition, or what the error looks like."""
        if self.diagnosis:
            return self.diagnosis.cause
        # That a usual call fails is no cause.
        telling = self.condition.is_narrow or self.condition.values
        return (self.condition.cause if telling else None) or self.pattern or self.smallest.cause

    @property
    def kind(self) -> str:
        return self.cause.kind if self.cause else ""

    def has(self, function: str) -> bool:
        return function in self._functions

    def widen(self, case: Case) -> None:
        """Say no more of the calls that fail than is true of this one too."""
        self.condition = self.condition.admitting(case)

    def may_have(self, finding: Finding) -> bool:
        """Good kernels miss a SHOULD too, so that joins a MUST failure only in its dtypes."""
        if severity.symptom(finding.problem) != self.smallest.symptom:
            return False
        if is_optional(finding) == is_optional(self.findings[0]):
            return True
        dtypes = {cell.dtype for cell in self.cells}
        return is_optional(finding) and finding.case.dtype in dtypes

    def on_path(self, case: Case) -> bool:
        """Whether the case runs the code that has this fault."""
        if self.kind == "unvalidated":  # That an invalid call is taken explains no wrong value.
            return False
        # If it could not be shrunk, it needs some size, even where no limit was found.
        is_large = self.condition.is_narrow or STEP * case.size >= self.smallest.case.size
        return self.has(case.function) and is_large and Condition(self.condition.path).holds(case)

    def covers(self, finding: Finding) -> bool:
        """Whether nothing about a finding tells it from those that are known."""
        alike = self.may_have(finding) and finding.problem.subject in self._subjects
        inside = self.on_path(finding.case) and self.condition.holds(finding.case)
        return alike and inside and self._can_do(finding) and not self.is_dwarfed_by(finding)

    def _can_do(self, finding: Finding) -> bool:
        """Arithmetic does not account for a gross error that blame has put down to a feature."""
        if self._is_of_16_bits_unlike(finding):
            return False
        of_values = finding.problem.marginal or finding.clause.startswith("accuracy.")
        return self.kind not in OF_ARITHMETIC or of_values or finding.cell in self.cells

    def _is_of_16_bits_unlike(self, finding: Finding) -> bool:
        """A fault that wider dtypes have too shows there first, unless it needs a rare path."""
        is_new = all(cell.dtype != finding.case.dtype for cell in self.cells)
        return (
            is_new
            and self.smallest.case.narrow > finding.case.narrow
            and not self.condition.is_narrow
        )

    def is_dwarfed_by(self, finding: Finding) -> bool:
        gross = finding.rank == "wrong" and not finding.problem.weak and _is_ordinary(finding)
        return gross and not self.condition.is_narrow and finding.problem.error > STEP * self.error

    def shows_in(self, experiment: Experiment) -> bool:
        """Whether a finding on this fault's path needs nothing more to account for it."""
        finding, smallest = experiment.finding, self.smallest.case
        # A case that misses a SHOULD shows a fault only if it breaks a MUST too.
        if is_optional(finding) and not experiment.by_value().problem(finding.case):
            return False
        if not self._can_do(finding):
            return False
        if self.condition.is_narrow or not self.condition.holds(finding.case):
            return self.condition.holds(finding.case)
        # It may be everywhere, but show only on some values. Then these must be among them.
        twin = with_values(smallest, finding.case).but(dtype=finding.case.dtype)
        twin = twin.but(wide_parameters=twin.wide_parameters and twin.narrow)
        slight = self.findings[0].problem.marginal > finding.problem.marginal
        # In 16 bits, rounding would hide so slight a fault of its own.
        faint = STEP**2 * finding.problem.error < self.error and not finding.case.narrow
        # While nothing is known of it, a few more findings are worth looking into.
        unknown = not self.cause and len(self.findings) < 3
        return (
            not (self.diagnosis or slight or unknown or faint)
            and experiment.by_value().problem(twin) is not None
        )

    def is_one_with(self, new: "Fault", *, live: bool) -> bool:
        """Whether looking into another finding has shown nothing that sets it apart."""
        finding, case, smallest = new.findings[0], new.smallest.case, self.smallest.case
        if is_optional(finding) or not live:
            # Without more to go by, the clause tells faults apart.
            return not (new.kind or self.kind) and finding.clause == self.smallest.clause
        if self._is_of_16_bits_unlike(finding) and not new.condition.is_narrow:
            return False
        if {self.kind, new.kind} == {"earlier-call", "unrepeatable"}:
            return True
        narrow = self.condition.is_narrow or new.condition.is_narrow
        if self.has(case.function) and not narrow and new.pattern and new.pattern == self.pattern:
            return True
        if not self.has(case.function) or not new.on_path(smallest.but(dy=case.dy)):
            return False
        if not self.on_path(case):  # Perhaps its path is wider than it seemed.
            return new.condition.is_narrow and bool(new.pattern) and new.pattern == self.pattern
        if self.condition.is_narrow:
            return True
        if not (self.condition.holds(case) and new.condition.holds(smallest.but(dy=case.dy))):
            return False
        if new.pattern and new.kind != self.kind and finding.problem.weak and not case.narrow:
            return False
        if new.diagnosis or new.kind in OF_16_BITS:
            return new.kind == self.kind
        # Arithmetic does not account for a gross error that its own test cannot explain.
        partial = self.kind in OF_ARITHMETIC or self.findings[0].problem.marginal
        return finding.problem.marginal or not partial

    def failure(self) -> Failure:
        worst = unexplained(max(self.findings, key=lambda finding: finding.gravity))
        cause, clause = self.cause, self.smallest.clause
        # Blame cannot take away a stage that the backend insists on, but a cause can name it.
        if self.diagnosis and any(cell.clause == self.diagnosis.clause for cell in self.cells):
            clause = self.diagnosis.clause
        return msgspec.structs.replace(
            self.smallest,
            clause=clause,
            cells=[*self.cells],
            cause=cause,
            condition=self.condition.words,
            lead=self.condition.lead if self.condition.words else self.smallest.lead,
            pattern=self.pattern if cause and cause.is_condition else None,
            rank=worst.rank,
            worst=worst.worst,
        )
