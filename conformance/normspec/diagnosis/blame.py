"""Charging a failure to the right clause, so that one fault turns one area red.

Cases cross many features. A failing one is stripped of them one after another, and the failure
is charged to the feature whose removal cures it.
"""

from collections.abc import Callable
from typing import NamedTuple

from normspec.cases.case import Case
from normspec.cases.families import medley
from normspec.cases.geometry import extent, flattened, forms, plain
from normspec.clauses.check import Check
from normspec.clauses.procedures import Procedure, values
from normspec.execution.session import Session
from normspec.judgement.outcome import Outcome, Problem, Subject
from normspec_adapters import NotApplicable, Unsupported

DEFINITION = "formula.definition"
_USUAL = Case("", "", ())
_ORDINARY = ("normal", "landmarks", "peaks", "ramp", "zeros", "non-finite")


class Finding(NamedTuple):
    """A failing case, and the clause that it is charged to."""

    clause: str
    check: str
    """The clause whose procedure shows the failure."""
    case: Case
    problem: Problem
    everywhere: bool = False
    """Whether even the simplest case fails."""


class Feature(NamedTuple):
    """Something to take out of a case, and whom to charge if that cures it."""

    remove: Callable[[Case], Case]
    y: str | Callable[[Case], str]
    running: str | Callable[[Case], str] | None = None
    gradient: str | Callable[[Case], str] | None = None
    """None leaves a problem with that output in its home clause."""
    resizes: bool = False
    """A fault may merely shrink with the size, so only the strict bound shows a cure."""
    aside: bool = False
    """Whether the case is put back as it was if this does not cure it."""


def _ordinary_data(case: Case) -> Case:
    if case.data in _ORDINARY and case.scale <= _USUAL.scale:
        return case
    return case.but(data="landmarks", scale=_USUAL.scale, offset=0.0)


def _ordinary_eps(case: Case) -> Case:
    data = "normal" if case.data == "zeros" else case.data
    running = "random" if case.running == "wild" else case.running
    return case.but(eps=_USUAL.eps, scale=_USUAL.scale, data=data, running=running)


def _scaled_down(case: Case) -> Case:
    """Even ordinary values overflow a long sum in float16."""
    return case.but(scale=case.scale / 32) if case.dtype == "float16" and case.size > 256 else case


def _all_parameters(case: Case) -> Case:
    return case.but(
        **{name: "random" for name in ("weight", "bias") if getattr(case, name) == "none"}
    )


def _no_trivial_axes(case: Case) -> Case:
    grown = case.but(shape=tuple(size if size > 1 else 3 for size in case.shape))
    return grown if extent(grown)[1] > 1 else plain(grown)


def _batch_clause(case: Case) -> str:
    if case.size == 0:
        return "batch.empty"
    if extent(case)[1] == 1 and not case.inference:
        return "batch.single-value"
    return "batch.size-one" if case.shape[0] == 1 else "axes.rank"


def _axes_clause(case: Case) -> str:
    rank = len(case.shape)
    if not case.over_axes:
        return "axes.rank" if case.channel_axis == 1 else "axes.channel"
    axes = [axis % rank for axis in case.axes]
    if axes != sorted(axes):
        return "axes.order"
    if axes[0] < rank - len(axes):
        return "axes.any"
    return "axes.trailing" if len(axes) > 1 else "axes.rank"


def _size_clause(case: Case) -> str:
    count, width = extent(case)
    if width > 65_535:
        return "size.wide-groups"
    return "size.many-groups" if max(count, case.shape[0]) > max(width - 1, 64) else "size.widths"


def _if_large(clause: Callable[[Case], str]) -> Callable[[Case], str]:
    return lambda case: clause(case) if max(extent(case)) > 64 else ""


def _accuracy_clause(case: Case) -> str:
    if case.inference:
        return "accuracy.inference"
    if case.data == "extremes":
        return "accuracy.range"
    return "accuracy.offset" if case.data in ("offset", "constant", "flicker") else "accuracy.bound"


def _layout(field: str, clause: str) -> Feature:
    return Feature(
        lambda c: c.but(**{field: "contiguous"}), clause, clause, "memory.gradient-strides"
    )


def _size(remove: Callable[[Case], Case]) -> Feature:
    gradient = _if_large(lambda _: "size.gradient")
    return Feature(remove, _size_clause, _if_large(_size_clause), gradient, resizes=True)


def _swap(field: str, old: str, new: str) -> Callable[[Case], Case]:
    return lambda case: case.but(**{field: new}) if getattr(case, field) == old else case


def _set(**fields: object) -> Callable[[Case], Case]:
    return lambda case: case.but(**fields)


