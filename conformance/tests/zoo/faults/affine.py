"""Weight and bias applied wrongly, or only when both are there and as narrow as x."""

import numpy as np

from zoo import conventions
from zoo.arithmetic import rounded
from zoo.call import BATCH, GROUP, INSTANCE, LAYER, RMS
from zoo.kernel import EXTRAS, HALF, backward_fault, fault
from zoo.norm import Norm


@fault("affine.elementwise", INSTANCE, lacks=EXTRAS, pervasive=True)
class BiasBeforeWeight(Norm):
    """The bias is added before the weight multiplies."""

    def affine(self, h):
        return (h + self.bias()) * self.weight()


@fault("affine.elementwise", INSTANCE, pervasive=True)
class WeightLosesSign(Norm):
    """The weight is folded under the square root, which loses its sign."""

    def weight(self):
        return np.abs(super().weight())


@fault("affine.elementwise", GROUP, lacks=EXTRAS)
class WeightPerGroup(Norm):
    """Every channel of a group gets the weight of the group's first."""

    def weight(self):
        return np.broadcast_to(super().weight(), self.real.shape)[:, :1]


@fault("affine.elementwise", GROUP)
class BiasFoldedThroughWeight(Norm):
    """y = weight·(h + bias/weight), which is NaN for a zero weight."""

    def affine(self, h):
        return self.weight() * (h + self.bias() / self.weight())


@fault("affine.elementwise", RMS, pervasive=True)
class UndeclaredOnePlus(conventions.OnePlusWeight):
    """The scale is 1 + weight, and that is not declared."""


@fault("affine.optional", LAYER, when=lambda c: c.weight is None)
class BiasNeedsWeight(Norm):
    """Without a weight the bias is skipped too."""

    def affine(self, h):
        return h


@fault("affine.optional", GROUP, when=lambda c: c.bias is None)
class WeightNeedsBias(BiasNeedsWeight):
    """Without a bias the weight is skipped too."""


@fault("affine.optional", BATCH, lacks=EXTRAS)
class InsistsOnWeight(Norm):
    """A weight of None raises AttributeError."""

    def weight(self):
        return self.spread(self.call.weight)


@fault("affine.mixed-dtype", INSTANCE, dtypes=HALF)
class NarrowsParameters(Norm):
    """float32 parameters are first rounded to x's 16 bits."""

    def spread(self, parameter):
        return super().spread(parameter.astype(self.dtype))


@fault("affine.mixed-dtype", BATCH, dtypes=HALF, when=lambda c: not c.training)
class NarrowsStoredStatistics(Norm):
    """Inference first rounds float32 running statistics to x's 16 bits."""

    def statistics(self, x):
        return tuple(rounded(a, self.dtype) for a in super().statistics(x))


@fault("affine.mixed-dtype", LAYER, dtypes=HALF)
class UndeclaredPromotion(conventions.PromotedOutput):
    """y takes the dtype of float32 parameters, and that is not declared."""


@backward_fault("affine.mixed-dtype", RMS, dtypes=HALF, when=lambda c: c.mixed, lacks=EXTRAS)
class DweightInInputDtype(Norm):
    """dweight has x's dtype even when the weight is float32."""

    def cast(self, a, dtype):
        return super().cast(a, self.dtype)
