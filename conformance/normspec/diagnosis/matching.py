"""Causes that predict a backend's outputs: an undeclared convention, or a wrong formula."""

from collections.abc import Callable, Collection, Iterator
from functools import partial
from itertools import chain, combinations

import numpy as np

from normspec.cases.case import Case, Parameter
from normspec.cases.factors import FACTORS, layouts
from normspec.cases.geometry import extent, forms, is_valid, plain, plainest, resized
from normspec.cases.matrix import Matrix
from normspec.cases.peaks import AT_ENDS
from normspec.diagnosis.blame import attempt
from normspec.diagnosis.experiment import Diagnosis, Experiment
from normspec.diagnosis.formulas import formulas
from normspec.diagnosis.stages import FIELDS, OF_MAXIMA, in_play, is_bare
from normspec.oracle.bounds import Model
from normspec.oracle.compare import Substitute, compare
from normspec.oracle.outcome import SUBJECTS, Outcome, Subject
from normspec.results.records import Cause
from normspec.text import listed
from normspec_adapters import Conventions
from normspec_adapters.operators import RUNNING

_MEANING = {
    ("momentum", "old"): "momentum weights the old value",
    ("momentum", "new"): "momentum weights the new value",
    ("running_var", "biased"): "the running variance is biased",
    ("running_var", "unbiased"): "the running variance is unbiased",
    ("running_update", "in-place"): "running statistics are updated in place",
    ("running_update", "returned"): "running statistics are returned",
    ("masked_output", "unspecified"): "masked-out outputs are not zero",
    ("one_value", "raise"): "a group of one value raises",
    ("weight", "one-plus"): "the scale is 1 + weight",
    ("weight", "plain"): "the scale is the weight itself",
    ("output_dtype", "promoted"): "y has the wider parameters' dtype",
    ("output_dtype", "input"): "y has x's dtype",
    ("gate", "before"): "the gate comes before the norm",
    ("gate", "after"): "the gate comes after the norm",
    ("rounding", "once"): "nothing is rounded to 16 bits but y",
    ("rounding", "before-weight"): "h is rounded to 16 bits before the weight",
}
_RUNNING = ("momentum", "running_var", "running_update")
_GOVERNED_BY = {
    "running": _RUNNING,
    "inputs": _RUNNING,
    "masked": ("masked_output",),
    "dtype": ("output_dtype",),
    "y": ("weight", "gate"),
    "dx": ("weight", "gate"),
    "order": ("rounding",),
}
_ONE_OF = ("wrong-axes", "other-activation", "other-gate", "gate-clamped", "rounds-twice")
"""The kinds whose formulae contradict each other, so that just one must fit."""
_OF_SOME_VALUES = (
    *("flushes-subnormals", "no-saturation", "saturates-early", "rounds-twice", "unsigned"),
    *("truncation", "adds-half", "rounds-down", "sigmoid-overflows", "gate-clamped"),
    *("max-without-abs", "amax-saturated"),
)
"""The kinds that a call shows only if it happens to have certain values."""


def undeclared_convention(experiment: Experiment, case: Case) -> Diagnosis | None:
    """Declaring one convention otherwise mends it, or several of those about running statistics."""
    declared, problem = experiment.session.conventions.as_dict(), experiment.finding.problem
    relevant = ("one_value",) if problem.raised else _GOVERNED_BY.get(problem.subject, ())
    relevant = tuple(name for name in relevant if name != "gate" or name in case.keywords)
    other = {
        name: value for name, value in _MEANING if name in relevant and value != declared[name]
    }
    dense = case.but(mask_layout="contiguous", x_layout="contiguous", dy_layout="contiguous")
    dense = dense.but(**{factor.name: "contiguous" for factor in layouts.OF_STAGES})
    if dense != case and not experiment.problem(dense) and experiment.session.live:
        return None
    # A convention holds on every input, so the plain case must agree with it too.
    usual = plainest(case.op, case.dtype).but(dy=case.dy, wide_parameters=case.wide_parameters)
    usual = in_play(usual.but(borrows=case.borrows, gate=case.gate))
    for names in chain.from_iterable(combinations(other, n) for n in (1, 2, 3)):
        changes = {name: other[name] for name in names}
        mends = partial(_mended_by, changes)
        answered = filter(experiment.outcome, chain([case, usual], probes(experiment, case)))
        if all(mends(experiment, probe) for probe in answered) and not any(
            experiment.passes(each) and not mends(experiment, each)
            for each in _other_paths(experiment, usual)
        ):
            meaning = " and ".join(_MEANING[change] for change in changes.items())
            flags = " ".join(f"--convention {name}={value}" for name, value in changes.items())
            clause = "fused.gate" * ("gate" in changes)
            return Diagnosis(Cause("convention", f"{meaning}: pass `{flags}`"), mends, clause)
    return None


