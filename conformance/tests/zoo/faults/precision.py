"""Arithmetic that keeps too few bits: narrow sums and statistics, rough roots, truncation."""

import ml_dtypes
import numpy as np

from zoo.arithmetic import lane_sum, rounded, sequential_sum, truncated
from zoo.call import BATCH, GROUP, INSTANCE, LAYER, RMS
from zoo.kernel import BF16, EXTRAS, F16, F32, F64, HALF, backward_fault, fault
from zoo.norm import Norm


@fault("accuracy.long-sums", LAYER, dtypes=HALF, lacks=EXTRAS)
class HalfSums(Norm):
    """Sums run in x's 16 bits."""

    def total(self, a):
        return sequential_sum(a, self.dtype)


@fault("accuracy.long-sums", RMS, dtypes=BF16, when=lambda c: c.width > 1024, lacks=EXTRAS)
class HalfLaneSums(Norm):
    """Past width 1024, each of 32 lanes keeps its sum in bfloat16."""

    def total(self, a):
        return lane_sum(a, 32, self.dtype)


@backward_fault("accuracy.gradient", LAYER, dtypes=HALF)
class HalfSumsInBackward(Norm):
    """The two sums behind dx run in 16 bits."""

    def gradient_average(self, a):
        return sequential_sum(a, self.dtype) / np.maximum(self.count, 1)


@backward_fault("accuracy.gradient", RMS, dtypes=HALF)
class HalfSumsInDweight(Norm):
    """dweight is accumulated row by row in the weight's 16 bits."""

    def parameter_total(self, terms):
        return sequential_sum(terms, self.call.weight.dtype)


@fault("accuracy.bound", GROUP, dtypes=HALF)
class HalfMean(Norm):
    """The mean is stored in 16 bits."""

    def mean(self, x):
        return rounded(super().mean(x), self.dtype)


@backward_fault("accuracy.gradient", GROUP, dtypes=HALF)
class HalfMeanSavedForBackward(HalfMean):
    """The mean is saved for the backward pass in 16 bits."""


@fault("accuracy.bound", RMS, dtypes=HALF)
class HalfRstd(Norm):
    """1/s is rounded to 16 bits before it multiplies x."""

    def rstd(self, var):
        return rounded(super().rstd(var), self.dtype)


@fault("accuracy.running", BATCH, dtypes=HALF)
class HalfBatchStatisticsInRunning(Norm):
    """Batch statistics pass through 16 bits on their way into float32 running ones."""

    def blend(self, old, batch):
        return super().blend(old, rounded(batch, self.dtype))


@fault("accuracy.bound", INSTANCE, lacks=EXTRAS)
class RoughRsqrt(Norm):
    """The reciprocal square root is a bit trick and one Newton step, good to 0.2%."""

    newton_steps = 1

    def rstd(self, var):
        square = (var + self.eps()).astype(np.float64)
        root = (0x5FE6EB50C7B537A9 - (square.view(np.int64) >> 1)).view(np.float64)
        for _ in range(self.newton_steps):
            root = root * (1.5 - 0.5 * square * root * root)
        return root.astype(self.acc)


@fault("accuracy.bound", RMS, dtypes=F32)
class NearlyGoodRsqrt(RoughRsqrt):
    """The float32 reciprocal square root stops after two Newton steps, good to 5e-6."""

    newton_steps = 2


@fault("accuracy.rounding", LAYER, dtypes=BF16)
class Truncates(Norm):
    """Results are cut to bfloat16 instead of rounded to nearest."""

    def cast(self, a, dtype):
        return truncated(a, dtype)


@fault("accuracy.rounding", RMS, dtypes=BF16, lacks=EXTRAS)
class RmsTruncates(Truncates):
    """RMSNorm's y is cut to bfloat16 instead of rounded to nearest."""


@fault("accuracy.rounding", INSTANCE, dtypes=F16)
class RoundsTowardsZero(Truncates):
    """y is converted to float16 with rounding towards zero."""


@fault("accuracy.rounding", GROUP, dtypes=F16)
class RoundsThroughBfloat16(Norm):
    """float16 results pass through a bfloat16 buffer."""

    def cast(self, a, dtype):
        return super().cast(rounded(a, ml_dtypes.bfloat16), dtype)


@fault("accuracy.bound", LAYER, dtypes=F64)
class Float64InFloat32(Norm):
    """float64 input is computed in float32."""

    def accumulator(self):
        return np.float32


@backward_fault("accuracy.gradient", INSTANCE, dtypes=F64)
class Float64BackwardInFloat32(Float64InFloat32):
    """The float64 backward pass is computed in float32."""


@fault("accuracy.bound", BATCH, dtypes=F64)
class Float32RootInFloat64(Norm):
    """The float64 kernel calls the float32 reciprocal square root."""

    def rstd(self, var):
        return rounded(super().rstd(var), np.float32)
