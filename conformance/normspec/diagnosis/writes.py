"""Wrong outputs that only follow from a write where there must be none."""

from normspec.backend.session import Session
from normspec.cases.case import Case
from normspec.diagnosis.blame import Finding
from normspec.diagnosis.experiment import Diagnosis, Experiment
from normspec.diagnosis.severity import symptom
from normspec.results.records import Cause
from normspec_adapters.conventions import CHOICES

_ROUND_OUT = "the memory around out was written to"
_ON_A_LEAF = "leaf Variable that requires grad is being"
"""PyTorch's refusal to write to an input of autodiff. A declared one is copied first."""


def traced(session: Session, findings: list[Finding]) -> list[Finding]:
    """Each finding that follows from a write shows that instead, and keeps its own clause."""
    writes = [each for each in findings if symptom(each.problem) == "write"] * session.live

    def source(finding: Finding) -> Finding:
        alike = [w for w in writes if w.cell[1:] == finding.cell[1:]]
        if not alike or finding.problem.fatal or symptom(finding.problem) == "write":
            return finding
        experiment = Experiment(session, finding)
        write = next((w for w in alike if _follows(experiment, w)), finding)
        return write._replace(clause=finding.clause)

    own = [source(finding) for finding in findings]
    # The writes themselves come first, so that the fault is charged to their clause.
    return sorted(own, key=lambda finding: finding not in writes)


def ignored_strides(experiment: Experiment, case: Case) -> Diagnosis | None:
    """It writes round `out`, but only if that is a view."""

    def explains(it: Experiment, case: Case) -> bool:
        return it.finding.problem.message == _ROUND_OUT and _needs_strided_out(it, case)

    text = "does not follow the strides of `out`, and so writes round it"
    cause = Cause("out-strides", text)
    return Diagnosis(cause, explains, "fused.strides") if explains(experiment, case) else None


def written(experiment: Experiment, case: Case) -> set[str]:
    """The inputs that a case's call has changed, and should not have."""
    outcome = experiment.outcome(case)
    problems = outcome.problems if outcome else ()
    return {each.message.partition(" ")[0] for each in problems if each.subject == "inputs"}


def _follows(experiment: Experiment, write: Finding) -> bool:
    case = experiment.finding.case
    if write.problem.subject == "inputs":
        if case.backward and _ON_A_LEAF in experiment.finding.problem.message:
            return True
        # Elements that share their memory overwrite each other, or the library refuses to.
        inputs = (name for name in case.inputs if name in CHOICES["overwrites"])
        shared = [name for name in inputs if case.layout(name) in ("broadcast", "expanded")]
        copies = case.but(**{f"{name}_layout": f"{case.layout(name)}-copy" for name in shared})
        is_written = bool(shared and written(experiment, copies).intersection(shared))
        return is_written and experiment.passes(copies)
    if write.problem.message != _ROUND_OUT or not _needs_strided_out(experiment, case):
        return False
    return _needs_strided_out(Experiment(experiment.session, write), write.case)


def _needs_strided_out(experiment: Experiment, case: Case) -> bool:
    is_strided = "out" in case.inputs and case.out_layout != "contiguous"
    return is_strided and experiment.passes(case.but(out_layout="contiguous"))
