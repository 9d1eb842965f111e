"""Kernels that meet every MUST and every SHOULD but one."""

from dataclasses import replace
from itertools import count

import numpy as np

from zoo.call import BATCH, GROUP, INSTANCE, LAYER, RMS
from zoo.honest import Careful
from zoo.kernel import BF16, FULL, misses_should
from zoo.norm import Norm


def next_up(a):
    return np.nextafter(a, np.inf)


@misses_should("formula.constant-group", GROUP)
class InexactConstantGroup(Careful):
    """The mean of several equal values is a plain sum over n, which can miss them."""

    def mean(self, x):
        return Norm.mean(self, x)


@misses_should("mask.one-value", INSTANCE)
class InexactLoneValue(Careful):
    """The mean of a group with one real value among padding is one place off."""

    def mean(self, x):
        mean = super().mean(x)
        lone = (self.count == 1) & (x.shape[1] > 1) & (mean != 0)
        return np.where(lone, next_up(mean), mean)


@misses_should("axes.invalid", LAYER)
class WrapsInvalidAxes(Careful):
    """Axes out of range wrap round, and repeated ones count once."""

    def arguments(self, call):
        axes = tuple(dict.fromkeys(axis % call.x.ndim for axis in call.axes))
        return replace(super().arguments(call), axes=axes)


@misses_should("eps.zero", RMS)
class ZeroEpsMeansDefault(Careful):
    """ε = 0 is taken for "not given" and becomes 1e-5."""

    def eps(self):
        return self.acc(self.call.eps or 1e-5)


@misses_should("eps.negative", BATCH)
class AcceptsNegativeEps(Careful):
    """A negative ε is used without complaint."""

    def arguments(self, call):
        return call


@misses_should("batch.bitwise", RMS, dtypes=FULL)
class RoundsByBatchSize(Careful):
    """The last bits of 1/s depend on the number of rows, as when that chooses the tiling."""

    def rstd(self, var):
        rstd = super().rstd(var)
        places = min(len(var).bit_length(), 5) - 3
        return rstd + places * np.spacing(rstd)


@misses_should("batch.repeatable", BATCH, dtypes=FULL)
class RoundsByChance(Careful):
    """The last bit of 1/s in training changes from call to call, as with atomic additions."""

    calls = count()

    def normalise(self, x, mean, var):
        self.late = self.call.training and next(self.calls) % 2
        return super().normalise(x, mean, var)

    def rstd(self, var):
        return next_up(super().rstd(var)) if self.late else super().rstd(var)


@misses_should("accuracy.tight", RMS, dtypes=FULL)
class DriftingSums(Careful):
    """Sums of n terms drift by n/2 roundings, all the same way."""

    def total(self, a):
        return super().total(a) * (1 + self.count * np.finfo(self.acc).eps / 4)


@misses_should("accuracy.huge", LAYER, dtypes=BF16 + FULL)
class OverflowsAccumulator(Careful):
    """Squares that overflow the accumulator are not rescaled."""

    def normalise(self, x, mean, var):
        return Norm.normalise(self, x, mean, var)
