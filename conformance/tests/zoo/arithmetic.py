"""Ways to sum, round and merge moments, shared by honest and faulty kernels."""

from typing import NamedTuple

import numpy as np


def rounded(a, dtype):
    """What is left of `a` after a stay in a variable of another dtype."""
    return a.astype(dtype).astype(a.dtype)


def truncated(a, dtype):
    """Cast, rounding towards zero."""
    nearest = a.astype(dtype, order="C")
    bits = nearest.view(f"u{nearest.itemsize}")
    bits -= np.abs(nearest.astype(a.dtype)) > np.abs(a)
    return nearest


def sequential_sum(a, dtype=None):
    """Add along axis 1 from first to last, in a running sum of the given dtype."""
    last = np.cumsum(a.astype(dtype or a.dtype), axis=1)[:, -1:]
    return last.astype(a.dtype).sum(axis=1, keepdims=True)  # an empty row has no last sum


def blocks(a, size):
    """Cut each row into at least one block, padding the last with zeros."""
    count = max(-(-a.shape[1] // size), 1)
    padded = np.zeros((len(a), count * size), a.dtype)
    padded[:, : a.shape[1]] = a
    return padded.reshape(len(a), count, size)


def lane_sum(a, lanes, dtype=None):
    """Add every `lanes`-th element in a running sum of its own, then add those sums."""
    lanes = max(min(lanes, a.shape[1]), 1)
    return sequential_sum(blocks(a, lanes), dtype).sum(axis=2)


def lanes_for(width, steps):
    """How many lanes bring a loop over a row down to so many steps."""
    return max(-(-width // steps), 1)


class Moments(NamedTuple):
    """The count, mean and sum of squared deviations of each part (column) of each row."""

    count: np.ndarray
    mean: np.ndarray
    squares: np.ndarray

    @classmethod
    def of_blocks(cls, x, real, size):
        size = max(min(size, x.shape[1]), 1)
        x, real = blocks(x, size), blocks(real, size)
        count = real.sum(axis=2).astype(x.dtype)
        mean = x.sum(axis=2) / np.maximum(count, 1)
        return cls(count, mean, (np.where(real, x - mean[..., None], 0) ** 2).sum(axis=2))

    @classmethod
    def of_lanes(cls, x, real, lanes):
        """Run Welford's update down each lane."""
        x, real = (blocks(a, lanes).swapaxes(0, 1).astype(x.dtype, order="C") for a in (x, real))
        counts = np.cumsum(real, axis=0)
        mean, squares = np.zeros_like(x[0]), np.zeros_like(x[0])
        for value, present, count in zip(x, real, np.maximum(counts, 1), strict=True):
            delta = (value - mean) * present
            mean += delta / count
            squares += delta * (value - mean)
        return cls(counts[-1], mean, squares)

    def parts(self, index):
        return Moments(*(a[:, index] for a in self))

    def merge(self, other):
        count, delta = self.count + other.count, other.mean - self.mean
        share = other.count / np.maximum(count, 1)
        between = delta * delta * (self.count * share)
        return Moments(count, self.mean + delta * share, self.squares + other.squares + between)

    def merged_in_turn(self):
        merged = self.parts([0])
        for part in range(1, self.count.shape[1]):
            merged = merged.merge(self.parts([part]))
        return merged

    def merged_as_tree(self):
        level = self
        while level.count.shape[1] > 1:
            pairs = [blocks(a, 2) for a in level]
            left, right = (Moments(*(a[..., side] for a in pairs)) for side in (0, 1))
            level = left.merge(right)
        return level

    def statistics(self):
        return self.mean, self.squares / np.maximum(self.count, 1)
