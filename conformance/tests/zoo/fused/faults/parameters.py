"""Faults in RMSNorm's bias, each head's weight, running statistics and the order of rounding."""

import numpy as np

from zoo import conventions
from zoo.arithmetic import truncated
from zoo.call import RMS
from zoo.fused.features import having
from zoo.fused.kinds import kind
from zoo.fused.norm import Fused
from zoo.generated.kinds import BACKWARD, FORWARD, FUNCTIONS, centred, only
from zoo.generated.paths import ABSENT
from zoo.kernel import HALF

RMS_BACKWARD = f"{RMS}_backward"
TRAINING, INFERENCE = (having("mode", (mode,)) for mode in ("training", "inference"))


@kind("bias", (RMS,))
@kind("bias", (RMS,), needs=(having("weight", ABSENT),), name="rms-bias-needs-weight")
class RmsBiasIgnored(Fused):
    """RMSNorm does not add its bias."""

    def bias(self):
        return 0


@kind("bias", (RMS,))
class RmsBiasBeforeWeight(Fused):
    """RMSNorm's bias is multiplied by the weight."""

    def bias(self):
        return super().bias() * self.weight()


@kind("bias", (RMS, RMS_BACKWARD))
class RmsBiasMeansLayerNorm(Fused):
    """With a bias, RMSNorm subtracts the mean."""

    def mean(self, x):
        return self.average(x)


@kind("bias", (RMS_BACKWARD,))
class RmsDbiasUnwritten(Fused):
    """RMSNorm's dbias is left at zero."""

    def bias_gradient(self, dy):
        return 0 * super().bias_gradient(dy)


class WrongHead(Fused):
    def spread(self, parameter):
        rows = super().spread(parameter)
        if self.axes_of(parameter) == self.call.parameter_axes or not rows.size:
            return rows
        return self.chosen(rows, np.arange(len(rows)), len(parameter))


@kind("heads", FUNCTIONS)
class FirstHeadForAll(WrongHead):
    """Every head gets the parameters of the first."""

    def chosen(self, rows, index, heads):
        return rows[0 * index]


@kind("heads", FUNCTIONS)
class HeadByQuotient(WrongHead):
    """A group's head is found by a quotient in place of a remainder."""

    def chosen(self, rows, index, heads):
        return rows[index // (len(rows) // heads)]


@kind("heads")
class HeadsOverrun(WrongHead):
    """The parameters are indexed by the group, and so run out after the first token."""

    def chosen(self, rows, index, heads):
        return rows * (index < heads)[:, None]


@kind("heads", centred(FORWARD), needs=(having("bias"),))
class BiasOfFirstHead(Fused):
    """Only the weight is indexed by the head."""

    def bias(self):
        return super().bias()[:1]


@kind("heads", BACKWARD)
class DweightPoolsHeads(Fused):
    """Each head's dweight holds the sum over all of them."""

    def weight_gradient(self, dy, h):
        each = super().weight_gradient(dy, h)
        return 0 * each + each.sum(axis=0)


@kind("running", data="small", needs=(TRAINING,))
class RunningVarGainsEps(Fused):
    """The variance is recovered from rstd as 1 / rstd² + ε, where ε should be taken off."""

    def tracked_variance(self, var):
        return super().tracked_variance(var + 2 * self.eps())


@kind("running", needs=(TRAINING,))
class InstanceRunningVarBiased(conventions.BiasedRunningVar, Fused):
    """The running variance is biased, and that is not declared."""


@kind("running", needs=(TRAINING,))
class InstanceMomentumReversed(conventions.OldMomentum, Fused):
    """The momentum weights the old value, and that is not declared."""


@kind("running", needs=(TRAINING,))
class RunningVarOfBatch(Fused):
    """The running variance takes in the spread of the examples' means, as BatchNorm's does."""

    def batch_values(self, mean, var):
        centre, within = super().batch_values(mean, var)
        return centre, within + self.pooled(mean * mean) - centre * centre


@kind("running", needs=(TRAINING,))
class RunningOfLastExample(Fused):
    """Each example's update overwrites the one before."""

    def pooled(self, a):
        return self.by_channel(a)[:, -1:].sum(axis=1)


@kind("running", needs=(TRAINING, having("mask")))
class RunningCountsEmptyGroups(Fused):
    """Groups that are wholly masked out count as zeros."""

    def pooled(self, a):
        return self.by_channel(a).sum(axis=1) / max(len(self.call.x), 1)


@kind("running", FUNCTIONS, needs=(INFERENCE,))
class InferenceUsesOwnStatistics(Fused):
    """In inference each group is still normalised by its own statistics."""

    def statistics(self, x):
        return self.batch_statistics(x)


@kind("running", needs=(INFERENCE,))
class InstanceInferenceUpdates(Fused):
    """The running statistics are updated in inference too."""

    def updated(self):
        return self.count > 0

    def batch_values(self, mean, var):
        return super().batch_values(*self.batch_statistics(self.added()))


@kind("before-weight", data="exact", needs=only(HALF))
class RoundsOnlyOnce(Fused):
    """h is not rounded, though that is declared."""

    def before_weight(self, h):
        return h


@kind("before-weight", data="exact", needs=only(HALF))
class TruncatesBeforeWeight(Fused):
    """h is rounded towards zero."""

    def before_weight(self, h):
        return truncated(h, self.dtype).astype(self.acc)


@kind("once", data="exact", needs=only(HALF))
class RoundsTooEarly(Fused):
    """h is rounded before the weight, though only y is declared to be."""

    def before_weight(self, h):
        return h.astype(self.dtype).astype(self.acc)
