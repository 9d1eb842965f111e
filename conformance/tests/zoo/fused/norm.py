"""One correct fused kernel: the stages round Norm, in steps that can be overridden singly."""

from math import pi, sqrt
from typing import NamedTuple

import numpy as np
import scipy

from zoo.arithmetic import blocks
from zoo.call import GROUP, INSTANCE, Grouping
from zoo.fused.offer import GROUP_WIDE, TENSOR
from zoo.norm import Norm

LIMITS = {"float8_e4m3fn": 448, "float8_e5m2": 57344, "int8": 127}
CUBIC, STEEPNESS = 0.044715, sqrt(8 / pi)
"""gelu_tanh(a) is a · sigmoid(STEEPNESS · (a + CUBIC · a³))."""


class Values(NamedTuple):
    """What the forward computes on the way, with one group in each row."""

    z: np.ndarray
    mean: np.ndarray
    var: np.ndarray
    h: np.ndarray
    affine: np.ndarray
    modulated: np.ndarray
    activated: np.ndarray


class Fused(Norm):
    """It normalises the unrounded sum, and rounds nothing but its outputs."""

    def __init__(self, call):
        super().__init__(call)
        self.offer = call.offer
        before = self.offer.declares("gate", "before")
        self.gates_before = call.gate is not None and before
        self.gates_after = call.gate is not None and not before
        self.limit = LIMITS.get(call.out_dtype)

    def arguments(self, call):
        if call.out_dtype not in (None, *call.offer.out_dtypes):
            # Imported here, since stand-alone scripts load the zoo without normspec.
            from normspec import Unsupported

            raise Unsupported(f"no {call.out_dtype} output")
        return super().arguments(call)

    def grouping(self):
        """A group's elements keep the order that they have in x, in which blocks are cut."""
        call, grouping = self.call, super().grouping()
        if call.operator != GROUP:
            return grouping
        (axis,), shape = call.parameter_axes, call.x.shape
        split = (
            *shape[:axis],
            call.num_groups,
            call.channels // call.num_groups,
            *shape[axis + 1 :],
        )
        return Grouping.by(split, (0, axis))

    def axes_of(self, parameter):
        return self.call.axes_of(parameter)

    def narrow(self, a):
        """What is left of a value between two steps."""
        return a

    def divide(self, a, b):
        return a / b

    # Add

    def added(self):
        call = self.call
        if call.sum is not None:
            return self.load(call.sum)
        x = self.load(call.x)
        return x if call.residual is None else x + self.residual()

    def residual(self):
        return self.load(self.call.residual)

    def stored_sum(self, z):
        return self.store(z, self.call.residual.dtype)

    def for_statistics(self, z):
        return z

    def for_h(self, z):
        return z

    # Normalise

    def stored_statistics(self):
        stored = super().stored_statistics()
        examples = len(self.call.x) if self.call.operator == INSTANCE else 1
        return tuple(np.tile(a, (examples, 1)) for a in stored)

    def saved(self, name):
        return getattr(self.call, name).astype(self.acc).reshape(self.layout.groups, 1)

    def mean(self, x):
        return super().mean(x) if self.call.mean is None else self.saved("mean")

    def rstd(self, var):
        if self.call.rstd is not None and self.call.training:
            return self.saved("rstd")
        return self.divide(1, self.root(var + self.eps()))

    def root(self, a):
        return np.sqrt(a)

    def recovered(self, y):
        """h, from the forward's output."""
        return self.keep(self.divide(y - self.bias(), self.weight()))

    def statistic(self, a):
        return a[:, 0]

    def returned_statistics(self, mean, var):
        return {"mean": self.statistic(mean), "rstd": self.statistic(self.rstd(var))}

    def before_weight(self, h):
        if self.offer.declares("rounding", "before-weight"):
            return h.astype(self.dtype).astype(self.acc)
        return self.narrow(h)

    def affine(self, h):
        return self.narrow(self.narrow(self.before_weight(h) * self.weight()) + self.bias())

    # Modulate

    def broadcast(self, a):
        return self.acc(0) if a is None else self.load(np.broadcast_to(a, self.call.x.shape))

    def factor(self):
        return self.narrow(1 + self.broadcast(self.call.scale))

    def shift(self):
        return self.broadcast(self.call.shift)

    def modulate(self, a):
        return self.narrow(self.narrow(a * self.factor()) + self.shift())

    # Activate and gate

    def sigmoid(self, a):
        return self.divide(1, 1 + np.exp(-a))

    def activation(self):
        return self.call.activation

    def share(self, name, a):
        """Every activation is a times a share between 0 and 1."""
        match name:
            case "relu":
                return (a > 0).astype(a.dtype)
            case "silu":
                return self.sigmoid(a)
            case "gelu":
                return scipy.special.ndtr(a)
        return self.sigmoid(STEEPNESS * (a + CUBIC * a * a * a))

    def apply(self, name, a):
        return a if name is None else self.narrow(a * self.narrow(self.share(name, a)))

    def activate(self, a):
        return self.apply(self.activation(), a)

    def opening(self):
        return self.apply("silu", self.load(self.call.gate))

    def gated(self, a):
        return self.narrow(a * self.opening())

    # The pipeline

    def normalised(self, z):
        counted, scaled = self.for_statistics(z), self.for_h(z)
        if self.gates_before:
            counted, scaled = self.gated(counted), self.gated(scaled)
        mean, var = self.statistics(counted)
        if self.call.y is not None:
            return mean, var, self.recovered(self.load(self.call.y))
        return mean, var, self.keep(self.normalise(scaled, mean, var))

    def values(self):
        z = self.added()
        mean, var, h = self.normalised(z)
        affine = self.affine(h)
        modulated = self.modulate(affine)
        return Values(z, mean, var, h, affine, modulated, self.activate(modulated))

    def result(self, values):
        return self.blank(self.gated(values.activated) if self.gates_after else values.activated)

    # Store

    def largest(self, a, span):
        """The largest magnitude in each span: a matrix with a row for each group, or just one."""
        if span == TENSOR:
            return np.abs(a).max(keepdims=True, initial=0)
        if span == GROUP_WIDE:
            return np.abs(a).max(axis=1, keepdims=True, initial=0)
        return np.abs(blocks(a, span)).max(axis=2)

    def scale_for(self, largest):
        return np.maximum(self.divide(largest, self.limit), 2.0**-18)

    def scales(self, a):
        return self.scale_for(self.largest(a, self.offer.scale_span)).astype(np.float32)

    def each_element(self, scales, span):
        if span in (TENSOR, GROUP_WIDE):
            return scales
        return np.repeat(scales, span, axis=1)[:, : self.layout.width]

    def returned_scales(self, scales):
        return scales

    def given_scale(self):
        return self.call.y_scale

    def scaled(self, a, scale):
        return self.divide(a, scale.astype(self.acc))

    def saturated(self, a):
        return np.clip(a, -self.limit, self.limit)

    def quantised(self, a):
        a = self.keep(a)  # a scale that is not finite must not reach the padding
        return self.store(np.rint(a) if self.call.out_dtype == "int8" else a, self.output_dtype())

    def output_dtype(self):
        return np.dtype(self.call.out_dtype or self.dtype)

    def stored(self, a):
        """y, and its scale if that is computed."""
        if not self.limit:
            return {"y": self.store(a, self.output_dtype())}
        if self.call.y_scale is not None:
            return {"y": self.quantised(self.saturated(self.scaled(a, self.given_scale())))}
        scales = self.scales(a)
        scaled = self.scaled(a, self.each_element(scales, self.offer.scale_span))
        y = self.quantised(self.saturated(scaled))
        return {"y": y, "y_scale": self.returned_scales(scales)}

    def amax(self, a):
        return self.largest(a, self.offer.amax_span)

    def write(self, buffer, values):
        buffer[...] = values
        return buffer

    def in_place(self, name, values):
        """Leave a result in an input, if that is declared and the input can hold it."""
        buffer = getattr(self.call, name)
        fits = buffer is not None and buffer.dtype == values.dtype
        if fits and self.offer.declares("overwrites", name):
            return self.write(buffer, values)
        return values

    def delivered(self, y):
        return self.in_place("x", y) if self.call.out is None else self.write(self.call.out, y)

    def forward(self):
        call, values = self.call, self.values()
        a = self.result(values)
        outputs = self.stored(a)
        statistics = self.returned_statistics(values.mean, values.var)
        if not self.centred:
            del statistics["mean"]
        outputs |= {name: each for name, each in statistics.items() if self.offer.gives(name)}
        if self.offer.gives("amax"):
            outputs["amax"] = self.amax(a)
        if call.running_mean is not None:
            running = self.running(values.mean, values.var)
            outputs["running_mean"], outputs["running_var"] = running
        if self.offer.gives("sum") and call.residual is not None:
            outputs["sum"] = self.in_place("residual", self.stored_sum(values.z))
        return outputs | {"y": self.delivered(outputs["y"])}

    # InstanceNorm's running statistics

    def by_channel(self, a):
        """One row for each channel, with a column for each of its groups."""
        examples = len(self.call.x) if self.call.operator == INSTANCE else 1
        return a.reshape(examples, self.call.channels).T

    def pooled(self, a):
        filled = self.by_channel(self.count > 0)
        total = np.where(filled, self.by_channel(a), 0).sum(axis=1)
        return self.divide(total, np.maximum(filled.sum(axis=1), 1).astype(self.acc))

    def batch_values(self, mean, var):
        return self.pooled(mean), self.pooled(self.tracked_variance(var))

    def running(self, mean, var):
        given = self.call.running_mean, self.call.running_var
        updated = self.by_channel(self.updated()).any(axis=1)
        return tuple(
            self.cast(np.where(updated, self.blend(old.astype(self.acc), batch), old), old.dtype)
            for old, batch in zip(given, self.batch_values(mean, var), strict=True)
        )

    # Backward

    def slope(self, name, a):
        if name is None:
            return 1
        share = self.share(name, a)
        match name:
            case "relu":
                return share
            case "silu":
                rise = share * (1 - share)
            case "gelu":
                rise = np.exp(-a * a / 2) / sqrt(2 * pi)
            case _:
                near = np.clip(a, -20, 20)  # beyond, the share is flat and the square can overflow
                rise = share * (1 - share) * STEEPNESS * (1 + 3 * CUBIC * near * near)
        return self.narrow(share + a * rise)

    def through_gate(self, d):
        return self.gated(d)

    def gate_gradient(self, d, a):
        return self.narrow(d * a) * self.slope("silu", self.load(self.call.gate))

    def through_activation(self, d, values):
        return self.narrow(d * self.slope(self.activation(), values.modulated))

    def through_modulation(self, d):
        return self.narrow(d * self.factor())

    def summed_like(self, terms, like):
        """Sum over the axes along which `like` is broadcast."""
        full = self.layout.restore(self.keep(terms)).reshape(self.call.x.shape)
        axes = tuple(axis for axis, size in enumerate(like.shape) if size == 1)
        return self.cast(full.sum(axis=axes, keepdims=True), like.dtype)

    def scale_gradient(self, d, values):
        return self.summed_like(self.narrow(d * values.affine), self.call.scale)

    def shift_gradient(self, d):
        return self.summed_like(d, self.call.shift)

    def dsum(self):
        return self.acc(0) if self.call.dsum is None else self.load(self.call.dsum)

    def with_dsum(self, dz):
        return dz + self.dsum()

    def residual_gradient(self, dx):
        return self.store(dx, self.call.stream.dtype)

    def backward(self):
        call, values, outputs = self.call, self.values(), {}
        d = self.load(call.dy)
        if self.gates_after:
            outputs["dgate"] = self.store(self.gate_gradient(d, values.activated), self.dtype)
            d = self.through_gate(d)
        d = self.through_activation(d, values)
        if call.scale is not None:
            outputs["dscale"] = self.scale_gradient(d, values)
        if call.shift is not None:
            outputs["dshift"] = self.shift_gradient(d)
        d = self.keep(self.through_modulation(d))
        if call.weight is not None:
            outputs["dweight"] = self.cast(self.weight_gradient(d, values.h), call.weight.dtype)
            if self.centred or call.bias is not None:
                outputs["dbias"] = self.cast(self.bias_gradient(d), call.weight.dtype)
        d = self.input_gradient(d, values.h, values.var)
        if self.gates_before:
            outputs["dgate"] = self.store(self.gate_gradient(d, self.for_h(values.z)), self.dtype)
            d = self.through_gate(d)
        dx = self.blank(self.with_dsum(d))
        if self.offer.gives("dresidual") and call.stream is not None:
            outputs["dresidual"] = self.in_place("dsum", self.residual_gradient(dx))
        if "dgate" in outputs:
            outputs["dgate"] = self.in_place("gate", outputs["dgate"])
        return outputs | {"dx": self.in_place("dy", self.store(dx, self.dtype))}
