"""Correct fused kernels, in every style that the specification admits."""

from collections import namedtuple
from math import e, log2

import numpy as np

from zoo.arithmetic import rounded
from zoo.fused.norm import Fused
from zoo.fused.offer import EIGHT_BITS, FLOAT8, TENSOR, Offer
from zoo.honest import Sequential, Welford
from zoo.kernel import HONEST_FUSED, MASKS, enter

ADD = "residual=None dsum=None"
STAGES = "bias=None scale=None shift=None activation=None gate=None"
STORE = "out_dtype=None y_scale=None out=None"
RUNNING = "running_mean=None running_var=None training momentum"
EVERYTHING = f"{ADD} {STAGES} {STORE} {RUNNING}"
OUTPUTS = "sum mean rstd amax dresidual"


def honest(*words, **options):
    """Enter a style, with all ten functions, named and described by its class."""
    offer = Offer(*words, **options)

    def decorate(cls):
        return enter(HONEST_FUSED, cls, offer.functions(cls), conventions=offer.conventions)

    return decorate


@honest(EVERYTHING, OUTPUTS, conventions={"parameter_shape": "broadcast"})
class UnroundedSum(Fused):
    """Every feature, each optional, with the sum normalised as it is in the accumulator."""


@honest(EVERYTHING.replace("=None", ""), OUTPUTS, "mean rstd")
class RequiredKeywords(Fused, Sequential):
    """Every feature, none of which can be left out, on top of sequential sums."""


@honest(f"{ADD} {STAGES}", "sum mean rstd")
class RoundedOnlyForH(Fused):
    """The first pass adds, counts and stores the sum, and the second reads it back."""

    def for_h(self, z):
        return z if self.call.stream is None else rounded(z, self.call.stream.dtype)


@honest(f"{ADD} {STAGES} out_dtype=None", OUTPUTS)
class RoundedSum(RoundedOnlyForH, Welford):
    """The sum is normalised as it is stored, by Welford's update."""

    def for_statistics(self, z):
        return self.for_h(z)


@honest(EVERYTHING, OUTPUTS)
class Eager(RoundedSum):
    """Each step after the statistics is rounded to x's dtype, where it fits."""

    def batch_statistics(self, x):
        return Fused.batch_statistics(self, x)

    def narrow(self, a):
        narrowed = rounded(a, self.dtype)
        return np.where(np.isinf(narrowed), a, narrowed)

    def scaled(self, a, scale):
        return self.narrow(super().scaled(a, scale))

    def weighted(self, dy):
        return self.narrow(super().weighted(dy))

    def with_dsum(self, dz):
        return super().with_dsum(self.narrow(dz))


@honest(f"{ADD} {STAGES}", "sum mean rstd", "mean rstd", conventions={"gate": "before"})
class EagerGateBefore(Eager):
    """The gate comes before the statistics, and its steps too are rounded to x's dtype."""


@honest(f"{ADD} bias=None gate", "sum rstd dresidual", conventions={"gate": "before"})
class GateBefore(Fused):
    """The gate comes before the statistics, in the accumulator."""


@honest(STAGES)
class FastSigmoid(Fused):
    """The sigmoid is a power of two and a rough division, or for 16-bit x an 11-bit tanh."""

    def sigmoid(self, a):
        if self.dtype.itemsize == 2:
            fraction, exponent = np.frexp(np.tanh(a / 2))
            return 0.5 + 0.5 * np.ldexp(np.trunc(fraction * 2**11) / 2**11, exponent)
        return moved(1 / (1 + np.exp2(a * -log2(e)).astype(np.longdouble)), self.acc, 1)


def moved(exact, dtype, side):
    """A value up to 2 units in the last place from `exact`: further from 0, or nearer if -1."""
    nearest = exact.astype(dtype)
    rough = (exact + 1.5 * side * np.spacing(np.nextafter(nearest, 0))).astype(dtype)
    usual = np.isfinite(rough) & (np.abs(nearest) > np.finfo(dtype).smallest_normal)
    return np.where(usual, rough, nearest)


@honest(EVERYTHING, OUTPUTS)
class RoughHigh(Fused):
    """Divisions and roots are up to 2 units in the last place out, and all enlarge y."""

    side = 1

    def quotient(self, a, b, side):
        return moved(np.asarray(a, np.longdouble) / b, self.acc, side)

    def divide(self, a, b):
        return self.quotient(a, b, self.side)

    def root(self, a):
        return moved(np.sqrt(a.astype(np.longdouble)), self.acc, -self.side)

    def average(self, a):
        return self.quotient(self.total(a), np.maximum(self.count, 1), -self.side)

    def scale_for(self, largest):
        return np.maximum(self.quotient(largest, self.limit, -self.side), 2.0**-18)


