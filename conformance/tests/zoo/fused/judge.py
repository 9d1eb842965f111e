"""Whether a fused function clearly breaks a MUST on one call, decided without the suite."""

from dataclasses import fields, replace
from inspect import signature

import ml_dtypes
import numpy as np

from zoo.arithmetic import rounded
from zoo.fused.norm import Fused
from zoo.fused.offer import defaults
from zoo.generated.judge import MARGIN, narrowing, roundoff
from zoo.storage import addresses, offset, storage, strides

ROUNDS_PAST = {"float8_e4m3fn": 464, "float8_e5m2": 61440, "int8": 127.5}
"""Beyond these a value is nearer to the next step than to the largest."""
HIGHEST_FLOOR = 2.0**-16


def invoke(function, call):
    return function(**{name: getattr(call, name) for name in signature(function).parameters})


def storing(dtype):
    """The relative and absolute error of one rounding to a float dtype."""
    info = ml_dtypes.finfo(dtype)
    return float(info.eps) / 2, float(info.smallest_subnormal)


class Exact(Fused):
    """The outputs in float64, and generous first-order bounds on their errors for moderate data.

    A name that starts with `e_` is a bound on an absolute error, and `m_` one on a magnitude.
    """

    def __init__(self, call):
        offer = replace(call.offer, returns="dresidual")
        super().__init__(replace(call, offer=offer, mean=None, rstd=None, sum=None, y=None))
        self.u, (self.v, self.floor) = roundoff(self.dtype), narrowing(self.dtype)
        self.step = 4 * self.u + self.v
        self.rough = 16 * self.u + 3 * self.v + 3 * self.step
        self.found = self.values()
        self.bound_statistics()
        self.bound_stages()

    def accumulator(self):
        return np.float64

    def cast(self, a, dtype):
        return np.asarray(a, np.float64)

    def before_weight(self, h):
        return h

    def in_place(self, name, values):
        return values

    def bound_statistics(self):
        z, mean, var, h = self.found[:4]
        e_z = np.zeros_like(z)
        if self.call.residual is not None:
            e_z = self.u * abs(z) + abs(rounded(z, self.call.residual.dtype) - z).any() * (
                self.v * abs(z) + self.floor
            )
        if self.gates_before:
            e_z = (e_z + self.rough * abs(z)) * self.m_gate() + self.floor
            z = self.gated(z)
        self.s, n = 1 / self.rstd(var), self.count
        largest = np.maximum(abs(z).max(axis=1, keepdims=True), abs(mean))
        summing = self.u * (n * self.average(abs(z)) + 16 * largest)
        self.d_mu = self.centred * (summing + self.average(e_z)) / self.s
        self.d_s = (n + 16) * self.u + self.d_mu + np.sqrt(self.average(e_z**2)) / self.s
        self.e_h = e_z / self.s + self.d_mu + abs(h) * self.d_s

    def m_gate(self):
        return abs(self.load(self.call.gate))

    def m_factor(self):
        return 1 + abs(self.broadcast(self.call.scale))

    def bound_stages(self):
        """The magnitude and error after each stage."""
        call, w = self.call, abs(self.weight())
        m = abs(self.found.h) * w + abs(self.bias())
        e = w * self.e_h + 3 * self.step * m + self.floor * (2 + w)
        self.affine_bounds = m, e
        if call.scale is not None or call.shift is not None:
            m = m * self.m_factor() + abs(self.shift())
            e = e * self.m_factor() + 3 * self.step * m + 2 * self.floor
        self.e_modulated = e
        if call.activation:
            e = 1.2 * e + self.rough * m + self.floor
        self.activated_bounds = m, e
        if self.gates_after:
            e = (e + self.rough * m) * self.m_gate() + self.floor * (1 + m)
        self.e_result = e

    def in_domain(self):
        return self.d_s.max() <= 1 / 8

    # Forward

    def wrong_y(self, outputs):
        call, y = self.call, outputs["y"]
        a, e = self.result(self.found), MARGIN * self.e_result
        if y.dtype != self.output_dtype():
            return True
        if not self.limit:
            return self.wrong_order(y) or is_far(self.widen(y), a, self.e_result, y.dtype)
        scale = call.y_scale
        if scale is None:
            span, scales = self.offer.scale_span, outputs["y_scale"].astype(np.float64)
            low = self.largest(np.maximum(abs(a) - e, 0), span)
            high = self.largest(abs(a) + e, span)
            wastes = scales > np.maximum(2 * high / self.limit, HIGHEST_FLOOR)
            clips = low > scales * ROUNDS_PAST[call.out_dtype]
            if (wastes & (low > 0) | clips).any():
                return True
            scale = self.each_element(scales, span)
        e = e + MARGIN * 2 * self.step * abs(a)
        low, high = (self.nearest((a + side * e) / np.maximum(scale, 1e-37)) for side in (-1, 1))
        return not ((low <= self.widen(y)) & (self.widen(y) <= high)).all()

    def nearest(self, a):
        a = self.saturated(a)
        return np.rint(a) if self.call.out_dtype == "int8" else rounded(a, self.output_dtype())

    def wrong_order(self, y):
        """Decided only where nothing but h, the weight and y is left to round."""
        call, order = self.call, self.offer.conventions.get("rounding")
        later = call.scale, call.shift, call.activation, call.gate, call.out_dtype
        if not order or any(each is not None for each in later) or np.any(self.bias()):
            return False
        ends = []
        for side in (-1, 1):
            h = self.found.h + side * MARGIN * self.e_h
            a = (rounded(h, self.dtype) if order == "before-weight" else h) * self.weight()
            ends += (rounded(self.keep(a) * (1 + k * self.u), self.dtype) for k in (-4, 4))
        got = self.widen(y)
        return not ((np.min(ends, axis=0) <= got) & (got <= np.max(ends, axis=0))).all()

    def wrong_sum(self, got):
        right = rounded(self.found.z, self.call.residual.dtype)
        return got.dtype != self.call.residual.dtype or (self.load(got) != right).any()

    def side_outputs(self):
        """The exact value and the bound of each output but y and the sum."""
        call, (_, mean, var, *_), s = self.call, self.found, self.s
        span, filled = self.offer.amax_span, np.where(self.count > 0, 0, np.inf)
        amax = self.largest(self.result(self.found), span), self.largest(self.e_result, span)
        expected = {"amax": amax}
        if call.training:
            expected["mean"] = mean[:, 0], (self.d_mu * s + filled)[:, 0]
            expected["rstd"] = 1 / s[:, 0], (self.d_s / s + filled)[:, 0]
        if call.running_mean is not None:
            unit = 4 * (len(call.x) * self.u + storing(call.running_mean.dtype)[0])
            sizes = self.pooled(abs(mean)), self.pooled(2 * var)
            errors = self.pooled(self.d_mu * s), self.pooled(4 * self.d_s * s**2)
            each = zip(("mean", "var"), self.running(mean, var), sizes, errors, strict=True)
            for name, new, size, error in each:
                old = abs(getattr(call, f"running_{name}").astype(np.float64))
                expected[f"running_{name}"] = new, error + unit * (old + size)
        return expected

    # Backward

    def summed(self, m, e, p):
        """The terms of a bound on a sum of p terms."""
        return e + m * ((p + 8) * self.u + 3 * self.step) + self.floor

    def gradient_bounds(self):
        call, found, bounds = self.call, self.found, {}
        m = abs(self.load(call.dy))
        e = np.zeros_like(m)
        if call.gate is not None:
            e_slope = self.rough * (2 + self.m_gate())
        if self.gates_after:
            m_a, e_a = self.activated_bounds
            bounds["dgate"] = self.store(m * (1.2 * e_a + e_slope * m_a), None)
            m, e = m * self.m_gate(), m * self.m_gate() * self.rough + self.floor * (1 + m)
        if call.activation:
            a, e_a = abs(found.modulated), self.e_modulated
            moves = a <= MARGIN * e_a if call.activation == "relu" else e_a
            m, e = 1.2 * m, 1.2 * e + m * (moves + self.rough * (2 + a))
        m_a, e_a = self.affine_bounds
        for name, sizes in {"scale": (m * m_a, e * m_a + m * e_a), "shift": (m, e)}.items():
            if (like := getattr(call, name)) is not None:
                bounds[f"d{name}"] = self.summed_like(self.summed(*sizes, m.size / like.size), like)
        m, e = m * self.m_factor(), (e + 2 * self.step * m) * self.m_factor()

        h, w = abs(found.h), abs(self.weight())
        e_h = self.e_h + self.step * h + ("y" in defaults(self.offer.saves)) * e_a / w
        if call.weight is not None:
            p, expanded = m.size / call.weight.size, h + 2 * abs(found.mean) / self.s
            bounds["dweight"] = self.gather(self.summed(m * expanded, e * h + m * e_h, p))
            bounds["dbias"] = self.gather(self.summed(m, e, p))

        def mixed(g):
            return (g + self.average(g) + h * self.average(g * h)) / self.s

        g = m * w
        moved = (e_h * self.average(g * h) + h * self.average(g * e_h)) / self.s
        m, e = mixed(g), mixed(e * w) + moved + (3 * self.d_s + 2 * self.step) * mixed(g)
        if self.gates_before:
            bounds["dgate"] = self.store(abs(found.z) * (1.2 * e + e_slope * m), None)
            m, e = m * self.m_gate(), (e + self.rough * m) * self.m_gate()
        dx = self.store(e + 2 * self.step * (m + abs(self.dsum())), None)
        return bounds | {"dx": dx, "dresidual": dx}

    def refutes(self, outputs):
        call = self.call
        if call.dy is not None:
            exact, bounds = self.backward(), self.gradient_bounds()
            expected = {name: (exact[name], bounds[name]) for name in exact}
            if call.mask is not None:
                for name in {"dgate", "dresidual"} & expected.keys():
                    expected[name] = exact[name], np.where(call.mask, bounds[name], np.inf)
        elif self.wrong_y(outputs) or ("sum" in outputs and self.wrong_sum(outputs["sum"])):
            return True
        else:
            expected = self.side_outputs()
        judged = outputs.keys() & expected.keys()
        return any(is_far(outputs[name], *expected[name], outputs[name].dtype) for name in judged)


