"""What a case costs. It is counted and not timed, so that a seed always gives the same cases."""

from collections.abc import Hashable
from typing import Any

from normspec.cases.call import Call
from normspec.cases.case import Case
from normspec.cases.geometry import extent
from normspec.cases.interpreted import rows

CALL = 60_000
"""The fixed cost of a call. The unit is what a kernel spends on one element."""
JUDGING = 2
"""The cost of filling and judging one distinct element."""
GROUP = 6
"""What a kernel spends on each group, beside its elements."""
COMPILATION = 500 * CALL
INTERPRETED_ROW = CALL // 2


def cost(elements: Any, distinct: Any, groups: Any) -> Any:
    """The cost of a call with so many elements, of which some are distinct, in some groups."""
    return CALL + elements + JUDGING * distinct + GROUP * groups


def specialisation(case: Case) -> Hashable:
    """What makes a backend compile again. `frozen` does too, but is no reason to skip a case."""
    grouped_by = (getattr(case, name) for name in case.operator.grouped_by)
    return (
        case.function,
        case.shape,
        *grouped_by,
        case.inference,
        case.wide_parameters,
        *case.inputs,
        *[(case.activation, case.out_dtype, case.modulation, case.wide_residual)] * case.fused,
    )


class Meter:
    """Adds up the cost of the calls that are made."""

    def __init__(self, *, compiles: bool, interpreted: bool = False) -> None:
        self.spent, self.calls = 0.0, 0
        self._compilation = COMPILATION * compiles
        self._interpreted = interpreted
        self._compiled: set[Hashable] = set()

    def charge(self, call: Call) -> None:
        self.calls += 1
        self.spent += cost(call.case.size, (call.distinct or call).case.size, extent(call.case)[0])
        if self._interpreted:
            self.spent += INTERPRETED_ROW * rows(call.case)
        if self._compilation and (key := specialisation(call.case)) not in self._compiled:
            self._compiled.add(key)
            self.spent += self._compilation