def other_order(experiment: Experiment, case: Case) -> Diagnosis | None:
    """It keeps the other order of rounding, though not on every path."""
    if experiment.subject != "order":
        return None
    declared = experiment.session.conventions.rounding
    order = "once" if declared == "before-weight" else "before-weight"
    mends = partial(_mended_by, {"rounding": order})
    failing = [*filter(experiment.problem, chain([case], probes(experiment, case)))]
    text = f"{_MEANING['rounding', order]}, though rounding={declared} is declared"
    fits = len(failing) > 1 and all(mends(experiment, each) for each in failing)
    return Diagnosis(Cause("other-order", text), mends) if fits else None


def _other_paths(experiment: Experiment, usual: Case) -> Iterator[Case]:
    """Cases that may take other code. If the declared convention holds there, it is a fault."""
    if not experiment.session.live:
        return
    others = [
        factor.at(usual, level.values[0])
        for factor in FACTORS
        if factor.applies(usual)
        for level in factor.levels
    ]
    if experiment.session.compiles:
        yield from (each for each in others if each.shape == usual.shape)
        return
    small = plain(usual, 2, 4)
    yield from (each for each in others if each.size <= 2**12)
    dtypes = ("float16", "bfloat16", *["float32", "float64"] * (not usual.wide_parameters))
    yield from (usual.but(dtype=dtype) for dtype in dtypes)
    for size in (1, 3, 2**8, 2**16 + 1):
        yield from (resized(small, axis, size) for axis in range(len(small.shape)))


def _mended_by(changes: dict[str, str], experiment: Experiment, case: Case) -> bool:
    outcome = attempt(experiment.procedure, experiment.session.declaring(changes), case)
    if outcome is None or any(problem.raised for problem in outcome.problems):
        return False
    subjects = {experiment.subject, *["running"] * any(name in _RUNNING for name in changes)}
    left = [problem for problem in outcome.problems if problem.subject in subjects]
    return all(problem.weak > experiment.finding.problem.weak for problem in left)


