"""Faults in the output's dtype, its quantisation, its scale and amax."""

import ml_dtypes
import numpy as np

from zoo.arithmetic import rounded, truncated
from zoo.fused.features import IS_FLOAT8, having
from zoo.fused.kinds import BLOCKS, kind, tail, without_last_rows, without_tail
from zoo.fused.norm import Fused
from zoo.fused.offer import GROUP_WIDE, TENSOR
from zoo.generated.kinds import only
from zoo.kernel import FULL, HALF

E4M3 = having("out_dtype", ("float8_e4m3fn",))
INT8 = having("out_dtype", ("int8",))


@kind("float output")
class OutDtypeIgnored(Fused):
    """y has x's dtype."""

    def stored(self, a):
        return {"y": self.store(a, self.dtype)}

    def delivered(self, y):
        return y


@kind("float output", needs=(having("out_dtype", HALF),))
class OutDtypeTruncated(Fused):
    """A 16-bit y is rounded towards zero."""

    def stored(self, a):
        return {"y": truncated(self.store(a, self.acc), self.output_dtype())}


@kind("float output", needs=only(FULL))
class OutDtypeThroughBfloat16(Fused):
    """y passes through bfloat16."""

    def stored(self, a):
        return super().stored(rounded(a, "bfloat16"))


@kind("given scale", data="saturating")
class NoSaturation(Fused):
    """Values past the limit become NaN or infinite, or wrap round."""

    def saturated(self, a):
        return a

    def cast(self, a, dtype):
        return super().cast(a.astype(np.int64) if dtype == np.int8 else a, dtype)


@kind("given scale", data="saturating")
class SaturatesAboveOnly(NoSaturation):
    """Only positive values saturate."""

    def saturated(self, a):
        return np.minimum(a, self.limit)


@kind("given scale", data="saturating", needs=(IS_FLOAT8,))
class SaturatesEarly(Fused):
    """It saturates at the limit of another format: 240 in place of 448, and 448 of 57344."""

    def saturated(self, a):
        limit = 240 if self.limit == 448 else 448
        return np.clip(a, -limit, limit)


@kind("given scale", name="given-scale-truncates")
@kind("computed scale", name="computed-scale-truncates")
class TruncatesToEightBits(Fused):
    """An 8-bit y is rounded towards zero."""

    def quantised(self, a):
        if self.call.out_dtype == "int8":
            return super().quantised(np.trunc(a))
        return truncated(self.store(a, self.acc), self.output_dtype())


@kind("computed scale", needs=(INT8,))
class RoundsByAddingHalf(Fused):
    """It adds 1/2 and truncates, which is wrong below zero."""

    def quantised(self, a):
        return super().quantised(np.trunc(a + 0.5))


@kind("given scale", data="coarse", needs=(E4M3,))
class FlushesFloat8(Fused):
    """Subnormal float8 values become zero."""

    def quantised(self, a):
        normal = float(ml_dtypes.finfo(self.output_dtype()).smallest_normal)
        return super().quantised(np.where(np.abs(a) < normal, 0, a))


@kind("given scale", needs=(IS_FLOAT8, *only(FULL)))
class RoundsTwice(Fused):
    """A wide value passes through bfloat16 on its way to float8."""

    def quantised(self, a):
        return super().quantised(rounded(a, "bfloat16"))


@kind("given scale")
class MultipliesByScale(Fused):
    """y_scale is taken for its reciprocal."""

    def given_scale(self):
        return 1 / super().given_scale()


@kind("given scale")
class GivenScaleIgnored(Fused):
    """y_scale is taken to be 1."""

    def given_scale(self):
        return np.float32(1)


@kind("given scale", needs=only(FULL))
class GivenScaleNarrowed(Fused):
    """y_scale is loaded as bfloat16."""

    def given_scale(self):
        return rounded(super().given_scale(), "bfloat16")


@kind("computed scale")
class ReturnsReciprocalScale(Fused):
    """It returns the factor by which it multiplied."""

    def returned_scales(self, scales):
        return 1 / scales


