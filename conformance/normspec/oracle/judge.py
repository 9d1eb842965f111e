"""Judging what a backend returned."""

from math import isfinite, isinf

import numpy as np

from normspec.cases.call import Call
from normspec.cases.case import Case
from normspec.cases.geometry import shape_of
from normspec.cases.matrix import Array
from normspec.oracle.bounds import EXACT, Model
from normspec.oracle.compare import Worst, compare
from normspec.oracle.outcome import SUBJECTS, Outcome, Problem
from normspec.oracle.truth import output_dtype
from normspec_adapters.conventions import Conventions
from normspec_adapters.operators import SLOTS


def check_form(outcome: Outcome, conventions: Conventions) -> None:
    """Note each output of the wrong dtype, and set aside any whose values cannot be judged."""
    case = outcome.call.case
    for name, array in list(outcome.outputs.items()):
        shape, dtype = shape_of(case, name), output_dtype(case, name, conventions)
        if array.shape != shape:
            message = f"{name} has shape {array.shape}, and should have shape {shape}"
            outcome.problems.append(Problem(SUBJECTS[name], message))
            del outcome.outputs[name]
        elif array.dtype != dtype and not _may_promote(case, name, array, conventions):
            message = f"{name} has dtype {array.dtype}, and should have dtype {dtype}"
            numeric = np.can_cast(array.dtype, np.float64)
            outcome.problems.append(Problem("dtype" if numeric else SUBJECTS[name], message))
            if not numeric:
                del outcome.outputs[name]
    if outcome.outputs:
        outcome.ratios["dtype"] = 0.0


def _may_promote(case: Case, name: str, array: Array, conventions: Conventions) -> bool:
    """In inference the running statistics enter y, and may widen it as parameters do."""
    promotes = name == "y" and case.inference and conventions.output_dtype == "promoted"
    return promotes and array.dtype == case.parameter_dtype


def judge(outcome: Outcome, conventions: Conventions, model: Model = "worst-case") -> Outcome:
    """Compare the outcome's outputs with the truth, and add what is found to it."""
    call, outputs = outcome.call, outcome.outputs
    if not outputs:
        return outcome
    outcome.judged_as = (call, model)
    within = None
    # If every copy of a group came out the same, one of each is enough to judge.
    if call.repeats and call.distinct and (folded := call.repeats.fold(outputs)):
        call, outputs, within = call.distinct, folded, call.repeats
    found = compare(call, outputs, conventions, model, within=within)
    missed = {name: outputs[name] for name, worst in found.items() if worst.ratio > 1}
    forgiven = {}
    if missed and model == "worst-case":
        forgiven = compare(call, missed, conventions, "forgiving", within=within)
    for name, worst in found.items():
        ratio, subject = worst.ratio, SUBJECTS[name]
        if name in missed:
            excess = forgiven[name].ratio if forgiven else np.inf
            worst = worst._replace(at=within.locate(name, worst.at)) if within else worst
            outcome.problems.append(mismatch(name, worst)._replace(excess=excess))
            ratio = excess if excess <= 1 else -1
        if ratio >= 0:
            outcome.ratios[subject] = max(ratio, outcome.ratios.get(subject, 0))
    if "mask" in call.arrays and conventions.masked_output == "zero":
        for name in (name for name in outputs if SLOTS[name].per == "element"):
            _check_masked(outcome, name, call, outputs)
    return outcome


def mismatch(name: str, worst: Worst) -> Problem:
    """Describe the element that lies furthest out."""
    ratio = worst.ratio if isfinite(worst.ratio) and worst.bound > 4 * EXACT else None
    error = abs(worst.got - worst.want)
    # Enough digits to show the difference.
    digits = 4 + max(0, int(np.log10(abs(worst.want) / error + 1))) if 0 < error < np.inf else 6
    if isinf(worst.bound):
        wanted = "finite"
    elif worst.bound <= 4 * EXACT:
        wanted = f"exactly {worst.want:.{digits}g}"
    else:
        wanted = f"{worst.want:.{digits}g} ± {worst.bound:.2g}"
    message = f"{name}{list(worst.at)} is {worst.got:.{digits}g}, and should be {wanted}"
    if ratio is not None:
        message += f" ({ratio:.3g} times the bound)"
    return Problem(SUBJECTS[name], message, name, ratio, worst.at, error=worst.error)


def _check_masked(outcome: Outcome, name: str, call: Call, outputs: dict[str, Array]) -> None:
    """`call` and `outputs` are the outcome's own, or their distinct part."""
    if not (~call.arrays["mask"] & (outputs[name] != 0)).any():
        outcome.ratios["masked"] = 0.0
        return
    output = outcome.outputs[name]
    wrong = ~outcome.call.arrays["mask"] & (output != 0)
    at = [int(i) for i in np.unravel_index(wrong.argmax(), wrong.shape)]
    message = f"{name}{at} is masked out and should be 0, but is {float(output[tuple(at)]):g}"
    outcome.problems.append(Problem("masked", message, name, at=tuple(at)))
