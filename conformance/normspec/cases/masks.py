"""Patterns of masks."""

import numpy as np

from normspec.cases.case import Case
from normspec.cases.matrix import Array, Matrix


def mask_values(rng: np.random.Generator, case: Case, matrix: Matrix) -> Array:
    """A mask of x's shape."""
    if case.mask in ("all", "nothing") or case.size == 0:
        return np.full(case.shape, case.mask == "all")
    if case.mask in ("lengths", "leading"):
        return _by_length(rng, case)
    count, width = matrix.shape
    if case.mask == "one":
        # BatchNorm's channels share the position, as some frameworks require.
        position = rng.integers(0, width, (1 if case.operator.pools_batch else count, 1))
        return matrix.to_array(np.broadcast_to(np.arange(width) == position, matrix.shape))
    real = rng.random(matrix.shape) < 0.7
    real[np.arange(count), rng.integers(0, width, count)] = True
    if case.mask == "empty-group":
        real[min(1, count - 1) :: 3] = False
    return matrix.to_array(real)


def _by_length(rng: np.random.Generator, case: Case) -> Array:
    """Sequences of varying length, padded at their end or start, alike in all channels."""
    rank = len(case.shape)
    if case.over_axes:
        channel, along = None, max(axis % rank for axis in case.axes)
    else:
        channel = case.channel_axis % rank
        others = [axis for axis in range(not case.operator.pools_batch, rank) if axis != channel]
        along = max(others, default=channel)
    full = case.shape[along]
    varying = [1 if axis in (along, channel) else size for axis, size in enumerate(case.shape)]
    lengths = rng.integers(min(2, full), full + 1, varying)
    lengths.flat[0] = (full + 1) // 2
    position = np.arange(full).reshape([-1 if axis == along else 1 for axis in range(rank)])
    real = position < lengths if case.mask == "lengths" else position >= full - lengths
    return np.broadcast_to(real, case.shape)
