"""Causes that are a condition: the case fails with some feature, and passes without it."""

from collections.abc import Callable, Iterator

from normspec.cases.case import Case
from normspec.cases.geometry import (
    extent,
    flattened,
    groups_of,
    lined,
    plain,
    resized,
    with_default_axes,
)
from normspec.diagnosis.experiment import Experiment
from normspec.diagnosis.verdict import Diagnosis
from normspec.reports.report import Cause

Remove = Callable[[Case], Case]


def _set(**fields: object) -> Remove:
    return lambda case: case.but(**fields)


def _conditions(case: Case) -> Iterator[tuple[str, str, Remove]]:
    """What is special about a case, and how to take each thing away, the most telling first."""
    for name, field in (
        ("dy", "dy"),
        ("the mask", "mask"),
        ("a parameter", "parameter"),
        ("x", "x"),
    ):
        layout = getattr(case, f"{field}_layout")
        state = (
            "does not start its buffer" if layout in ("offset", "inset") else "is not contiguous"
        )
        yield f"{field}-layout", f"{name} {state}", _set(**{f"{field}_layout": "contiguous"})
    if case.data == "non-finite":
        yield "non-finite", "x holds a NaN or an infinity", _set(data="normal")
    if case.padding in ("nan", "inf"):
        text = "the padding holds a NaN or an infinity, as if it were multiplied by zero"
        yield "non-finite-padding", text, _set(padding="large")
    if case.mask in ("empty-group", "nothing"):
        yield "empty-group", "a group is wholly masked out", _set(mask="random")
    if case.size == 0:
        yield "empty-batch", "the batch is empty", lambda c: resized(c, 0, c.shape[0] or 2)
    if case.size and (extent(case)[1] == 1 or case.mask == "one") and not case.inference:
        yield "one-value", "a group has one value", _more_values
    yield "mask", "there is a mask", _set(mask="none")
    for name in ("weight", "bias", "running"):
        if getattr(case, name) == "none":
            what = "the running statistics are" if name == "running" else f"{name} is"
            hint = f"{what} None (if it needs that argument, raise normspec.Unsupported)"
            yield "none-argument", hint, _set(**{name: "random"})
    if case.weight == "wild":
        yield "odd-weight", "a weight is zero, tiny or large", _set(weight="random")
    yield "mixed-dtype", "the parameters are float32 and x has 16 bits", _set(wide_parameters=False)
    if case.data in ("zeros", "constant"):
        yield "constant-group", "a group is constant", _set(data="normal")
    if case.momentum in (0, 1):
        yield "edge-momentum", f"momentum is {case.momentum:g}", _set(momentum=0.25)
    if case.shape[0] == 1 and len(case.shape) > 1:
        yield "batch-of-one", "the batch size is 1", lambda c: resized(c, 0, max(c.shape[0], 2))
    yield from _of_axes(case)
    yield "inference", "BatchNorm is in inference", _set(training=True)


def _more_values(case: Case) -> Case:
    if case.mask == "one":
        return case.but(mask="all")
    if case.op == "group_norm" and len(case.shape) == 2:
        return case.but(shape=(case.shape[0], 3 * case.shape[1]))
    spanned = [axis for axis in groups_of(case).axes if axis < len(case.shape)]
    channel = case.channel_axis % len(case.shape)
    if case.op == "group_norm":
        spanned = [axis for axis in range(1, len(case.shape)) if axis != channel]
    return resized(case, spanned[0], 3)


def _of_axes(case: Case) -> Iterator[tuple[str, str, Remove]]:
    def in_order(each: Case) -> Case:
        return each.but(axes=tuple(sorted(axis % len(each.shape) for axis in each.axes)))

    def not_negative(each: Case) -> Case:
        rank = len(each.shape)
        return each.but(
            axes=tuple(a % rank for a in each.axes), channel_axis=each.channel_axis % rank
        )

    rank = len(case.shape)
    yield "negative-axis", "an axis is negative", not_negative
    if case.over_axes:
        axes = groups_of(case).axes
        if list(axes) != sorted(axes):
            yield "axes-order", "`axes` is not in ascending order", in_order
        if min(axes) < rank - len(axes):
            yield "inner-axes", "the axes are not the trailing ones", flattened
        elif len(axes) > 1:
            yield "several-axes", "there are several axes", flattened
    elif case.channel_axis % rank != 1:
        yield "channel-axis", "the channel axis is not 1", with_default_axes
    if rank != len(flattened(case).shape):
        yield "rank", f"x has {rank} axes, unlike {len(flattened(case).shape)}", flattened


def only_when(experiment: Experiment, case: Case) -> Diagnosis | None:
    """The first feature without which the case passes."""
    cause = _first_cure(experiment, case)
    if cause is None or not _fails_anew(experiment, case):
        return None

    def explains(other: Experiment, theirs: Case) -> bool:
        alike = other.finding.problem.raised == experiment.finding.problem.raised
        alike &= theirs.function == case.function
        if not alike or cause.kind not in (kind for kind, *_ in _conditions(theirs)):
            return False
        return (cure := _first_cure(other, theirs)) is not None and cure.kind == cause.kind

    return Diagnosis(cause, explains)


def _first_cure(experiment: Experiment, case: Case) -> Cause | None:
    for kind, condition, remove in _conditions(case):
        if remove(case) != case and experiment.all_pass([remove(case)]):
            return Cause(kind, f"fails only when {condition}")
    return None


def _fails_anew(experiment: Experiment, case: Case) -> bool:
    """Whether other values fail too. If not, passing without a feature may be luck."""
    return experiment.mostly_fail([case.but(seed=case.seed + 1)])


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
            and it.mostly_fail([other.but(data="landmarks", scale=4.0, eps=1e-5)])
        )

    def round_up(n: int, step: int) -> int:
        return -(-n // step) * step

    if not experiment.all_pass(sized(size - 1)) or not _fails_anew(experiment, case):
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
