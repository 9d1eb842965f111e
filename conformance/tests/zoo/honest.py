"""Correct kernels, in every style of arithmetic that the specification admits."""

import numpy as np

from zoo import conventions
from zoo.arithmetic import Moments, blocks, lane_sum, lanes_for, rounded, sequential_sum
from zoo.call import BATCH
from zoo.kernel import honest
from zoo.norm import Norm


@honest()
class Pairwise(Norm):
    """Two passes with pairwise sums, rounded once at the end."""


@honest()
class Sequential(Norm):
    """Every sum runs from first to last."""

    def total(self, a):
        return sequential_sum(a)


@honest()
class Reversed(Norm):
    """Every sum runs from last to first, and is multiplied by 1/n."""

    def total(self, a):
        return sequential_sum(a[:, ::-1])

    def average(self, a):
        return self.total(a) * (1 / np.maximum(self.count, 1))


@honest()
class Lanes(Norm):
    """Sums run down 32 lanes, and deviations are divided by the square root."""

    def total(self, a):
        return lane_sum(a, 32)

    def normalise(self, x, mean, var):
        return (x - mean) / np.sqrt(var + self.eps())


@honest()
class Kahan(Norm):
    """Compensated sums, in lanes for long rows."""

    def total(self, a):
        total = lost = 0
        for terms in blocks(a, lanes_for(a.shape[1], 32)).swapaxes(0, 1):
            step = terms - lost
            total, lost = total + step, (total + step) - total - step
        return super().total(total)


@honest()
class DoubleAccumulator(Norm):
    """Everything is computed in float64."""

    def accumulator(self):
        return np.float64


@honest()
class Welford(Norm):
    """Welford's update: element by element up to width 2048, in merged lanes beyond."""

    def moments(self, x):
        width = x.shape[1]
        lanes = 1 if width <= 2048 else lanes_for(width, 512)
        return Moments.of_lanes(x, self.real, lanes).merged_as_tree()

    def batch_statistics(self, x):
        return self.moments(x).statistics() if self.centred else super().batch_statistics(x)


@honest()
class MergedBlocks(Welford):
    """Two passes in each block, and the blocks' moments merged one after another."""

    def moments(self, x):
        return Moments.of_blocks(x, self.real, max(7, x.shape[1] // 64)).merged_in_turn()


@honest()
class CorrectedTwoPass(Norm):
    """The second pass also sums the deviations, to correct the variance."""

    def variance(self, x, mean):
        drift = self.average(self.keep(x - mean)) if self.centred else 0
        return np.maximum(super().variance(x, mean) - drift * drift, 0)


@honest()
class Careful(Norm):
    """A refined mean, and squares rescaled where they overflow: it meets every SHOULD too."""

    def average(self, a):
        return self.total(a / np.maximum(self.count, 1))

    def mean(self, x):
        first = super().mean(x)
        return first + super().mean(self.keep(x - first))

    def normalise(self, x, mean, var):
        h = super().normalise(x, mean, var)
        if not (self.call.training and np.isinf(var).any()):
            return h
        deviation = self.keep(x - mean)
        peak = np.abs(deviation).max(axis=1, keepdims=True)
        scaled = deviation / peak
        root = np.sqrt(self.average(scaled * scaled) + self.eps() / peak / peak)
        return np.where(np.isinf(var), scaled / root, h)


@honest()
class HardwareRsqrt(Norm):
    """The reciprocal square root is off by up to 2 units in the last place."""

    def rstd(self, var):
        exact = 1 / np.sqrt((var + self.eps()).astype(np.longdouble))
        nearest = exact.astype(self.acc)
        side = np.where(nearest.view(f"u{nearest.itemsize}") % 2, 1, -1)
        moved = (exact + 1.5 * side * np.spacing(nearest)).astype(self.acc)
        return np.where(np.isfinite(nearest), moved, nearest)


@honest()
class Folded(Norm):
    """x·scale + shift in training and inference, and a backward of the form a·dy + b·x + c."""

    def output(self, x, mean, var):
        scale = self.rstd(var) * self.weight()
        return x * scale + (self.bias() - mean * scale)

    def normalise(self, x, mean, var):
        self.x, self.mu = x, mean
        return x * self.rstd(var) - mean * self.rstd(var)

    def input_gradient(self, dy, h, var):
        g, rstd = self.weighted(dy), self.rstd(var)
        if not self.call.training:
            return g * rstd
        mean_g = self.through_mean(g)
        slope = (mean_g * self.mu - self.average(g * self.x)) * rstd * rstd * rstd
        return rstd * g + slope * self.x + (-slope * self.mu - mean_g * rstd)


@honest()
class FoldedSequential(Folded, Sequential):
    """The folded forms on top of sequential sums."""


@honest()
class RoundsBeforeAffine(Norm):
    """h, h·weight and dy·weight are each rounded to x's dtype, where they fit it."""

    def narrow(self, a):
        narrowed = rounded(a, self.dtype)
        return np.where(np.isinf(narrowed), a, narrowed)

    def normalise(self, x, mean, var):
        return self.narrow(super().normalise(x, mean, var))

    def affine(self, h):
        return self.narrow(h * self.weight()) + self.bias()

    def weighted(self, dy):
        return self.narrow(super().weighted(dy))


@honest()
class SingleScalars(Norm):
    """ε and momentum are held as float32, and the running update is old + m·(batch − old)."""

    def eps(self):
        return self.acc(np.float32(self.call.eps))

    def blend(self, old, batch):
        return old + np.float32(self.call.momentum) * (batch - old)


@honest()
class FlushesSubnormals(Norm):
    """Squares, averages and results that are subnormal in the accumulator become zero."""

    def flush(self, a):
        return np.where(np.abs(a) < np.finfo(self.acc).smallest_normal, 0, a)

    def square(self, a):
        return self.flush(a * a)

    def average(self, a):
        return self.flush(super().average(a))

    def normalise(self, x, mean, var):
        return self.flush(super().normalise(x, mean, var))

    def blend(self, old, batch):
        return self.flush(super().blend(old, batch))

    def store(self, rows, dtype):
        return super().store(self.flush(rows), dtype)


@honest()
class StridedOutputs(Norm):
    """Every result is a column-major view of every other element of a larger array."""

    def cast(self, a, dtype):
        view = np.zeros((2, *a.shape), dtype, order="F")[1]
        view[...] = a.astype(dtype)
        return view


@honest(momentum="old", running_var="biased", masked_output="unspecified", output_dtype="promoted")
class FlaxConventions(
    conventions.OldMomentum,
    conventions.BiasedRunningVar,
    conventions.UnspecifiedPadding,
    conventions.PromotedOutput,
):
    """Momentum on the old value, biased running variance, padding normalised, y promoted."""


@honest(one_value="raise", running_update="in-place")
class TorchConventions(conventions.OneValueRaises, conventions.InPlaceRunning):
    """One value a channel raises; running statistics change in place and y comes back alone."""

    def forward(self):
        result = super().forward()
        return result[0] if self.call.operator == BATCH else result


@honest(weight="one-plus")
class GemmaConventions(conventions.OnePlusWeight):
    """The scale is 1 + weight."""
