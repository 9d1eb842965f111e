"""From findings to the failures that a report shows: each cause shrunk and diagnosed once."""

from math import isfinite

import msgspec

from normspec.backend.session import Session
from normspec.checks import giant, procedures, relations
from normspec.checks.catalogue import CHECKS
from normspec.diagnosis import evidence, severity
from normspec.diagnosis.blame import DEFINITION, Finding
from normspec.diagnosis.diagnose import diagnose, unrepeatable
from normspec.diagnosis.experiment import Diagnosis, Experiment
from normspec.diagnosis.shrink import shrink
from normspec.oracle.outcome import Outcome, Problem
from normspec.results.records import Cause, Example, Failure
from normspec.spec import clauses


def explain(session: Session, findings: list[Finding]) -> list[Failure]:
    """Account for each finding by a cause that is already known, or else investigate it."""
    diagnosed: list[tuple[Diagnosis, Failure]] = []
    others: dict[str, Failure] = {}
    firsts = {finding.cell: finding for finding in reversed(findings)}
    for finding in sorted([*firsts.values()][::-1], key=_precedence):
        varies = _can_be_varied(finding)
        experiment = Experiment(session, _by_value(session, finding) if varies else finding)
        bare, case = unexplained(finding), experiment.finding.case
        # A crash cannot be looked into, so those that read alike are taken for one.
        likeness = bare.message.partition(":")[0] if finding.problem.fatal else bare.clause
        causes = (
            f
            for d, f in diagnosed
            if varies and _may_join(finding, f) and d.explains(experiment, case)
        )
        # An invalid call is not tried where the valid one beside it fails.
        twins = (f for _, f in diagnosed if not varies and f.message == bare.message)
        if failure := next(causes, None) or next(twins, None) or others.get(likeness):
            failure.cells += bare.cells
            continue
        diagnosis, failure = (
            _investigate(experiment) if varies else (None, _as_it_is(session, finding))
        )
        if diagnosis:
            diagnosed.append((diagnosis, failure))
        else:
            others[likeness] = failure
    failures = [*(failure for _, failure in diagnosed), *others.values()]
    for failure in failures:
        worst = unexplained(
            max((f for f in findings if f.cell in failure.cells), key=lambda f: f.gravity)
        )
        failure.rank, failure.worst = worst.rank, worst.worst
    return failures


def unexplained(finding: Finding) -> Failure:
    """A finding as it stands, without running anything."""
    check, case, problem = finding.check, finding.case, finding.problem
    error = float(f"{problem.error:.3g}") if isfinite(problem.error) else None
    return Failure(
        DEFINITION if finding.everywhere else finding.clause,
        check,
        case,
        problem.message,
        [finding.cell],
        rank=finding.rank,
        symptom=severity.symptom(problem),
        worst=Example(check, case, problem.message, error),
    )


def _as_it_is(session: Session, finding: Finding) -> Failure:
    if finding.problem == procedures.ACCEPTED:  # Show the call as the backend got it.
        finding = finding._replace(case=session.suit(finding.case))
    failure, case = unexplained(finding), finding.case
    keywords = ", ".join(f"{name}={value}" for name, value in case.options.items())
    failure.inputs = {"keywords": keywords}
    if (
        CHECKS[finding.check].procedure is procedures.refusal
        and finding.problem == procedures.ACCEPTED
    ):
        failure.cause = Cause("unvalidated", "the argument is not validated")
    return failure


def with_evidence(
    failure: Failure, session: Session, outcome: Outcome, problem: Problem
) -> Failure:
    """The failure, showing this outcome's inputs and outputs."""
    got, want = evidence.got_and_want(outcome, problem, session.conventions)
    return msgspec.structs.replace(
        failure, message=problem.message, inputs=evidence.inputs(outcome), got=got, want=want
    )


def _investigate(experiment: Experiment) -> tuple[Diagnosis | None, Failure]:
    session, finding = experiment.session, experiment.finding
    if diagnosis := unrepeatable(experiment):
        return diagnosis, msgspec.structs.replace(unexplained(finding), cause=diagnosis.cause)
    shapes, pinned = 3 if session.compiles else 80, finding.check != DEFINITION
    case = shrink(finding.case, experiment.fails, shapes=shapes, pinned=pinned)
    failure = unexplained(finding._replace(case=case))
    outcome = experiment.outcome(case)
    if outcome and (problem := outcome.problem(experiment.subject)):
        failure = with_evidence(failure, session, outcome, problem)
    diagnosis = diagnose(experiment, case)
    failure.cause = diagnosis.cause if diagnosis else None
    return diagnosis, failure


def _by_value(session: Session, finding: Finding) -> Finding:
    """Where two calls disagree, the one that is wrong is the simpler thing to show."""
    procedure = CHECKS[finding.check].procedure
    if procedure is procedures.fresh_output and finding.problem.subject != "earlier":
        return finding._replace(check=DEFINITION, case=finding.case.but(steps=("new-arrays",)))
    if procedure not in (relations.reordered, relations.repadded):
        return finding
    relation = Experiment(session, finding)
    for case in (finding.case, relation.as_run(finding.case)):
        if (problem := relation.by_value().problem(case)) and not problem.weak:
            return finding._replace(check=DEFINITION, case=case, problem=problem)
    return finding


def _may_join(finding: Finding, failure: Failure) -> bool:
    """Good kernels miss a SHOULD too, so that is put down to a fault only in the fault's dtypes."""
    levels = clauses()[finding.clause].level, clauses()[failure.clause].level
    return levels != ("SHOULD", "MUST") or any(c.dtype == finding.case.dtype for c in failure.cells)


def _can_be_varied(finding: Finding) -> bool:
    fixed = CHECKS[finding.check].procedure in (procedures.refusal, giant.tiled)
    return not fixed and not finding.problem.fatal


def _precedence(finding: Finding) -> tuple[bool | int, ...]:
    """The plainest sign of a fault comes first; its faint traces can then be put down to it."""
    clause = clauses()[finding.clause]
    return (
        clause.level == "SHOULD",
        finding.problem.weak,
        clause.area == "accuracy",
        finding.clause != finding.check,
        finding.case.dtype != "float32",
        finding.case.narrow,
    )