def wrong_formula(experiment: Experiment, case: Case) -> Diagnosis | None:
    """One wrong formula, and no other, predicts the outputs of every probe."""
    experiment = experiment.by_value()
    found = experiment.problem(case)
    if not found or not found.output or found.subject in ("masked", "order") or not case.size:
        return None
    eps, run = _observed_eps(experiment, case), experiment.as_run(case)
    clauses = {each.cause: each.clause for each in formulas(run, found.subject, eps)}
    fitting, telling, wrong, seen = [*clauses], 0, set[str](), list[Outcome]()
    predicting = partial(_predicting, experiment.session.conventions, eps)
    for probe in chain([case], probes(experiment, case)):
        outcome = experiment.outcome(probe)
        renumbered = len(probe.shape) != len(case.shape) and fitting[0].kind == "wrong-axes"
        if outcome and outcome.outputs and not renumbered:
            seen.append(outcome)
            wrong |= _wrong(outcome)
            fitting = predicting(outcome, found.subject, fitting.__contains__, wrong)
            telling += _tells(outcome, found.subject)
        if not fitting:
            return None
    main = case.outputs[0]
    fitting = [cause for cause in fitting if _goes_with(cause, found.subject, main in wrong)]
    if experiment.session.limits.eps_in(case.dtype) is not None:
        # With only one ε to try, all that can be said of a wrong one is its value.
        fitting = [cause for cause in fitting if cause.kind == "eps-fixed"] or fitting
    kinds = {cause.kind for cause in fitting}
    # Probes that pass fit any formula which is nearly right, and NaN or zeros fit too many.
    if telling < 2 or len(kinds) != 1 or (fitting[0].kind in _ONE_OF and len(fitting) > 1):
        return None
    cause = fitting[0]

    def same(other: Cause) -> bool:
        # The wrong axes have other numbers at another rank.
        return other == cause or other.kind == cause.kind == "wrong-axes"

    def explains(other: Experiment, case: Case) -> bool:
        other = other.by_value()
        outcome = other.outcome(case)
        found = outcome and other.problem(case)
        return bool(outcome and found and predicting(outcome, other.subject, same, _wrong(outcome)))

    def hidden(outcome: Outcome) -> bool:
        return cause.kind in _OF_SOME_VALUES and bool(predicting(outcome, found.subject, same, ()))

    # Name the outputs that have the fault, if y or dx would have shown it and did not.
    names, text = sorted(wrong - {"", *RUNNING}), cause.text
    is_new = run.fused or not wrong.isdisjoint(run.further_outputs)
    is_apart = is_new and names and main not in names and {*names}.isdisjoint(text.split())
    if is_apart and not all(predicting(each, SUBJECTS[main], same, [main]) for each in seen):
        text += f", in {listed(names)}"
    return Diagnosis(Cause(cause.kind, text), explains, clauses[cause], hidden)


def _wrong(outcome: Outcome) -> set[str]:
    return {problem.output for problem in outcome.problems}


def _goes_with(cause: Cause, subject: Subject, main_is_wrong: bool) -> bool:
    """Whether a formula that fits one output is likely, given how y or dx has fared."""
    if subject in OF_MAXIMA:  # So few numbers fit too much by themselves.
        return cause.kind.startswith(("max-", "amax-")) != main_is_wrong
    return main_is_wrong or cause.kind not in ("gate-before", "gate-after")


def _tells(outcome: Outcome, subject: Subject) -> bool:
    """Whether an output is wrong in a way that few formulae would fit."""
    problem = outcome.problem(subject)
    if not problem or problem.output not in outcome.outputs:
        return False
    case, got = outcome.call.case, outcome.outputs[problem.output].astype(np.float64)
    # Some formulae of the stages say just which values are not finite, or not exact.
    measured = problem.ratio is not None or case.fused or "running" in case.borrows
    return measured and bool(got[np.isfinite(got)].any())


