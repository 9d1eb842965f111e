"""From findings to the failures that a report shows: each fault shrunk and diagnosed once."""

import msgspec

from normspec.backend.session import Session
from normspec.cases.case import Case
from normspec.cases.values import members
from normspec.checks import giant, procedures, relations
from normspec.checks.catalogue import CHECKS
from normspec.diagnosis import evidence
from normspec.diagnosis.blame import DEFINITION, Finding
from normspec.diagnosis.conditions import Condition, on_values, path_of
from normspec.diagnosis.diagnose import HOLD_EVERYWHERE, diagnose, unrepeatable
from normspec.diagnosis.experiment import Experiment
from normspec.diagnosis.faults import Fault, is_optional, unexplained, with_16_bits_joined
from normspec.diagnosis.patterns import described
from normspec.diagnosis.shrink import shrink
from normspec.oracle.outcome import Outcome, Problem
from normspec.results.records import Cause, Failure
from normspec.spec import clauses

_FURTHER = 6
"""How many more of an operator's findings are looked into, beyond the first of each result."""


def explain(session: Session, findings: list[Finding]) -> list[Failure]:
    """Put each finding down to a fault that is known, or else investigate it."""
    faults: list[Fault] = []
    firsts: dict[object, Finding] = {}
    for finding in findings:
        firsts.setdefault((finding.cell, unexplained(finding).symptom), finding)
    for finding in sorted(firsts.values(), key=_precedence):
        _account_for(session, finding, faults)
    # A result can have several faults, so every other failing case must fit a known one too.
    others = set(findings) - set(firsts.values())
    further = _FURTHER * session.live
    for finding in sorted(
        filter(others.__contains__, findings), key=lambda f: f.gravity, reverse=True
    ):
        own = [f for f in faults if f.may_have(finding) and finding.cell in f.cells]
        own.sort(key=lambda fault: not fault.condition.holds(finding.case))
        fault = next((f for f in (*own, *faults) if f.covers(finding)), None)
        if fault or not further or finding.problem.weak or is_optional(finding):
            fault = fault or own[0]
            fault.add(finding)
            if not is_optional(finding):
                fault.widen(finding.case)
        else:
            further -= 1
            _account_for(session, finding, faults)
    return [fault.failure() for fault in with_16_bits_joined(faults)]


def _account_for(
    session: Session, finding: Finding, faults: list[Fault], *, again: bool = False
) -> None:
    known = [fault for fault in faults if fault.may_have(finding)]
    if not _can_be_varied(finding):
        if same := next((fault for fault in known if _reads_alike(finding, fault)), None):
            return same.add(finding)
        return faults.append(Fault([finding], _as_it_is(session, finding)))
    experiment = _plainest(Experiment(session, _by_value(session, finding)))
    case = experiment.finding.case
    around = [fault for fault in known if fault.on_path(case)]
    slighter = [fault for fault in around if fault.is_dwarfed_by(experiment.finding)]
    for fault in (*around, *(each for each in known if each not in around)):
        if fault.diagnosis and fault.diagnosis.explains(experiment, case):
            fault.widen(case)
            return fault.add(finding)
        if fault in around and fault not in slighter and fault.shows_in(experiment):
            return fault.add(finding)
    # What a known fault does here must not be taken for this one.
    if floor := 2 * max((fault.error for fault in slighter), default=0.0):
        experiment = Experiment(session, experiment.finding, floor=floor)
    apart = [fault for fault in known if fault.has(case.function) and fault not in around]
    new = _investigate(experiment, apart)
    if strayed := new.condition.is_narrow and not new.on_path(case) and not again:
        # Shrinking has led to another fault, and the finding's own is still to be found.
        smallest = new.smallest.case
        problem = experiment.problem(smallest) or finding.problem
        new.findings[0] = experiment.finding._replace(case=smallest, problem=problem)
    else:
        new.widen(case)
        new.findings[0] = finding
    if same := next((f for f in known if _are_one(f, new, live=session.live)), None):
        same.widen(new.smallest.case)
        same.add(new.findings[0])
    elif same := next((f for f in around if _explains(new, f, session)), None):
        same.diagnosis = new.diagnosis
        same.add(new.findings[0])
    else:
        faults.append(new)
    return _account_for(session, finding, faults, again=True) if strayed else None


