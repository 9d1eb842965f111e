"""Which elements of x share their statistics."""

from dataclasses import dataclass
from math import prod

import numpy as np

from normspec.layers.probe import Probe, Values
from normspec_adapters.arrays.library import Shape


@dataclass(frozen=True)
class Blocks:
    """A tiling of x by groups: each spans `extents` adjacent elements along each axis."""

    shape: Shape
    extents: Shape

    @property
    def n(self) -> int:
        """The size of a group."""
        return prod(self.extents)

    def mean(self, values: Values) -> Values:
        """For each element, the mean of its group."""
        pairs = zip(self.shape, self.extents, strict=True)
        view = values.reshape([each for size, k in pairs for each in (size // k, k)])
        means = view.mean(axis=tuple(range(1, view.ndim, 2)), keepdims=True)
        return np.broadcast_to(means, view.shape).reshape(self.shape)

    def moments(self, x: Values, *, centred: bool) -> tuple[Values, Values]:
        """x − μ and the biased standard deviation, with μ = 0 unless `centred`."""
        deviation = x - self.mean(x) if centred else x
        return deviation, np.sqrt(self.mean(deviation * deviation))

    def standardised(self, x: Values) -> Values:
        """x with mean 0 and variance 1 in each group, if groups have more than one element."""
        return np.divide(*self.moments(x, centred=True)) if self.n > 1 else x


def find_blocks(probe: Probe, x: Values, y: Values, at: Shape) -> Blocks:
    """Find, along each axis, the shortest run around `at` outside which x does not affect y[at]."""

    def suffices(axis: int, extent: int) -> bool:
        index = np.arange(x.shape[axis]).reshape(-1, *[1] * (x.ndim - 1 - axis))
        outside = index // extent != at[axis] // extent
        # Twice, since one change could leave a small group's output the same by chance.
        changes = (np.where(outside, other, x) for other in (3 * x + 8, x / 4 - 8))
        return all(probe(changed)[1][at] == y[at] for changed in changes)

    def extent(axis: int, size: int) -> int:
        divisors = np.flatnonzero(size % np.arange(1, size) == 0) + 1
        return next((k for k in map(int, divisors) if suffices(axis, k)), size)

    return Blocks(x.shape, tuple(extent(axis, size) for axis, size in enumerate(x.shape)))