def probes(experiment: Experiment, case: Case) -> Iterator[Case]:
    """Variations on which different causes give different outputs.

    Other values stay on the failing code path, so they count whether they fail or not. Other
    shapes may leave it, so they count only if they fail.
    """
    for neighbour in experiment.session.neighbours(case):
        alike = all(getattr(neighbour, name) == getattr(case, name) for name in FIELDS)
        if alike and (neighbour.shape == case.shape or experiment.problem(neighbour)):
            yield neighbour
    usual = with_given(in_play(case), "random", "running").but(
        data="normal", scale=4.0, offset=0.0, momentum=0.625, padding="large"
    )
    if case.mask in ("nothing", "one"):
        yield usual.but(mask="random")
    yield usual.but(seed=case.seed + 1)
    if experiment.subject in OF_MAXIMA:  # With one peak, to skip it fits many formulae.
        yield from (usual.but(peak=peak) for peak in AT_ENDS)
    if case.backward:  # In a long group, the terms of dx through its statistics are otherwise tiny.
        yield usual.but(dy="aligned")
    yield usual.but(seed=case.seed + 2, momentum=0.25, data="offset", offset=3.0)
    for step, (eps, scale) in enumerate(((3e-4, 0.02), (0.5, 1.0), (1e-5, 5e-4), (1e-11, 2e-4)), 3):
        yield usual.but(seed=case.seed + step, eps=eps, scale=scale)
    shapes = [case.but(shape=shape) for shape in _grown(case)]
    if case.size <= 2000:
        wider = forms(case, 48, extent(case)[1] + 1)
        shapes += [form for form in wider if len(form.shape) == len(case.shape)][:1]
    if 64 < max(case.shape) < 2**15:
        longest = case.shape.index(max(case.shape))
        shapes.append(resized(case, longest, max(case.shape) * 3 // 2))
    if experiment.session.compiles:
        shapes = shapes[:1]
    others = [experiment.finding.case, *shapes, *(usual.but(shape=c.shape) for c in shapes[:1])]
    yield from (other for other in others if other.size <= 2**18 and experiment.problem(other))


def with_given(case: Case, kind: Parameter, *others: str) -> Case:
    """Other values for the weight and bias. One that is absent stays so, and on its code path."""
    names = ("weight", "bias", *others)
    return case.but(**{name: kind for name in names if getattr(case, name) != "none"})


def _grown(case: Case) -> list[tuple[int, ...]]:
    """The case's shape with every axis longer, and with all but the first."""
    if not 0 < case.size <= 2000:
        return []
    longer = tuple(size * (2 + axis % 2) for axis, size in enumerate(case.shape))
    return [s for s in (longer, (case.shape[0], *longer[1:])) if is_valid(case.but(shape=s))]


def _predicting(
    conventions: Conventions,
    eps: float | None,
    outcome: Outcome,
    subject: Subject,
    wanted: Callable[[Cause], bool],
    wrong: Collection[str],
) -> list[Cause]:
    """Those of the wanted causes whose formula gives the outcome's outputs of one subject.

    A fused kernel has a line of code for each, so only those that were seen to be `wrong` count.
    """
    call = outcome.judged_as[0] if outcome.judged_as else outcome.call
    problem = outcome.problem(subject)
    # A y that is only just within its bound may have broken the tighter one of an order.
    model: Model = "ordered" if subject == "order" else "worst-case"
    subject = "y" if subject == "order" else subject
    outputs = {n: a for n, a in outcome.outputs.items() if SUBJECTS[n] == subject}
    if (call.case.fused or subject == "statistics") and outputs.keys() & wrong:
        outputs = {name: array for name, array in outputs.items() if name in wrong}
    if call.case.quantised and "y_scale" not in call.arrays:
        outputs.pop("y", None)  # It means nothing alone.

    # The bound is that of the true formula, so a far-off one gets some room.
    room = min(max(1, (problem.ratio or 0) / 100 if problem else 0), 16)

    def predicts(substitute: Substitute) -> bool:
        found = compare(call, outputs, conventions, model, substitute)
        # A formula that leaves the wrong output outside the bound's domain predicts nothing.
        silent = problem and problem.output in found and found[problem.output].ratio < 0
        return not silent and max(each.ratio for each in found.values()) <= room

    candidates = formulas(call.case, subject, eps) if outputs and call.case.size else ()
    return [cause for cause, substitute, _ in candidates if wanted(cause) and predicts(substitute)]


def _observed_eps(experiment: Experiment, case: Case) -> float | None:
    """The ε that y implies when the variance is tiny, to two digits."""
    if experiment.subject != "y" or case.inference or case.mask != "none" or not is_bare(case):
        return None
    outcome = experiment.outcome(with_given(case, "neutral").but(data="normal", scale=2e-4))
    if not outcome or "y" not in outcome.outputs or not case.size:
        return None
    matrix = Matrix(outcome.call.case)
    x, y = (
        matrix.from_array(a)[0].astype(np.float64)
        for a in (outcome.call.arrays["x"], outcome.outputs["y"])
    )
    square = np.mean((x - x.mean() * matrix.groups.centred) ** 2)
    with np.errstate(all="ignore"):
        eps = square / np.mean(y * y) - square
    return float(f"{eps:.2g}") if 0 < eps < np.inf else None
