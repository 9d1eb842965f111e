"""Padding that reaches a count, a sum, an output or a gradient."""

import numpy as np

from zoo import conventions
from zoo.call import BATCH, GROUP, INSTANCE, LAYER, RMS
from zoo.kernel import backward_fault, fault
from zoo.norm import Norm


def masked(call):
    return call.mask is not None


@fault("mask.statistics", LAYER, when=masked)
class CountsPadding(Norm):
    """Sums skip the padding but are divided by the full width."""

    def average(self, a):
        return self.total(a) / a.shape[1]


@fault("mask.statistics", GROUP, when=masked)
class PaddingInVariance(Norm):
    """Padding is zeroed before the mean is subtracted, so each adds mean² to the variance."""

    def variance(self, x, mean):
        return self.average(self.square(x - mean))


@fault("mask.statistics", RMS, when=masked)
class MaskAsLength(Norm):
    """The mask is reduced to a length, as though padding always came last."""

    def variance(self, x, mean):
        leading = np.arange(x.shape[1]) < self.count
        return self.average(np.where(leading, x * x, 0))


@fault("mask.statistics", INSTANCE, when=masked)
class CountSharedByChannels(Norm):
    """Every channel of an example uses the count of its first channel."""

    def average(self, a):
        first = np.repeat(self.count[:: self.call.channels], self.call.channels, axis=0)
        return self.total(a) / np.maximum(first, 1)


@fault("mask.padding", BATCH, when=lambda c: masked(c) and c.training)
class MultipliesByMask(Norm):
    """Padding is multiplied by zero, which leaves NaN and infinity in the sums."""

    def load(self, a):
        return self.widen(a) * self.real

    def variance(self, x, mean):
        return self.average(self.square((x - mean) * self.real))


@fault("mask.output", LAYER, when=masked)
class BiasInPadding(Norm):
    """The mask is applied before the bias, which masked-out outputs then hold."""

    def blank(self, result):
        return np.where(self.real, result, self.bias())


@fault("mask.output", GROUP, when=masked)
class UndeclaredUnspecifiedPadding(conventions.UnspecifiedPadding):
    """Masked-out outputs are normalised instead of zero, and that is not declared."""


@fault("mask.output", BATCH, when=lambda c: not c.training)
class InferenceIgnoresMask(conventions.UnspecifiedPadding):
    """Inference takes no statistics, so it ignores the mask and leaves padding in y."""


@fault("mask.empty-group", INSTANCE, when=masked)
class EmptyGroupGivesNan(Norm):
    """A group with no real element divides 0 by 0."""

    def blank(self, result):
        return self.keep(result) * (self.count / self.count)


@fault("mask.running", BATCH, when=masked)
class CorrectionCountsPadding(Norm):
    """The running variance's factor n/(n − 1) counts the padding."""

    def tracked_variance(self, var):
        return var * (self.layout.width / max(self.layout.width - 1, 1))


@fault("mask.running", BATCH, when=lambda c: masked(c) and c.training and c.width > 0)
class MaskedChannelDecays(Norm):
    """A fully masked channel's running statistics move towards zero."""

    def updated(self):
        return True


@backward_fault("gradient.mask", INSTANCE, when=masked)
class PaddingInDbias(Norm):
    """dbias sums dy over the padding too."""

    def bias_gradient(self, dy):
        return self.gather(self.widen(self.call.dy))


@backward_fault("gradient.mask", LAYER, when=masked)
class PaddingPoisonsDweight(Norm):
    """dweight multiplies raw padding by a zero dy, so a NaN there gets through."""

    def weight_gradient(self, dy, h):
        return super().weight_gradient(dy, np.where(self.real, h, self.widen(self.call.x)))


@backward_fault("gradient.mask", GROUP, when=masked)
class PaddingGetsGradient(Norm):
    """Masked-out dx is not zeroed."""

    def blank(self, result):
        return result


@backward_fault("gradient.mask", RMS, when=masked)
class BackwardCountsPadding(Norm):
    """The backward pass's sums are divided by the full width."""

    def gradient_average(self, a):
        return self.total(a) / a.shape[1]
