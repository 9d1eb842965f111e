"""A fused LayerNorm and RMSNorm that errs as far as the spec's rounding model lets it.

It computes in float64, and puts in each error by hand. It shares no code with the reference.
"""

import math
from collections import defaultdict

import ml_dtypes
import numpy as np

U, T = 2.0**-24, 2.0**-126
TOPS = {"float8_e4m3fn": 448, "float8_e5m2": 57344, "int8": 127}
_erf = np.vectorize(math.erf, otypes=[float])


def nearest(values, dtype):
    return np.asarray(values).astype(dtype).astype(float)


class Rough:
    """Arithmetic on rows. The k-th choice of each row is `choices[k]`, so a search can turn it."""

    def __init__(self, case, rng):
        self.dtype, self.made = case.dtype, 0
        self.v = float(ml_dtypes.finfo(case.dtype).eps) / 2 * case.narrow
        self.phi_error = 16 * U + 3 * self.v
        self.choices = defaultdict(lambda: rng.choice([-1.0, 1.0], (*case.shape[:-1], 1)))

    def sign(self):
        self.made += 1
        return self.choices[self.made]

    def either(self, one, other):
        return np.where(self.sign() > 0, one, other)

    def op(self, exact):
        """One operation in the accumulator."""
        result = exact * (1 + U * self.sign() * (nearest(exact, "float32") != exact))
        return np.where(abs(result) < T, 0, result)

    def estimate(self, exact):
        """A quotient or a root."""
        return exact + 2 * self.sign() * np.spacing(exact.astype("float32")) * (abs(exact) >= 2 * T)

    def narrowed(self, values):
        """Mostly rounded to 16 bits, if x has 16."""
        return self.either(nearest(values, self.dtype), values) if self.v else values

    def step(self, exact):
        return self.narrowed(self.op(exact))

    def total(self, terms):
        total = terms[..., :1]
        for k in range(1, terms.shape[-1]):
            total = self.op(total + terms[..., k : k + 1])
        return total

    def mean(self, terms):
        return self.estimate(self.total(terms) / terms.shape[-1])

    def phi(self, name, a):
        if name == "relu":
            return (a > 0) * 1.0
        exact = {
            "silu": lambda: np.tanh(a / 2),
            "gelu": lambda: _erf(a / math.sqrt(2)),
            "gelu_tanh": lambda: np.tanh(math.sqrt(2 / math.pi) * (a + 0.044715 * a**3)),
        }[name]()
        return (1 + exact) / 2 + self.sign() * self.phi_error

    def activated(self, name, a):
        return self.step(a * self.phi(name, a))

    def slope(self, name, a):
        phi = self.phi(name, a)
        if name == "relu":
            return phi
        if name == "silu":
            return self.step(phi * self.step(1 + self.step(a * self.step(1 - phi))))
        if name == "gelu":
            density = self.step(np.exp(-self.step(a * a) / 2) / math.sqrt(2 * math.pi))
            return self.step(phi + self.step(a * density))
        c, a = math.sqrt(2 / math.pi), np.clip(a, -20, 20)
        tanh = self.narrowed(self.estimate(np.tanh(c * (a + 0.044715 * a**3))).clip(-1, 1))
        tanh = np.where(abs(a) > 6, np.sign(a), tanh)
        inner = self.step(c * self.step(1 + self.step(3 * 0.044715 * a * a)))
        return self.step(phi + self.step(a / 2 * self.step(inner * self.step(1 - tanh * tanh))))


