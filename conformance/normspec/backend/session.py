"""A backend, as the checks see it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from functools import partial
from typing import Self

from normspec.backend import autodiff
from normspec.backend.arguments import History
from normspec.backend.errors import OutOfMemory
from normspec.backend.forms import Form, forms, in_form, probes
from normspec.backend.invoke import invoke
from normspec.backend.keywords import completions
from normspec.backend.outputs import missing
from normspec.backend.state import BackendState
from normspec.backend.support import capabilities, kernel_for, require_within
from normspec.cases.call import Call
from normspec.cases.case import Case
from normspec.cases.cost import Costs, Meter
from normspec.cases.fill import fill
from normspec.cases.fixed import fitted
from normspec.cases.geometry import extent, plainest
from normspec.cases.interpreted import TOO_LARGE, Ceiling
from normspec.cases.matrix import leaves_one_value
from normspec.oracle.judge import judge
from normspec.oracle.outcome import Outcome
from normspec_adapters import Adapter, Conventions, Limits, NotApplicable, Unsupported
from normspec_adapters.devices import is_interpreted

GIANT = 2**31
"""The elements from which a case can only be built on the device."""
_STEADY = {"sum", "mean", "rstd"}
"""The outputs that a function must give on all calls, if it does on any."""
_FURTHER = {*_STEADY, "amax"}


def fill_under(conventions: Conventions, case: Case) -> Call:
    """Fill a case for a backend with these conventions."""
    # No loss can depend on an output that is unspecified.
    return fill(case, padded_dy=conventions.masked_output != "unspecified")


def _usual(case: Case) -> Case:
    """The plain case whose form this one follows."""
    return plainest(case.op, case.dtype).but(
        dy="random" if case.backward else "none",
        mask="none" if case.mask == "none" else "lengths",
        out_dtype=case.out_dtype if case.quantised else "none",
        residual="none" if case.residual == "none" else "exact",
    )


def _simpler(usual: Case) -> Case:
    """The plain case whose form is tried first for this one."""
    each = (usual.but(**{field: "none"}) for field in ("residual", "out_dtype", "mask", "dy"))
    return next((case for case in each if case != usual), usual)


class Session:
    """Turns cases into calls that suit one backend, and makes them."""

    live = True
    """Whether new cases can be put to the backend."""

    def __init__(self, adapter: Adapter) -> None:
        self.adapter = adapter
        self.conventions: Conventions = adapter.declared
        self.state = BackendState()
        self.meter = Meter()
        self.first_failures: list[Outcome] = []
        """Of the calls that learnt what it takes. They are a kernel's first, and count too."""
        self.ceiling: Ceiling | None = None
        """Beyond it an interpreter is too slow, and only `shapes` are tried."""
        self.shapes: Sequence[tuple[int, ...]] = ()
        """The user's own, whose widths may be the only ones that it takes."""
        self._forms: dict[Case, Form | None] = {}
        self._taken: dict[Case, bool] = {}
        self._answers: dict[tuple[str, str], bool] = {}
        """Whether a function gives a result on any call in a dtype, once that is known."""
        self._outside: set[tuple[str, str]] = set()
        """The backwards by autodiff, with their dtypes, that have no gradient at all."""
        self._raised: set[Case] = set()
        """The plain cases that raised while their form was learnt."""
        self._returns: dict[tuple[str, str], set[str]] = defaultdict(set)
        """The further outputs that a function gave while its forms were learnt."""

    @property
    def compiles(self) -> bool:
        """Whether each new shape is costly."""
        declared = self.adapter.compiles
        return self.adapter.library.compiles if declared is None or self.interpreted else declared

    @property
    def interpreted(self) -> bool:
        return is_interpreted(self.adapter.arrays)

    @property
    def limits(self) -> Limits:
        return self.adapter.limits

    @property
    def costs(self) -> Costs:
        return Costs(self.compiles, self.interpreted)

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
        derived, suited = kernel_for(self.adapter, case).derived, self._in_form(case, _usual(case))
        if case.backward and not derived and self._has_dead_forward(case):
            raise NotApplicable(f"{case.op} raises on every call, so its backward has no use")
        return self.fit(suited)

    def fit(self, case: Case) -> Case:
        """The case with the width, ε and so on that the backend's limits fix."""
        return fitted(self.limits, case)

    def takes(self, plain: Case) -> bool:
        """Whether the backend takes an operator's plainest case, or its gradient, in any form."""
        present = plain.function in self.adapter.kernels and plain.dtype in self.adapter.dtypes
        taken = present and self._form(plain) is not None
        return taken and not (plain.backward and self._has_dead_forward(plain))

    def differentiates(self, plain: Case) -> bool:
        """Whether this is a forward from which autodiff makes a backward that gives results."""
        backward = plain.but(dy="random")
        kernel = self.adapter.kernels.get(backward.function)
        if plain.backward or not (kernel and kernel.derived):
            return False
        return self.takes(backward) and self.ever_answers(backward)

    def has(self, plain: Case) -> frozenset[str]:
        """What a function has of all that factors need, once it has been called."""
        gives_amax = "amax" in self._returns[plain.function, plain.dtype]
        return capabilities(self.adapter, plain).union(["maxima"] * gives_amax)

    def refusal(self, plain: Case) -> str:
        """Why it does not take an operator's plainest case."""
        try:
            self.invoke(self.prepare(plain))
        except (Unsupported, NotApplicable) as reason:
            kernel = self.adapter.kernels.get(plain.function)
            # It has declined every name, as it would by comparing each with a dtype.
            named = bool(kernel and "out_dtype" in kernel.required)
            return (str(reason) or "declined") + '; `out_dtype` is a string, such as "int8"' * named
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
        require_within(self.limits, call.case)  # Relations make calls of their own.
        forward = self.forward_of(call) if call.case.saved else None
        outcome = invoke(self.adapter, self.state, call, self.conventions, history, forward)
        if outcome.outputs and (known := self._returns[call.case.function, call.case.dtype]):
            outcome.problems += missing(outcome, known & _STEADY)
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
        if case.size >= GIANT:  # The system would promise the memory, and then kill us.
            raise OutOfMemory
        if not self.adapter.parameters:
            case = case.but(weight="none", bias="none", wide_parameters=False)
        if not self.adapter.running and case.operator.takes("running_mean"):
            if case.inference:
                raise Unsupported("there are no running statistics")
            case = case.but(running="none")
        require_within(self.limits, case := self.fit(case))
        derived = kernel_for(self.adapter, case).derived
        if self.ceiling and not self.ceiling.admits(case) and case.shape not in self.shapes:
            raise NotApplicable(TOO_LARGE)
        if derived and (case.function, case.dtype) in self._outside:
            raise autodiff.unsupported(case)
        case = case if derived or not case.frozen else case.but(frozen=())
        try:
            return fill_under(self.conventions, case)
        except MemoryError:
            raise OutOfMemory from None

    def ever_answers(self, case: Case) -> bool:
        """Whether this case's function, in its dtype, gives a result on any of a few calls."""
        key = case.function, case.dtype
        for probe in probes(case):
            if key in self._answers:
                break
            with suppress(Unsupported, NotApplicable):
                call = self.fill(self._in_form(probe.but(dy=_usual(case).dy), _usual(probe)))
                self.guard(call.case, partial(self.call, call, None))
        return self._answers.setdefault(key, False)

    def _has_dead_forward(self, case: Case) -> bool:
        forward = plainest(case.op, case.dtype)
        return forward in self._raised and not self.ever_answers(forward)

    def _form(self, usual: Case) -> Form | None:
        """The first form in which the backend takes this plain case."""
        if usual not in self._forms:
            simpler = _simpler(usual)
            follows = simpler != usual and simpler.function in self.adapter.kernels
            near = (self._form(simpler) or ())[:-1] if follows else None
            self._forms[usual] = self._first_taken(usual, near)
        return self._forms[usual]

    def _first_taken(self, usual: Case, near: Form | None) -> Form | None:
        return next(filter(partial(self._takes_in, usual), self._candidates(usual, near)), None)

    def _takes_in(self, usual: Case, form: Form) -> bool:
        """Whether the backend takes a plain case in this form."""
        if (case := in_form(form, usual)) not in self._taken:
            self._taken[case] = False
            with suppress(Unsupported, NotApplicable):
                outcome = judge(self.invoke(self.fill(case)), self.conventions)
                self.first_failures += [outcome] * bool(outcome.problems)
                self._returns[usual.function, usual.dtype] |= outcome.outputs.keys() & _FURTHER
                if usual not in self._forms and any(each.raised for each in outcome.problems):
                    self._raised.add(usual)
                self._taken[case] = True
        return self._taken[case]

    def _candidates(self, usual: Case, near: Form | None) -> Iterator[Form]:
        """Each form ends with the change that gives a case the keywords that it must have."""
        every = [*completions(self.adapter, usual)]
        for form in forms(self.limits, near, [shape[-1] for shape in self.shapes]):
            yield from ((*form, each) for each in (every if len(form) < 3 else every[:2]))

    def _in_form(self, case: Case, usual: Case) -> Case:
        form = self._form(usual) or (next(completions(self.adapter, usual)),)
        return in_form(form, case, partial(self._takes_in, usual))

    def forward_of(self, call: Call) -> Call:
        """The forward call whose outputs a backward is given."""
        bias = call.case.bias if "bias" in call.arrays else "none"
        case = call.case.but(dy="none", dsum="none", saved=(), bias=bias, repeats=False)
        if self.limits.bias and bias == "none":
            case = case.but(bias="neutral")
        if not self.adapter.kernels[case.op].has("bias"):
            case = case.but(borrows=tuple(name for name in case.borrows if name != "bias"))
        case = in_form((self._form(_usual(case)) or ())[-1:], case)
        if "y" in call.case.saved and case.dtype_of("y") != case.dtype:
            raise Unsupported(f"{case.op} gives no y of x's dtype, which its backward could take")
        lacks = any(name not in call.arrays for name in case.inputs)
        arrays = (fill(case.but(mask="none")).arrays if lacks else {}) | call.arrays
        return Call(case, {name: arrays[name] for name in case.inputs})

    def _may_refuse(self, call: Call) -> bool:
        case = call.case
        trains = case.operator.may_refuse_one_value and not case.inference
        if self.conventions.one_value != "raise" or not trains:
            return False
        if "mask" not in call.arrays:
            return extent(case)[1] == 1
        return leaves_one_value(case, call.arrays["mask"])
