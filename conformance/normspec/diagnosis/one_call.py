"""What the outputs of a single call show of a fault, where no other call can be made."""

from collections.abc import Iterator
from functools import partial
from itertools import chain, combinations

import numpy as np

from normspec.cases.call import Call
from normspec.cases.geometry import groups_of, kept_axes, with_view
from normspec.cases.matrix import Array, Matrix, from_view, to_view
from normspec.diagnosis.formulas import formulas
from normspec.diagnosis.formulas.substitutes import rounded, total, use
from normspec.oracle.bounds import Model
from normspec.oracle.compare import Substitute, compare
from normspec.oracle.form import check_form
from normspec.oracle.judge import judge
from normspec.oracle.outcome import Outcome, Problem
from normspec.oracle.truth import Truth
from normspec_adapters import Conventions
from normspec_adapters.conventions import CHOICES
from normspec_adapters.operators import SLOTS

OTHER_CONVENTIONS = "the outputs follow other conventions"
_CLEAR = 2
"""The error over bound from which a wrong formula stands out. Below it, many fit."""
_MOST = 2
"""If more causes than this fit, the call does not tell them apart."""
_WHOLE, _GROUPS = 2**18, 4
"""Of a call with more elements than the first, so many groups along each axis are looked at."""
_CONVENTIONS = {
    "y": ("weight", "gate"),
    "dx": ("weight", "gate"),
    "running": ("momentum", "running_var"),
    "masked": ("masked_output",),
    "dtype": ("output_dtype",),
    "order": ("rounding",),
}


def causes(outcome: Outcome, given: Outcome, conventions: Conventions, model: Model) -> list[str]:
    """Each explanation that predicts a failing outcome. `given` is the same, unjudged."""
    problem = outcome.problems[0]
    if (
        problem.output
        and SLOTS[problem.output].per == "element"
        and outcome.call.case.size > _WHOLE
    ):
        given = _around(given, problem)
    if declared := _mending_convention(given, problem, conventions, model):
        return [f"{OTHER_CONVENTIONS}: pass conventions={declared}"]
    given = _judged(given, conventions, model)
    if (
        problem.output not in given.outputs
        or not given.judged_as
        or given.call.case.size > 4 * _WHOLE
    ):
        return []
    call, outputs = given.judged_as[0], {problem.output: given.outputs[problem.output]}
    # The bound is that of the true formula, so a far-off one gets some room.
    room = min(max(1, (problem.ratio or 0) / 100), 16)

    def predicts(substitute: Substitute, room: float) -> bool:
        ratio = compare(call, outputs, conventions, model, substitute)[problem.output].ratio
        return 0 <= ratio <= room

    # Outputs that show nothing of x fit too many formulae.
    is_blank = predicts(lambda t: use(t, s=t.of.s * 1e30), room)
    fitting: dict[str, str] = {}
    for kind, text, substitute in _candidates(given, problem):
        if (
            predicts(substitute, 4)
            if kind == "overflow"
            else not is_blank and predicts(substitute, room)
        ):
            fitting.setdefault(kind, text)
    is_clear = problem.ratio is None or problem.ratio >= _CLEAR
    return [*fitting.values()] if is_clear and 0 < len(fitting) <= _MOST else _signs(given, problem)


def _judged(given: Outcome, conventions: Conventions, model: Model) -> Outcome:
    outcome = Outcome(given.call, dict(given.outputs))
    check_form(outcome, conventions)
    return judge(outcome, conventions, model)


def _mending_convention(
    given: Outcome, problem: Problem, conventions: Conventions, model: Model
) -> dict[str, str]:
    others = [
        (name, value)
        for name in _CONVENTIONS.get(problem.subject, ())
        for value in CHOICES[name]
        if value not in (getattr(conventions, name), "any")
    ]
    for changes in map(dict, chain(combinations(others, 1), combinations(others, 2))):
        outcome = _judged(given, conventions.declare(changes), model)
        if not outcome.problems and problem.subject in (*outcome.ratios, "masked"):
            return changes
    return {}


def _candidates(outcome: Outcome, problem: Problem) -> Iterator[tuple[str, str, Substitute]]:
    def with_eps(eps: float, t: Truth) -> None:
        use(t, s=np.sqrt(t.of.variance + eps))

    def in_float16(t: Truth, *, summed: bool) -> None:
        squares = total(t, rounded(t, (t.arrays["x"] - t.of.mean) ** 2))
        use(t, variance=(rounded(t, squares) if summed else squares) / t.n)

    case = outcome.call.case
    for cause, substitute, _ in formulas(case, problem.subject, None):
        # One call cannot show that an ε is fixed, or a least one.
        if cause.kind not in ("eps-fixed", "eps-minimum"):
            yield cause.kind, cause.text, substitute
    if problem.subject != "running":
        for eps in (float(f"1e-{power}") for power in range(2, 13)):
            yield "eps", f"matches ε = {eps:g}, not {case.eps:g}", partial(with_eps, eps)
    if case.dtype == "float16" and problem.output == "y" and not case.inference:
        text = "squares x in float16, which overflows from 256"
        yield "overflow", text, partial(in_float16, summed=False)
        text = "sums the squares in float16, which overflows at 65,504"
        yield "overflow", text, partial(in_float16, summed=True)


def _signs(outcome: Outcome, problem: Problem) -> list[str]:
    """What is worth saying of an error that no formula predicts."""
    case, found = outcome.call.case, outcome.problem(problem.subject)
    if not found or not found.output or SLOTS[found.output].per != "element" or case.inference:
        return []
    marked = np.zeros(case.shape, bool)
    marked[found.at] = True
    matrix = Matrix(case)
    row = matrix.from_array(marked).any(1).argmax()
    x, residual, real = (
        matrix.from_array(np.broadcast_to(outcome.call.arrays.get(name, usual), case.shape))[row]
        for name, usual in (("x", 0), ("residual", 0), ("mask", True))
    )
    z = (x.astype(np.float64) + residual.astype(np.float64))[real]
    lean = abs(z.mean()) / np.sqrt(z.var() + case.eps) if z.size and case.operator.centred else 0
    if lean > 30:
        return [
            f"not known, but this group's mean is {lean:.3g} deviations, "
            "where mean(x²) − mean(x)² and 16-bit statistics both lose their digits"
        ]
    return []


def _around(outcome: Outcome, problem: Problem) -> Outcome:
    """A few whole groups, the wrong one among them, with that output alone."""
    case, groups = outcome.call.case, groups_of(outcome.call.case)
    if case.quantised:  # A scale may belong to all of them.
        return outcome
    at = np.unravel_index(np.ravel_multi_index(problem.at, case.shape), groups.shape)
    starts = {axis: max(int(at[axis]) + 1 - _GROUPS, 0) for axis in kept_axes(groups)}
    cuts = {axis: slice(start, start + _GROUPS) for axis, start in starts.items()}

    def part(name: str, array: Array) -> Array:
        view = to_view(name, array, groups)
        sizes = enumerate(view.shape)
        return view[
            tuple(cuts.get(axis, slice(None)) if n > 1 else slice(None) for axis, n in sizes)
        ]

    small = with_view(case, part("x", outcome.call.arrays["x"]).shape)
    arrays, outputs = (
        {name: from_view(name, part(name, array), small) for name, array in each.items()}
        for each in (outcome.call.arrays, {problem.output: outcome.outputs[problem.output]})
    )
    return Outcome(Call(small, arrays), outputs)
