"""Causes that are a size: the case fails from some size on, or off some multiple."""

from normspec.cases.case import Case
from normspec.cases.geometry import (
    extent,
    lined,
    plain,
    resized,
)
from normspec.diagnosis.experiment import Diagnosis, Experiment
from normspec.results.records import Cause


def by_size(experiment: Experiment, case: Case) -> Diagnosis | None:
    """The sizes along the longest axis that fail: all from some point, or those off a multiple."""
    if experiment.session.compiles or max(case.shape) < 5:
        return None
    axis = case.shape.index(max(case.shape))
    size, (count, width) = case.shape[axis], extent(case)
    kind, noun = "count", "groups" if size == count else f"along axis {axis}"
    if size == width:
        kind, noun = "width", ""
    elif not case.over_axes and axis in (0, case.channel_axis % len(case.shape)):
        noun = "channels" if axis == case.channel_axis % len(case.shape) else "examples"

    def named(n: int) -> str:
        return f"{n} {noun}" if noun else f"width {n}"

    def sized(*sizes: int) -> list[Case]:
        return [resized(case, axis, n) for n in sizes]

    def explains(it: Experiment, other: Case) -> bool:
        small = plain(other, 4, 16) if max(extent(other)) > 16 else lined(other, 4, 16)
        return (
            max(extent(other)) >= min(size, 16)
            and it.all_pass([small])
            and it.mostly_fail([other.but(data="uneven", scale=4.0, eps=1e-5)])
        )

    def round_up(n: int, step: int) -> int:
        return -(-n // step) * step

    if not experiment.all_pass(sized(size - 1)) or not experiment.fails_anew(case):
        return None
    block = 2 ** (size - 1).bit_length()
    below = experiment.all_pass(sized(*{n for n in (size - 2, size // 2 + 1, 4) if n > 1}))
    if below and experiment.mostly_fail(sized(size + 1, size + 2, size + 7, block, block + 1)):
        text = f"passes up to {named(size - 1)} and fails from {size}"
        return Diagnosis(Cause(f"{kind}-threshold", text), explains)
    for step in (2**power for power in range(1, 14) if size % 2**power and 2**power < 2 * size):
        above = round_up(size, step)
        if experiment.all_pass(sized(above, above + step, above + 2 * step)):
            if experiment.mostly_fail(sized(size + step, size + 2 * step)):
                text = f"fails at {named(size)} and {size + step}, but not at multiples of {step}"
                return Diagnosis(Cause(f"{kind}-multiple", text), explains)
            break
    if experiment.all_pass(sized(size + 1)):
        text = f"fails at {named(size)}, and passes at {size - 1} and {size + 1}"
        return Diagnosis(Cause(f"{kind}-specific", text), explains)
    return None
