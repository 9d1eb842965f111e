"""Putting results in order, and listing each distinct failure once."""

from collections.abc import Hashable, Iterable

import msgspec

from normspec.results.records import Cell, Coverage, Failure, Result
from normspec.spec import clauses
from normspec_adapters.operators import DTYPES, OPS


def in_order(results: Iterable[Result]) -> list[Result]:
    """By clause as in the spec, then by operator and dtype."""
    order = _Order()
    return sorted(results, key=lambda result: order(result.cell))


def in_run_order(coverage: Iterable[Coverage]) -> list[Coverage]:
    """By function and dtype."""
    order = _Order()
    return sorted(coverage, key=lambda each: (each.function, order(Cell("", "", each.dtype))))


def distinct(failures: Iterable[Failure]) -> list[Failure]:
    """Join the failures of different operators that are the same failure."""
    joined: dict[Hashable, Failure] = {}
    for failure in failures:
        key = _identity(failure)
        if key in joined:
            joined[key].cells += failure.cells
        else:
            joined[key] = msgspec.structs.replace(failure, cells=list(failure.cells))
    order = _Order()
    for failure in joined.values():
        failure.cells.sort(key=order)
    return sorted(joined.values(), key=lambda f: order(Cell(f.clause, f.case.op, f.case.dtype)))


def _identity(failure: Failure) -> Hashable:
    clause = clauses().get(failure.clause)
    must = clause is None or clause.level == "MUST"
    if failure.cause:
        # One symptom, such as an overflow, may have unrelated sources in different areas.
        return failure.cause, failure.clause.partition(".")[0], must
    return failure.clause, failure.case.op if must else None


class _Order:
    def __init__(self) -> None:
        names = (*clauses(), *OPS, *DTYPES)
        self._places = {name: place for place, name in enumerate(names)}

    def __call__(self, cell: Cell) -> list[int]:
        # A report of a later spec may have clauses that are unknown here.
        return [self._places.get(name, len(self._places)) for name in cell]
