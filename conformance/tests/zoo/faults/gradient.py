"""Backward passes that differentiate something other than the forward pass."""

import numpy as np

from zoo.call import BATCH, GROUP, INSTANCE, LAYER, RMS
from zoo.kernel import EXTRAS, backward_fault
from zoo.norm import Norm


@backward_fault("gradient.input", INSTANCE, lacks=EXTRAS, pervasive=True)
class MeanIsConstant(Norm):
    """dx leaves out the term that flows through the mean."""

    def through_mean(self, g):
        return 0


@backward_fault("gradient.input", RMS, pervasive=True)
class RmsBackwardSubtractsMean(Norm):
    """RMSNorm's dx has LayerNorm's term for the mean."""

    def through_mean(self, g):
        return self.gradient_average(g)


@backward_fault("gradient.input", GROUP)
class WeightAppliedAfterSums(Norm):
    """The weight multiplies dx at the end, which is right only if a group has one weight."""

    def weighted(self, dy):
        return dy

    def input_gradient(self, dy, h, var):
        return super().input_gradient(dy, h, var) * self.weight()


@backward_fault("gradient.input", LAYER, pervasive=True)
class BackwardDividesByNMinusOne(Norm):
    """The term through the variance is that of the unbiased variance."""

    def through_variance(self, g, h):
        return h * self.total(g * h) / np.maximum(self.count - 1, 1)


@backward_fault("gradient.parameters", LAYER)
class RecoversInputFromOutput(Norm):
    """To save memory h is recovered as y/weight, which is NaN for a zero weight."""

    def normalise(self, x, mean, var):
        y = super().normalise(x, mean, var) * self.weight()
        return y / self.weight()


@backward_fault("gradient.parameters", RMS, lacks=EXTRAS)
class RecoversInputWithGuard(RecoversInputFromOutput):
    """h is recovered as y/weight, and quietly taken for 0 where the weight is 0."""

    def normalise(self, x, mean, var):
        return np.where(self.weight() == 0, 0, super().normalise(x, mean, var))


@backward_fault("gradient.parameters", GROUP, lacks=EXTRAS, pervasive=True)
class DbiasIncludesWeight(Norm):
    """dbias sums dy·weight."""

    def bias_gradient(self, dy):
        return self.gather(self.weighted(dy))


@backward_fault("gradient.parameters", INSTANCE, pervasive=True)
class DweightOfLastExample(Norm):
    """Each example's dweight overwrites the one before instead of adding to it."""

    def weight_gradient(self, dy, h):
        last = np.arange(len(dy))[:, None] >= len(dy) - self.call.channels
        return super().weight_gradient(np.where(last, dy, 0), h)


@backward_fault("gradient.degenerate", LAYER)
class DifferentiatesThroughStd(Norm):
    """The chain rule goes through sqrt(variance), which gives 0/0 for a constant group."""

    def input_gradient(self, dy, h, var):
        std = np.sqrt(var)
        return super().input_gradient(dy, h, var) * (std / std)


@backward_fault("gradient.degenerate", INSTANCE, when=lambda c: c.x.size == 0)
class EmptyBatchLeavesDweightUnset(Norm):
    """An empty batch returns early, with stale memory in dweight and dbias."""

    def parameter_total(self, terms):
        return np.full(len(terms), 0.37, self.acc)


@backward_fault("gradient.inference", BATCH, when=lambda c: not c.training)
class InferenceBackwardAsTraining(Norm):
    """In inference, dx still has the term through the batch mean."""

    def through_mean(self, g):
        return self.gradient_average(g)


@backward_fault("gradient.inference", BATCH, when=lambda c: not c.training, lacks=EXTRAS)
class InferenceDweightFromBatch(Norm):
    """In inference, dweight normalises x by the batch's statistics."""

    def normalise(self, x, mean, var):
        return super().normalise(x, *self.batch_statistics(x))
