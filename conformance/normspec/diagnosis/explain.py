"""From findings to the failures that a report shows, one for each fault."""

from normspec.backend.session import Session
from normspec.diagnosis import severity
from normspec.diagnosis.blame import Finding
from normspec.diagnosis.experiment import Experiment
from normspec.diagnosis.faults import Fault, is_optional
from normspec.diagnosis.investigate import as_it_is, can_be_varied, experiment_on, investigate
from normspec.diagnosis.sorting import sorted_out
from normspec.diagnosis.stages import FURTHER, completed
from normspec.diagnosis.writes import traced
from normspec.results.records import Failure
from normspec.spec import clauses

_FURTHER = 6
"""How many of an operator's findings are looked into, beyond the first of each result."""


def explain(session: Session, findings: list[Finding]) -> list[Failure]:
    """Put each finding down to a fault that is known, or else investigate it."""
    findings = [each._replace(case=completed(session, each.case)) for each in findings]
    findings = traced(session, findings)
    faults: list[Fault] = []
    firsts: dict[object, Finding] = {}
    for finding in findings:
        firsts.setdefault((finding.cell, severity.symptom(finding.problem)), finding)
    for finding in sorted(firsts.values(), key=_precedence):
        _account_for(session, finding, faults)
    # A result can have several faults, so every other failing case must fit a known one too.
    done, further = {*firsts.values()}, _FURTHER // (3 if session.compiles else 1) * session.live
    for finding in sorted(findings, key=lambda finding: finding.gravity, reverse=True):
        if finding in done:
            continue
        own = [f for f in faults if f.may_have(finding) and finding.cell in f.cells]
        if fault := next(
            (f for f in _likeliest(finding, [*own, *faults]) if f.covers(finding)), None
        ):
            fault.add(finding)
        elif further and not (finding.problem.weak or is_optional(finding)):
            further -= 1
            _account_for(session, finding, faults)
        else:
            _put_with(finding, own)
    return [fault.failure() for fault in sorted_out(faults)]


def _likeliest(finding: Finding, faults: list[Fault]) -> list[Fault]:
    """An empty batch is within any upper limit, but is first a sign of a fault of its own."""
    return sorted(faults, key=lambda f: bool(f.smallest.case.size) != bool(finding.case.size))


def _put_with(finding: Finding, own: list[Fault]) -> None:
    """Add a finding that is not looked into to the likeliest of its result's faults."""
    case = finding.case
    fault = next((f for f in own if f.condition.holds(case)), own[0])
    fault.add(finding)
    if not is_optional(finding) and not fault.condition.holds(case):
        # It may be of this fault or of another, so neither can be said.
        fault.condition = fault.condition._replace(only=False)


def _account_for(
    session: Session, finding: Finding, faults: list[Fault], *, again: bool = False
) -> None:
    known = [fault for fault in _likeliest(finding, faults) if fault.may_have(finding)]
    if not can_be_varied(finding):
        if same := next((fault for fault in known if _reads_alike(finding, fault)), None):
            return same.add(finding)
        return faults.append(Fault(finding, as_it_is(session, finding)))
    experiment = experiment_on(session, finding)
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
    new = investigate(experiment, around, apart)
    if strayed := new.condition.is_narrow and not new.on_path(case) and not again:
        # Shrinking has led to another fault, and the finding's own is still to be found.
        smallest = new.smallest.case
        problem = experiment.problem(smallest) or finding.problem
        new.restart(experiment.finding._replace(case=smallest, problem=problem))
    else:
        new.widen(case)
        new.restart(finding)
    if same := next((fault for fault in known if fault.is_one_with(new, live=session.live)), None):
        same.widen(new.smallest.case)
    elif same := next((fault for fault in around if _explains(new, fault, session)), None):
        same.diagnosis = new.diagnosis
    if same:
        same.add(new.findings[0])
    else:
        faults.append(new)
    return _account_for(session, finding, faults, again=True) if strayed else None


def _explains(new: Fault, known: Fault, session: Session) -> bool:
    """Whether a cause that has only now been found accounts for a fault that had none."""
    if known.diagnosis or not new.diagnosis or is_optional(new.findings[0]):
        return False
    finding = known.findings[0]._replace(check=known.smallest.check)
    return can_be_varied(finding) and new.diagnosis.explains(
        Experiment(session, finding), known.smallest.case
    )


def _reads_alike(finding: Finding, fault: Fault) -> bool:
    """A call that is invalid, or that takes the process down, cannot be looked into."""
    message, other = finding.problem.message, fault.findings[0]
    if finding.problem.fatal:
        return other.problem.message.partition(":")[0] == message.partition(":")[0]
    # An invalid call is not tried where the valid one beside it fails.
    return fault.smallest.message == message or other.clause == finding.clause


def _precedence(finding: Finding) -> tuple[bool | int, ...]:
    """The plainest sign of a fault comes first; its faint traces can then be put down to it."""
    clause = clauses()[finding.clause]
    return (
        is_optional(finding),
        finding.problem.weak,
        finding.problem.subject == "masked",
        _is_secondary(finding),
        clause.area == "accuracy",
        finding.clause != finding.check,
        finding.case.dtype != "float32",
        finding.case.narrow,
    )


def _is_secondary(finding: Finding) -> bool:
    """Whether it is in an output of a fused kernel that a fault of y or dx would spoil too."""
    subject = finding.problem.subject
    beside_dx = subject == "parameters" and finding.case.fused
    return beside_dx or subject in FURTHER