def is_far(got, exact, bound, dtype):
    relative, absolute = storing(dtype)
    # The last rounding is known exactly, so only the rest is given a margin.
    allowed = MARGIN * bound + 1.25 * (relative * abs(exact) + absolute)
    fits = abs(exact) + allowed <= float(ml_dtypes.finfo(dtype).max)
    return (fits & ~(abs(got.astype(np.float64) - exact) <= allowed)).any()


def forbidden(call):
    """The bytes of all the memory round the arguments that a kernel may not change."""
    contents = []
    for name in (each.name for each in fields(call)):
        if isinstance(a := getattr(call, name), np.ndarray):
            memory = storage(a).copy()
            if name == "out" or call.offer.declares("overwrites", name):
                memory[addresses(a, strides(a), offset(a))] = 0
            contents.append(memory.tobytes())
    return contents


def breaks(function, call):
    """Whether it writes where it must not, or an output is far from its exact value."""
    given = {each.name: getattr(call, each.name) for each in fields(call)}
    copies = {name: a.copy() for name, a in given.items() if isinstance(a, np.ndarray)}
    with np.errstate(all="ignore"):
        exact, before = Exact(replace(call, **copies)), forbidden(call)
        outputs = invoke(function, call)
        if call.out is not None:
            outputs["y"] = call.out
        return forbidden(call) != before or bool(exact.in_domain() and exact.refutes(outputs))
