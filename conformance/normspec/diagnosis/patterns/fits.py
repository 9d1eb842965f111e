"""Errors that are a constant or a factor in each group or channel, and what they point to."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from normspec.cases.matrix import Array
from normspec.diagnosis.patterns.sample import CLEAR, Pattern, Sample
from normspec.diagnosis.stages import is_direct
from normspec.oracle.truth import Truth

_FACTOR, _CONSTANT, _BOTH = "a factor", "a constant", "a factor and a constant"
_POINTS_TO = {
    _FACTOR: ("factor", "the variance", "the weight"),
    _CONSTANT: ("constant", "the mean", "the bias"),
    _BOTH: ("affine", "the statistics", "the parameters"),
}


def fitted(sample: Sample) -> Iterator[Pattern]:
    """The fits with the fewest unknowns come first."""
    if not np.isfinite(sample.error).all() or sample.name == "y_scale":
        return
    t, everywhere = sample.truth(), np.zeros(sample.got.shape, int)
    h = t.of.h if sample.per_element else np.arange(sample.got.size)[None]

    def fits(labels: Array, *bases: Any) -> bool:
        return _fits(sample, h, labels, bases)

    # A later stage, or a scale of its own, could be off by just as much as a statistic.
    direct = is_direct(sample.case) and "y_scale" not in sample.outcome.outputs
    scaled = weight(t) * h if sample.name == "y" and direct else sample.want
    several = len(sample.got) > 1 or not sample.per_element
    if several and fits(everywhere, scaled):
        yield Pattern("same-factor", "{} is off by the same factor throughout")
    if sample.name not in ("y", "dx") or not direct:
        return
    groups, channels = np.indices(h.shape)[0], sample.channels
    # Where each group lies in one channel, a wrong parameter looks like a wrong statistic.
    nested, finer = (channels == channels[:, :1]).all(), channels.max() > groups.max()
    same = nested and channels.max() == groups.max()
    models: dict[str, list[Any]] = {_FACTOR: [scaled]}
    if sample.name == "y":
        models |= {_CONSTANT: [weight(t)], _BOTH: [weight(t), scaled]}
    for words, bases in models.items():
        slug, statistic, parameter = _POINTS_TO[words]
        text = f"{{}} is off by {words} per %s, which points to %s"
        by_group, by_channel = fits(groups, *bases), fits(channels, *bases)
        # A wrong parameter shows on any data, so what needs special data is not put down to one.
        if by_channel and sample.case.data == "normal" and not (same or (by_group and finer)):
            yield Pattern(f"channel-{slug}", text % ("channel", parameter))
        if by_group and not (nested and by_channel):
            yield Pattern(f"group-{slug}", text % ("group", statistic))
        if by_group and nested:
            yield Pattern(f"either-{slug}", text % ("group", f"{statistic} or {parameter}"))
    if sample.name == "dx" and not t.case.inference:
        g, text = t.upstream() * weight(t), "dx is off by %s per group, which points to %s"
        for kind, words, cause, bases in (
            ("mean-term", "a constant", "the term mean(g)", [1.0]),
            ("variance-term", "a multiple of h", "the term h·mean(g·h)", [h]),
            ("gradient-sums", "a + b·h", "the sums over the group", [1.0, h]),
            ("group-affine", "a + b·h + c·g", "the statistics", [1.0, h, g]),
        ):
            if fits(groups, *bases):
                yield Pattern(kind, text % (words, cause))


def weight(t: Truth) -> Any:
    return 1.0 if t.weight is None else t.weight


def least_squares(values: Array, labels: Array, bases: list[Array]) -> tuple[Array, Array]:
    """Fit each label's values to the bases. Returns the residue, and the last base's multiple."""

    def multiple(of: Array, base: Array) -> Any:
        return np.nan_to_num(_total(labels, of * base) / _total(labels, base * base))

    times = np.zeros_like(values)
    while bases:  # Gram and Schmidt's method, on all labels at once
        base, *rest = bases
        times = multiple(values, base)
        values = values - times * base
        bases = [other - multiple(other, base) * base for other in rest]
    return values, times


def _fits(sample: Sample, h: Array, labels: Array, bases: tuple[Any, ...]) -> bool:
    """Whether the error is a sum of the bases, while another error of its size would not be."""
    known = sample.judged & np.isfinite(sample.bound)
    error, bound, got, want, *columns = (
        np.where(known, each, 0)
        for each in (sample.error, sample.bound, sample.got, sample.want, *bases)
    )
    # Rounding grows with the output, and the fit spreads each element's over the others.
    growth = np.fmax(_total(labels, np.abs(got)) / _total(labels, np.abs(want) + bound), 1)
    allowed = growth * (bound + _total(labels, bound) / _total(labels, known))

    def misses(values: Array, times: float) -> bool:
        return bool((np.abs(least_squares(values, labels, columns)[0]) > times * allowed).any())

    # Too few distinct values fit anything, and then this control fits too.
    return not misses(error, 1) and misses(np.where(known, error * np.cos(3 * h), 0), CLEAR / 4)


def _total(labels: Array, values: Array) -> Array:
    """For each element, the sum of the values that share its label."""
    return np.bincount(labels.ravel(), values.ravel())[labels]
