"""How much a failure matters."""

from normspec.cases.case import USUAL, Case
from normspec.cases.formats import format_of
from normspec.cases.geometry import extent, is_valid
from normspec.oracle.outcome import Problem
from normspec.results.records import Rank, Symptom

_FAR = 0.01
"""The share of a typical value by which one that is far out errs."""
_ROUNDINGS = 8
"""In 16 bits it must be so many roundings too."""
_USUAL_MEAN = 30
"""In deviations."""


def symptom(problem: Problem) -> Symptom:
    if problem.raised:
        return "exception" if problem.is_exception else "death"
    return "write" if problem.subject in ("inputs", "surroundings", "earlier") else "output"


def rank(case: Case, problem: Problem) -> Rank:
    if symptom(problem) != "output":
        return "crash"
    if problem.subject == "dtype" and case.fused and case.size:  # whatever the values
        return "wrong"
    # Where the bound itself is wide, a right kernel may be nearly as far out.
    near_bound = problem.ratio is not None and problem.ratio < _near(case, problem)
    stored = case.dtype if case.quantised or problem.output != "y" else case.dtype_of("y")
    rounding = max(format_of(dtype).v for dtype in (case.dtype, stored))
    if near_bound or problem.error <= max(_FAR, _ROUNDINGS * rounding):
        return "imprecise"
    return "wrong" if is_realistic(case) else "fragile"


def _near(case: Case, problem: Problem) -> float:
    """How many times its bound an error may be, and still be near it."""
    if problem.output == "y_scale":  # Its bound spans a factor of two already.
        return 1.25
    # The bound of an 8-bit y is half a step, and the wrong neighbour is a whole one away.
    return 3 if case.quantised and problem.output == "y" else 2


def is_realistic(case: Case) -> bool:
    """Whether real models make such calls."""
    if not is_valid(case) or not case.size or (extent(case)[1] <= 2 and not case.inference):
        return False
    return case.mask not in ("one", "empty-group", "nothing") and realistic_values(case) == case


def magnifying(case: Case) -> list[Case]:
    """The case on the realistic values that make most of an error in one term, or in ε."""
    case = realistic_values(case).but(offset=0.0, dy="sparse" if case.backward else "none")
    small = case.but(data="normal", scale=max(case.eps**0.5, 1e-3))
    return [case.but(data="uneven", scale=USUAL.scale), small]


def realistic_values(case: Case) -> Case:
    """The case, with ordinary values for any that are extreme.

    Real activations reach the top of float16's range, and real variances come down to ε.
    """
    usual = case.data in (
        "normal",
        "uneven",
        "sparse",
        "peaks",
        "ramp",
        "spiky",
        "dips",
        "extremes",
    )
    usual |= case.data == "offset" and case.offset <= _USUAL_MEAN
    if not usual or not 1e-3 <= abs(case.scale) <= format_of("float16").largest:
        case = case.but(data="uneven", scale=USUAL.scale, offset=0.0)
    if not 1e-12 <= case.eps <= 0.01:
        case = case.but(eps=USUAL.eps)
    if case.mask != "none" and case.padding in ("nan", "inf"):
        case = case.but(padding=USUAL.padding)
    if case.gate == "wild":
        case = case.but(gate="random")
    return case.but(running="random") if case.running == "wild" else case
