"""The one definition behind all five operators, and its derivative.

Arrays here are already widened and in the view of their `Groups`; `xp` is their namespace.
"""

from math import prod
from typing import Any, NamedTuple

from normspec_reference.groups import Groups

type Array = Any


class Standardised(NamedTuple):
    """h = (x − μ) / s, zero where masked out, with each group's μ, σ² and s = sqrt(σ² + ε)."""

    h: Array
    mean: Array
    variance: Array
    s: Array


def real(xp: Any, values: Array, mask: Array | None) -> Array:
    """Zero what is masked out: by selecting, because 0 · NaN is NaN."""
    return values if mask is None else xp.where(mask, values, xp.zeros_like(values))


def count(xp: Any, groups: Groups, mask: Array | None, dtype: Any) -> Array | int:
    """The number of real elements in each group."""
    if mask is None:
        return prod(groups.shape[axis] for axis in groups.axes)
    return xp.astype(xp.count_nonzero(mask, axis=groups.axes, keepdims=True), dtype)


def group_mean(xp: Any, values: Array, groups: Groups, n: Array | int) -> Array:
    """The mean of groups of n real values, whose padding is zero. An empty group's is 0."""
    return xp.sum(values, axis=groups.axes, keepdims=True) / (n + _is_zero(xp, n))


def standardise(
    xp: Any,
    x: Array,
    groups: Groups,
    eps: float,
    mask: Array | None,
    running: tuple[Array, Array] | None = None,
) -> Standardised:
    """Standardise each group by its own statistics, or by `running` in inference."""
    x = real(xp, x, mask)
    if running is not None:
        mean, variance = running
        deviation = real(xp, x - mean, mask)
    else:
        n = count(xp, groups, mask, x.dtype)
        mean = group_mean(xp, x, groups, n) if groups.centred else 0.0
        deviation = real(xp, x - mean, mask) if groups.centred else x
        variance = group_mean(xp, deviation * deviation, groups, n)
    s = xp.sqrt(variance + eps)
    return Standardised(real(xp, deviation / s, mask), mean, variance, s)


def affine(xp: Any, h: Array, weight: Array | None, bias: Array | None, mask: Array) -> Array:
    """y = weight · h + bias, and zero where masked out."""
    y = h if weight is None else h * weight
    return real(xp, y if bias is None else y + bias, mask)


def unbiased(xp: Any, variance: Array, n: Array | int) -> Array:
    """σ² · n / (n − 1), which counts as 0 for one value."""
    return variance * (n / (n - 1 + _is_zero(xp, n - 1)))


def blend(xp: Any, old: Array, batch: Array, momentum: float, n: Array | int) -> Array:
    """Move a running statistic towards the batch's, unless the group was empty."""
    new = (1 - momentum) * old + momentum * batch
    return (new if n else old) if isinstance(n, int) else xp.where(n > 0, new, old)


def over_examples(
    xp: Any, values: Array, groups: Groups, n: Array | int, copies: Array | int = 1
) -> tuple[Array, Array | int]:
    """The mean of a statistic over a channel's groups that are not empty, and their number.

    A channel is one group, except in InstanceNorm. Each group counts `copies` times.
    """
    if 0 in groups.axes or 0 in groups.parameter_axes:
        return values, n
    counted = (xp.zeros_like(values) + 1 - _is_zero(xp, n)) * copies
    number = xp.sum(counted, axis=0, keepdims=True)
    total = xp.sum(real(xp, values * counted, counted > 0), axis=0, keepdims=True)
    return total / (number + _is_zero(xp, number)), number


def update_running(
    xp: Any,
    running: tuple[Array, Array],
    batch: tuple[Array, Array],
    groups: Groups,
    mask: Array | None,
    momentum: float,
) -> tuple[Array, Array]:
    """The new running mean and variance, from each group's μ and σ²."""
    n = count(xp, groups, mask, running[0].dtype)
    mean, filled = over_examples(xp, batch[0], groups, n)
    var, _ = over_examples(xp, unbiased(xp, batch[1], n), groups, n)
    mean = blend(xp, running[0], mean, momentum, filled)
    return mean, blend(xp, running[1], var, momentum, filled)


def input_gradient(
    xp: Any, g: Array, of: Standardised, groups: Groups, mask: Array | None, *, training: bool
) -> Array:
    """dx = (g − mean(g) − h · mean(g · h)) / s, for g = weight · dy with zero padding.

    In inference the statistics are constants, which leaves dx = g / s.
    """
    if training:
        n = count(xp, groups, mask, g.dtype)
        through_variance = of.h * group_mean(xp, g * of.h, groups, n)
        g = (g - group_mean(xp, g, groups, n) if groups.centred else g) - through_variance
    return real(xp, g / of.s, mask)


def _is_zero(xp: Any, n: Array | int) -> Array | int:
    return int(n == 0) if isinstance(n, int) else xp.astype(n == 0, n.dtype)
