"""A backend, as the checks see it."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from functools import partial
from typing import Self

from normspec.backend import autodiff
from normspec.backend.arguments import History
from normspec.backend.errors import OutOfMemory
from normspec.backend.forms import Form, forms, in_form, probes
from normspec.backend.invoke import invoke
from normspec.backend.state import BackendState
from normspec.backend.support import kernel_for, require_within
from normspec.cases.call import Call
from normspec.cases.case import Case
from normspec.cases.cost import Meter
from normspec.cases.fill import fill
from normspec.cases.geometry import extent, plainest
from normspec.cases.matrix import leaves_one_value
from normspec.oracle.judge import judge
from normspec.oracle.outcome import Outcome
from normspec_adapters import Adapter, Conventions, NotApplicable, Unsupported


def fill_under(conventions: Conventions, case: Case, *, derived: bool = False) -> Call:
    """Fill a case for a backend with these conventions."""
    # No loss can depend on an output that is unspecified.
    return fill(case, padded_dy=conventions.masked_output != "unspecified", derived=derived)


def _usual(case: Case) -> Case:
    """The plain case whose form this one follows."""
    return plainest(case.op, case.dtype).but(
        dy="random" if case.backward else "none",
        mask="none" if case.mask == "none" else "lengths",
    )


class Session:
    """Turns cases into calls that suit one backend, and makes them."""

    live = True
    """Whether new cases can be put to the backend."""

    def __init__(self, adapter: Adapter) -> None:
        self.adapter = adapter
        self.conventions: Conventions = adapter.declared
        self.state = BackendState()
        self.meter = Meter(compiles=False)
        self.first_failures: list[Outcome] = []
        """Of the calls that learnt what it takes. They are a kernel's first, and count too."""
        self.widths: Sequence[int] = ()
        """The user's own, which may be the only ones that it takes."""
        self._forms: dict[Case, Form | None] = {}
        self._answers: dict[tuple[str, str], bool] = {}
        """Whether a function gives a result on any call in a dtype, once that is known."""
        self._outside: set[tuple[str, str]] = set()
        """The backwards by autodiff, with their dtypes, that have no gradient at all."""
        self._raised: set[Case] = set()
        """The plain cases that raised while their form was learnt."""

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
        return self.fill(self.suit(case))

    def suit(self, case: Case) -> Case:
        """The case in a form that the backend takes, if it is known to take one."""
        derived, form = kernel_for(self.adapter, case).derived, self._form(_usual(case))
        if case.backward and not derived and self._has_dead_forward(case):
            raise NotApplicable(f"{case.op} raises on every call, so its backward has no use")
        return in_form(form or (), case)

    def takes(self, plain: Case) -> bool:
        """Whether the backend takes an operator's plainest case, or its gradient, in any form."""
        present = plain.function in self.adapter.kernels and plain.dtype in self.adapter.dtypes
        taken = present and self._form(plain) is not None
        return taken and not (plain.backward and self._has_dead_forward(plain))

    def refusal(self, plain: Case) -> str:
        """Why it does not take an operator's plainest case."""
        try:
            self.invoke(self.prepare(plain))
        except (Unsupported, NotApplicable) as reason:
            return str(reason) or "declined"
        return "declined"

    def invoke(self, call: Call, history: History | None = None) -> Outcome:
        """Make the call. A refusal that the backend declared leaves nothing to judge."""
        outcome = self.guard(call.case, lambda: self.call(call, history))
        outcome.call = call
        if autodiff.is_outside(outcome) and not self.ever_answers(call.case):
            self._outside.add((call.case.function, call.case.dtype))
            raise autodiff.unsupported(call.case)
        # A crash is no refusal.
        refused = any(problem.is_exception for problem in outcome.problems)
        return Outcome(call) if refused and self._may_refuse(call) else outcome

    def call(self, call: Call, history: History | None) -> Outcome:
        require_within(self.adapter.limits, call.case)  # Relations make calls of their own.
        outcome = invoke(self.adapter, self.state, call, self.conventions, history)
        self.meter.charge(call)
        # An empty call does not count: many a kernel hands back a copy of x before all else.
        if outcome.outputs and call.case.size:
            self._answers.setdefault((call.case.function, call.case.dtype), True)
        return outcome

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
        if not self.adapter.running and case.operator.takes("running_mean"):
            if case.inference:
                raise Unsupported("there are no running statistics")
            case = case.but(running="none")
        require_within(self.adapter.limits, case)
        derived = kernel_for(self.adapter, case).derived
        if derived and (case.function, case.dtype) in self._outside:
            raise autodiff.unsupported(case)
        case = case if derived or not case.frozen else case.but(frozen=())
        try:
            return fill_under(self.conventions, case, derived=derived)
        except MemoryError:
            raise OutOfMemory from None

    def ever_answers(self, case: Case) -> bool:
        """Whether this case's function, in its dtype, gives a result on any of a few calls."""
        key = case.function, case.dtype
        for probe in probes(case):
            if key in self._answers:
                break
            with suppress(Unsupported, NotApplicable):
                probe = in_form(self._form(_usual(probe)) or (), probe)
                call = self.fill(probe.but(dy="random") if case.backward else probe)
                self.guard(call.case, partial(self.call, call, None))
        return self._answers.setdefault(key, False)

    def _has_dead_forward(self, case: Case) -> bool:
        forward = plainest(case.op, case.dtype)
        return forward in self._raised and not self.ever_answers(forward)

    def _form(self, usual: Case) -> Form | None:
        """The first form in which the backend takes this plain case."""
        if usual not in self._forms:
            simpler = usual.but(mask="none") if usual.mask != "none" else usual.but(dy="none")
            follows = simpler != usual and simpler.function in self.adapter.kernels
            near = (self._form(simpler) or ()) if follows else None
            self._forms[usual] = self._first_taken(usual, near)
        return self._forms[usual]

    def _first_taken(self, usual: Case, near: Form | None) -> Form | None:
        tried: set[Hashable] = set()
        for form in forms(self.adapter.limits, near, self.widths):
            if (case := in_form(form, usual)) not in tried:
                tried.add(case)
                with suppress(Unsupported, NotApplicable):
                    outcome = judge(self.invoke(self.fill(case)), self.conventions)
                    self.first_failures += [outcome] * bool(outcome.problems)
                    if any(problem.raised for problem in outcome.problems):
                        self._raised.add(usual)
                    return form
        return None

    def _may_refuse(self, call: Call) -> bool:
        case = call.case
        trains = case.operator.may_refuse_one_value and not case.inference
        if self.conventions.one_value != "raise" or not trains:
            return False
        if "mask" not in call.arrays:
            return extent(case)[1] == 1
        return leaves_one_value(case, call.arrays["mask"])
