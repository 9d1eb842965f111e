"""Judging what a backend returned."""

from dataclasses import replace
from math import isfinite, isinf

import numpy as np

from normspec.cases.call import Call
from normspec.cases.geometry import extent
from normspec.cases.matrix import Array
from normspec.oracle.bounds import EXACT, Model
from normspec.oracle.compare import Worst, compare
from normspec.oracle.outcome import SUBJECTS, Outcome, Problem
from normspec.oracle.store import block_lengths
from normspec_adapters.conventions import Conventions
from normspec_adapters.operators import SLOTS

_SECONDARY = ("sum", "statistics", "y_scale", "amax", "stages")
_WIDEST_FOR_ORDER = 2**13
"""In a wider group the bound on the statistics may hide a 16-bit rounding."""


def judge(outcome: Outcome, conventions: Conventions, model: Model = "worst-case") -> Outcome:
    """Compare the outcome's outputs with the truth, and add what is found to it."""
    call, outputs = outcome.call, outcome.outputs
    if call.case.quantised and "y_scale" not in (*call.arrays, *outputs):
        # An 8-bit y means nothing without its scale.
        outputs = {name: array for name, array in outputs.items() if name != "y"}
    if not outputs:
        return outcome
    whole, within = _with_choices(call, outputs), None
    # If every copy of a group came out the same, one of each is enough to judge.
    if call.repeats and call.distinct and (folded := call.repeats.fold(outputs)):
        call, outputs, within = call.distinct, folded, call.repeats
    call = _with_choices(call, outputs)
    found = compare(call, outputs, conventions, model, within=within)
    if _is_ambiguous(call) and _worst(found) > 1:
        ragged = replace(call, ragged=True)
        other = compare(ragged, outputs, conventions, model, within=within)
        if _worst(other) < _worst(found):
            call, found, whole = ragged, other, replace(whole, ragged=True)
    outcome.judged_as = (whole, model)
    missed = {name: outputs[name] for name, worst in found.items() if worst.ratio > 1}
    forgiven = {}
    if missed and model == "worst-case":
        forgiven = compare(call, missed, conventions, "forgiving", within=within)
    excess = {name: forgiven[name].ratio if forgiven else np.inf for name in missed}

    def problem(name: str, worst: Worst) -> Problem:
        at = within.locate(name, outputs[name], worst.at) if within else worst.at
        return mismatch(name, worst._replace(at=at))

    main = call.case.outputs[0]
    for name, worst in found.items():
        ratio, subject = worst.ratio, SUBJECTS[name]
        if name in missed:
            # What makes y or dx wrong mostly spoils these too, and is one fault.
            if subject in _SECONDARY and main in missed and (excess[main] > 1 or excess[name] <= 1):
                continue
            outcome.problems.append(problem(name, worst)._replace(excess=excess[name]))
            ratio = excess[name] if excess[name] <= 1 else -1
        if ratio >= 0:
            outcome.ratios[subject] = max(ratio, outcome.ratios.get(subject, 0))
    if "mask" in call.arrays and conventions.masked_output == "zero":
        for name in filter(outputs.__contains__, ("dx", "y")):
            _check_masked(outcome, name, call, outputs)
    declares = conventions.rounding != "any" and call.case.narrow and model == "worst-case"
    if declares and "y" in found and "y" not in missed:
        worst = compare(call, {"y": outputs["y"]}, conventions, "ordered", within=within)["y"]
        if worst.ratio > 1:
            wrong = problem("y", worst)
            message = f"{wrong.message} under rounding={conventions.rounding}"
            outcome.problems.append(wrong._replace(subject="order", message=message, error=0.0))
        elif worst.ratio >= 0:
            outcome.ratios["order"] = worst.ratio
    return outcome


def observed_order(outcome: Outcome, conventions: Conventions) -> str:
    """The order of rounding that a right y of narrow groups shows, or "" if it shows none."""
    if not outcome.judged_as or "y" not in outcome.ratios or outcome.problem("y"):
        return ""
    call, y = outcome.judged_as[0], {"y": outcome.outputs["y"]}
    if call.case.quantised or extent(call.case)[1] > _WIDEST_FOR_ORDER:
        return ""
    for order in ("once", "before-weight"):
        ratio = compare(call, y, conventions.declare({"rounding": order}), "ordered")["y"].ratio
        if ratio <= 1:
            return order if ratio >= 0 else ""
    return "other"


def _with_choices(call: Call, outputs: dict[str, Array]) -> Call:
    """The call, with the outputs whose shapes, dtypes or values the truth has to follow."""
    chosen = {name: array for name, array in outputs.items() if SLOTS[name].dtype == "any"}
    return Call(call.case, call.arrays | chosen) if chosen else call


def _is_ambiguous(call: Call) -> bool:
    """Whether the shape of a scale fits equal blocks, and others too."""
    shapes = (call.arrays[name].shape for name in call.arrays.keys() & {"y_scale", "amax"})
    blocks = (shape[1] for shape in shapes if shape and shape[1] > 1)
    return any(len(block_lengths(extent(call.case)[1], each)) > 1 for each in blocks)


def _worst(found: dict[str, Worst]) -> float:
    return max(worst.ratio for worst in found.values())


def mismatch(name: str, worst: Worst) -> Problem:
    """Describe the element that lies furthest out."""
    # Or as good as: all that such a bound allows is to flush a subnormal number.
    is_exact = worst.bound <= max(4 * EXACT, 1e-20 * abs(worst.want))
    ratio = worst.ratio if isfinite(worst.ratio) and not is_exact else None
    error = abs(worst.got - worst.want)
    # Enough digits to show the difference.
    digits = 4 + max(0, int(np.log10(abs(worst.want) / error + 1))) if 0 < error < np.inf else 6
    if isinf(worst.bound):
        wanted = "finite"
    elif is_exact:
        wanted = f"exactly {worst.want:.{digits}g}"
    elif name == "y_scale":
        wanted = f"from {worst.want - worst.bound:.4g} to {worst.want + worst.bound:.4g}"
    else:
        wanted = f"{worst.want:.{digits}g} ± {worst.bound:.2g}"
    message = f"{name}{list(worst.at) or ''} is {worst.got:.{digits}g}, and should be {wanted}"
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
