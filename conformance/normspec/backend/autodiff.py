"""Telling a function that has no gradient from one whose gradient is broken.

The first is unsupported. The second fails, even if all it does wrong is to leave autodiff on some
calls, since a model that makes those calls silently stops learning.
"""

from normspec.cases.call import Call
from normspec.cases.case import Case
from normspec.oracle.outcome import SUBJECTS, Outcome, Problem
from normspec.text import printable
from normspec_adapters import Unsupported
from normspec_adapters.arrays import NoGradient
from normspec_adapters.operators import SLOTS

_OUTSIDE = "this call has no gradient, though other calls have one"


def left_out(output: str) -> Problem:
    """The problem of a gradient that autodiff was asked for, and did not give."""
    message = f"{output} is None: {output[1:]} needs a gradient, and the backward gives it none"
    return Problem(SUBJECTS[output], message)


def without_gradient(call: Call, sign: NoGradient) -> Outcome:
    """The outcome of a call that lies outside autodiff."""
    subjects = dict.fromkeys(SUBJECTS[SLOTS[name].gradient] for name in call.case.wanted)
    message = printable(f"{_OUTSIDE}: {sign}")
    return Outcome(call, problems=[Problem(subject, message) for subject in subjects])


def is_outside(outcome: Outcome) -> bool:
    """Whether `without_gradient` made this outcome."""
    return any(problem.message.startswith(_OUTSIDE) for problem in outcome.problems)


def unsupported(case: Case) -> Unsupported:
    """The reason that a function with no gradient at all is given."""
    return Unsupported(
        f"{case.op} has no gradient: give it one that autodiff can use, or add {case.function}"
    )
