"""Judging what a backend returned."""

from math import isfinite, isinf

import numpy as np

from normspec.cases.call import Array, Call
from normspec.cases.case import Case
from normspec.cases.geometry import groups_of
from normspec.judgement.bounds import EXACT, Model
from normspec.judgement.compare import Worst, compare
from normspec.judgement.outcome import SUBJECTS, Outcome, Problem
from normspec.judgement.truth import output_dtype
from normspec_adapters.conventions import Conventions
from normspec_adapters.operators import SIGNATURES


def required_outputs(case: Case) -> list[str]:
    """The outputs that are judged: without a parameter, there is nothing to return for it."""
    absent = {"running": case.running == "none", "parameters": case.weight == "none"}
    return [name for name in SIGNATURES[case.function].outputs if not absent.get(SUBJECTS[name])]


def output_shape(case: Case, name: str) -> tuple[int, ...]:
    return case.shape if name in ("y", "dx") else groups_of(case).parameter_shape


def check_form(outcome: Outcome, conventions: Conventions) -> None:
    """Note each output of the wrong dtype, and set aside any whose values cannot be judged."""
    case = outcome.call.case
    for name, array in list(outcome.outputs.items()):
        shape, dtype = output_shape(case, name), output_dtype(case, name, conventions)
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
    found = compare(call, outputs, conventions, model)
    missed = {name: outputs[name] for name, worst in found.items() if worst.ratio > 1}
    forgiven = {}
    if missed and model == "worst-case":
        forgiven = compare(call, missed, conventions, "forgiving")
    for name, worst in found.items():
        ratio, subject = worst.ratio, SUBJECTS[name]
        if name in missed:
            excess = forgiven[name].ratio if forgiven else np.inf
            outcome.problems.append(mismatch(name, worst)._replace(excess=excess))
            ratio = excess if excess <= 1 else -1
        if ratio >= 0:
            outcome.ratios[subject] = max(ratio, outcome.ratios.get(subject, 0))
    if "mask" in call.arrays and conventions.masked_output == "zero":
        _check_masked(outcome, call)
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
    return Problem(SUBJECTS[name], message, name, ratio, worst.at)


def _check_masked(outcome: Outcome, call: Call) -> None:
    name = SIGNATURES[call.case.function].outputs[0]
    if name not in outcome.outputs:
        return
    output: Array = outcome.outputs[name]
    wrong = ~call.arrays["mask"] & (output != 0)
    if wrong.any():
        at = [int(i) for i in np.unravel_index(wrong.argmax(), wrong.shape)]
        message = f"{name}{at} is masked out and should be 0, but is {float(output[tuple(at)]):g}"
        outcome.problems.append(Problem("masked", message, name, at=tuple(at)))
    else:
        outcome.ratios["masked"] = 0.0
