"""Fetching what a backend returned."""

from collections.abc import Collection
from typing import Any

import numpy as np

from normspec.backend.autodiff import left_out
from normspec.backend.support import kernel_for
from normspec.cases.case import Case
from normspec.cases.matrix import bits
from normspec.oracle.outcome import SUBJECTS, Outcome, Problem
from normspec.text import printable
from normspec_adapters import Adapter
from normspec_adapters.arrays import Library
from normspec_adapters.operators import SLOTS


def outputs_of(adapter: Adapter, case: Case) -> tuple[str, ...]:
    """What the call must give. By autodiff, that is the gradients that are wanted, and y."""
    if kernel_for(adapter, case).derived:
        return (*(SLOTS[name].gradient for name in case.wanted), "y")
    return case.outputs


def missing(outcome: Outcome, known: Collection[str]) -> list[Problem]:
    """A problem for each output that the function is known to give, and here did not."""
    faulted = {problem.subject for problem in outcome.problems}
    return [
        Problem(SUBJECTS[name], f"{name} is missing, though other calls return it")
        for name in outcome.call.case.further_outputs
        if name in known and name not in outcome.outputs and SUBJECTS[name] not in faulted
    ]


def fetch(
    adapter: Adapter, named: dict[str, Any], arrays: dict[str, Any], outcome: Outcome
) -> None:
    """Put each output in the outcome, as a NumPy array, or else the problem with it."""
    case, library = outcome.call.case, adapter.library
    derived = kernel_for(adapter, case).derived
    further = [name for name in case.further_outputs if named.get(name) is not None]
    for name in (*outputs_of(adapter, case), *further * (not derived)):
        if name == "y" and "out" in arrays:
            _fetch_out(library, arrays["out"], named.get("y"), outcome)
        elif derived and named.get(name) is None:
            outcome.problems.append(left_out(name))
        else:
            _fetch_one(library, name, named.get(name), outcome)


def _fetch_out(library: Library, out: Any, returned: Any, outcome: Outcome) -> None:
    """y is what the buffer holds."""
    y, before = library.get(out).copy(), outcome.call.arrays["out"]
    # In 8 bits the poison is also a value that a kernel may give.
    unwritten = (bits(y) == bits(before)) & outcome.call.arrays.get("mask", True)
    other = library.get(returned) if library.owns(returned) else y
    if unwritten.any() and y.itemsize > 1:
        at = [int(i) for i in np.unravel_index(unwritten.argmax(), y.shape)]
        more = int(unwritten.sum()) - 1
        message = f"out{at} was not written" + f", and {more} more of its {y.size}" * bool(more)
        outcome.problems.append(Problem("out", message))
    elif other.dtype != y.dtype or not np.array_equal(bits(other), bits(y)):
        outcome.problems.append(Problem("out", "the y that is returned is not what `out` holds"))
    else:
        outcome.outputs["y"], outcome.ratios["out"] = y, 0.0


def _fetch_one(library: Library, name: str, array: Any, outcome: Outcome) -> None:
    if library.owns(array):
        # A copy, in case the backend reuses its buffer.
        outcome.outputs[name] = library.get(array).copy()
    else:
        what = "None" if array is None else f"a {printable(type(array).__name__)}"
        message = f"{name} is {what}, and should be a {library.name} array on {library.device}"
        if isinstance(array, tuple | list):
            message += f'. Return several outputs by name, as in {{"{name}": {name}, "sum": total}}'
        elif name == "y_scale":
            message += ". Return it by name, take it as a keyword, or decline 8-bit dtypes"
        outcome.problems.append(Problem(SUBJECTS[name], message))
