"""Causes in the arithmetic, which cannot be predicted bit for bit but leave a signature."""

from functools import partial
from itertools import permutations
from math import log2

import numpy as np

from normspec.cases.case import NEUTRAL, Case
from normspec.cases.geometry import extent, plain
from normspec.cases.matrix import Array, Matrix
from normspec.diagnosis.experiment import Diagnosis, Experiment, reseeded
from normspec.diagnosis.matching import with_given
from normspec.diagnosis.stages import OF_MAXIMA, divides_by_zero, is_direct
from normspec.oracle.bounds import Model
from normspec.oracle.compare import compare, expectations
from normspec.oracle.outcome import SUBJECTS
from normspec.results.records import Cause

_LEANING = ("offset", "constant", "almost-constant")


def out_of_range(experiment: Experiment, case: Case) -> Diagnosis | None:
    """Scaling x and √ε by a power of two is exact, so if it helps, something left its range."""

    def passes_scaled(it: Experiment, case: Case, to: float) -> bool:
        factor = 2.0 ** round(log2(to / abs(case.scale)))
        eps = case.eps and max(case.eps * factor * factor, 1e-30)  # what float32 can hold
        passes = it.all_pass([case.but(scale=case.scale * factor, eps=eps)])
        # If the smaller ε is enough to mend it, the size of x was not at fault.
        return passes and (factor > 1 or not it.passes(case.but(eps=eps)))

    def overflows(it: Experiment, case: Case) -> bool:
        varies = case.data not in ("zeros", "constant")
        return (
            varies
            and abs(case.scale) >= 1
            and passes_scaled(it, case, min(abs(case.scale) / 16, 2))
        )

    def underflows(it: Experiment, case: Case) -> bool:
        return abs(case.scale) < 0.1 and passes_scaled(it, case, 2)

    # What is added beside the norm does not scale with it, so that an error may only be hidden.
    if experiment.finding.problem.weak or {case.residual, case.dsum} - {"none", "neutral"}:
        return None
    if overflows(experiment, case):
        text = "passes once x is scaled down, so some step overflows or leaves its range"
        return Diagnosis(Cause("overflow", text), overflows)
    if underflows(experiment, case):
        text = "passes once x and √ε are scaled up, so some step is out of range for small values"
        return Diagnosis(Cause("small-values", text), underflows)
    return None


def zero_scale(experiment: Experiment, case: Case) -> Diagnosis | None:
    """A computed scale has no floor."""

    def explains(it: Experiment, case: Case) -> bool:
        return it.subject == "y" and divides_by_zero(it.outcome(case))

    text = "where all that shares a scale is 0, y_scale is 0 and y is 0 / 0"
    return Diagnosis(Cause("zero-scale", text), explains) if explains(experiment, case) else None


def partial_maximum(experiment: Experiment, case: Case) -> Diagnosis | None:
    """amax or a computed scale is right for a peak at one end, and not for one at the other."""

    def ends(it: Experiment, case: Case) -> tuple[str, str] | None:
        """The end at which it is too small, and that at which it is right."""
        usual = with_given(case, "random").but(data="normal", scale=4.0, offset=0.0, steps=())
        for missed, found in permutations(("last", "first")):
            there, other = (
                [usual.but(peak=sign + end) for sign in ("", "-")] for end in (missed, found)
            )
            if all(map(partial(is_short, it), there)) and it.all_pass(other):
                return missed, found
        return None

    def is_short(it: Experiment, case: Case) -> bool:
        outcome, problem = it.outcome(case), it.problem(case)
        if it.subject not in OF_MAXIMA or not outcome or outcome.problem("y"):
            return False
        if not (outcome.judged_as and problem and problem.output):
            return False
        name, at = problem.output, problem.at
        want = expectations(outcome.judged_as[0], [name], it.session.conventions)[name].want
        return bool(0 <= float(outcome.outputs[name][at]) < want[at])

    if experiment.subject not in OF_MAXIMA:
        return None
    seen = ends(experiment, case) or ends(experiment, experiment.finding.case)
    if seen is None:
        return None
    text = "{} leaves some elements out: it misses the largest if that comes {}, and not if {}"
    cause = Cause("partial-maximum", text.format(experiment.subject, *seen))
    return Diagnosis(cause, is_short)


def single_precision(experiment: Experiment, case: Case) -> Diagnosis | None:
    """float64 outputs that are wrong, but would be right for float32."""

    def explains(it: Experiment, case: Case) -> bool:
        it = it.by_value()
        outcome = it.outcome(case)
        if case.dtype != "float64" or not outcome or not it.problem(case):
            return False
        outputs = {n: a for n, a in outcome.outputs.items() if SUBJECTS[n] == it.subject}
        call = outcome.judged_as[0] if outcome.judged_as else outcome.call
        narrow = call.but(call.case.but(dtype="float32"))
        # The sums over groups may be long, and their worst case would hide a whole term.
        model: Model = "tight" if it.subject == "parameters" else "worst-case"
        found = compare(narrow, outputs, it.session.conventions, model)
        return bool(found) and all(worst.ratio <= 1 for worst in found.values())

    usual = case.but(data="normal", scale=4.0, eps=1e-5)
    probes = [case, *reseeded(usual, 2), usual.but(scale=0.003), usual.but(scale=1000.0)]
    if extent(case)[1] <= 64 and all(explains(experiment, probe) for probe in probes):
        return Diagnosis(
            Cause("float32-inside", "float64 has only the accuracy of float32"),
            explains,
            "accuracy.bound",
        )
    return None


