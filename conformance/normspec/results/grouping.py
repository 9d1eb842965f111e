"""Putting results in order, and listing each distinct failure once."""

from collections.abc import Hashable, Iterable
from math import inf

import msgspec

from normspec.results.records import RANKS, Cell, Coverage, Failure, Result, Support
from normspec.spec import clauses
from normspec_adapters.operators import DTYPES, OPS


def in_order(results: Iterable[Result]) -> list[Result]:
    """By clause as in the spec, then by operator and dtype."""
    order = _Order()
    return sorted(results, key=lambda result: order(result.cell))


def in_run_order[Record: (Coverage, Support)](records: Iterable[Record]) -> list[Record]:
    """By function and dtype."""
    order = _Order()
    return sorted(records, key=lambda each: (each.function, order(Cell("", "", each.dtype))))


def distinct(failures: Iterable[Failure]) -> list[Failure]:
    """Join the failures of different operators that are the same failure."""
    joined: dict[Hashable, Failure] = {}
    for failure in failures:
        known = joined.setdefault(_identity(failure), msgspec.structs.replace(failure))
        known.cells = [*known.cells, *failure.cells]
        worse = max(known, failure, key=_gravity)
        known.rank, known.worst = worse.rank, worse.worst
        # What is said of it must hold for all its operators.
        known.condition = known.condition if known.condition == failure.condition else ""
        known.lead = known.lead if known.lead == failure.lead else "seen when"
        known.pattern = known.pattern if known.pattern == failure.pattern else None
    order = _Order()
    for failure in joined.values():
        failure.cells = sorted(set(failure.cells), key=order)
    return sorted(joined.values(), key=lambda f: order(Cell(f.clause, f.case.op, f.case.dtype)))


def _identity(failure: Failure) -> Hashable:
    clause = clauses().get(failure.clause)
    must = clause is None or clause.level == "MUST"
    if not failure.cause:
        return failure.clause, failure.case.op if must else None, failure.symptom
    # One symptom, such as an overflow, may have unrelated sources in different areas.
    area = "" if failure.cause.is_condition else failure.clause.partition(".")[0]
    return failure.cause, area, must, failure.symptom


def _gravity(failure: Failure) -> tuple[int, float]:
    error = failure.worst.error if failure.worst else 0.0
    return -RANKS.index(failure.rank or RANKS[-1]), inf if error is None else error


class _Order:
    def __init__(self) -> None:
        names = (*clauses(), *OPS, *DTYPES)
        self._places = {name: place for place, name in enumerate(names)}

    def __call__(self, cell: Cell) -> list[int]:
        # A report of a later spec may have clauses that are unknown here.
        return [self._places.get(name, len(self._places)) for name in cell]
