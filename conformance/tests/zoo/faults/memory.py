"""Strides ignored, inputs written to, and state kept from one call to the next."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from zoo import conventions
from zoo.call import BATCH, GROUP, INSTANCE, LAYER, RMS
from zoo.kernel import EXTRAS, F32, MASKS, backward_fault, fault
from zoo.norm import Norm
from zoo.storage import addresses, offset, overwrite, read, read_as_contiguous, storage, strides


def misreads(*names, reader=read_as_contiguous):
    """A base class that gets the named arguments through a faulty reader."""

    class Misreads(Norm):
        def arguments(self, call):
            misread = {name: reader(getattr(call, name)) for name in names}
            return super().arguments(replace(call, **misread))

    return Misreads


def with_unit_inner_stride(a):
    return read(a, [*strides(a)[:-1], 1])


def with_one_row_stride(a):
    steps = strides(a)
    for axis in reversed(range(a.ndim - 2)):
        steps[axis] = steps[axis + 1] * a.shape[axis + 1]
    return read(a, steps)


def from_start_of_buffer(a):
    return read(a, strides(a), start=0)


def with_unsigned_strides(a):
    return read(a, np.abs(strides(a)))


def is_broadcast(a):
    return a is not None and 0 in a.strides


def is_dense_channels_last(call):
    return call.x.ndim == 4 and np.moveaxis(call.x, 1, -1).flags.c_contiguous


@fault("memory.strides", LAYER, lacks=EXTRAS)
class ContiguousOnly(misreads("x")):
    """x is read as though it were contiguous."""


@fault("memory.strides", GROUP, when=is_dense_channels_last, lacks=EXTRAS)
class ChannelsLastMemoryMisread(misreads("x")):
    """A rank-4 x stored channels-last passes a test for density and is read as contiguous."""


@fault("memory.strides", RMS)
class InnerStrideIgnored(misreads("x", reader=with_unit_inner_stride)):
    """The last axis of x is taken to have stride 1."""


@fault("memory.strides", RMS, lacks=EXTRAS)
class OneRowStride(misreads("x", reader=with_one_row_stride)):
    """All the leading axes of x are walked with the stride of the last of them."""


@fault("memory.strides", INSTANCE)
class StorageOffsetIgnored(misreads("x", reader=from_start_of_buffer)):
    """x is read from the start of its buffer, not from the start of the view."""


@fault("memory.strides", INSTANCE)
class StridesLoseSign(misreads("x", reader=with_unsigned_strides)):
    """A reversed axis of x is walked forwards."""


@fault("memory.parameter-strides", RMS, lacks=EXTRAS)
class WeightStridesIgnored(misreads("weight")):
    """The weight is read as though it were contiguous."""


@fault("memory.parameter-strides", GROUP)
class BiasStridesIgnored(misreads("bias")):
    """The bias is read as though it were contiguous."""


@fault("memory.parameter-strides", BATCH, lacks=MASKS)
class RunningStridesIgnored(misreads("running_mean", "running_var")):
    """The running statistics are read as though they were contiguous."""


@fault("memory.mask-strides", INSTANCE)
class MaskStridesIgnored(misreads("mask")):
    """The mask is read as though it were contiguous."""


@fault("memory.mask-strides", LAYER, when=lambda c: is_broadcast(c.mask))
class BroadcastMaskMisread(misreads("mask")):
    """A broadcast mask is read as though it were contiguous."""


@backward_fault("memory.gradient-strides", LAYER, lacks=EXTRAS)
class DyStridesIgnored(misreads("dy")):
    """dy is read as though it were contiguous."""


@backward_fault("memory.gradient-strides", GROUP, when=lambda c: is_broadcast(c.dy))
class BroadcastDyMisread(misreads("dy")):
    """A broadcast dy, as from y.sum(), is read as though it were contiguous."""


@backward_fault("memory.gradient-strides", INSTANCE)
class BackwardWeightStridesIgnored(misreads("weight")):
    """The backward pass reads the weight as though it were contiguous."""


@fault("memory.inputs-unchanged", LAYER, dtypes=F32, when=lambda c: c.x.flags.c_contiguous)
class CentresInPlace(Norm):
    """Contiguous float32 x needs no widening, so the mean is subtracted in the caller's array."""

    def output(self, x, mean, var):
        overwrite(self.call.x, self.store(x - mean, self.dtype))
        return super().output(x, mean, var)


@backward_fault("memory.inputs-unchanged", RMS, lacks=EXTRAS, pervasive=True)
class DxOverwritesDy(Norm):
    """dy serves as the workspace for dx."""

    def backward(self):
        gradients = super().backward()
        overwrite(self.call.dy, gradients[0])
        return gradients


@fault("memory.inputs-unchanged", BATCH)
class UndeclaredInPlaceRunning(conventions.InPlaceRunning):
    """The running statistics are updated in place, and that is not declared."""


@fault("memory.surroundings", INSTANCE, when=lambda c: c.x.size % 8, lacks=EXTRAS)
class ZeroesPastTheEnd(Norm):
    """The memory after x is zeroed to fill its last vector of 8."""

    def forward(self):
        x = self.call.x
        end = addresses(x, strides(x), offset(x)).max() + 1
        storage(x)[end : end + -x.size % 8] = 0
        return super().forward()


@lru_cache(maxsize=4)
def workspace(owner, shape, dtype):
    return np.zeros(shape, dtype)


@fault("memory.fresh-output", GROUP)
class ReusesOutputBuffer(Norm):
    """Calls with the same shape and dtype return the same array."""

    def store(self, rows, dtype):
        buffer = workspace(type(self), self.call.x.shape, dtype)
        buffer[...] = super().store(rows, dtype)
        return buffer


@backward_fault("memory.fresh-output", LAYER)
class ReusesDweightBuffer(Norm):
    """Calls with the same weight shape and dtype return the same array as dweight."""

    def backward(self):
        dx, dweight, dbias = super().backward()
        if dweight is None:
            return dx, dweight, dbias
        buffer = workspace(type(self), dweight.shape, dweight.dtype)
        buffer[...] = dweight
        return dx, buffer, dbias


COMPILED_EPS = {}


@fault("eps.value", LAYER, lacks=EXTRAS)
class StaleCompiledEps(Norm):
    """ε is compiled in, but compiled kernels are cached by shape and dtype alone."""

    def eps(self):
        return COMPILED_EPS.setdefault((self.call.x.shape, self.dtype), super().eps())


@fault("affine.elementwise", RMS, when=lambda c: c.weight is not None, lacks=EXTRAS)
class StaleCachedWeight(Norm):
    """The widened weight is cached, and reused until the shape or dtype of x changes."""

    key = cached = None

    def weight(self):
        cls, key = type(self), (self.call.x.shape, self.dtype)
        if key != cls.key:
            cls.key, cls.cached = key, super().weight()
        return cls.cached
