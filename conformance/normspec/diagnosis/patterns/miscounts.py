"""Sums that leave out some of their terms, count them twice, or run in 16 bits."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from normspec.cases.matrix import Array, Matrix
from normspec.diagnosis.formulas.substitutes import put, use
from normspec.diagnosis.patterns.fits import least_squares, weight
from normspec.diagnosis.patterns.sample import CLEAR, Pattern, Sample, naming
from normspec.diagnosis.stages import is_direct
from normspec.oracle.truth import Expected, Truth

_NARROW = Pattern("narrow-sums", "the sums behind {} run in 16 bits")
OF_STATISTICS = ("miscounted-statistics", _NARROW.kind)
_ENOUGH, _FEWEST_ROWS, _RIVALS = 2**14, 4, 8

Total = Callable[[Array], Array]
"""Sums each row of a matrix, in one or more wrong ways: a column for each."""
Moments = tuple[Any, Any]
"""A mean and a variance."""


def miscounted(sample: Sample) -> Iterator[Pattern]:
    """The part of a sum that, left out or doubled, predicts the output."""
    if not np.isfinite(sample.error).all():
        return iter(())
    if sample.name in ("dweight", "dbias"):
        return _in_parameters(sample)
    # The statistics can be read off y or dx only if no later stage has changed it.
    readable = sample.name in ("y", "dx") and is_direct(sample.case) and not sample.case.inference
    return _in_groups(sample) if readable else iter(())


def _in_parameters(sample: Sample) -> Iterator[Pattern]:
    t, by_parameter = sample.truth(), Matrix(sample.case, by_parameter=True)
    terms = _real(t, t.upstream() * (t.of.h if sample.name == "dweight" else 1))
    terms = by_parameter.from_array(sample.matrix.to_array(terms))
    got, bound = sample.got.T, sample.bound.T
    rows = _worst(sample.ratios.T, terms.shape[1])

    def ratio(total: Total) -> float:
        return _ratio(sample, got, Expected(total(terms), bound))

    if sample.case.narrow and ratio(partial(_in_turn, t)) <= 1:
        yield _NARROW
    yield from _search(
        ("miscounted-terms", "the sum for {}", "row" if sample.case.over_axes else "term", ""),
        terms.shape[1],
        lambda total: (total(terms[rows]) - got[rows]) / bound[rows],
        ratio,
    )


def _in_groups(sample: Sample) -> Iterator[Pattern]:
    width, is_y = sample.got.shape[1], sample.name == "y"
    rows = _worst(sample.ratios, width)
    t, got = sample.truth(rows), np.where(sample.judged, sample.got, 0)[rows]
    h, s, one, exact = t.of.h, t.of.s, _real(t, np.ones_like(got)), (t.of.mean, t.of.variance)
    g = weight(t) * (one if is_y else _real(t, t.upstream()))

    def multiple(values: Array, *bases: Array) -> Array:
        return least_squares(values, np.indices(got.shape)[0], list(bases))[1][:, :1]

    def right(values: Array) -> Array:
        return np.asarray(values.sum(1, keepdims=True))

    def moments(of_mean: Total, of_squares: Total, n: Any) -> Moments:
        mean = of_mean(_real(t, t.arrays["x"])) / n * t.groups.centred
        d, shift = h * s, mean - t.of.mean
        squares = of_squares(d * d) - 2 * shift * of_squares(d) + shift**2 * of_squares(one)
        return mean, squares / n

    def ratio(moments: Moments, of_gradient: Total) -> float:
        wrong = sample.truth(rows)
        use(wrong, mean=moments[0], variance=moments[1])
        if not is_y:
            sums = of_gradient(g) * t.groups.centred + wrong.of.h * of_gradient(g * wrong.of.h)
            put(wrong, "dx", (g - sums / t.n) / wrong.of.s)
        return _ratio(sample, got, wrong.expected(sample.name))

    def in_statistics(subject: str, way: Callable[[Total], Moments]) -> Iterator[Pattern]:
        return _search(
            ("miscounted-statistics", subject, "element", " in each group"),
            width,
            lambda total: (way(total)[1] + t.case.eps) * rstd**2 - 1,
            lambda total: min(ratio(way(total), each) for each in (right, total)[: 2 - is_y]),
        )

    if t.case.narrow:
        narrow, x = partial(_in_turn, t), _real(t, t.arrays["x"])
        mean = narrow(x) / t.n * t.groups.centred
        rough = mean, narrow(_real(t, x - mean) ** 2) / t.n
        if min(ratio(rough, right), ratio(rough, narrow), ratio(exact, narrow)) <= 1:
            yield _NARROW
    # The 1/s that the backend used can be read off its output, as can the mean of g · h.
    if is_y:
        rstd = multiple(
            got * t.arrays.get("y_scale", 1) - one * t.arrays.get("bias", 0), g, g * h * s
        )
    else:
        rstd, mean_gh = multiple(got, one, h, g), multiple(g - got * s, one, h)
        yield from _search(
            ("miscounted-gradient", "each sum for dx", "element", " in each group"),
            width,
            lambda total: total(g * h) / t.n - mean_gh,
            partial(ratio, exact),
        )
    every = "each statistic"
    yield from in_statistics(every, lambda total: moments(total, total, t.n))
    yield from in_statistics(every, lambda total: moments(total, total, total(one)))
    if t.groups.centred:
        yield from in_statistics("the mean", lambda total: moments(total, right, t.n))
        yield from in_statistics("the variance", lambda total: moments(right, total, t.n))


def _search(
    words: tuple[str, str, str, str],
    n: int,
    misfit: Callable[[Total], Array],
    ratio: Callable[[Total], float],
) -> Iterator[Pattern]:
    """Rank each of `n` terms, and each round head and tail, by `misfit`, and test the best."""
    kind, subject, noun, within = words
    blocks = [2**power for power in range(n.bit_length())]
    cuts = sorted({at for b in blocks for at in (b, n - b, n // b * b) if 0 < at < n})
    parts = [(0, at) for at in cuts if at > 1] + [(at, n) for at in cuts if at < n - 1]
    starts, ends = np.concatenate([np.arange(n)[:, None] + [0, 1], *([p] for p in parts)]).T

    def each_way(times: int, values: Array) -> Array:
        sums = np.pad(values.cumsum(1), ((0, 0), (1, 0)))
        changed: Array = sums[:, -1:] + (times - 1) * (sums[:, ends] - sums[:, starts])
        return changed

    def one_way(times: int, at: int, values: Array) -> Array:
        counts = np.ones(n)
        counts[starts[at] : ends[at]] = times
        # Not by BLAS, whose threads take milliseconds to meet on a busy machine.
        return np.asarray((values * counts).sum(1, keepdims=True))

    for times, verb in ((0, "leaves out"), (2, "doubles")) if n > 2 else ():
        misses = np.abs(misfit(partial(each_way, times))).sum(0)
        ranked = misses.argsort()
        least, best = min((ratio(partial(one_way, times, at)), at) for at in ranked[:3])
        if least > 1:
            continue
        sentence, part = f"{subject} {verb} %s{within}", range(starts[best], ends[best])
        # Equal terms, as in a broadcast array, do not tell which of them it was.
        if np.isclose(misses, misses[best], rtol=1e-3, atol=0).sum() == 1:
            # Small terms may or may not have gone with the large ones, so parts that overlap count.
            overlap = (starts < part.stop) & (ends > part.start)
            for at in dict.fromkeys([best, *ranked[overlap[ranked]][:_RIVALS]]):
                if ratio(partial(one_way, times, at)) <= 1:
                    yield from naming(kind, sentence, noun, range(starts[at], ends[at]), n)
        yield Pattern(kind, sentence % f"some {noun}s", part=part)


def _in_turn(t: Truth, values: Array) -> Array:
    """Each row's sum, added from first to last in x's dtype."""
    return values.astype(t.case.dtype).cumsum(1)[:, -1:].astype(np.float64)


def _worst(ratios: Array, length: int) -> Array:
    """The rows that are furthest out: enough to tell, and few enough to try many sums on."""
    return np.argsort(-ratios.max(1))[: max(_FEWEST_ROWS, _ENOUGH // length)]


def _real(t: Truth, values: Array) -> Array:
    return values if t.mask is None else np.where(t.mask, values, 0)


def _ratio(sample: Sample, got: Array, expected: Expected) -> float:
    """At most 1 if a prediction is within rounding of the output, and far nearer than the truth."""
    # The output's rounding and the prediction's may add up.
    ratios = np.abs(got - expected.want) / expected.bound / min(2, sample.ratios.max() / CLEAR)
    return float(ratios.max()) if np.isfinite(ratios + expected.bound).all() else np.inf
