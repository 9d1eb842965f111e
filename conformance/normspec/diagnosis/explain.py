"""From findings to the failures that a report shows: each shrunk and diagnosed once."""

from normspec.cases.call import options
from normspec.cases.case import Case
from normspec.cases.geometry import is_valid
from normspec.clauses.areas import CHECKS
from normspec.diagnosis.blame import DEFINITION, Finding, attempt
from normspec.diagnosis.shrink import shrink
from normspec.execution.session import Session
from normspec.reports.report import Cell, Failure

_LARGEST_TO_SHRINK = 2**25


def explain(session: Session, findings: list[Finding]) -> list[Failure]:
    failures: dict[object, Failure] = {}
    for finding in sorted(findings, key=lambda f: f.case.dtype != "float32"):
        key = unexplained(finding).clause
        if key in failures:
            failures[key].cells += unexplained(finding).cells
            continue
        if finding.problem.fatal or not is_valid(finding.case):
            failures[key] = unexplained(finding)
            continue

        def fails(case: Case) -> bool:
            outcome = attempt(CHECKS[finding.check].procedure, session, case)
            problem = outcome and outcome.problem(finding.problem.subject)
            return bool(
                problem
                and problem.raised == finding.problem.raised
                and problem.weak <= finding.problem.weak
            )

        case = shrink(finding.case, fails, shapes=4 if session.compiles else 60)
        outcome = attempt(CHECKS[finding.check].procedure, session, case)
        problem = (outcome and outcome.problem(finding.problem.subject)) or finding.problem
        failures[key] = unexplained(finding._replace(case=case, problem=problem))
        if outcome:
            failures[key].inputs = {
                n: str(a.tolist())[:200] for n, a in outcome.call.arrays.items()
            } | {n: str(v) for n, v in options(case).items()}
    return list(failures.values())


def unexplained(finding: Finding) -> Failure:
    """A finding as it stands, without running anything."""
    case = finding.case
    cell = Cell(finding.clause, case.op, case.dtype)
    clause = DEFINITION if finding.everywhere else finding.clause
    return Failure(clause, finding.check, case, finding.problem.message, [cell])
