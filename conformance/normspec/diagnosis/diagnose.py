"""Testing explanations against a backend until one fits. If none does, there is no diagnosis."""

import sys

from normspec.cases.case import Case
from normspec.cases.geometry import plain, plainest
from normspec.checks import procedures
from normspec.diagnosis import arithmetic, curves, dtypes, matching, writes
from normspec.diagnosis.blame import attempt
from normspec.diagnosis.experiment import Diagnosis, Experiment
from normspec.diagnosis.writes import written
from normspec.oracle.outcome import SUBJECTS
from normspec.results.records import Cause
from normspec.text import listed
from normspec_adapters.conventions import CHOICES
from normspec_adapters.devices import FOR_TRITON

# Those that predict the outputs come before those that only know their signature.
_TESTS = (
    arithmetic.zero_scale,
    matching.other_order,
    matching.wrong_formula,
    curves.other_curve,
    arithmetic.partial_maximum,
    arithmetic.single_precision,
    arithmetic.rough_statistics,
    arithmetic.out_of_range,
    arithmetic.large_mean,
)
HOLD_EVERYWHERE = ("convention", "no-result", "dtype-name")
"""The kinds of cause that are only named if they are true of every call."""
_REPEATS = 4


def unrepeatable(experiment: Experiment) -> Diagnosis | None:
    """The very case that failed passes when it is run again."""

    def explains(it: Experiment, case: Case) -> bool:
        # Another shape first, which a kernel may take as the sign to refresh what it has cached.
        other = plain(case) if plain(case).shape != case.shape else plain(case, 8, 6)
        attempt(it.procedure, it.session, other)
        outcomes = (attempt(it.procedure, it.session, case) for _ in range(repeats(case)))
        return any(each and not each.problem(it.subject) for each in outcomes)

    def repeats(case: Case) -> int:
        return _REPEATS if case.size <= 2**14 else 1

    if not explains(experiment, experiment.finding.case):
        return None
    text = "the same call fails at one time and passes at another: a race, or state between calls"
    return Diagnosis(Cause("unrepeatable", text), explains)


def diagnose(experiment: Experiment, case: Case) -> Diagnosis | None:
    """The cause of a shrunk case's failure."""
    problem = experiment.problem(case) or experiment.finding.problem
    if problem.subject == "earlier":
        text = "returns the same buffer from one call to the next"
        return _as_stated("reused-output", text, experiment)
    # A long 16-bit sum makes y lean too, but not in short groups.
    if procedures.LEANS in problem.message and experiment.problem(plain(case, 32, 64)):
        text = f"rounds {problem.output} towards zero, not to nearest"
        return _as_stated("truncation", text, experiment)
    if found := matching.undeclared_convention(experiment, case):
        return found
    if found := dtypes.mistaken_name(experiment, case) or _never_answers(experiment, case):
        return found
    if problem.subject == "inputs" and (found := _overwrites(experiment, case)):
        return found
    if found := writes.ignored_strides(experiment, case):
        return found
    if problem.subject == "out":
        text = "`out` does not end up holding y: it is not written in full, or is read first"
        return _as_stated("out-unwritten", text, experiment)
    if problem.subject in ("inputs", "surroundings"):
        return _as_stated(f"writes-{problem.subject}", problem.message, experiment)
    if problem.subject == "dtype":
        return _as_stated("output-dtype", dtypes.uncast(case, problem.message), experiment)
    if case.steps and experiment.all_pass([case.but(steps=())]):
        return None  # That is a condition, and says more than any formula that may fit.
    return next(filter(None, (test(experiment, case) for test in _TESTS)), None)


def _overwrites(experiment: Experiment, case: Case) -> Diagnosis | None:
    """It writes only to inputs that a kernel can declare, and here is the flag for them all."""

    def explains(it: Experiment, case: Case) -> bool:
        return it.subject == "inputs" and written(it, case) <= {*names}

    order, declared = CHOICES["overwrites"], experiment.session.conventions.writable
    if not written(experiment, case) or not written(experiment, case) <= {*order}:
        return None
    fuller = (case.but(residual="exact", dsum="random"), case.but(residual="exact"))
    cases = (case, experiment.finding.case, *fuller, case.but(gate="random"))
    seen = {name for each in cases for name in written(experiment, each)}
    names = [name for name in order if name in seen]
    flag = ",".join(name for name in order if name in seen | declared)
    text = f"{listed(names)} {'were' if names[1:] else 'was'} written to"
    text += f": if that is meant, pass `--convention overwrites={flag}`"
    return Diagnosis(Cause("writes-inputs", text), explains)


def _never_answers(experiment: Experiment, case: Case) -> Diagnosis | None:
    """Not even the plainest call gives the output, as when it expects other arguments."""

    def unanswered(it: Experiment, case: Case) -> bool:
        outcome = it.by_value().outcome(plainest(case.op, case.dtype).but(dy=case.dy))
        given = {SUBJECTS[name] for name in outcome.outputs} if outcome else set()
        due = {"y", *(SUBJECTS[name] for name in outcome.call.case.outputs)} if outcome else set()
        return bool(outcome and outcome.problems) and it.subject in due - given

    if not experiment.session.live or not unanswered(experiment, case):
        return None
    signature, adapter = case.signature, experiment.session.adapter
    text = f"even the plainest {case.dtype} call gives no result"
    outcome, derived = experiment.outcome(case), adapter.kernels[case.function].derived
    if outcome and outcome.outputs and (problem := outcome.problem(experiment.subject)):
        text = f"even in the plainest call, {problem.message}"
    elif not derived and unanswered(experiment, case.but(dtype="float32")):
        taken = adapter.kernels[case.function].keywords
        arguments = ", ".join([*signature.arrays, *(f"{name}=…" for name in sorted(taken))])
        text = (
            f"even the plainest call gives no result. It is called as {case.function}({arguments}) "
            f"on {adapter.arrays} arrays (see --arrays), and returns {', '.join(signature.outputs)}"
        )
        if "triton" in sys.modules and not (adapter.library.gpu or experiment.session.interpreted):
            text += f". {FOR_TRITON}".rstrip(".")
    return Diagnosis(Cause("no-result", text), unanswered)


def _as_stated(kind: str, text: str, experiment: Experiment) -> Diagnosis:
    """A problem that is its own cause."""
    ours = experiment.finding.problem

    def explains(other: Experiment, case: Case) -> bool:
        match ours.subject, other.subject:
            case ("dtype", "dtype") | ("out", "out"):
                return True
            case "dtype", "sum":  # It cannot then be exact.
                outcome = other.outcome(case)
                return outcome is not None and ours in outcome.problems
            case "out", "masked":  # The poison is left there too.
                return "out" in case.keywords
        return (other.subject, other.finding.problem.message) == (ours.subject, ours.message)

    return Diagnosis(Cause(kind, text), explains)