@kind("computed scale")
class ScaleRoundedDown(Fused):
    """The scale is rounded down to a power of two, so the largest values clip."""

    def scale_for(self, largest):
        return np.exp2(np.floor(np.log2(super().scale_for(largest))))


@kind("computed scale", needs=(IS_FLOAT8,))
class ScaleForInt8(Fused):
    """The scale is that of int8, which wastes the range of float8."""

    def scale_for(self, largest):
        return super().scale_for(largest * self.limit / 127)


@kind("computed scale", data="tiny", choices={"floor": (1e-3, 1e-4)})
class ScaleFloorTooHigh(Fused):
    """The floor that is meant for the maximum is put on the scale."""

    def scale_for(self, largest):
        return np.maximum(super().scale_for(largest), self.floor)


@kind("computed scale", data="zero group", needs=(IS_FLOAT8,))
class ZeroGroupGivesNan(Fused):
    """The scale has no floor, so zeros are divided by zero."""

    def scale_for(self, largest):
        return largest / self.limit


@kind("computed scale", data="negative peak")
class ScaleWithoutAbs(Fused):
    """The scale comes from the largest value, not the largest magnitude."""

    def scales(self, a):
        return super().scales(np.maximum(a, 0))


@kind("computed scale", data="negative peak", **tail("width"))
class ScaleMissesTail(Fused):
    """The last elements of a group have no say in the scale."""

    def scales(self, a):
        return super().scales(without_tail(a, self.block))


@kind("computed scale")
class ScaleBeforeWeight(Fused):
    """The scale comes from the values before the weight."""

    def scales(self, a):
        return super().scales(self.values().h)


@kind("computed scale", spans=(TENSOR,), choices={"block": (1, 8, 64)})
class ScaleOfFirstRows(Fused):
    """The one scale is that of the first block of groups."""

    def scales(self, a):
        return super().scales(a[: self.block])


@kind("computed scale", spans=(GROUP_WIDE, *BLOCKS))
class ScaleOfPairedGroup(Fused):
    """Every second group is divided by the scale of the one before."""

    def each_element(self, scales, span):
        return super().each_element(scales[np.arange(len(scales)) // 2 * 2], span)


@kind("computed scale", spans=BLOCKS)
class ScalesTransposed(Fused):
    """The scales are stored block by block, not group by group."""

    def returned_scales(self, scales):
        return scales.T.reshape(scales.shape)


@kind("computed scale", spans=BLOCKS)
class ShortBlockTakesLastScale(Fused):
    """A short last block is divided by the scale of the block before."""

    def each_element(self, scales, span):
        whole = max(self.layout.width // span, 1)
        return super().each_element(scales[:, np.arange(scales.shape[1]).clip(max=whole - 1)], span)


@kind("amax, given scale")
class AmaxAfterScaling(Fused):
    """amax is that of the scaled values."""

    def amax(self, a):
        return super().amax(self.scaled(a, self.given_scale()))


@kind("amax, given scale", data="saturating")
class AmaxAfterSaturation(Fused):
    """amax is that of the saturated values, so a scale that is too small is never found out."""

    def amax(self, a):
        return np.minimum(super().amax(a), self.limit * self.given_scale())


@kind("amax", data="negative peak")
class AmaxWithoutAbs(Fused):
    """amax is the largest value, not the largest magnitude."""

    def amax(self, a):
        return super().amax(np.maximum(a, 0))


@kind("amax", data="negative peak", **tail("width"))
class AmaxMissesTail(Fused):
    """The last elements of a group have no say in amax."""

    def amax(self, a):
        return super().amax(without_tail(a, self.block))


@kind("amax", data="last peak", **tail("rows"))
class AmaxMissesLastRows(Fused):
    """The last groups have no say in amax."""

    def amax(self, a):
        return super().amax(without_last_rows(a, self.block))


@kind("amax", data="tiny")
class AmaxStartsAtOne(Fused):
    """The running maximum starts at 1."""

    def amax(self, a):
        return np.maximum(super().amax(a), 1)


@kind("amax, gate")
class AmaxBeforeGate(Fused):
    """amax is taken before the gate."""

    def amax(self, a):
        return super().amax(self.keep(self.values().activated))
