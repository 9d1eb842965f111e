"""ε in the wrong place, of the wrong size, or too narrow."""

import numpy as np

from zoo.arithmetic import rounded
from zoo.call import BATCH, GROUP, INSTANCE, LAYER, RMS
from zoo.kernel import BF16, EXTRAS, F16, backward_fault, fault
from zoo.norm import Norm


@fault("eps.inside-sqrt", LAYER, lacks=EXTRAS)
class EpsOutsideRoot(Norm):
    """ε is added to the standard deviation."""

    def rstd(self, var):
        return 1 / (np.sqrt(var) + self.eps())


@fault("eps.inside-sqrt", RMS, backward=True, dtypes=BF16)
class EpsOutsideRootInBfloat16(EpsOutsideRoot):
    """The bfloat16 kernels add ε to the root mean square."""


@fault("eps.inside-sqrt", BATCH, when=lambda c: not c.training)
class EpsOutsideRootInInference(EpsOutsideRoot):
    """Inference adds ε to the standard deviation."""


@fault("eps.value", RMS)
class FixedEps(Norm):
    """ε is fixed at 1e-6."""

    def eps(self):
        return self.acc(1e-6)


@backward_fault("eps.value", GROUP)
class DefaultEpsInBackward(Norm):
    """The backward pass uses ε = 1e-5, whatever it is given."""

    def eps(self):
        return self.acc(1e-5)


@fault("eps.value", INSTANCE)
class EpsAddedTwice(Norm):
    """ε is added to the variance and again under the root."""

    def eps(self):
        return 2 * super().eps()


@fault("eps.value", INSTANCE, lacks=EXTRAS)
class EpsAsFloor(Norm):
    """The variance is raised to at least ε, instead of having ε added."""

    def rstd(self, var):
        return 1 / np.sqrt(np.maximum(var, self.eps()))


@fault("eps.value", RMS)
class EpsAddedToSum(Norm):
    """ε is added to the sum of squares, before the division by n."""

    def eps(self):
        return super().eps() / np.maximum(self.count, 1)


@fault("eps.value", GROUP)
class EpsHasMinimum(Norm):
    """An ε below 1e-7 is silently raised to that."""

    def eps(self):
        return np.maximum(super().eps(), 1e-7)


@fault("eps.precision", LAYER, dtypes=F16)
class EpsInFloat16(Norm):
    """ε is cast to float16 with x, so that 1e-12 becomes 0."""

    def eps(self):
        return rounded(super().eps(), self.dtype)


@fault("eps.precision", GROUP, dtypes=BF16, lacks=EXTRAS)
class EpsInBfloat16(EpsInFloat16):
    """ε is cast to bfloat16 with x, and keeps 8 bits."""