_MIXED, _INFERENCE = "affine.mixed-dtype", "running.inference"
_HARD_DATA = Feature(_ordinary_data, _accuracy_clause, "accuracy.running", "accuracy.gradient")
FEATURES = (
    _HARD_DATA,
    Feature(_ordinary_eps, "eps.value"),
    # Scaling x by a power of two changes nothing but the weight of ε.
    Feature(_set(scale=128.0), "eps.value", aside=True),
    Feature(_scaled_down, "accuracy.range", "accuracy.running", "accuracy.gradient", aside=True),
    _layout("dy_layout", "memory.gradient-strides"),
    _layout("mask_layout", "memory.mask-strides"),
    _layout("parameter_layout", "memory.parameter-strides"),
    _layout("x_layout", "memory.strides"),
    Feature(_swap("data", "non-finite", "normal"), "batch.non-finite", "batch.non-finite"),
    Feature(_set(mask="none"), "mask.statistics", "mask.running", "gradient.mask"),
    Feature(_set(wide_parameters=False), _MIXED, None, _MIXED),
    Feature(_all_parameters, "affine.optional", None, "affine.optional"),
    Feature(_swap("running", "none", "random"), "running.optional"),
    Feature(_no_trivial_axes, _batch_clause, _batch_clause, "gradient.degenerate", resizes=True),
    Feature(_set(training=True), _INFERENCE, _INFERENCE, "gradient.inference"),
    Feature(flattened, _axes_clause),
    _size(lambda case: plain(case, 16, 16) if case.size > 256 else case),
    _size(plain),
    Feature(_set(weight="neutral", bias="neutral"), "affine.elementwise"),
    # Even the plain case fails, so these are ways in which it is not plain enough.
    Feature(_set(running="none"), "running.training", aside=True),
    Feature(_set(num_groups=1), "axes.groups", resizes=True, aside=True),
    Feature(lambda case: forms(case, 4, 16)[-1], "axes.rank", aside=True),
    Feature(lambda case: plain(case, 4, 256), "size.widths", resizes=True),
)

_HOME: dict[Subject, str] = {
    "y": DEFINITION,
    "running": "running.update",
    "dx": "gradient.input",
    "parameters": "gradient.parameters",
    "dtype": "formula.shape-dtype",
    "masked": "mask.output",
    "inputs": "memory.inputs-unchanged",
    "surroundings": "memory.surroundings",
}


def attempt(procedure: Procedure, session: Session, case: Case) -> Outcome | None:
    """Try a case of our own making, which the backend is free to decline."""
    try:
        return procedure(session, case)
    except (Unsupported, NotApplicable):
        return None


def blame(session: Session, check: Check, case: Case, problem: Problem) -> Finding:
    """Find the clause that a problem in one of `check`'s cases belongs to."""
    subject = problem.subject
    if problem.fatal:
        return Finding(check.clause, check.clause, case, problem)
    if case.data == "medley":
        # One of its members, alone, says more about the cause.
        for member in medley(case, extent(case)[1]):
            outcome = attempt(check.procedure, session, member)
            if outcome and (alone := outcome.problem(subject)) and alone.weak <= problem.weak:
                return blame(session, check, member, alone)
    if subject in ("dx", "parameters") and not problem.weak:
        forward = case.but(dy="none", dy_layout="contiguous")
        outcome = attempt(values, session, forward)
        if outcome and (wrong := outcome.problem("y")) and not wrong.weak:
            return blame(session, Check(DEFINITION, check.cases), forward, wrong)
    clause = _culprit(session, check.procedure, case, problem)
    own, area = subject in check.about, check.clause.partition(".")[0]
    if clause == DEFINITION and own and (check.procedure is not values or not session.live):
        clause = check.clause
    if clause == DEFINITION:
        return Finding(
            check.clause if own else clause, check.clause, case, problem, everywhere=True
        )
    # Within an area the check knows best, except where each clause has a feature to itself.
    specific = area == "memory" or clause in ("gradient.mask", "gradient.inference")
    claimed = clause.startswith((*check.claims, *[f"{area}."] * (not specific)))
    if own and (claimed or (problem.weak and _is_faint_but_ours(session, check, case, subject))):
        clause = check.clause
    return Finding(clause, check.clause, case, problem)


def _is_faint_but_ours(session: Session, check: Check, case: Case, subject: Subject) -> bool:
    """Whether a slight error goes away entirely without the feature that the check is about."""
    if check.clause.startswith("eps."):
        without = _ordinary_eps(case)
    elif check.clause == _MIXED and subject == "y":
        without = case.but(wide_parameters=False)
    else:
        return False

    def fails(each: Case, step: int) -> bool:
        outcome = attempt(values, session, each.but(seed=each.seed + step))
        return outcome is None or outcome.problem(subject) is not None

    # On several seeds, since so slight an error also comes and goes by chance.
    return all(fails(case, step) and not fails(without, step) for step in range(3))


def _culprit(session: Session, procedure: Procedure, case: Case, problem: Problem) -> str:
    subject, backward = problem.subject, case.dy != "none"
    if subject in ("masked", "inputs", "surroundings"):
        return "gradient.mask" if subject == "masked" and backward else _HOME[subject]
    if problem.weak:
        return _named(_HARD_DATA, case, subject)
    for feature in FEATURES:
        simpler = feature.remove(case)
        outcome = attempt(procedure, session, simpler) if simpler != case else None
        if outcome is None or not (outcome.problems or subject in outcome.ratios):
            continue
        left = outcome.problem(subject)
        strict = feature.resizes and problem.ratio is not None
        # Weak arithmetic remains, and was never far away or has only shrunk with the size.
        nearly = problem.excess < 4 or case.size > 256 >= simpler.size
        if left and left.weak and case.narrow and nearly:
            return _named(_HARD_DATA, case, subject)
        if subject in outcome.ratios and (left is None or (left.weak and not strict)):
            return _named(feature, case, subject) or _HOME[subject]
        case = case if feature.aside else simpler
    return _HOME[subject]


def _named(feature: Feature, case: Case, subject: Subject) -> str:
    clause = feature.y
    if subject != "y" and subject != "dtype":
        clause = (feature.running if subject == "running" else feature.gradient) or ""
    return clause if isinstance(clause, str) else clause(case)
