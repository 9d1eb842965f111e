"""Running one check on one operator and dtype."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from normspec.backend.session import Session
from normspec.cases.case import Case
from normspec.checks.check import Check
from normspec.diagnosis.blame import Finding, blame_gravest
from normspec.oracle.outcome import Outcome
from normspec.spec import clauses
from normspec.text import printable
from normspec_adapters import NotApplicable, Unsupported


@dataclass
class Tally:
    """What the cases of one clause came to."""

    cases: int = 0
    declined: int = 0
    worst: float = 0.0
    note: str = ""
    findings: list[Finding] = field(default_factory=list)
    hidden_by: Finding | None = None
    """Another clause's fault, for which a case said nothing about this one."""

    def count(self, ratio: float) -> None:
        self.cases += 1
        self.worst = max(self.worst, ratio)

    def decline(self, reason: Exception) -> None:
        """Note why a case was not judged. The backend's own reason comes before any other."""
        unsupported = isinstance(reason, Unsupported)
        if not self.note or (unsupported and not self.declined):
            self.note = printable(str(reason))
        self.declined += unsupported

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.cases + other.cases,
            self.declined + other.declined,
            max(self.worst, other.worst),
            self.note or other.note,
            self.findings + other.findings,
            self.hidden_by or other.hidden_by,
        )


def tally(session: Session, check: Check, cases: Iterable[Case]) -> Tally:
    """Put the cases to the backend. A failure does not end that, since it may hide a worse one."""
    total = Tally()
    for case in cases:
        try:
            outcome = check.procedure(session, case)
        except (Unsupported, NotApplicable) as reason:
            total.decline(reason)
        else:
            _record(total, session, check, case, outcome)
            if any(f.clause == check.clause and f.problem.raised for f in total.findings):
                break
    return total


def _record(total: Tally, session: Session, check: Check, case: Case, outcome: Outcome) -> None:
    ratios = [outcome.ratios[subject] for subject in check.about if subject in outcome.ratios]
    judged, optional = bool(ratios), clauses()[check.clause].level == "SHOULD"
    for subject in dict.fromkeys(problem.subject for problem in outcome.problems):
        problem, own = outcome.problem(subject), subject in check.about
        assert problem
        # A SHOULD's cases may lie outside what is required, so nothing else is charged for them.
        if optional and (problem.weak or not own):
            continue
        found = [finding := Finding(check.clause, check.clause, case, problem)]
        earlier = [
            each
            for each in total.findings
            if (each.clause == check.clause if own else each.problem.subject == subject)
        ]
        if not optional and finding.outranks(earlier):
            finding, *_ = found = blame_gravest(session, check, case, problem)
        elif not own:
            continue
        total.findings += found
        if finding.clause == check.clause:
            judged, ratios = True, [*ratios, problem.ratio or 0.0]
        elif (own and not problem.weak) or not outcome.outputs:
            judged, total.hidden_by = False, total.hidden_by or finding
    if judged:
        total.count(max(ratios))
