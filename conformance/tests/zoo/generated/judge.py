"""Whether a function clearly breaks a MUST on one call, decided without the suite."""

from dataclasses import replace
from functools import cache

import ml_dtypes
import numpy as np

import normspec_reference
from zoo.call import BATCH
from zoo.generated.paths import ARRAYS
from zoo.kernel import signature
from zoo.norm import Norm

MARGIN = 4
"""How many times its bound an error has to be."""


@cache
def argument_names(name):
    return tuple(signature(name, lacks=()).parameters)


def invoke(function, call):
    return function(**{name: getattr(call, name) for name in argument_names(function.__name__)})


class Reference:
    """Serves a call as Norm does, about twice as fast."""

    def __init__(self, call):
        self.call = call

    def forward(self):
        return invoke(getattr(normspec_reference, self.call.operator), self.call)

    def backward(self):
        return invoke(getattr(normspec_reference, f"{self.call.operator}_backward"), self.call)


def roundoff(dtype):
    """u, doubled for float64 to allow for the error of the exact values."""
    return 2.0**-52 if dtype == np.float64 else 2.0**-24


def narrowing(dtype):
    """v and λ."""
    return {"float16": (2.0**-11, 2.0**-25), "bfloat16": (2.0**-8, 0)}.get(dtype.name, (0, 0))


class Bounds(Norm):
    """The bounds of spec/accuracy.md in place of the outputs, or somewhat wider ones.

    They hold for moderate data, and an ε and a momentum that float32 holds exactly.
    """

    def __init__(self, call):
        super().__init__(call)
        self.u, (self.v, self.floor) = roundoff(self.dtype), narrowing(self.dtype)
        x = self.load(call.x)
        self.mu, self.var = self.statistics(x)
        self.s = 1 / self.rstd(self.var)
        self.h = abs(self.keep(x - self.mu)) / self.s
        n = self.count * call.training
        largest = abs(x).max(axis=1, keepdims=True) if call.training else abs(self.mu)
        self.d_mu = self.centred * self.u * (n * self.average(abs(x)) + 8 * largest) / self.s
        self.d_s = (n + 8) * self.u + self.d_mu + self.d_mu**2 / 2

    def accumulator(self):
        return np.float64

    def in_domain(self):
        fits = self.call.running_var is None or (
            self.tracked_variance(self.var).max() < float(ml_dtypes.finfo(self.dtype).max)
        )
        return fits and self.d_s.max() <= 1 / 4

    def forward(self):
        h, w, b, u, v = self.h, abs(self.weight()), abs(self.bias()), self.u, self.v
        error = w * (self.d_mu + h * self.d_s) + (4 * u + 3 * v) * h * w + (4 * u + v) * b
        y = self.store((1 + v) ** 3 * error + self.floor * (2 + w), np.float64)
        if self.call.operator != BATCH or self.call.running_mean is None:
            return (y,)
        v_r, floor_r = narrowing(self.call.running_mean.dtype)
        batch = self.mu, self.tracked_variance(self.var)
        errors = self.d_mu * self.s, 4 * self.d_s * self.s**2
        return y, *(
            (self.momentum() * error + 4 * (u + v_r) * (abs(r) + abs(z)) + 4 * floor_r)[:, 0]
            for r, z, error in zip(self.stored_statistics(), batch, errors, strict=True)
        )

    def backward(self):
        u, v, s, floor, d_mu, d_s = self.u, self.v, self.s, self.floor, self.d_mu, self.d_s
        h, dy = self.h + (floor and floor / v), abs(self.load(self.call.dy))
        g = dy * abs(self.weight())
        mean_g, mean_gh = self.average(g), self.average(g * h)
        error = (3 * d_s + 4 * v) * (g + mean_g + h * mean_gh)
        error += d_mu * (mean_gh + 3 * (h + d_mu) * mean_g)
        dx = self.store(error / s + 2 * floor * (1 + (1 + h) / s), np.float64)
        if self.call.weight is None:
            return (dx,)
        p, (v_w, floor_w) = dy.size // self.call.weight.size, narrowing(self.call.weight.dtype)
        each = d_mu + h * (d_s + 2 * v + v_w) + (p + 8) * u * (h + 2 * abs(self.mu) / s) + floor
        terms = dy * each, dy * ((p + 8) * u + v_w)
        return dx, *((1 + v_w) * self.gather(a) + (p + 1) * floor_w for a in terms)


def outputs(result):
    return [a for a in (result if isinstance(result, tuple) else [result]) if a is not None]


def arrays(call):
    return {name: a for name in ARRAYS if (a := getattr(call, name)) is not None}


def contents(values):
    return [a.tobytes() for a in values]


def is_out_of_bounds(results, call):
    bounds = Bounds(call)
    if not bounds.in_domain():
        return False
    wide = {name: a.astype(np.float64) for name, a in arrays(call).items() if name != "mask"}
    exact = Reference(replace(call, **wide))
    step = "forward" if call.dy is None else "backward"
    expected = outputs(getattr(exact, step)()), getattr(bounds, step)()
    for got, right, bound in zip(results, *expected, strict=False):  # RMSNorm has no dbias
        fits = abs(right) + bound <= float(ml_dtypes.finfo(got.dtype).max)
        if np.any(fits & ~(abs(got.astype(np.float64) - right) <= MARGIN * bound)):
            return True
    return False


def breaks(function, calls):
    """Whether it raises, writes to an input or an earlier result, or is far out of bounds."""
    earlier = []
    for call in calls:
        kept = [*arrays(call).values(), *earlier]
        before = contents(kept)
        try:
            earlier = outputs(invoke(function, call))
        except RuntimeError:
            return True
        if contents(kept) != before or is_out_of_bounds(earlier, call):
            return True
    return False
