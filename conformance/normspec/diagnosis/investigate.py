"""Looking into one finding: its smallest case, its cause and its condition."""

import msgspec

from normspec.backend.session import Session
from normspec.cases.case import Case
from normspec.cases.values import members
from normspec.checks import giant, procedures, relations
from normspec.checks.catalogue import CHECKS
from normspec.diagnosis import evidence, severity
from normspec.diagnosis.blame import DEFINITION, Finding, forward_raises
from normspec.diagnosis.conditions import Condition, on_values, path_of
from normspec.diagnosis.diagnose import HOLD_EVERYWHERE, diagnose, unrepeatable
from normspec.diagnosis.experiment import Diagnosis, Experiment
from normspec.diagnosis.faults import (
    OF_ARITHMETIC,
    Fault,
    is_optional,
    unexplained,
)
from normspec.diagnosis.patterns import described
from normspec.diagnosis.shrink import shrink
from normspec.diagnosis.sorting import joined_to
from normspec.diagnosis.stages import completed
from normspec.oracle.outcome import Outcome, Problem
from normspec.results.records import Cause, Failure


def experiment_on(session: Session, finding: Finding) -> Experiment:
    """An experiment on the plainest call that shows what a finding does."""
    return _plainest(Experiment(session, _by_value(session, finding)))


def can_be_varied(finding: Finding) -> bool:
    fixed = CHECKS[finding.check].procedure in (procedures.refusal, giant.tiled)
    return not fixed and not finding.problem.fatal


def as_it_is(session: Session, finding: Finding) -> Failure:
    accepted = finding.problem == procedures.ACCEPTED
    if accepted:  # Show the call as the backend got it.
        finding = finding._replace(case=session.suit(finding.case))
    failure, case = unexplained(finding), finding.case
    failure.inputs = {"keywords": evidence.keywords(case, session)}
    if accepted:
        failure.cause = Cause("unvalidated", "the argument is not validated")
    elif finding.clause == giant.CLAUSE:
        failure.cause = Cause("index-range", "the same values in a small x do not fail so")
    return failure


def _with_evidence(
    failure: Failure, session: Session, outcome: Outcome, problem: Problem
) -> Failure:
    """The failure, showing this outcome's inputs and outputs."""
    got, want = evidence.got_and_want(outcome, problem, session.conventions)
    return msgspec.structs.replace(
        failure,
        message=problem.message,
        inputs=evidence.inputs(outcome, session),
        got=got,
        want=want,
    )


def investigate(experiment: Experiment, around: list[Fault], apart: list[Fault]) -> Fault:
    """The finding lies on the paths of the known faults `around` it, and not of those `apart`."""
    session, finding = experiment.session, experiment.finding
    if diagnosis := unrepeatable(experiment):
        return Fault(finding, unexplained(finding), diagnosis)
    shapes, pinned = 3 if session.compiles else 80, finding.check != DEFINITION

    def fails(case: Case) -> bool:
        known = (fault.on_path(completed(session, case)) for fault in apart)
        if any(known) or not experiment.fails(case):
            return False
        return not (finding.problem.raised and forward_raises(session, case))

    case = completed(session, shrink(finding.case, fails, shapes=shapes, pinned=pinned))
    diagnosis = diagnose(experiment, case)
    # Extreme values would show an overflow, and not the accuracy.
    if diagnosis and diagnosis.cause.kind == "float32-inside":
        case = next(filter(experiment.problem, [severity.realistic_values(case)]), case)
    failure = unexplained(finding._replace(case=case))
    outcome = experiment.outcome(case)
    if outcome and (problem := experiment.problem(case)):
        failure = _with_evidence(failure, session, outcome, problem)
    fault = Fault(finding, failure, diagnosis)
    if not fault.diagnosis and (pattern := described(experiment, case)):
        # Sums in 16 bits are a mechanism, which other findings can be tested against.
        is_mechanism = pattern.cause.kind in OF_ARITHMETIC
        fault.diagnosis, fault.pattern = (pattern, None) if is_mechanism else (None, pattern.cause)
    is_everywhere = fault.diagnosis and fault.kind in HOLD_EVERYWHERE
    if not is_everywhere and not joined_to(fault, around):
        fault.condition = _condition(experiment, case, fault.diagnosis)
    return fault


def _condition(experiment: Experiment, case: Case, diagnosis: Diagnosis | None) -> Condition:
    finding, cause = experiment.finding, diagnosis.cause.kind if diagnosis else ""
    # On hard values, even a gross error may be near a forgiving bound.
    is_slight = finding.problem.marginal and (experiment.problem(case) or finding.problem).marginal
    values = () if cause or is_slight else on_values(experiment, case)
    # What is known already is enough, where each new shape costs a compilation.
    known = values or is_slight or cause in OF_ARITHMETIC
    if is_optional(finding) or (known and experiment.session.compiles):
        return Condition(values=values)
    # A case that only just overflows would make any shorter sum seem to take another path.
    if cause == "overflow" and experiment.fails(larger := case.but(scale=max(case.scale, 3e3))):
        case = larger
    found = path_of(experiment, case, diagnosis)._replace(values=values)
    if cause in OF_ARITHMETIC:  # Such errors come and go with the values, on any path.
        return found.without_chance_terms() if found.only else Condition(values=values)
    return found


def _by_value(session: Session, finding: Finding) -> Finding:
    """Where two calls disagree, the one that is wrong is the simpler thing to show."""
    procedure = CHECKS[finding.check].procedure
    if (steps := procedures.STEPS.get(procedure)) and finding.problem.subject != "earlier":
        return finding._replace(check=DEFINITION, case=finding.case.but(steps=steps))
    compares = procedure in (relations.reordered, relations.repadded)
    if not compares and (procedure is procedures.values or not finding.problem.raised):
        return finding
    relation = Experiment(session, finding)
    for case in (finding.case, relation.as_run(finding.case)):
        problem = relation.by_value().problem(case)
        if problem and not problem.weak and problem.raised == finding.problem.raised:
            return finding._replace(check=DEFINITION, case=case, problem=problem)
    return finding


def _plainest(experiment: Experiment) -> Experiment:
    """With one call and one distribution, if that fails too. Its condition is then its own.

    Otherwise a fault would seem to need as many groups as there are distributions before its own.
    """
    finding = experiment.finding
    case = finding.case
    if case.steps and experiment.fails(last := experiment.as_run(case).but(steps=())):
        case = last
    if case.data in ("assorted", "mixed"):
        scaled = (
            case.but(data="normal", scale=case.scale * 10.0**power) for power in (0, -2, -4, 1)
        )
        each = members(case) if case.data == "assorted" else [*scaled, case.but(data="zeros")]
        case = next(filter(experiment.fails, each), case)
    # A mask may hide the one element that differs.
    if case.data == "almost-constant" and case.mask != "none":
        case = next(filter(experiment.fails, [case.but(data="constant", mask="none")]), case)
    if case == finding.case or not (problem := experiment.problem(case)):
        return experiment
    return Experiment(experiment.session, finding._replace(case=case, problem=problem))
