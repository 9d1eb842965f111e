"""Faults that lie on one code path, which several sizes or features select together."""

import numpy as np

from zoo.call import BATCH, GROUP, INSTANCE, LAYER, RMS
from zoo.faults.accuracy import Cancels
from zoo.faults.eps import DefaultEpsInBackward, FixedEps
from zoo.faults.gradient import MeanIsConstant
from zoo.faults.memory import ContiguousOnly, DyStridesIgnored, WeightStridesIgnored
from zoo.faults.precision import Truncates
from zoo.faults.size import ChannelTailLosesBias, DweightLosesLastRows, TailSkipped
from zoo.kernel import BF16, EXTRAS, F16, F32, HALF, backward_fault, fault
from zoo.norm import Norm


@backward_fault("affine.optional", LAYER, when=lambda c: c.weight is None and c.width > 1024)
class WideBackwardNeedsWeight(MeanIsConstant):
    """Without a weight, the wide kernel's dx leaves out the term through the mean."""


@fault("accuracy.offset", LAYER, dtypes=F32, when=lambda c: c.weight is None and c.bias is None)
class CancelsWithoutParameters(Cancels):
    """The kernel for no weight and no bias uses E[x²] − E[x]²."""


@fault("eps.value", BATCH, when=lambda c: c.weight is None and not c.training, lacks=EXTRAS)
class BareInferenceFixesEps(FixedEps):
    """Inference without a weight uses ε = 1e-6."""


@backward_fault("accuracy.gradient", LAYER, when=lambda c: c.width > 2048, lacks=EXTRAS)
class WideBackwardFixesEps(DefaultEpsInBackward):
    """The wide backward kernel uses ε = 1e-5."""


@backward_fault("size.gradient", LAYER, when=lambda c: c.groups > 128 and c.width >= 512)
class LargeDweightLosesLastRows(DweightLosesLastRows):
    """With many wide rows, dweight and dbias leave out a last block that is short of 64."""


@fault("size.any", INSTANCE, when=lambda c: c.x.ndim == 5 and c.width > 4096, lacks=EXTRAS)
class VolumeLosesTail(TailSkipped):
    """The kernel for large volumes leaves out what follows the last whole vector of 8."""


@fault("axes.channel", BATCH, dtypes=HALF, when=lambda c: c.channels_last and c.channels > 64)
class ChannelsLastTailLosesBias(ChannelTailLosesBias):
    """The 16-bit kernel for many channels, last, gives its tail of channels no bias."""


@fault("accuracy.offset", GROUP, dtypes=F32, when=lambda c: c.channels_last and c.channels >= 96)
class CancelsForManyChannelsLast(Cancels):
    """The float32 kernel for 96 channels or more, last, uses E[x²] − E[x]²."""


@fault("memory.strides", RMS, dtypes=HALF, when=lambda c: c.x.ndim == 3 and c.width == 128)
class HeadKernelIgnoresStrides(ContiguousOnly):
    """The kernel for attention heads of 128 reads x as though it were contiguous."""


@fault("memory.parameter-strides", RMS, when=lambda c: c.width >= 512 and c.width % 8 == 0)
class VectorKernelIgnoresWeightStrides(WeightStridesIgnored):
    """The vector kernel reads the weight as though it were contiguous."""


@backward_fault("memory.gradient-strides", LAYER, when=lambda c: c.width > 1024, lacks=EXTRAS)
class WideBackwardIgnoresDyStrides(DyStridesIgnored):
    """The wide backward kernel reads dy as though it were contiguous."""


@backward_fault("accuracy.rounding", RMS, dtypes=BF16, lacks=EXTRAS)
class BackwardTruncates(Truncates):
    """Gradients are cut to bfloat16 instead of rounded to nearest."""


@backward_fault("accuracy.gradient", RMS, dtypes=F16, lacks=EXTRAS)
class BackwardProductsOverflow(Norm):
    """dy·weight·x is formed in float16, which overflows under loss scaling."""

    def through_variance(self, g, h):
        overflows = np.isinf((g * self.load(self.call.x)).astype(np.float16))
        return super().through_variance(np.where(overflows, np.inf, g), h)


@fault("size.any", LAYER, dtypes=HALF, when=lambda c: c.groups == 1 and c.width >= 16384)
class SplitRowForgetsBlockMeans(Norm):
    """One long row is split into eight blocks, and the variance between them is left out."""

    def variance(self, x, mean):
        blocks = np.array_split(x, 8, axis=1)
        within = np.hstack([block - block.mean(1, keepdims=True) for block in blocks])
        return self.average(self.square(self.keep(within)))
