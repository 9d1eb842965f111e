"""The ways in which a case can be put to a backend and judged."""

from collections.abc import Callable
from math import frexp

import numpy as np

from normspec.backend.arguments import Argument
from normspec.backend.errors import require_memory
from normspec.backend.invoke import call_kernel, raised
from normspec.backend.session import Session
from normspec.backend.support import kernel_for, require_within
from normspec.cases.call import Call
from normspec.cases.case import Case, Step
from normspec.cases.formats import format_of
from normspec.cases.geometry import extent, is_valid, plain, should_raise
from normspec.checks.sequence import in_sequence
from normspec.oracle.compare import expectations
from normspec.oracle.judge import judge
from normspec.oracle.outcome import SUBJECTS, Outcome, Problem
from normspec_adapters import NotApplicable, Unsupported

Procedure = Callable[[Session, Case], Outcome]

LEANS = "nearer to zero than its true value"
ACCEPTED = Problem("y", "the call is invalid, and should have raised")


def values(session: Session, case: Case) -> Outcome:
    """Every output lies within the bound of the truth, in each of the case's calls."""
    if case.steps:
        return in_sequence(session, case)
    return judge(session.invoke(session.prepare(case)), session.conventions)


def value_or_refusal(session: Session, case: Case) -> Outcome:
    """As `values`, but a declared refusal is a pass, unless the backend refuses everything."""
    outcome = values(session, case)
    if not outcome.outputs and not outcome.problems:
        if session.live and not session.ever_answers(case):
            raise NotApplicable(f"{case.op} raises on every call")
        outcome.ratios["y"] = 0.0
    return outcome


def rounded_to_nearest(session: Session, case: Case) -> Outcome:
    """As `values`, and the errors of y or dx do not lean towards zero.

    The bound on dx admits several roundings, and so one truncation. But rounding to nearest errs
    to either side, and three in four of a thousand errors on one side is far beyond chance.
    """
    outcome, name = values(session, case), case.outputs[0]
    random = case.data == "normal" and case.mask == "none" and extent(case)[1] >= 64
    random &= not outcome.call.case.staged  # A factor that is itself rounded makes all of y lean.
    if random and case.size >= 1024 and name in outcome.outputs and not outcome.problems:
        want = expectations(outcome.call, [name], session.conventions)[name].want
        short = np.mean(np.abs(outcome.outputs[name].astype(np.float64)) < np.abs(want))
        if short > 0.75:
            message = f"{short:.0%} of {name} is {LEANS}, where about half should be"
            outcome.problems.append(Problem(SUBJECTS[name], message, name, excess=0.0, error=0.0))
    return outcome


def tight_values(session: Session, case: Case) -> Outcome:
    """Every output lies within the recommended bound."""
    return judge(session.invoke(session.prepare(case)), session.conventions, "tight")


def huge_values(session: Session, case: Case) -> Outcome:
    """y is what it would be for x scaled down, exactly, to where its squares fit."""
    shrink = 2.0 ** -frexp(case.scale)[1]

    def scaled(call: Call) -> Call:
        x = call.arrays["x"].astype(np.float64) * shrink
        return call.but(call.case.but(eps=case.eps * shrink * shrink), x=x)

    return _judged_as(session, case, scaled, exact=False)


def exactly_bias(session: Session, case: Case) -> Outcome:
    """y is exactly what it would be for zeros."""
    if case.inference or (case.data not in ("constant", "zeros") and case.mask != "one"):
        raise NotApplicable("the groups are not constant")
    if session.live and session.suit(case).staged:
        raise NotApplicable("later stages round the bias")
    return _judged_as(
        session, case, lambda call: call.but(x=np.zeros_like(call.arrays["x"])), exact=True
    )


def _judged_as(
    session: Session, case: Case, equivalent: Callable[[Call], Call], *, exact: bool
) -> Outcome:
    outcome = session.invoke(session.prepare(case))
    y = {name: array for name, array in outcome.outputs.items() if name in ("y", "y_scale")}
    stand_in = Outcome(equivalent(outcome.call), y, outcome.problems, outcome.ratios)
    outcome.judged_as = judge(
        stand_in, session.conventions, "exact" if exact else "worst-case"
    ).judged_as
    return outcome


def wide_statistics(session: Session, case: Case) -> Outcome:
    """mean and rstd have the accumulator's dtype, or a wider one."""
    outcome = session.invoke(session.prepare(case))
    for name in filter(outcome.outputs.__contains__, ("mean", "rstd")):
        outcome.ratios["statistics"] = 0.0
        if format_of(dtype := outcome.outputs[name].dtype.name).roundoff > format_of(case.dtype).u:
            wanted = "float64" if case.dtype == "float64" else "float32"
            message = f"{name} has dtype {dtype}, and should have {wanted}"
            outcome.problems.append(Problem("statistics", message, error=0.0))
    return outcome


def several_steps(session: Session, case: Case) -> Outcome:
    """Three training steps and then inference, each from the statistics that the last returned."""
    if case.running == "none":
        raise NotApplicable("there are no running statistics to carry")
    return in_sequence(session, case.but(steps=STEPS[several_steps]))


def fresh_output(session: Session, case: Case) -> Outcome:
    """What one call returned is still there after the next."""
    return in_sequence(session, case.but(steps=STEPS[fresh_output]))


STEPS: dict[Procedure, tuple[Step, ...]] = {
    several_steps: ("overwrite-inputs", "overwrite-inputs", "switch-mode"),
    fresh_output: ("new-arrays",),
}
"""The procedures that are `values` on a sequence of calls."""


def refusal(session: Session, case: Case) -> Outcome:
    """An invalid call raises, although the valid one beside it does not."""
    if not is_valid(case):
        require_within(session.limits, case)
    twin = case.but(eps=abs(case.eps)) if is_valid(case) else plain(case)
    control = session.invoke(session.prepare(twin))
    if not control.outputs:
        return control
    invalid = {name: value for name, value in case.options.items() if value != getattr(twin, name)}
    case = control.call.case.but(**invalid)
    if not should_raise(case):  # The backend's form has room for that axis.
        return control
    call, adapter = control.call.but(case), session.adapter
    kernel_for(adapter, case)
    if case.eps < 0:
        require_within(adapter.limits, case)

    def attempt() -> Outcome:
        with adapter.library.scope(case.dtype):
            arrays = {
                name: Argument(adapter.library, array, "contiguous").array
                for name, array in call.arrays.items()
            }
            try:
                call_kernel(adapter, session.state, case, arrays)
            except (Unsupported, NotApplicable, KeyboardInterrupt):
                raise
            except SystemExit as error:
                return raised(call, error)
            except BaseException as error:
                require_memory(adapter.library, error)
                return Outcome(call, ratios={"y": 0.0})
        return Outcome(call, problems=[ACCEPTED])

    return session.guard(case, attempt)
