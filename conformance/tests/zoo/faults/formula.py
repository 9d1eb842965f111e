"""The wrong formula, or results of the wrong shape or dtype."""

import numpy as np

from zoo.call import BATCH, GROUP, INSTANCE, LAYER, RMS
from zoo.kernel import EXTRAS, HALF, fault
from zoo.norm import Norm


@fault("formula.biased-variance", LAYER, lacks=EXTRAS, pervasive=True)
class UnbiasedVariance(Norm):
    """The variance divides by n − 1."""

    def variance(self, x, mean):
        return super().variance(x, mean) * self.count / np.maximum(self.count - 1, 1)


@fault("formula.biased-variance", INSTANCE, when=lambda c: c.x.ndim == 3)
class UnbiasedAtRankThree(UnbiasedVariance):
    """The variance divides by n − 1 when there is one spatial axis."""


@fault("formula.rms-uncentred", RMS, lacks=EXTRAS, pervasive=True)
class RmsSubtractsMean(Norm):
    """RMSNorm subtracts the mean, like LayerNorm."""

    def mean(self, x):
        return self.average(x)


@fault("formula.rms-uncentred", RMS, pervasive=True)
class RmsDividesByStd(Norm):
    """RMSNorm divides by the standard deviation instead of the root mean square."""

    def variance(self, x, mean):
        return super().variance(x, self.average(x))


@fault("formula.definition", RMS, pervasive=True)
class SumOfSquares(Norm):
    """The squares are summed but not divided by n."""

    def average(self, a):
        return self.total(a)


@fault("formula.definition", GROUP)
class ClipsOutliers(Norm):
    """Normalised values are clipped to ±8, a range left over from a quantised kernel."""

    def normalise(self, x, mean, var):
        return np.clip(super().normalise(x, mean, var), -8, 8)


@fault("formula.shift-invariance", INSTANCE, pervasive=True)
class UncentredVariance(Norm):
    """The variance is the mean square of x, with the mean left in."""

    def variance(self, x, mean):
        return self.average(x * x)


@fault("formula.shape-dtype", RMS, dtypes=HALF, lacks=EXTRAS)
class ReturnsFloat32(Norm):
    """16-bit input is widened, and y is never cast back."""

    def output_dtype(self):
        return self.acc


@fault("formula.shape-dtype", LAYER, when=lambda c: c.x.ndim > 3, lacks=EXTRAS)
class ReturnsMatrix(Norm):
    """From rank 4, y comes back with its leading axes flattened."""

    def store(self, rows, dtype):
        return self.cast(rows, dtype)


@fault("formula.shape-dtype", BATCH, dtypes=HALF)
class ReturnsFloat32Statistics(Norm):
    """16-bit running statistics come back as float32."""

    def running(self, mean, var):
        return tuple(a if a is None else a.astype(self.acc) for a in super().running(mean, var))
