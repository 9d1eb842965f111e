"""Causes that are a condition: the case fails with some feature, and passes without it."""

from collections.abc import Callable, Iterator
from operator import methodcaller

from normspec.cases.case import Case
from normspec.cases.fill import fill
from normspec.cases.geometry import (
    extent,
    flattened,
    groups_of,
    resized,
    with_default_axes,
)
from normspec.cases.matrix import leaves_one_value
from normspec.diagnosis.experiment import Diagnosis, Experiment
from normspec.diagnosis.features import setting
from normspec.reports.report import Cause

Remove = Callable[[Case], Case]


def _conditions(case: Case) -> Iterator[tuple[str, str, Remove]]:
    """What is special about a case, and how to take each thing away, the most telling first."""
    for array, name in {
        "dy": "dy",
        "mask": "the mask",
        "parameter": "a parameter",
        "x": "x",
    }.items():
        inset = getattr(case, f"{array}_layout") in ("offset", "inset")
        state = "does not start its buffer" if inset else "is not contiguous"
        yield f"{array}-layout", f"{name} {state}", methodcaller("compacted", array)
    if case.data == "non-finite":
        yield "non-finite", "x holds a NaN or an infinity", setting(data="normal")
    if case.padding in ("nan", "inf"):
        text = "the padding holds a NaN or an infinity, as if it were multiplied by zero"
        yield "non-finite-padding", text, setting(padding="large")
    if case.mask in ("empty-group", "nothing"):
        yield "empty-group", "a group is wholly masked out", setting(mask="random")
    if case.size == 0:
        yield "empty-batch", "the batch is empty", lambda c: resized(c, 0, c.shape[0] or 2)
    if case.size and (extent(case)[1] == 1 or case.mask == "one") and not case.inference:
        yield "one-value", "a group has one value", _more_values
    if case.size and not _one_value_by_chance(case):
        yield "mask", "there is a mask", setting(mask="none")
    for name in ("weight", "bias", "running"):
        if getattr(case, name) == "none":
            what = "the running statistics are" if name == "running" else f"{name} is"
            hint = f"{what} None (if it needs that argument, raise normspec.Unsupported)"
            yield "none-argument", hint, setting(**{name: "random"})
    if case.weight == "wild":
        yield "odd-weight", "a weight is zero, tiny or large", setting(weight="random")
    yield (
        "mixed-dtype",
        "the parameters are float32 and x has 16 bits",
        setting(wide_parameters=False),
    )
    if case.data in ("zeros", "constant"):
        yield "constant-group", "a group is constant", setting(data="normal")
    if case.momentum in (0, 1):
        yield "edge-momentum", f"momentum is {case.momentum:g}", setting(momentum=0.25)
    if case.shape[0] == 1 and len(case.shape) > 1:
        yield "batch-of-one", "the batch size is 1", lambda c: resized(c, 0, max(c.shape[0], 2))
    yield from _of_axes(case)
    yield "inference", "BatchNorm is in inference", setting(training=True)


def _one_value_by_chance(case: Case) -> bool:
    """Whether the mask happens to leave a group of one value, which is hard with no mask too."""
    if case.mask in ("none", "one"):
        return False
    return leaves_one_value(case, fill(case).arrays["mask"])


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
    # Another shape would bring another mask, and so prove nothing.
    if rank != len(flattened(case).shape) and case.mask not in ("lengths", "leading"):
        yield "rank", f"x has {rank} axes, unlike {len(flattened(case).shape)}", flattened


def only_when(experiment: Experiment, case: Case) -> Diagnosis | None:
    """The first feature without which the case passes."""
    cause = _first_cure(experiment, case)
    if cause is None or not experiment.fails_anew(case):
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
