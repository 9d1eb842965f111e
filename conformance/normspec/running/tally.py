"""Running one check on one operator and dtype."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from zlib import crc32

from normspec.cases.case import Case
from normspec.clauses.areas import CHECKS
from normspec.clauses.check import Check
from normspec.clauses.scope import Scope, reach_of
from normspec.clauses.spec import clauses
from normspec.diagnosis.blame import Finding, blame
from normspec.execution.session import Session
from normspec.judgement.outcome import Outcome
from normspec.reports.report import Cell, Settings
from normspec.text import printable
from normspec_adapters import NotApplicable, Unsupported


@dataclass
class Tally:
    """What the cases of one check came to."""

    cases: int = 0
    declined: int = 0
    worst: float = 0.0
    note: str = ""
    findings: list[Finding] = field(default_factory=list)
    """At most one for each clause that was charged."""
    spoilt_by: Finding | None = None
    """Another clause's fault, for which a case said nothing about this one."""


def cases_of(
    cell: Cell, settings: Settings, drawn: Sequence[Case], features: frozenset[str], compiles: bool
) -> list[Case]:
    """The cases of one check, each with a seed of its own."""
    salt = crc32(f"{settings.seed} {cell}".encode())
    reach = reach_of(settings.profile, compiles=compiles)
    scope = Scope(
        cell.op, cell.dtype, settings.profile, reach, drawn, features, settings.shapes, salt
    )
    distinct = dict.fromkeys(CHECKS[cell.clause].cases(scope))
    return [case.but(seed=salt % 10**6 + 10 * i) for i, case in enumerate(distinct)]


def tally(session: Session, check: Check, cases: Iterable[Case]) -> Tally:
    """Put the cases to the backend, until the clause has failed."""
    total = Tally()
    for case in cases:
        try:
            outcome = check.procedure(session, case)
        except Unsupported as reason:
            total.note = total.note if total.declined else printable(str(reason))
            total.declined += 1
        except NotApplicable as reason:
            total.note = total.note or printable(str(reason))
        else:
            _record(total, session, check, case, outcome)
            # accuracy goes on, because tables show its worst error.
            if _has_failed(total, check) and not check.clause.startswith("accuracy"):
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
        if not own and any(earlier.problem.subject == subject for earlier in total.findings):
            continue
        if optional or (own and _has_failed(total, check)):
            finding = Finding(check.clause, check.clause, case, problem)
        else:
            finding = blame(session, check, case, problem)
        if finding.clause == check.clause:
            judged, ratios = True, [*ratios, problem.ratio or 0.0]
        elif (own and not problem.weak) or not outcome.outputs:
            judged, total.spoilt_by = False, total.spoilt_by or finding
        if all(earlier.clause != finding.clause for earlier in total.findings):
            total.findings.append(finding)
    if judged:
        total.cases += 1
        total.worst = max(total.worst, *ratios)


def _has_failed(total: Tally, check: Check) -> bool:
    return any(finding.clause == check.clause for finding in total.findings)
