"""Procedures that compare two of a backend's own outputs, and so need no truth."""

from collections.abc import Callable

import numpy as np

from normspec.backend.session import Session
from normspec.cases.call import Call
from normspec.cases.case import Case
from normspec.cases.geometry import groups_of, permuted
from normspec.cases.matrix import Array
from normspec.oracle.bounds import EXACT
from normspec.oracle.compare import expectations, worst_of
from normspec.oracle.judge import mismatch
from normspec.oracle.outcome import Outcome
from normspec.oracle.truth import Expected
from normspec_adapters import NotApplicable
from normspec_adapters.operators import SLOTS

Select = Callable[[Array], Array]


def shifted(session: Session, case: Case) -> Outcome:
    """Adding a constant to x leaves y alone."""
    call = session.prepare(case)
    if call.case.inference:  # as it is for a backend that does not train
        raise NotApplicable("in inference the mean is not that of x")
    # On a grid this coarse the sum is exact, even in bfloat16.
    x = np.round(call.arrays["x"].astype(np.float64) * 4) / 4
    first, second = (call.but(x=(x + shift).astype(case.dtype)) for shift in (0, 8))
    return _relate(session, first, second, "when x is shifted")


def reordered(session: Session, case: Case) -> Outcome:
    """Permuting the axes of x permutes y."""
    call = session.prepare(case)
    rank = len(call.case.shape)
    fixed = int(not case.over_axes and not case.operator.pools_batch)
    order = (*range(fixed), *range(fixed + 1, rank), *range(fixed, min(fixed + 1, rank)))
    if order == tuple(range(rank)):
        raise NotApplicable("there are too few axes to permute")
    if call.case.per_head or "scale" in call.arrays or "shift" in call.arrays:
        raise NotApplicable("its heads and examples must stay where they are")
    moved = {name: array.transpose(order).copy() for name, array in _like_x(call).items()}
    second = call.but(permuted(call.case, order), **moved)
    return _relate(
        session, call, second, "when the axes are permuted", lambda y: y.transpose(order)
    )


def repadded(session: Session, case: Case) -> Outcome:
    """What lies under the mask changes nothing."""
    first, second = session.prepare(case.but(padding="zero")), session.prepare(case)
    return _relate(session, first, second, "when the padding changes")


def other_batch_mates(session: Session, case: Case) -> Outcome:
    """The first example's y does not depend on the others."""
    call = _with_batch_axis(session, case)
    x = call.arrays["x"].copy()
    x[1:] = (5 - 3 * x[1:].astype(np.float64)).astype(x.dtype)
    first = _first_example
    return _relate(session, call, call.but(x=x), "when its batch-mates change", first, first)


def alone(session: Session, case: Case) -> Outcome:
    """The first example's y has the same bits in a batch of one."""
    call = _with_batch_axis(session, case)
    first = {name: array[:1] for name, array in _like_x(call).items()}
    single = call.but(call.case.but(shape=(1, *call.case.shape[1:])), **first)
    return _relate(session, call, single, "in a batch of one", _first_example, exact=True)


def repeated(session: Session, case: Case) -> Outcome:
    """The same call gives the same bits."""
    call = session.prepare(case)
    for _ in range(2):
        outcome = _relate(session, call, call, "when the call is repeated", exact=True)
        if outcome.problems:
            break
    return outcome


def _like_x(call: Call) -> dict[str, Array]:
    """The arrays that have the axes of x."""
    return {n: a for n, a in call.arrays.items() if SLOTS[n].per in ("element", "modulation")}


def _first_example(y: Array) -> Array:
    return y[:1]


def _with_batch_axis(session: Session, case: Case) -> Call:
    call = session.prepare(case)
    case, groups = call.case, groups_of(call.case)
    if case.shape[0] < 2 or 0 in (*groups.parameter_axes, *groups.axes * (not case.inference)):
        raise NotApplicable("the case has no batch-mates")
    return call


def _relate(
    session: Session,
    first: Call,
    second: Call,
    change: str,
    of_first: Select = np.asarray,
    of_second: Select = np.asarray,
    *,
    exact: bool = False,
) -> Outcome:
    """Check that the selected parts of the two calls' y agree, to within both their bounds."""
    if "y_scale" in first.case.outputs and first is not second:
        raise NotApplicable("y has another scale in each call")
    sides = []
    for call, select in ((first, of_first), (second, of_second)):
        outcome = session.invoke(call)
        if "y" not in outcome.outputs:
            return outcome
        y = outcome.outputs["y"].astype(np.float64)
        if exact:
            bound = np.full(y.shape, EXACT)
        else:
            bound = expectations(call, ["y"], session.conventions, "forgiving")["y"].bound
        if "mask" in call.arrays:
            bound = np.where(call.arrays["mask"], bound, np.nan)
        sides.append((select(y), select(bound)))
    (before, first_bound), (after, second_bound) = sides
    with np.errstate(all="ignore"):
        # A NaN on both sides is no evidence that they agree.
        bound = np.where(np.isnan(before) & np.isnan(after), np.nan, first_bound + second_bound)
        worst = worst_of(after, Expected(before, bound))
    if worst.ratio > 1:
        problem = mismatch("y", worst._replace(at=tuple(map(int, worst.at))))
        outcome.problems.append(problem._replace(message=f"{change}, {problem.message}", output=""))
    elif worst.ratio >= 0:
        outcome.ratios["y"] = worst.ratio
    return outcome
