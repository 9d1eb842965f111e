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
    clause: str = ""
    """That of the stage which it gets wrong, if it is about one."""


def formulas(case: Case, subject: Subject, observed_eps: float | None) -> Iterator[Formula]:
    """Every wrong formula that could apply to this output of this case."""
    for kind, text, substitute in _plain(case, subject, observed_eps):
        yield Formula(Cause(kind, text), substitute)
    for table, clause in _FUSED.get(subject, {}).items():
        # A table has rows only for a case whose truth is of the sort that they need.
        for kind, text, substitute in cast("Rows", table(case)):
            yield Formula(Cause(kind, text), substitute, clause)


def _plain(case: Case, subject: Subject, observed_eps: float | None) -> Rows:
    if subject in ("sum", "order"):
        return
    if subject in ("y_scale", "amax"):  # They follow a wrong y.
        subject = "y"
    if subject == "running":
        yield from of_running(case)
    else:
        yield from (*of_eps(observed_eps), *of_rounding(case), *of_mode(case))
        yield from of_y(case) if subject == "y" else of_dx(case) if subject == "dx" else ()
    if not case.inference:
        yield from (*of_statistics(case), *of_mask(case))
        yield from of_grouping(case) if subject not in ("running", "statistics") else ()


_GRADIENT = "fused.gradient"
_Table = Callable[[Case], FusedRows]
_OF_RESULT: dict[_Table, str] = {
    stages.of_residual: "fused.residual",
    stages.of_passes: "fused.residual",
    stages.of_modulation: "fused.modulate",
    stages.of_activation: "fused.activate",
    stages.of_gate: "fused.gate",
    stages.of_heads: "fused.heads",
}
_OF_GRADIENTS = _OF_RESULT | {
    **dict.fromkeys((stages.of_residual, stages.of_passes), "fused.dsum"),
    **dict.fromkeys((stages.of_modulation, stages.of_activation, stages.of_gate), _GRADIENT),
    **dict.fromkeys((gradients.of_slopes, gradients.of_affine), _GRADIENT),
    gradients.of_saved: "fused.saved",
}
_FUSED: dict[Subject, dict[_Table, str]] = {
    "y": _OF_RESULT | {stores.of_casting: "fused.dtype", stores.of_quantising: "fused.quantise"},
    "running": {stages.of_residual: ""},
    "sum": {stages.of_residual: "", stores.of_sum: ""},
    "statistics": {stages.of_residual: "", stages.of_gate: "", stores.of_returned_statistics: ""},
    "y_scale": _OF_RESULT | {partial(stores.of_maxima, name="y_scale"): ""},
    "amax": _OF_RESULT | {partial(stores.of_maxima, name="amax"): ""},
    "dx": _OF_GRADIENTS | {gradients.of_dsum: "fused.dsum", gradients.of_dx_alone: _GRADIENT},
    "parameters": _OF_GRADIENTS,
    "stages": dict.fromkeys((*_OF_GRADIENTS, gradients.of_stage_gradients), ""),
}
"""Each subject's tables, with the clause that they break if it is not the subject's own."""
