"""A backend, as the checks see it."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import copy
from typing import Any, Self

import numpy as np

from normspec.cases.call import Call
from normspec.cases.case import Case
from normspec.cases.fill import fill
from normspec.cases.geometry import extent, permuted, plainest
from normspec.cases.matrix import leaves_one_value
from normspec.execution.invoke import invoke, kernel_for
from normspec.judgement.outcome import Outcome
from normspec_adapters import Adapter, Conventions, NotApplicable, Unsupported


def fill_under(conventions: Conventions, case: Case) -> Call:
    """Fill a case for a backend with these conventions."""
    call = fill(case)
    if conventions.masked_output == "unspecified" and {"dy", "mask"} <= call.arrays.keys():
        # No loss can depend on an output that is unspecified.
        dy = call.arrays["dy"]
        return call.but(dy=np.where(call.arrays["mask"], dy, np.zeros_like(dy)))
    return call


def _channels_last(case: Case) -> Case:
    if case.over_axes or case.channel_axis != 1:
        return case
    return permuted(case, (0, *range(2, len(case.shape)), 1))


def _wide_parameters(case: Case) -> Case:
    return case.but(wide_parameters=case.narrow)


Habit = Callable[[Case], Case]
_HABITS: tuple[Habit, ...] = (
    lambda case: case,
    _channels_last,
    _wide_parameters,
    lambda case: _wide_parameters(_channels_last(case)),
)


class Session:
    """Turns cases into calls that suit one backend, and makes them."""

    live = True
    """Whether new cases can be put to the backend."""

    def __init__(self, adapter: Adapter) -> None:
        self.adapter = adapter
        self.conventions: Conventions = adapter.declared
        self._habits: dict[tuple[str, str, bool], Habit] = {}

    @property
    def compiles(self) -> bool:
        """Whether each new shape is costly."""
        declared = self.adapter.compiles
        return self.adapter.library.compiles if declared is None else declared

    def declaring(self, changes: Mapping[str, str]) -> Self:
        """This session, had the backend declared other conventions."""
        other = copy(self)
        other.conventions = self.conventions.declare(changes)
        return other

    def prepare(self, case: Case) -> Call:
        """Fill the case. Raises Unsupported if the backend cannot take it."""
        kernel_for(self.adapter, case)
        path = case.function, case.dtype, case.mask == "none"
        if path not in self._habits:
            self._habits[path] = self._find_habit(case)
        return self.fill(self._habits[path](case))

    def invoke(self, call: Call, keep: list[Any] | None = None) -> Outcome:
        """Make the call. A refusal that the backend declared leaves nothing to judge."""
        outcome = self.guard(call.case, lambda: self.call(call, keep))
        outcome.call = call
        # A crash is no refusal.
        refused = any(problem.message.startswith("raised") for problem in outcome.problems)
        return Outcome(call) if refused and self._may_refuse(call) else outcome

    def call(self, call: Call, keep: list[Any] | None) -> Outcome:
        return invoke(self.adapter, call, self.conventions, keep)

    def guard(self, case: Case, action: Callable[[], Outcome]) -> Outcome:
        """Run the backend's code for `case`; a worker process watches over it here."""
        return action()

    def neighbours(self, case: Case) -> list[Case]:
        """Cases like this one whose outputs are at hand, where no new ones can be run."""
        return []

    def fill(self, case: Case) -> Call:
        """Fill the case, without the parameters and statistics that the backend lacks."""
        if not self.adapter.parameters:
            case = case.but(weight="none", bias="none", wide_parameters=False)
        if not self.adapter.running and case.op == "batch_norm":
            if case.inference:
                raise Unsupported("there are no running statistics")
            case = case.but(running="none")
        return fill_under(self.conventions, case)

    def _find_habit(self, case: Case) -> Habit:
        """Some backends take only channels last, or only float32 parameters. Most cases would be
        wasted on them, so those that are not about that are put in the form that they accept."""
        usual = plainest(case.op, case.dtype).but(dy="none" if case.dy == "none" else "random")
        usual = usual.but(mask="none" if case.mask == "none" else "lengths")
        for habit in _HABITS:
            with suppress(Unsupported, NotApplicable):
                self.invoke(self.fill(habit(usual)))
                return habit
        return _HABITS[0]

    def _may_refuse(self, call: Call) -> bool:
        case = call.case
        trains = case.op in ("batch_norm", "instance_norm") and not case.inference
        if self.conventions.one_value != "raise" or not trains:
            return False
        if "mask" not in call.arrays:
            return extent(case)[1] == 1
        return leaves_one_value(case, call.arrays["mask"])
