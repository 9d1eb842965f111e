"""The lines of a script that judge what a call left in `outputs`."""

import numpy as np

from normspec.backend.invoke import updated_in_place
from normspec.backend.outputs import outputs_of
from normspec.cases.call import Call
from normspec.cases.geometry import extent, groups_of, kept_axes, shape_of
from normspec.cases.matrix import Array, Matrix
from normspec.checks import procedures
from normspec.checks.check import Check
from normspec.oracle import store
from normspec.oracle.bounded import Bounded
from normspec.oracle.bounds import Arithmetic, Model
from normspec.oracle.compare import expectations
from normspec.oracle.outcome import Outcome
from normspec.oracle.truth import output_dtype
from normspec.render.scripts.calls import literal
from normspec.runner.rerun import Recorder
from normspec_adapters import Conventions
from normspec_adapters.operators import DTYPES, SLOTS
from normspec_reference.store import EIGHT_BITS, LEAST_SCALE


def assertions(session: Recorder, check: Check, outcome: Outcome) -> list[str]:
    """They hold for any right kernel with this signature, whatever scales it computes."""
    call, model = outcome.judged_as or (outcome.call, "worst-case")
    case, conventions, names = call.case, session.conventions, _names(session, outcome)
    if call.arrays["x"] is not outcome.call.arrays["x"]:  # An equivalent call speaks only of y.
        names = [name for name in names if name in ("y", "y_scale")]
    shares = [name for name in names if SLOTS[name].per == "share"]
    names = [name for name in names if name not in (*shares, *["y"] * ("y_scale" in shares))]
    # The truth about a statistic follows from the dtype that the kernel chose for it.
    statistics = {name: _chosen(outcome, name) for name in names if SLOTS[name].per == "group"}
    call = Call(case, {n: call.arrays[n] for n in outcome.call.arrays} | statistics)

    mask = "mask" if "mask" in call.arrays else None
    lines = [f"check_buffer(out, poison, {mask})"] * ("out" in call.arrays)
    lines += _values(call, names, conventions, model)
    lines += _shares(call, outcome, shares, conventions, model) if shares else []
    declares = conventions.rounding != "any" and case.narrow and model == "worst-case"
    if declares and "y" in (*names, *["y"] * ("y_scale" in shares)):
        lines.append(f"# Under rounding={conventions.rounding}")
        if "y" in names:
            lines += _values(call, ["y"], conventions, "ordered")
        else:
            lines += _shares(call, outcome, ["y_scale"], conventions, "ordered")
    if check.procedure is procedures.wide_statistics:
        wide = DTYPES[3 if case.dtype == "float64" else 2 :]
        for name in statistics:
            lines.append(f'assert dtype_of(outputs[{name!r}]) in {wide}, "{name} is too narrow"')
    for name in (each.output for each in outcome.problems if procedures.LEANS in each.message):
        exact = literal(expectations(call, [name], conventions)[name].want)
        got = f"get(outputs[{name!r}]).ravel()"
        lines.append(f"short = np.mean(np.abs({got}) < np.abs(unpack({exact}).ravel()))")
        lines.append('assert short <= 0.75, f"{short:.0%} lean towards zero"')
    updated = () if case.inference else updated_in_place(case, conventions)
    writable = (
        name
        for name in (*call.arrays, *case.saved)
        if name in ("out", *updated, *conventions.writable)
    )
    return [*lines, f"check_inputs({', '.join(map(repr, writable))})"]


def _names(session: Recorder, outcome: Outcome) -> list[str]:
    """The outputs that are due, and the further ones that came or were missed."""
    case = outcome.call.case
    seen = {*outcome.outputs, *(problem.message.split()[0] for problem in outcome.problems)}
    further = filter(seen.__contains__, case.further_outputs)
    return [*dict.fromkeys([*outputs_of(session.adapter, case), *further])]


def _chosen(outcome: Outcome, name: str, shape: tuple[int, ...] | None = None) -> Array:
    """An array with the dtype that the kernel gave an output."""
    dtype = outcome.outputs[name].dtype if name in outcome.outputs else np.float32
    return np.ones(shape or shape_of(outcome.call.case, name), dtype)


def _values(call: Call, names: list[str], conventions: Conventions, model: Model) -> list[str]:
    case, lines = call.case, []
    for name, (want, bound) in expectations(call, names, conventions, model).items():
        if "mask" in call.arrays and SLOTS[name].per == "element":
            is_zero = name in ("y", "dx") and conventions.masked_output == "zero"
            bound = np.where(call.arrays["mask"], bound, 0 if is_zero else np.nan)
        form = f", {output_dtype(case, name, conventions)!r}, {shape_of(case, name)}"
        got = f"output({name!r}{form * (SLOTS[name].dtype != 'any')})"
        lines += [f"want = {literal(want)}", f"bound = {literal(bound)}"]
        lines.append(f"check({name!r}, {got}, want, bound)")
    return lines


def _shares(
    call: Call, outcome: Outcome, names: list[str], conventions: Conventions, model: Model
) -> list[str]:
    """A kernel chooses what shares a scale, so the script has the truth about each element."""
    case, rows, groups = call.case, extent(call.case), groups_of(call.case)
    if not case.size:
        return [f"output('y', {case.out_dtype!r}, {case.shape})"] * ("y_scale" in names)
    lines, body, ranges = [], [], {}
    for name in names:
        each = call.but(**{name: _chosen(outcome, name, rows)})
        want, bound = expectations(each, [name], conventions, model)[name]
        ranges[name] = want - bound, want + bound
        body.append(f"check_largest({name!r}, {rows}, {name}_low, {name}_high, equal)")
    if "y_scale" in names:
        ranges["a"] = _before_scaling(call, conventions, model)
        # Alone, an element that may be 0 could have any scale. Among others it cannot.
        most = 2 * np.abs(ranges["a"]).max(0) / EIGHT_BITS[case.out_dtype][1]
        ranges["y_scale"] = ranges["y_scale"][0], np.maximum(most, LEAST_SCALE)
        order = (*kept_axes(groups), *sorted(groups.axes))
        y = f"output('y', {case.out_dtype!r}, {case.shape})"
        lines.append(f"rows = {y}.reshape({groups.shape}).transpose({order}).reshape({rows})")
        body.append(f"check_quantised(rows, a_low, a_high, {case.out_dtype!r}, equal)")
    for name, (low, high) in ranges.items():
        lines += [f"{name}_low = {literal(low)}", f"{name}_high = {literal(high)}"]
    checks = ["def checks(equal):", *(f"    {line}" for line in body)]
    return [*lines, *checks, "with_either_blocks(checks)"]


def _before_scaling(call: Call, conventions: Conventions, model: Model) -> tuple[Array, Array]:
    """The range of what is divided by the scale, with a row for each group."""
    case = call.case
    unscaled = call.but(case.but(out_dtype="float64"))
    want, error = expectations(unscaled, ["y"], conventions, model)["y"]
    once = model == "ordered" and conventions.rounding == "once"
    a = Bounded(Arithmetic(case.dtype, model, rounds_once=once), want, error)
    error = error + store.scaling_error(a) * (np.abs(want) + error)
    if "mask" in call.arrays:
        masked = 0 if conventions.masked_output == "zero" else np.nan
        error = np.where(call.arrays["mask"], error, masked)
    matrix = Matrix(case)
    return matrix.from_array(want - error), matrix.from_array(want + error)
