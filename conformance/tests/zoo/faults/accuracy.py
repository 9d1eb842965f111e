"""Arithmetic that cancels, or that overflows float16."""

import numpy as np

from zoo.arithmetic import rounded
from zoo.call import BATCH, GROUP, INSTANCE, LAYER, RMS
from zoo.kernel import EXTRAS, F16, F32, F64, FULL, HALF, backward_fault, fault
from zoo.norm import Norm


@fault("accuracy.offset", GROUP, lacks=EXTRAS)
class CancelsBelowZero(Norm):
    """The variance is E[x²] − E[x]², which can be negative."""

    def variance(self, x, mean):
        return self.average(x * x) - mean * mean


@fault("accuracy.offset", LAYER, dtypes=F16 + FULL)
class Cancels(CancelsBelowZero):
    """The variance is max(E[x²] − E[x]², 0)."""

    def variance(self, x, mean):
        return np.maximum(super().variance(x, mean), 0)


@fault("accuracy.offset", INSTANCE, dtypes=FULL, when=lambda c: c.channels_last)
class CancelsWhenChannelsLast(Cancels):
    """The channels-last kernel uses E[x²] − E[x]²."""


@fault("accuracy.offset", BATCH, dtypes=FULL, when=lambda c: c.x.ndim == 2, lacks=EXTRAS)
class CancelsAtRankTwo(Cancels):
    """The kernel for matrices uses E[x²] − E[x]²."""


@fault(
    "accuracy.offset",
    LAYER,
    dtypes=FULL,
    when=lambda c: c.width >= 64 and c.width % 8 == 0,
    lacks=EXTRAS,
)
class CancelsWhenVectorised(Cancels):
    """The vector kernel, for multiples of 8 from 64, uses E[x²] − E[x]²."""


@fault("accuracy.offset", GROUP, dtypes=F64)
class CancelsInFloat64(Cancels):
    """The float64 kernel trusts its width and uses E[x²] − E[x]²."""


@fault("accuracy.offset", INSTANCE, dtypes=FULL, when=lambda c: c.mask is not None)
class CancelsUnderMask(Cancels):
    """The masked kernel uses E[x²] − E[x]²."""


@fault("accuracy.offset", GROUP, dtypes=F32, when=lambda c: len(c.x) == 1)
class CancelsForOneExample(Cancels):
    """The float32 kernel for a batch of one uses E[x²] − E[x]²."""


@backward_fault("accuracy.gradient", INSTANCE, dtypes=FULL, lacks=EXTRAS)
class CancelsInBackward(Cancels):
    """The backward pass recomputes the variance as E[x²] − E[x]²."""


@fault("accuracy.offset", INSTANCE, dtypes=HALF, lacks=EXTRAS)
class CancelsInHalfMoments(Norm):
    """E[x²] is stored in 16 bits before E[x]² is subtracted."""

    def variance(self, x, mean):
        return np.maximum(rounded(self.average(x * x), self.dtype) - mean * mean, 0)


@fault("accuracy.running", BATCH, dtypes=FULL)
class CancelsInRunningVar(Norm):
    """The running variance alone comes from E[x²] − E[x]²."""

    def running(self, mean, var):
        return super().running(mean, Cancels(self.call).variance(self.load(self.call.x), mean))


@fault("accuracy.offset", LAYER, dtypes=HALF)
class FoldedInHalf(Norm):
    """x·scale and shift are each rounded to 16 bits before they are added."""

    def output(self, x, mean, var):
        scale = self.rstd(var) * self.weight()
        return rounded(x * scale, self.dtype) + rounded(self.bias() - mean * scale, self.dtype)


@fault("accuracy.inference", BATCH, dtypes=HALF, when=lambda c: not c.training)
class InferenceFoldedInHalf(FoldedInHalf):
    """Inference rounds x·scale and shift to 16 bits before they are added."""


def saturated(a):
    """Keep float32's precision but only float16's range, so that overflow is the one fault."""
    return np.where(np.isinf(a.astype(np.float16)), a * np.inf, a)


@fault("accuracy.range", RMS, dtypes=F16, lacks=EXTRAS)
class SquaresInFloat16(Norm):
    """x is squared in float16, which overflows from 256."""

    def square(self, a):
        return rounded(a * a, np.float16)


@backward_fault("accuracy.gradient", RMS, dtypes=F16)
class BackwardSquaresInFloat16(SquaresInFloat16):
    """The backward pass squares x in float16."""


@fault("accuracy.range", LAYER, dtypes=F16, when=lambda c: c.width % 2 == 0, lacks=EXTRAS)
class PairedSquaresInFloat16(SquaresInFloat16):
    """Even widths square their deviations in pairs of float16."""


@fault("accuracy.range", GROUP, dtypes=F16)
class VarianceOverflows(Norm):
    """A variance past float16's range becomes infinite."""

    def variance(self, x, mean):
        return saturated(super().variance(x, mean))


@fault("accuracy.long-sums", INSTANCE, dtypes=F16)
class SumOverflows(Norm):
    """A sum past float16's range becomes infinite before it is divided by n."""

    def total(self, a):
        return saturated(super().total(a))


@fault("accuracy.range", INSTANCE, dtypes=F16)
class DeviationOverflows(Norm):
    """x − mean overflows when large values of both signs meet."""

    def normalise(self, x, mean, var):
        return saturated(x - mean) * self.rstd(var)


@fault("accuracy.range", RMS, dtypes=F16)
class WeightBeforeNormalising(Norm):
    """x·weight is formed first, and overflows float16 although y would fit."""

    def output(self, x, mean, var):
        return saturated(x * self.weight()) * self.rstd(var)


@fault("accuracy.range", RMS, dtypes=F16)
class RstdOverflows(Norm):
    """1/s overflows float16 for tiny rows and a tiny ε."""

    def rstd(self, var):
        return saturated(super().rstd(var))


@fault("accuracy.range", GROUP, dtypes=F64, lacks=EXTRAS)
class VarianceInFloat32Range(Norm):
    """The float64 variance is clamped to the largest float32."""

    def variance(self, x, mean):
        return np.minimum(super().variance(x, mean), np.finfo(np.float32).max)
