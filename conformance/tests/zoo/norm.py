"""One correct kernel for all five operators, in steps small enough to override one at a time."""

from functools import cached_property

import numpy as np

from zoo.call import BATCH, RMS, Grouping


class Norm:
    """An instance serves one call. Its steps work on matrices with one group in each row."""

    def __init__(self, call):
        self.call = self.arguments(call)
        self.layout = self.grouping()
        self.acc = self.accumulator()
        self.dtype = call.x.dtype
        self.centred = call.operator != RMS

    # Reading and writing

    def arguments(self, call):
        if call.eps < 0:
            raise ValueError("eps is negative")
        return call

    def grouping(self):
        return self.call.grouping

    def accumulator(self):
        return np.float64 if self.call.x.dtype == np.float64 else np.float32

    @cached_property
    def real(self):
        if self.call.mask is None:
            return np.broadcast_to(True, (self.layout.groups, self.layout.width))
        return self.layout.rows(self.call.mask)

    @cached_property
    def count(self):
        return self.real.sum(axis=1, keepdims=True).astype(self.acc)

    def keep(self, a):
        """Zero what is masked out."""
        return a if self.call.mask is None else np.where(self.real, a, 0)

    def widen(self, a):
        return self.layout.rows(a).astype(self.acc)

    def load(self, a):
        return self.keep(self.widen(a))

    def parameter_axes(self):
        return self.call.parameter_axes

    def axes_of(self, parameter):
        return self.parameter_axes()

    def spread(self, parameter):
        """Give each element its own copy of a parameter."""
        x, axes = self.call.x, self.axes_of(parameter)
        padded = parameter.reshape([x.shape[a] for a in axes] + [1] * (x.ndim - len(axes)))
        return self.widen(np.broadcast_to(np.moveaxis(padded, range(len(axes)), axes), x.shape))

    def weight(self):
        return self.acc(1) if self.call.weight is None else self.spread(self.call.weight)

    def bias(self):
        return self.acc(0) if self.call.bias is None else self.spread(self.call.bias)

    def blank(self, result):
        return self.keep(result)

    def cast(self, a, dtype):
        return a.astype(dtype, order="C")

    def output_dtype(self):
        return self.dtype

    def store(self, rows, dtype):
        return self.cast(self.layout.restore(rows).reshape(self.call.x.shape), dtype)

    # Statistics

    def total(self, a):
        return a.sum(axis=1, keepdims=True)

    def average(self, a):
        return self.total(a) / np.maximum(self.count, 1)

    def mean(self, x):
        return self.average(x) if self.centred else np.zeros_like(self.count)

    def square(self, a):
        return a * a

    def variance(self, x, mean):
        return self.average(self.square(self.keep(x - mean)))

    def batch_statistics(self, x):
        mean = self.mean(x)
        return mean, self.variance(x, mean)

    def stored_statistics(self):
        stored = self.call.running_mean, self.call.running_var
        return tuple(a.astype(self.acc)[:, None] for a in stored)

    def statistics(self, x):
        return self.batch_statistics(x) if self.call.training else self.stored_statistics()

    def eps(self):
        return self.acc(self.call.eps)

    def rstd(self, var):
        return 1 / np.sqrt(var + self.eps())

    # Forward

    def normalise(self, x, mean, var):
        return (x - mean) * self.rstd(var)

    def affine(self, h):
        return h * self.weight() + self.bias()

    def output(self, x, mean, var):
        return self.affine(self.normalise(x, mean, var))

    def forward(self):
        x = self.load(self.call.x)
        mean, var = self.statistics(x)
        y = self.store(self.blank(self.output(x, mean, var)), self.output_dtype())
        return (y, *self.running(mean, var)) if self.call.operator == BATCH else y

    # Running statistics

    def momentum(self):
        return float(self.call.momentum)

    def tracked_variance(self, var):
        return var * (self.count / np.maximum(self.count - 1, 1))

    def blend(self, old, batch):
        return (1 - self.momentum()) * old + self.momentum() * batch

    def updated(self):
        """Which channels' running statistics change."""
        return (self.count > 0) & self.call.training

    def running(self, mean, var):
        if self.call.running_mean is None:
            return None, None
        pairs = zip(self.stored_statistics(), (mean, self.tracked_variance(var)), strict=True)
        new = (np.where(self.updated(), self.blend(old, batch), old) for old, batch in pairs)
        return tuple(self.cast(a[:, 0], self.call.running_mean.dtype) for a in new)

    # Backward

    def weighted(self, dy):
        return dy * self.weight()

    def gradient_average(self, a):
        return self.average(a)

    def through_mean(self, g):
        return self.gradient_average(g) if self.centred and self.call.training else 0

    def through_variance(self, g, h):
        return h * self.gradient_average(g * h) if self.call.training else 0

    def input_gradient(self, dy, h, var):
        g = self.weighted(dy)
        return (g - self.through_mean(g) - self.through_variance(g, h)) * self.rstd(var)

    def parameter_total(self, terms):
        """Sum a matrix with the terms of one parameter in each row."""
        return self.total(terms)

    def gather(self, terms):
        """Sum over all the elements that share a parameter."""
        shape, axes = self.call.x.shape, self.axes_of(self.call.weight)
        by_parameter = Grouping.by(shape, axes).rows(self.layout.restore(terms))
        return self.parameter_total(by_parameter).reshape(self.call.weight.shape)

    def weight_gradient(self, dy, h):
        return self.gather(dy * h)

    def bias_gradient(self, dy):
        return self.gather(dy)

    def backward(self):
        x, dy, weight = self.load(self.call.x), self.load(self.call.dy), self.call.weight
        mean, var = self.statistics(x)
        h = self.keep(self.normalise(x, mean, var))
        dx = self.store(self.blank(self.input_gradient(dy, h, var)), self.dtype)
        if weight is None:
            return (dx, None, None) if self.centred else (dx, None)
        dweight = self.cast(self.weight_gradient(dy, h), weight.dtype)
        if not self.centred:
            return dx, dweight
        return dx, dweight, self.cast(self.bias_gradient(dy), weight.dtype)
