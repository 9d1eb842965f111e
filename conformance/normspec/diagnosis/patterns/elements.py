"""Which elements are wrong, and what they hold."""

from collections.abc import Iterator

import numpy as np

from normspec.cases.case import Case
from normspec.cases.matrix import Array
from normspec.diagnosis.patterns.sample import Pattern, Sample, naming
from normspec.oracle.outcome import SUBJECTS
from normspec.text import listed
from normspec_adapters.operators import SLOTS


def located(sample: Sample, *, filled: bool) -> Iterator[Pattern]:
    """Where the output is wrong. If `filled`, only where it holds something that can be named."""
    if not sample.clear or not sample.wrong.any():
        return
    case, fills = sample.case, list(_fills(sample)) if filled else []
    for kind, words, holds in fills:
        if holds[sample.judged].all():
            yield Pattern(kind, f"{{}} {words} throughout")
    # Uneven data and masks have patterns of their own, which an error may only be following.
    even = case.data == "normal" and case.dy in ("none", "random") and case.mask in ("none", "all")
    if not even or not (filled or _is_dense(case)):
        return
    for noun, within, index in _indices(sample):
        at, n, kind = np.unique(index[sample.wrong]), int(index.max()) + 1, f"some-{noun}s"
        if n < 3 or not len(at):
            continue
        part = range(at[0], at[-1] + 1, max(1, int(np.gcd.reduce(np.diff(at)))))
        inside = sample.judged & np.isin(index, part)
        for _, words, holds in fills:
            if holds[inside].all():
                yield from naming(kind, f"{{}} {words} at %s{within}", noun, part, n)
        # That the first alone is right says less than a fit would.
        if not filled and len(part) < 2 * len(at) and part != range(1, n):
            yield from naming(kind, f"{{}} is wrong only at %s{within}", noun, part, n)


def alone(sample: Sample) -> Iterator[Pattern]:
    """A gradient of a parameter, or a running statistic, is wrong while all else is right."""
    outcome = sample.outcome
    others = [name for name in sample.case.outputs if name != sample.name]
    right = all(name in outcome.outputs for name in others) and all(
        problem.output == sample.name for problem in outcome.problems
    )
    # In groups of one value h is 0, and dweight is right whatever is summed.
    telling = sample.clear and sample.matrix.shape[1] > 1
    if (
        right
        and telling
        and sample.name not in ("y", "dx")
        and SUBJECTS[others[0]] in outcome.ratios
    ):
        verb = "are" if len(others) > 1 else "is"
        yield Pattern("one-output", f"only {{}} is wrong: {listed(others)} {verb} right")


def out_of_range(sample: Sample) -> Iterator[Pattern]:
    """A computed scale has a range, and errs to one side of it or the other."""
    if sample.name != "y_scale" or not sample.wrong.any() or not np.isfinite(sample.error).all():
        return
    if (sample.error[sample.wrong] < 0).all():
        text = "{} is too small, so that the largest values clip"
        # Half of the least scale that will do, which is the middle of the range less its bound.
        rounded = (np.frexp(sample.got)[0] == 0.5) & (2 * sample.got >= sample.want - sample.bound)
        if rounded[sample.judged].all():
            yield Pattern("scale-clips", "{} is rounded down to a power of two, and so clips")
        yield Pattern("scale-clips", text)
    elif (sample.error[sample.wrong] > 0).all():
        yield Pattern("scale-wastes", "{} is too large, and wastes over half the range of y")


def _is_dense(case: Case) -> bool:
    """If not, a wrong stride reads the NaN in the gaps, and the pattern would be the layout's."""
    return all(case.layout(name) == "contiguous" for name in case.inputs)


def _fills(sample: Sample) -> Iterator[tuple[str, str, Array]]:
    """What a wrong element may hold, and which elements hold that."""
    yield "zeros", "is zero", sample.got == 0
    if _is_dense(sample.case):
        yield "not-finite", "is NaN", np.isnan(sample.got)
        yield "not-finite", "is NaN or infinite", ~np.isfinite(sample.got)
    for name in ("x", "dy", "residual", "dsum") if sample.per_element else ():
        if name in sample.inputs and sample.inputs[name][sample.wrong].any():
            yield "copy", f"is a copy of {name}", sample.got == sample.inputs[name]
    if sample.per_element:
        wrong = np.asarray(sample.wrong.any(1))
        right = {row.tobytes() for row in sample.got[~wrong] if row.any()}
        copies = (wrong & [row.tobytes() in right for row in sample.got])[:, None]
        yield "copy", "is a copy of other groups", np.broadcast_to(copies, sample.got.shape)


def _indices(sample: Sample) -> Iterator[tuple[str, str, Array]]:
    """The ways to number the elements."""
    rows, columns = np.mgrid[: len(sample.got), : sample.got.shape[1]]
    if not sample.per_element:
        if (per := SLOTS[sample.name].per) == "parameter":
            yield "element" if sample.case.over_axes else "channel", "", columns
        elif per == "group":
            yield "group", "", columns
        return
    if not sample.case.operator.pools_batch:
        yield "group", "", rows
    yield "element", " in each group", columns
    if not sample.case.over_axes:
        yield "channel", "", sample.channels
