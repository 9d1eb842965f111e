"""What diagnosis must know of a fused call's stages.

A function that insists on a keyword gets it even where a case leaves it out, so these speak of a
case as it was run.
"""

import numpy as np

from normspec.backend.session import Session
from normspec.cases.case import Case
from normspec.cases.geometry import groups_of
from normspec.cases.matrix import to_view
from normspec.oracle import store
from normspec.oracle.outcome import Outcome
from normspec_adapters import NotApplicable, Unsupported
from normspec_adapters.operators import OPERATORS

_ARRAYS = ("residual", "dsum", "adaptive_scale", "adaptive_shift", "gate")
FIELDS = (*_ARRAYS, "activation", "out_dtype", "y_scale", "out", "saved", "heads", "borrows")
"""Those of a case that say which optional keywords it has."""
FURTHER = ("sum", "statistics", "y_scale", "amax", "stages", "order")
"""The subjects that a fault of y or dx would spoil too."""
OF_MAXIMA = ("y_scale", "amax")
_IDLE = ("none", "neutral")


def completed(session: Session, case: Case) -> Case:
    """The case with the shape, optional keywords and fixed values that the backend would get."""
    try:
        run = session.suit(case) if session.live else case
    except (Unsupported, NotApplicable):
        return case
    if not OPERATORS[case.op].borrows:  # Its backward gets the bias without being asked.
        run = run.but(borrows=case.borrows)
    fields = (
        *FIELDS,
        "shape",
        "axes",
        "channel_axis",
        "num_groups",
        *["bias"] * (run.borrows != case.borrows),
    )
    return session.fit(case.but(**{name: getattr(run, name) for name in fields}))


def in_play(case: Case) -> Case:
    """With values that matter for each stage. One that is absent stays so, and on its code path."""
    idle = (name for name in _ARRAYS if getattr(case, name) in ("neutral", "exact"))
    case = case.but(**dict.fromkeys(idle, "random"))
    return case.but(y_scale="fitting") if case.quantised and case.y_scale == "neutral" else case


def is_direct(case: Case) -> bool:
    """Whether y or dx is that of the plain operator on the sum, but for how it is stored."""
    return case.activation == "none" and all(getattr(case, name) in _IDLE for name in _ARRAYS[1:])


def is_bare(case: Case) -> bool:
    """Whether it is that of the plain operator on x, in every way."""
    return is_direct(case) and case.residual in _IDLE and case.dtype_of("y") == case.dtype


def divides_by_zero(outcome: Outcome | None) -> bool:
    """Whether y is not finite, and only where the kernel has chosen a scale of 0."""
    if not outcome or not outcome.judged_as or not {"y", "y_scale"} <= outcome.outputs.keys():
        return False
    call = outcome.judged_as[0]
    lost = to_view("y", ~np.isfinite(outcome.outputs["y"].astype(np.float32)), groups_of(call.case))
    return bool(lost.any() and (lost <= (store.divisor(call) == 0)).all())