def large_mean(experiment: Experiment, case: Case) -> Diagnosis | None:
    """It passes with the same deviations about a small mean."""

    def explains(it: Experiment, case: Case) -> bool:
        centred = case.but(data="normal", offset=0.0, scale=min(case.scale, 4.0))
        return case.data in _LEANING and it.all_pass(
            centred.but(data=d) for d in ("normal", "uneven", "spiky")
        )

    if experiment.subject in ("y_scale", "amax"):
        return None  # It is that such a group's y is small which matters to these.
    if not explains(experiment, case) or not case.operator.centred:
        return None
    if case.data == "constant" and not experiment.mostly_fail([_scaled_down(case)]):
        return None  # It is the size of the mean that matters then, and not the ratio.
    if "constant" in case.data and experiment.fails(case.but(data="zeros")):
        return None  # Nor does the mean matter then.
    if _variance_cancels(experiment, case):
        text = "the variance loses its digits when the mean is large, as E[x²] − E[x]² does"
        return Diagnosis(Cause("cancellation", text), explains)
    return Diagnosis(
        Cause("large-mean", "passes once the mean is small beside the deviation"), explains
    )


def _scaled_down(case: Case) -> Case:
    return case.but(scale=case.scale / 256, eps=case.eps / 256**2)


def rough_statistics(experiment: Experiment, case: Case) -> Diagnosis | None:
    """Each group's y is right but for a small factor and, in 16 bits, a small shift."""

    def explains(it: Experiment, case: Case) -> bool:
        fit = _fit(it, case, shifts=probe.narrow) if it.subject == "y" else None
        slight = it.finding.problem.weak and case.narrow >= probe.narrow
        return fit is not None and slight and bool(np.abs(fit - 1).max() < 2**-5)

    probe = plain(case, 48, 16 if case.narrow else 4).but(
        data="normal", scale=4.0, eps=1e-5, mask="none", running="random", **NEUTRAL
    )
    cases = (case, probe, probe.but(scale=32.0))
    # By value, since the fit is of one call, and a procedure of several may fail in another.
    wrong = experiment.by_value().problem
    if not all(explains(experiment, each) and wrong(each) for each in cases):
        return None
    # ε matters far less at the larger scale, so it cannot be at fault if both are as rough.
    near, far = (_fit(experiment, probe.but(scale=s), shifts=case.narrow) for s in (4.0, 32.0))
    if near is None or far is None or not 0.5 < far.std() / near.std() < 2:
        return None
    if abs(near.mean() - 1) > 3 * near.std():  # the same in every group: a wrong divisor
        return None
    if case.narrow and experiment.problem(probe.but(dtype="float32", wide_parameters=False)):
        return None  # Not a matter of 16 bits, then.
    if case.narrow:
        text = "each group's statistics are only as precise as 16 bits"
        return Diagnosis(Cause("narrow-statistics", text), explains)
    text = "1/sqrt(σ² + ε) is slightly off in each group, as a rough estimate of it is"
    return Diagnosis(Cause("rough-root", text), explains)


def _fit(experiment: Experiment, case: Case, *, shifts: bool = False) -> Array | None:
    """The factor by which each group's y differs from h, if that is all that is wrong."""
    outcome = experiment.by_value().outcome(with_given(case, "neutral"))
    if not outcome or "y" not in outcome.outputs or not case.size:
        return None
    if not is_direct(outcome.call.case) or outcome.call.case.dtype_of("y") != case.dtype:
        return None  # The factor might come of a later stage.
    call, matrix = outcome.call, Matrix(outcome.call.case)
    expected = expectations(call, ["y"], experiment.session.conventions)["y"]
    want, bound = map(matrix.from_array, expected)
    got = matrix.from_array(outcome.outputs["y"]).astype(np.float64)
    real = matrix.from_array(call.arrays.get("mask", np.ones(call.case.shape, bool)))
    with np.errstate(all="ignore"):
        got = np.where(real, got, 0)
        if shifts and case.operator.centred:
            n = real.sum(1, keepdims=True)
            got, want = ((each - each.sum(1, keepdims=True) / n) * real for each in (got, want))
        factor: Array = (got * want).sum(1, keepdims=True) / (want * want).sum(1, keepdims=True)
        factor[~np.isfinite(factor)] = 1
        # The fit spreads each element's rounding over its group.
        allowed = np.maximum(factor, 1) * (bound + bound.mean(1, keepdims=True))
        return None if (np.abs(got - factor * want) > allowed).any() else factor


def _variance_cancels(experiment: Experiment, case: Case) -> bool:
    """Whether the mean is right, and the error of the variance is that of rounding E[x²]."""
    by_value = experiment.by_value()
    hard = (
        case if case.data != "constant" else case.but(data="offset", offset=case.scale, scale=1.0)
    )
    failing = [c for c in reseeded(with_given(hard, "neutral"), 4) if by_value.problem(c)]
    if experiment.subject == "running":
        outcomes = filter(None, map(by_value.outcome, failing))
        wrong = {p.output for each in outcomes for p in each.problems if p.subject == "running"}
        return wrong == {"running_var"}
    if experiment.subject != "y" or not failing:
        return False
    return all(_fit(by_value, each) is not None for each in failing)