class Kernel:
    """One call. What the model leaves open, such as the method of the statistics, varies by row."""

    def __init__(self, call, conventions, rough):
        self.case, self.conventions, self.r = call.case, conventions, rough
        self.given = {name: array.astype(float) for name, array in call.arrays.items()}
        self.gate = self.given.get("gate") if conventions.gate == "after" else None
        self.early_gate = self.given.get("gate") if conventions.gate == "before" else None
        rough.made = 0
        if conventions.rounding == "once":
            rough.v, rough.phi_error = 0, 16 * U + 2.0**-12
        self.mean, self.s, self.rstd = self._statistics(self._seen())
        self.z = self._seen()
        deviation = rough.op(self.z - self.mean)
        self.h = rough.either(rough.op(deviation * self.rstd), rough.estimate(deviation / self.s))
        self.weight = self.given["weight"]
        if conventions.weight == "one-plus":
            self.weight = rough.step(1 + self.weight)
        self.affine = self._affine()
        self.modulated = self._modulated(self.affine)
        name = self.case.activation
        self.activated = self.modulated if name == "none" else rough.activated(name, self.modulated)

    def forward(self):
        r, a, dtype = self.r, self.activated, self.case.dtype_of("y")
        if self.gate is not None:
            a = r.step(a * r.activated("silu", self.gate))
        largest = abs(r.narrowed(a)).max(-1, keepdims=True)
        outputs = {"rstd": self.rstd.ravel(), "amax": largest.reshape(-1, 1)}
        outputs |= {"mean": self.mean.ravel()} if self.case.operator.centred else {}
        if dtype in TOPS:
            top, scale = TOPS[dtype], self.given.get("y_scale")
            if scale is None:
                # Either end of what is allowed.
                scale = r.estimate(r.either(largest, 2 * largest) / top)
                scale = nearest(np.maximum(scale, r.either(1e-30, 2.0**-16)), "float32")
                outputs["y_scale"] = scale.reshape(-1, 1)
            a = r.either(r.estimate(a / scale), r.op(a * r.estimate(1 / scale)))
            a = r.narrowed(a).clip(r.either(-top, -top - (dtype == "int8")), top)
            a = a.round() if dtype == "int8" else a
        outputs = {name: array.astype("float32") for name, array in outputs.items()}
        if "residual" in self.given:
            outputs["sum"] = self._sum().astype("float32").astype(self.case.dtype_of("sum"))
        return outputs | {"y": self._stored(a, dtype)}

    def backward(self):
        r, given, d, terms = self.r, self.given, self.given["dy"], {}
        if self.gate is not None:
            terms["dgate"] = r.step(r.step(d * self.activated) * r.slope("silu", self.gate))
            d = r.step(d * r.activated("silu", self.gate))
        if self.case.activation != "none":
            d = r.step(d * r.slope(self.case.activation, self.modulated))
        if "shift" in given:
            terms["dshift"] = d
        if "scale" in given:
            terms["dscale"] = r.step(d * self.affine)
            d = r.step(d * r.step(1 + given["scale"]))
        h = r.narrowed(self.h)
        if "y" in self.case.saved:
            y = self._stored(self.affine, self.case.dtype).astype(float)
            h = r.narrowed(r.estimate(r.step(y - given.get("bias", 0)) / self.weight))
        g = r.step(d * self.weight)
        inner = r.op(g - r.mean(g)) if self.case.operator.centred else g
        inner = r.op(inner - r.op(h * r.mean(r.op(g * h))))
        dz = r.narrowed(r.either(r.op(inner * self.rstd), r.estimate(inner / self.s)))
        if self.early_gate is not None:
            terms["dgate"] = r.step(r.step(dz * self._added()) * r.slope("silu", self.early_gate))
            dz = r.step(dz * r.activated("silu", self.early_gate))
        if "dsum" in given:
            dz = r.op(dz + r.narrowed(given["dsum"]))
        terms |= {"dx": dz, "dweight": r.step(d * h).sum(0), "dbias": d.sum(0), "dresidual": dz}
        return {
            name: self._stored(terms[name], self.case.dtype_of(name))
            for name in (*self.case.outputs, *self.case.further_outputs)
        }

    def _stored(self, values, dtype):
        """A float32 result has had its last rounding, as an operation."""
        return values if dtype == self.case.dtype == "float32" else values.astype(dtype)

    def _sum(self):
        return self.given["x"] + self.given.get("residual", 0)

    def _added(self):
        wide = nearest(self._sum(), "float32")
        return self.r.either(
            nearest(wide, self.case.dtype_of("sum")), self.r.either(wide, self._sum())
        )

    def _seen(self):
        z, r = self._added(), self.r
        return z if self.early_gate is None else r.step(z * r.activated("silu", self.early_gate))

    def _statistics(self, z):
        r, n = self.r, z.shape[-1]
        mean = r.mean(z) if self.case.operator.centred else 0.0
        squares = r.total(r.op(r.op(z - mean) ** 2))
        if self.case.operator.centred:
            running, m2 = z[..., :1], 0.0  # Welford's method, whose division by 1 is exact.
            for k in range(1, n):
                delta = r.op(z[..., k : k + 1] - running)
                running = r.op(running + r.estimate(delta / (k + 1)))
                m2 = r.op(m2 + r.op(delta * r.op(z[..., k : k + 1] - running)))
            welford = r.sign() > 0
            mean, squares = np.where(welford, running, mean), np.where(welford, m2, squares)
        square = r.op(r.estimate(squares / n) + float(np.float32(self.case.eps)))
        s = r.estimate(np.sqrt(square))
        return mean, s, r.either(r.estimate(1 / s), r.estimate(square**-0.5))

    def _affine(self):
        r, bias = self.r, self.given.get("bias", 0)
        if self.conventions.rounding == "before-weight":
            a = r.op(nearest(self.h, self.case.dtype) * self.weight)
            return r.step(r.narrowed(a) + bias) if "bias" in self.given else r.narrowed(a)
        a = r.op(r.step(r.narrowed(self.h) * self.weight) + bias)
        factor = r.op(self.weight * self.rstd)
        folded = r.op(r.op(self.z * factor) + r.op(bias - r.op(self.mean * factor)))
        return r.narrowed(r.either(a, folded))

    def _modulated(self, a):
        r, scale, shift = self.r, self.given.get("scale"), self.given.get("shift")
        if scale is not None:
            expands = (r.sign() > 0) & ((nearest(a, self.case.dtype) == a) | (not r.v))
            a = np.where(expands, r.step(a + r.step(a * scale)), r.step(a * r.step(1 + scale)))
        return a if shift is None else r.step(a + shift)
