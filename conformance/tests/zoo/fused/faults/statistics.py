"""Faults in the statistics that a forward returns, and in a backward's use of what was saved."""

import numpy as np

from zoo.arithmetic import rounded
from zoo.fused.kinds import kind, tail, without_last_rows
from zoo.fused.norm import Fused
from zoo.generated.kinds import BACKWARD, FORWARD, centred, only
from zoo.kernel import F32


class OtherRstd(Fused):
    def returned_statistics(self, mean, var):
        return super().returned_statistics(mean, var) | {"rstd": self.statistic(self.other(var))}


@kind("statistics")
class RstdHoldsDeviation(OtherRstd):
    """rstd holds s."""

    def other(self, var):
        return 1 / self.rstd(var)


@kind("statistics")
class RstdHoldsVariance(OtherRstd):
    """rstd holds the variance."""

    def other(self, var):
        return var


@kind("statistics", data="small")
class RstdLacksEps(OtherRstd):
    """The returned rstd is formed without ε."""

    def other(self, var):
        return 1 / np.sqrt(var)


@kind("statistics", centred(FORWARD))
class RstdUnbiased(OtherRstd):
    """The returned rstd is that of the unbiased variance."""

    def other(self, var):
        return self.rstd(self.tracked_variance(var))


@kind("statistics", centred(FORWARD))
class MeanHoldsTotal(Fused):
    """The mean is stored before it is divided by the count."""

    def returned_statistics(self, mean, var):
        return super().returned_statistics(mean * self.count, var)


@kind("statistics, residual")
class StatisticsOfInput(Fused):
    """The returned statistics are those of x, not of the sum."""

    def returned_statistics(self, mean, var):
        return super().returned_statistics(*self.statistics(self.load(self.call.x)))


@kind("statistics")
class StatisticsTransposed(Fused):
    """The statistics are stored with the first axis of x moving fastest."""

    def statistic(self, a):
        first = len(self.call.x)
        return a.reshape(first, -1).T.ravel() if first and len(a) % first == 0 else a[:, 0]


@kind("statistics", **tail("rows"))
class LastStatisticsUnwritten(Fused):
    """The statistics of the last groups are not stored."""

    def statistic(self, a):
        return super().statistic(without_last_rows(a, self.block))


@kind("statistics", choices={"through": ("float16", "bfloat16")})
class StatisticsNarrowed(Fused):
    """The statistics pass through 16 bits on their way to a wide array."""

    def statistic(self, a):
        return super().statistic(rounded(a, self.through))


@kind("saved statistics", BACKWARD)
class SavedRstdTakenForVariance(Fused):
    """The backward takes the root of rstd + ε."""

    def saved(self, name):
        value = super().saved(name)
        return 1 / np.sqrt(value + self.eps()) if name == "rstd" else value


@kind("saved statistics", BACKWARD, data="small")
class SavedRstdGainsEps(Fused):
    """The backward adds ε a second time."""

    def saved(self, name):
        value = super().saved(name)
        return 1 / np.sqrt(value**-2 + self.eps()) if name == "rstd" else value


@kind("saved statistics", centred(BACKWARD))
class SavedMeanIgnored(Fused):
    """The backward does not subtract the mean."""

    def saved(self, name):
        return super().saved(name) * (name != "mean")


@kind("saved statistics", BACKWARD, choices={"block": (2, 4, 32)})
class SavedForBlock(Fused):
    """Each block of groups uses the statistics of its first."""

    def saved(self, name):
        return super().saved(name)[np.arange(self.layout.groups) // self.block * self.block]


@kind("saved statistics", BACKWARD, needs=only(F32))
class SavedNarrowed(Fused):
    """The backward loads the statistics as bfloat16."""

    def saved(self, name):
        return rounded(super().saved(name), "bfloat16")


@kind("saved sum", BACKWARD)
class SavedSumTakenForResidual(Fused):
    """The backward adds x to the sum."""

    def added(self):
        return super().added() + self.load(self.call.x)


@kind("saved y", BACKWARD)
class SavedOutputKeepsWeight(Fused):
    """The backward does not divide y by the weight."""

    def recovered(self, y):
        return self.keep(y - self.bias())


@kind("saved y, bias", BACKWARD)
class SavedOutputKeepsBias(Fused):
    """The backward does not take the bias off y."""

    def recovered(self, y):
        return self.keep(y / self.weight())