def _are_one(known: Fault, new: Fault, *, live: bool) -> bool:
    """Whether looking into a finding has shown nothing that sets it apart from a known fault."""
    finding, case = new.findings[0], new.smallest.case
    if is_optional(finding) or not live:
        # Without more to go by, the clause tells faults apart.
        return not (new.kind or known.kind) and finding.clause == known.smallest.clause
    if {known.kind, new.kind} == {"earlier-call", "unrepeatable"}:
        return True
    if not new.on_path(known.smallest.case.but(dy=case.dy)) or not known.has(case.function):
        return False
    if known.condition.is_narrow and known.on_path(case):
        return True
    if new.condition.values and not new.condition.holds(known.smallest.case):
        return False
    kinds = {each.diagnosis.cause.kind for each in (known, new) if each.diagnosis}
    if not known.on_path(case):  # Its condition was too narrow, if the new one has been tested.
        return bool(new.condition.path) and len(kinds) < 2
    return not new.diagnosis or (len(kinds) == 1 and bool(known.diagnosis))


def _explains(new: Fault, known: Fault, session: Session) -> bool:
    """Whether a cause that has only now been found accounts for a fault that had none."""
    if known.diagnosis or not new.diagnosis or is_optional(new.findings[0]):
        return False
    finding = known.findings[0]._replace(check=known.smallest.check)
    return _can_be_varied(finding) and new.diagnosis.explains(
        Experiment(session, finding), known.smallest.case
    )


def _reads_alike(finding: Finding, fault: Fault) -> bool:
    """A call that is invalid, or that takes the process down, cannot be looked into."""
    message, other = finding.problem.message, fault.findings[0]
    if finding.problem.fatal:
        return other.problem.message.partition(":")[0] == message.partition(":")[0]
    # An invalid call is not tried where the valid one beside it fails.
    return fault.smallest.message == message or other.clause == finding.clause


def _as_it_is(session: Session, finding: Finding) -> Failure:
    accepted = finding.problem == procedures.ACCEPTED
    if accepted:  # Show the call as the backend got it.
        finding = finding._replace(case=session.suit(finding.case))
    failure, case = unexplained(finding), finding.case
    keywords = ", ".join(f"{name}={value}" for name, value in case.options.items())
    failure.inputs = {"keywords": keywords}
    if accepted:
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


def _investigate(experiment: Experiment, apart: list[Fault]) -> Fault:
    """`apart` has the known faults on whose paths the finding does not lie."""
    session, finding = experiment.session, experiment.finding
    if diagnosis := unrepeatable(experiment):
        return Fault([finding], unexplained(finding), diagnosis)
    shapes, pinned = 3 if session.compiles else 80, finding.check != DEFINITION

    def fails(case: Case) -> bool:
        return not any(fault.on_path(case) for fault in apart) and experiment.fails(case)

    case = shrink(finding.case, fails, shapes=shapes, pinned=pinned)
    failure = unexplained(finding._replace(case=case))
    outcome = experiment.outcome(case)
    if outcome and (problem := experiment.problem(case)):
        failure = with_evidence(failure, session, outcome, problem)
    fault = Fault([finding], failure, diagnose(experiment, case))
    if not fault.diagnosis or fault.diagnosis.cause.kind not in HOLD_EVERYWHERE:
        fault.condition = _condition(experiment, case, explained=bool(fault.diagnosis))
    if not fault.diagnosis and (pattern := described(experiment, case)):
        fault.pattern = pattern.cause
    return fault


def _condition(experiment: Experiment, case: Case, *, explained: bool) -> Condition:
    finding = experiment.finding
    # Weak arithmetic is mostly everywhere, and not worth a compiler's time to make sure.
    cheap = is_optional(finding) or (finding.problem.marginal and experiment.session.compiles)
    found = Condition() if cheap else path_of(experiment, case)
    if explained or finding.problem.marginal:
        return found
    return found._replace(values=on_values(experiment, case))


def _by_value(session: Session, finding: Finding) -> Finding:
    """Where two calls disagree, the one that is wrong is the simpler thing to show."""
    procedure = CHECKS[finding.check].procedure
    if procedure is procedures.fresh_output and finding.problem.subject != "earlier":
        return finding._replace(check=DEFINITION, case=finding.case.but(steps=("new-arrays",)))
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
    if case == finding.case or not (problem := experiment.problem(case)):
        return experiment
    return Experiment(experiment.session, finding._replace(case=case, problem=problem))


def _can_be_varied(finding: Finding) -> bool:
    fixed = CHECKS[finding.check].procedure in (procedures.refusal, giant.tiled)
    return not fixed and not finding.problem.fatal


def _precedence(finding: Finding) -> tuple[bool | int, ...]:
    """The plainest sign of a fault comes first; its faint traces can then be put down to it."""
    clause = clauses()[finding.clause]
    return (
        clause.level == "SHOULD",
        finding.problem.weak,
        finding.problem.subject == "masked",
        clause.area == "accuracy",
        finding.clause != finding.check,
        finding.case.dtype != "float32",
        finding.case.narrow,
    )
