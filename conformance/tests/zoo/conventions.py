"""The other side of each convention: honest where it is declared, a fault where it is not."""

import numpy as np

from zoo.call import BATCH, INSTANCE
from zoo.norm import Norm
from zoo.storage import overwrite


class OldMomentum(Norm):
    def momentum(self):
        return 1 - super().momentum()


class BiasedRunningVar(Norm):
    def tracked_variance(self, var):
        return var


class UnspecifiedPadding(Norm):
    """Padding is normalised like anything else, so a NaN there comes out again."""

    def output(self, x, mean, var):
        return super().output(self.widen(self.call.x), mean, var)

    def blank(self, result):
        return result


class OneValueRaises(Norm):
    def batch_statistics(self, x):
        if self.call.operator in (BATCH, INSTANCE) and (self.count == 1).any():
            raise ValueError("expected more than one value a channel")
        return super().batch_statistics(x)


class OnePlusWeight(Norm):
    def weight(self):
        return super().weight() + (self.call.weight is not None)


class PromotedOutput(Norm):
    def output_dtype(self):
        arrays = (self.call.x, self.call.weight, self.call.bias)
        return np.result_type(*(a.dtype for a in arrays if a is not None))


class InPlaceRunning(Norm):
    def running(self, mean, var):
        given = self.call.running_mean, self.call.running_var
        if self.call.training and self.call.running_mean is not None:
            for buffer, new in zip(given, super().running(mean, var), strict=True):
                overwrite(buffer, new)
        return given
