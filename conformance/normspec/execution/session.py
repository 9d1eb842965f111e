"""A backend, as the checks see it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from normspec.cases.call import Call
from normspec.cases.case import Case
from normspec.cases.fill import fill
from normspec.cases.geometry import extent
from normspec.cases.matrix import Matrix
from normspec.execution.invoke import invoke, kernel_for
from normspec.judgement.outcome import Outcome
from normspec_adapters import Adapter, Conventions, Unsupported


class Session:
    """Turns cases into calls that suit one backend, and makes them."""

    def __init__(self, adapter: Adapter) -> None:
        self.adapter = adapter
        self.conventions: Conventions = adapter.declared

    @property
    def compiles(self) -> bool:
        """Whether each new shape is costly."""
        declared = self.adapter.compiles
        return self.adapter.library.compiles if declared is None else declared

    def prepare(self, case: Case) -> Call:
        """Fill the case. Raises Unsupported if the backend cannot take it."""
        kernel_for(self.adapter, case)
        if not self.adapter.parameters:
            case = case.but(weight="none", bias="none", wide_parameters=False)
        if not self.adapter.running and case.op == "batch_norm":
            if case.inference:
                raise Unsupported("there are no running statistics")
            case = case.but(running="none")
        call = fill(case)
        if self.conventions.masked_output == "unspecified" and {"dy", "mask"} <= call.arrays.keys():
            # No loss can depend on an output that is unspecified.
            dy = call.arrays["dy"]
            return call.but(dy=np.where(call.arrays["mask"], dy, np.zeros_like(dy)))
        return call

    def invoke(self, call: Call, keep: list[Any] | None = None) -> Outcome:
        """Make the call. A refusal that the backend declared leaves nothing to judge."""
        outcome = self.guard(call.case, lambda: invoke(self.adapter, call, keep))
        if any(problem.raised for problem in outcome.problems) and self.may_refuse(call):
            return Outcome(call)
        return outcome

    def guard(self, case: Case, action: Callable[[], Outcome]) -> Outcome:
        """Run the backend's code for `case`; a worker process watches over it here."""
        return action()

    def may_refuse(self, call: Call) -> bool:
        """Whether the backend has declared that it raises for this call."""
        case = call.case
        trains = case.op in ("batch_norm", "instance_norm") and not case.inference
        if self.conventions.one_value != "raise" or not trains:
            return False
        if "mask" not in call.arrays:
            return extent(case)[1] == 1
        return bool((Matrix(case).from_array(call.arrays["mask"]).sum(1) == 1).any())