@honest(f"{ADD} {STORE}", "sum mean rstd", "mean=None rstd=None")
class RoughLow(RoughHigh):
    """Divisions and roots are up to 2 units in the last place out, and all shrink y."""

    side = -1


@honest("bias=None scale shift")
class FoldedModulation(Fused):
    """The weight and bias take in the scale and shift before they meet h."""

    def result(self, values):
        weight, bias = self.weight() * self.factor(), self.bias() * self.factor() + self.shift()
        return self.blank(values.h * weight + bias)


@honest("residual=None out_dtype y_scale", "sum amax", out_dtypes=EIGHT_BITS)
class ReciprocalScale(Fused):
    """It multiplies by 1 / y_scale, and int8 saturates at -128."""

    def scaled(self, a, scale):
        return a * (1 / scale.astype(self.acc))

    def saturated(self, a):
        return np.clip(a, -self.limit - (self.call.out_dtype == "int8"), self.limit)


@honest("out_dtype", "amax", out_dtypes=EIGHT_BITS, scale_span=TENSOR)
class ScaleForTensor(ReciprocalScale):
    """One scale in all, returned with no axes, which is 1 where every value is 0."""

    def scale_for(self, largest):
        return np.where(largest > 0, np.maximum(largest / self.limit, 1e-12), 1)

    def returned_scales(self, scales):
        return scales.reshape(())


@honest("residual out_dtype", "sum amax", out_dtypes=FLOAT8[:1], amax_span="group", lacks=MASKS)
class Float8Only(RoundedOnlyForH):
    """One scale a group, of at least 1 / (448 · 512). Every other out_dtype is declined."""

    def scale_for(self, largest):
        return np.maximum(largest / self.limit, 1 / (self.limit * 512))


@honest("out_dtype", out_dtypes=("int8",))
class Int8AwayFromZero(Fused):
    """int8 with ties away from zero, and a scale of 0 for a group of zeros."""

    def scale_for(self, largest):
        return np.where(largest > 0, np.maximum(largest / self.limit, 1e-30), 0)

    def scaled(self, a, scale):
        return np.where(scale > 0, a / scale, 0)

    def quantised(self, a):
        return super().quantised(np.trunc(a + np.copysign(0.5, a)))


@honest("gate=None out_dtype", "amax", out_dtypes=EIGHT_BITS, scale_span=128, amax_span=128)
class ScaleForBlock(Fused):
    """One scale for each 128 elements and one for the rest, from a maximum of at least 1e-4."""

    def scale_for(self, largest):
        return np.maximum(largest, 1e-4) / self.limit


@honest("residual=None out_dtype", "sum", out_dtypes=FLOAT8, scale_span=32)
class PowerOfTwoScale(Fused):
    """One scale for each 32 elements, rounded up to a power of two."""

    def scale_for(self, largest):
        return np.exp2(np.ceil(np.log2(np.maximum(largest, 1e-10) / self.limit)))


@honest(
    "residual dsum=None gate=None",
    "sum dresidual",
    conventions={"overwrites": "x,residual,gate,dy,dsum"},
)
class InPlaceThroughout(Fused):
    """Every result that has the shape of x is left in an input."""


@honest("residual dsum", "sum rstd", "sum rstd", conventions={"overwrites": "x,residual,dy"})
class InPlace(RoundedOnlyForH):
    """y is left in x, the sum in the residual, and dx in dy."""


@honest("out")
class OutOnly(Fused):
    """y is written to `out` and not returned."""

    def forward(self):
        outputs = super().forward()
        return outputs | {"y": None} if len(outputs) > 1 else None


@honest(f"{ADD} {STAGES} out_dtype=None", "sum", conventions={"rounding": "once"})
class RoundsOnce(RoundedSum):
    """It declares that nothing is rounded to 16 bits but the sum and y."""


@honest(f"{ADD} bias=None", "sum", conventions={"rounding": "before-weight"})
class RoundsBeforeWeight(Fused):
    """It declares that h is rounded to x's dtype, and then rounds only y."""


@honest(f"{ADD} {STAGES} out_dtype=None", "sum", conventions={"rounding": "before-weight"})
class EagerBeforeWeight(Eager):
    """It declares that h is rounded to x's dtype, and rounds every later step too."""


@honest(returns="mean rstd", saves="mean rstd", lacks=MASKS)
class FromStatistics(Fused):
    """The backward takes the mean and rstd, which come as columns in a named tuple."""

    def statistic(self, a):
        return a

    def forward(self):
        outputs = super().forward()
        return namedtuple("Outputs", outputs)(**outputs)


@honest(f"{ADD} {STAGES}", "sum mean rstd dresidual", "sum mean rstd")
class FromSum(Fused):
    """The backward takes the rounded sum, with the statistics of the unrounded one."""


@honest(f"{ADD} bias=None", "sum rstd", "y rstd")
class FromOutput(Fused):
    """The backward recovers h from y."""
