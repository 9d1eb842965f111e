"""Judging arrays that the user already has."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from normspec.backend.state import judging
from normspec.cases.geometry import extent
from normspec.diagnosis.one_call import causes
from normspec.oracle.bounds import Model
from normspec.oracle.compare import expectations
from normspec.oracle.form import check_form
from normspec.oracle.judge import judge
from normspec.oracle.outcome import SUBJECTS, Outcome, Problem
from normspec.tensors.reading import read_outcome
from normspec_adapters import Conventions
from normspec_adapters.operators import SLOTS

__all__ = ["assert_correct"]

_USUAL = Conventions()


def assert_correct(
    function: str,
    outputs: Any,
    /,
    *arrays: Any,
    conventions: Mapping[str, str] | None = None,
    tight: bool = False,
    **keywords: Any,
) -> None:
    """Assert that outputs lie within the spec's bound of the exact result. It needs no tolerance.

    ``assert_correct("rms_norm", y, x, weight, eps=1e-6)``

    Parameters
    ----------
    function
        One of the ten public names.
    outputs
        An array, a tuple in the order of the function's outputs, or a dict or named tuple. Each
        one that is not None is judged.
    *arrays, **keywords
        The arguments of the call, as they were before it, in arrays of any library. `axes` is
        the last axis and `channel_axis` is 1 unless they are given.
    conventions
        Those that the kernel follows, such as ``{"weight": "one-plus"}``.
    tight
        Use the bound that the spec recommends, which grows as √n, and not the one it requires.

    Raises
    ------
    AssertionError
        If an output is wrong, or if the data lies so far outside the bound's domain that none of
        an output can be judged. In a Hypothesis test, such a call is rejected, as by ``assume``.
    SetupError
        If the arguments are not those of a valid call.
    """
    __tracebackhide__ = True
    declared = _USUAL.declare(conventions) if conventions else _USUAL
    model: Model = "tight" if tight else "worst-case"
    outcome = read_outcome(function, outputs, arrays, keywords)
    with judging():
        given = Outcome(outcome.call, dict(outcome.outputs))
        check_form(outcome, declared)
        judge(outcome, declared, model)
        if outcome.problems:
            lines = _failure(outcome, given, declared, model)
        else:
            lines = unjudged(outcome, declared, model)
    if lines:
        hypothesis = sys.modules.get("hypothesis")
        if not outcome.problems and hypothesis and hypothesis.currently_in_test_context():
            hypothesis.reject()  # It draws another, and fails if too many are like this.
        case = outcome.call.case
        head = f"{case.function} on {case.dtype} x of shape {case.shape}"
        raise AssertionError("\n  ".join([f"{head} {lines[0]}", *lines[1:]]))


def _failure(outcome: Outcome, given: Outcome, conventions: Conventions, model: Model) -> list[str]:
    found = causes(outcome, given, conventions, model)
    explained = [f"{'or   ' if at else 'cause'}: {text}" for at, text in enumerate(found)]
    return ["is wrong:", *map(told, outcome.problems), *explained]


def told(problem: Problem) -> str:
    """A problem's message, with the size of its error."""
    if not problem.output or not 0 < problem.error < np.inf:
        return problem.message
    share = float(f"{100 * problem.error:.2g}")
    return f"{problem.message}; up to {share:g}% of a typical value"


def unjudged(outcome: Outcome, conventions: Conventions, model: Model) -> list[str]:
    """Why some output could not be judged at all, if that is so."""
    assert outcome.judged_as
    call, case = outcome.judged_as[0], outcome.call.case
    subjects = [SUBJECTS[name] for name in outcome.outputs]
    for name, subject in zip(outcome.outputs, subjects, strict=True):
        # Any error at all has been measured against a finite bound.
        if outcome.ratios.get(subject) and subjects.count(subject) == 1:
            continue
        judged = np.isfinite(expectations(call, [name], conventions, model)[name].bound)
        if SLOTS[name].per == "element":
            judged = judged & call.arrays.get("mask", True)
        if not judged.any():
            return [f"cannot be judged: no element of {name} has a bound.", _why(outcome, model)]
    return [] if case.size else ["cannot be judged: it is empty."]


def _why(outcome: Outcome, model: Model) -> str:
    call, case = outcome.call, outcome.call.case
    if not case.size or not np.any(call.arrays.get("mask", True)):
        return "x has no real element."
    for name, array in call.arrays.items():
        if not np.isfinite(array.astype(np.float64)).all():
            return f"{name} holds a NaN or an infinity."
    if model != "tight" and (width := extent(case)[1]) > 2**18:
        return f"A sum of {width:,} terms can lose every digit in the worst case. Pass tight=True."
    return (
        "The data lies outside the bound's domain: a mean dwarfs its deviation, or squares or "
        "results are beyond their dtype's range."
    )
