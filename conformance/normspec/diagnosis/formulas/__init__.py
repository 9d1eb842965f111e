"""Wrong formulae, each a substitute on the truth that a backend's outputs can be tested against."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, cast

from normspec.cases.case import Case
from normspec.diagnosis.formulas import gradients, stages, stores
from normspec.diagnosis.formulas.outputs import of_dx, of_running, of_y
from normspec.diagnosis.formulas.statistics import (
    of_eps,
    of_grouping,
    of_mask,
    of_mode,
    of_rounding,
    of_statistics,
)
from normspec.diagnosis.formulas.substitutes import FusedRows, Rows
from normspec.oracle.compare import Substitute
from normspec.oracle.outcome import Subject
from normspec.results.records import Cause


class Formula(NamedTuple):
    """A cause, and the substitute that predicts the outputs if it is the cause."""

    cause: Cause
    substitute: Substitute


def formulas(case: Case, subject: Subject, observed_eps: float | None) -> Iterator[Formula]:
    """Every wrong formula that could apply to this output of this case."""
    # Those that ask for a fused truth come only with a case that has one.
    rows = *_plain(case, subject, observed_eps), *cast("Rows", _fused(case, subject))
    return (Formula(Cause(kind, text), substitute) for kind, text, substitute in rows)


def _plain(case: Case, subject: Subject, observed_eps: float | None) -> Rows:
    if subject in ("sum", "y_scale", "amax", "order"):
        return
    if subject == "running":
        yield from of_running(case)
    else:
        yield from (*of_eps(observed_eps), *of_rounding(case), *of_mode(case))
        yield from of_y(case) if subject == "y" else of_dx(case) if subject == "dx" else ()
    if not case.inference:
        yield from (*of_statistics(case), *of_mask(case))
        yield from of_grouping(case) if subject not in ("running", "statistics") else ()


_OF_RESULT = (
    stages.of_residual,
    stages.of_passes,
    stages.of_modulation,
    stages.of_activation,
    stages.of_gate,
    stages.of_heads,
)
_OF_GRADIENTS = (*_OF_RESULT, gradients.of_saved, gradients.of_slopes, gradients.of_affine)
_FUSED: dict[Subject, tuple[Callable[[Case], FusedRows], ...]] = {
    "y": (*_OF_RESULT, stores.of_storing, stores.of_quantising),
    "running": (stages.of_residual,),
    "sum": (stages.of_residual, stores.of_sum),
    "statistics": (stages.of_residual, stages.of_gate, stores.of_returned_statistics),
    "y_scale": (partial(stores.of_maxima, name="y_scale"),),
    "amax": (partial(stores.of_maxima, name="amax"),),
    "dx": (*_OF_GRADIENTS, gradients.of_dsum, gradients.of_dx_alone),
    "parameters": _OF_GRADIENTS,
    "stages": (*_OF_GRADIENTS, gradients.of_stage_gradients),
}


def _fused(case: Case, subject: Subject) -> FusedRows:
    return (row for table in _FUSED.get(subject, ()) for row in table(case))
