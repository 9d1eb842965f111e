"""Faults in the residual, the sum and their gradients."""

from zoo.arithmetic import rounded, truncated
from zoo.fused.features import having
from zoo.fused.kinds import kind, tail, without_last_rows, without_tail
from zoo.fused.norm import Fused
from zoo.generated.kinds import BACKWARD, FUNCTIONS, only
from zoo.kernel import HALF

WIDER = (having("residual dtype", ("wider",)),)


@kind("residual", FUNCTIONS)
class StatisticsWithoutResidual(Fused):
    """The first pass counts x alone."""

    def for_statistics(self, z):
        return self.load(self.call.x)


@kind("residual", FUNCTIONS)
class ResidualDropped(StatisticsWithoutResidual):
    """The sum is stored, but x is normalised."""

    def for_h(self, z):
        return self.load(self.call.x)


@kind("residual")
class ResidualAddedLast(ResidualDropped):
    """The residual is added to the normalised x."""

    def result(self, values):
        return super().result(values) + self.residual()


@kind("residual, in place")
class ResidualAddedAgain(Fused):
    """The second pass adds x to a residual that the first has already updated."""

    def for_h(self, z):
        return z + self.load(self.call.x)


@kind("residual", FUNCTIONS, **tail("width"))
class ResidualLosesTail(Fused):
    """The loop over the last elements does not load the residual."""

    def residual(self):
        return without_tail(super().residual(), self.block)


@kind("residual", needs=WIDER)
class ResidualNarrowed(Fused):
    """A float32 residual is rounded to x's dtype when it is loaded."""

    def residual(self):
        return rounded(super().residual(), self.dtype)


@kind("residual")
class SumStale(Fused):
    """The residual comes back as it was."""

    def stored_sum(self, z):
        return super().stored_sum(self.residual())


@kind("residual", needs=only(HALF))
class SumTruncated(Fused):
    """The sum is rounded towards zero."""

    def stored_sum(self, z):
        return truncated(self.store(z, self.acc), self.call.residual.dtype)


@kind("residual", needs=WIDER)
class SumNarrowed(Fused):
    """A float32 sum passes through x's dtype."""

    def stored_sum(self, z):
        return super().stored_sum(rounded(z, self.dtype))


@kind("residual", needs=WIDER)
class SumInInputDtype(Fused):
    """The sum has x's dtype, whatever the residual's."""

    def stored_sum(self, z):
        return self.store(z, self.dtype)


@kind("residual", **tail("width"))
class SumTailUnwritten(Fused):
    """The last elements of each group of the sum are not stored."""

    def stored_sum(self, z):
        return super().stored_sum(without_tail(z, self.block))


@kind("residual", **tail("rows"))
class SumLastRowsUnwritten(Fused):
    """The last groups of the sum are not stored."""

    def stored_sum(self, z):
        return super().stored_sum(without_last_rows(z, self.block))


@kind("residual, gate before")
class SumGated(Fused):
    """The sum is stored after the gating."""

    def stored_sum(self, z):
        return super().stored_sum(self.gated(z))


@kind("dsum", BACKWARD)
class DsumDropped(Fused):
    """dx lacks dsum."""

    def with_dsum(self, dz):
        return dz


@kind("dsum", BACKWARD)
class DsumThroughNorm(DsumDropped):
    """dsum is added to the gradient that enters the norm."""

    def weighted(self, dy):
        return super().weighted(dy) + self.dsum()


@kind("dsum", BACKWARD)
class DsumTimesRstd(DsumDropped):
    """dsum is added before the multiplication by rstd."""

    def input_gradient(self, dy, h, var):
        return super().input_gradient(dy, h, var) + self.dsum() * self.rstd(var)


@kind("dsum", BACKWARD, **tail("width"))
class DsumLosesTail(Fused):
    """The loop over the last elements does not load dsum."""

    def dsum(self):
        return without_tail(super().dsum(), self.block)


@kind("dsum, gate before", BACKWARD)
class DsumGated(Fused):
    """dsum goes through the gate."""

    def dsum(self):
        return self.gated(super().dsum())


@kind("dsum, dresidual", BACKWARD)
class DresidualLacksDsum(Fused):
    """dresidual is stored before dsum is added."""

    def residual_gradient(self, dx):
        return super().residual_gradient(dx - self.dsum())


@kind("dresidual", BACKWARD)
class DresidualIsDsum(Fused):
    """dresidual lacks the part that comes through the norm."""

    def residual_gradient(self, dx):
        return super().residual_gradient(0 * dx + self.dsum())
