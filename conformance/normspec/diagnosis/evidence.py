"""A case's inputs and outputs as text."""

from typing import Any

import numpy as np

from normspec.backend.session import Session
from normspec.cases.case import Case
from normspec.cases.matrix import Array
from normspec.oracle.bounds import Model
from normspec.oracle.compare import expectations
from normspec.oracle.outcome import Outcome, Problem
from normspec_adapters import Conventions
from normspec_adapters.operators import FEATURES, SLOTS

_IN_FULL = 32


def inputs(outcome: Outcome, session: Session) -> dict[str, str]:
    """Each argument of the call."""
    call, case = outcome.call, outcome.call.case
    shown = {"call": f"{case.function}, {case.dtype}, shape {case.shape}"}
    for name in sorted({*case.signature.inputs, *call.arrays, *case.saved}, key=list(SLOTS).index):
        if name in case.saved:
            shown[name] = f"as {case.op} returned it"
        elif name in call.arrays:
            array, layout = call.arrays[name], case.layout(name)
            notes: list[str] = [layout] * (layout != "contiguous")
            notes += [array.dtype.name] * (array.dtype.name not in (call.case.dtype, "bool"))
            values = "a buffer for y" if name == "out" else as_text(array)
            shown[name] = values + "".join(f" ({note})" for note in notes)
        elif name not in case.inputs and SLOTS[name].gradient:
            shown[name] = "None"
    shown["keywords"] = keywords(case, session)
    if case.wanted != case.differentiable:
        shown["gradients"] = f"needed only for {' and '.join(case.wanted)}"
    if case.steps:
        shown["steps"] = f"this is one of several calls: the first, then {', '.join(case.steps)}"
    return shown


def keywords(case: Case, session: Session) -> str:
    """The keywords that are no arrays, without any that the function does not take."""
    lacked = FEATURES - session.adapter.kernels[case.function].keywords if session.live else ()
    return ", ".join(
        f"{name}={value}" for name, value in case.options.items() if name not in lacked
    )


def got_and_want(outcome: Outcome, problem: Problem, conventions: Conventions) -> tuple[str, str]:
    """The output at fault, and its true values."""
    name = problem.output
    if name not in outcome.outputs or outcome.call.case.size > 2**20:
        return "", ""
    got = outcome.outputs[name]
    call = outcome.judged_as[0] if outcome.judged_as else outcome.call
    model: Model = "ordered" if problem.subject == "order" else "worst-case"
    want, bound = expectations(call, [name], conventions, model)[name]
    shown = want if got.dtype == np.float64 else want.astype(np.float32)
    if got.size > _IN_FULL and problem.at:
        # The neighbourhood of the element at fault, which abridging would hide.
        *row, column = problem.at
        start = max(0, min(column - 2, got.shape[-1] - 6))
        near: Any = (*row, slice(start, start + 6))
        name = f"{name}[{', '.join(map(str, [*row, f'{start}:{min(start + 6, got.shape[-1])}']))}]"
        got, shown, bound = got[near], shown[near], bound[near]
    if problem.output == "y_scale":  # Any in a range will do.
        low, high = (as_text((shown + side * bound).astype(np.float32)) for side in (-1, 1))
        return f"{name} = {as_text(got)}", f"{name} from {low} to {high}"
    # A computed scale is what y is judged by.
    scale = outcome.outputs.get("y_scale") if problem.output == "y" else None
    beside = "" if scale is None else f", with y_scale = {as_text(scale)}"
    return f"{name} = {as_text(got)}{beside}", f"{name} = {as_text(shown)}"


def as_text(array: Array) -> str:
    """The fewest digits that give each value back in its dtype; the ends of a long array."""
    if array.ndim == 0:
        return _number(array.flat[0])
    if array.size > _IN_FULL:
        ends = ", ".join([*map(_number, array.flat[:3]), "…", *map(_number, array.flat[-3:])])
        return "[" * array.ndim + ends + "]" * array.ndim
    if array.size == 0:
        return "[]"
    return f"[{', '.join(as_text(row) if array.ndim > 1 else _number(row) for row in array)}]"


def _number(value: np.generic) -> str:
    exact = not value.dtype.name.startswith(("bfloat16", "float8"))
    return str(value if exact else value.astype(np.float32)).removesuffix(".0")
