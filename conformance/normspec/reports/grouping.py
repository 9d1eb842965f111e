"""Putting results in order, and listing each distinct failure once."""

from collections.abc import Hashable, Iterable

import msgspec

from normspec.clauses.spec import clauses
from normspec.reports.report import Cell, Failure, Result
from normspec_adapters.operators import DTYPES, OPS


def in_order(results: Iterable[Result]) -> list[Result]:
    """By clause as in the spec, then by operator and dtype."""
    order = _Order()
    return sorted(results, key=lambda result: order(result.cell))


def distinct(failures: Iterable[Failure]) -> list[Failure]:
    """Join the failures that have one cause, or else the same clause and operator."""
    joined: dict[Hashable, Failure] = {}
    for failure in failures:
        key = failure.cause or (failure.clause, failure.case.op)
        if key in joined:
            joined[key].cells += failure.cells
        else:
            joined[key] = msgspec.structs.replace(failure, cells=list(failure.cells))
    order = _Order()
    for failure in joined.values():
        failure.cells.sort(key=order)
    return sorted(joined.values(), key=lambda f: order(Cell(f.clause, f.case.op, f.case.dtype)))


class _Order:
    def __init__(self) -> None:
        names = (*clauses(), *OPS, *DTYPES)
        self._places = {name: place for place, name in enumerate(names)}

    def __call__(self, cell: Cell) -> list[int]:
        # A report of a later spec may have clauses that are unknown here.
        return [self._places.get(name, len(self._places)) for name in cell]
