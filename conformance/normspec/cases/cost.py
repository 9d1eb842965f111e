"""What a case costs. It is counted and not timed, so that a seed always gives the same cases."""

from collections.abc import Hashable
from typing import Any, NamedTuple

from normspec.cases.call import Call
from normspec.cases.case import Case
from normspec.cases.geometry import extent
from normspec.cases.interpreted import rows

CALL = 120_000
"""The fixed cost of a call. The unit is what a kernel spends on one element."""
JUDGING = 2
"""The cost of filling and judging one distinct element."""
GROUP = 6
"""What a kernel spends on each group, beside its elements."""
COMPILATION = 500 * CALL
INTERPRETED_ROW = CALL // 2


class Costs(NamedTuple):
    """What is dear for one backend."""

    compiles: bool = False
    """Each new shape."""
    interpreted: bool = False
    """Each row."""

    def of(self, elements: Any, distinct: Any, groups: Any, rows: Any = 0) -> Any:
        """The cost of a first call with so many elements, of which some are distinct."""
        own = self.interpreted * INTERPRETED_ROW * rows + self.compiles * COMPILATION
        return CALL + elements + JUDGING * distinct + GROUP * groups + own


EAGER = Costs()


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

    def __init__(self, costs: Costs = EAGER) -> None:
        self.spent, self.calls, self._costs = 0.0, 0, costs
        self._compiled: set[Hashable] = set()

    def charge(self, call: Call) -> None:
        case, costs = call.case, self._costs
        if costs.compiles:
            key = specialisation(case)
            costs = costs._replace(compiles=key not in self._compiled)
            self._compiled.add(key)
        sizes = case.size, (call.distinct or call).case.size, extent(case)[0]
        self.spent += costs.of(*sizes, costs.interpreted and rows(case))
        self.calls += 1
