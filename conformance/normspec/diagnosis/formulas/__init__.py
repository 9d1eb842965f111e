"""Wrong formulae, each a substitute on the truth that a backend's outputs can be tested against."""

from collections.abc import Iterator
from typing import NamedTuple

from normspec.cases.case import Case
from normspec.diagnosis.formulas.outputs import of_dx, of_running, of_y
from normspec.diagnosis.formulas.statistics import (
    of_eps,
    of_grouping,
    of_mask,
    of_mode,
    of_rounding,
    of_statistics,
)
from normspec.oracle.compare import Substitute
from normspec.oracle.outcome import Subject
from normspec.results.records import Cause


class Formula(NamedTuple):
    """A cause, and the substitute that predicts the outputs if it is the cause."""

    cause: Cause
    substitute: Substitute


def formulas(case: Case, subject: Subject, observed_eps: float | None) -> Iterator[Formula]:
    """Every wrong formula that could apply to this output of this case."""
    rows: list[tuple[str, str, Substitute]] = []
    if subject == "running":
        rows += of_running(case)
    else:
        rows += [*of_eps(observed_eps), *of_rounding(case), *of_mode(case)]
        rows += of_y(case) if subject == "y" else of_dx(case) if subject == "dx" else ()
    if not case.inference:
        rows += [*of_statistics(case), *of_mask(case)]
        rows += of_grouping(case) if subject != "running" else ()
    return (Formula(Cause(kind, text), substitute) for kind, text, substitute in rows)
