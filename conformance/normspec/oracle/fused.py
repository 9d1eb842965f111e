"""The truth about a fused kernel: the plain one, with the reference's stages round it."""

from functools import cached_property
from typing import Any

import numpy as np

from normspec.cases.case import Case
from normspec.cases.matrix import Array
from normspec.oracle import bounds, store
from normspec.oracle.bounded import Bounded, BoundedActivations, nearest
from normspec.oracle.bounds import EXACT, Arithmetic
from normspec.oracle.truth import Expected, Truth, output_dtype
from normspec_adapters.conventions import Conventions
from normspec_reference import definition
from normspec_reference.groups import Groups
from normspec_reference.stages import Stages


class FusedTruth(Truth):
    """Its `arrays` have for x what is normalised, and y_scale as the divisor of each element."""

    def __init__(
        self,
        case: Case,
        groups: Groups,
        arrays: dict[str, Array],
        conventions: Conventions,
        arithmetic: Arithmetic,
        f: BoundedActivations | None = None,
    ) -> None:
        """Diagnosis may put other activations `f` in place of the true ones."""
        given = {name: Bounded(arithmetic, array) for name, array in arrays.items()}
        gate, f = given.get("gate"), f or BoundedActivations()
        self.before = Stages(f, gate=gate if conventions.gate == "before" else None)
        self.after = Stages(
            f,
            given.get("scale"),
            given.get("shift"),
            case.options.get("activation"),
            gate if conventions.gate == "after" else None,
        )
        self.sum = given["x"]
        if "residual" in arrays:
            exact = arrays["x"] + arrays["residual"]
            # Not the worst that rounding could do, but what it does: often nothing.
            lost = np.abs(nearest(exact, case.dtype_of("sum")) - exact)
            self.sum = Bounded(arithmetic, exact, np.where(np.isfinite(lost), lost, np.nan))
        z = self.before.forward(self.sum)
        super().__init__(case, groups, arrays | {"x": z.value}, conventions, arithmetic)
        self.given = arrays
        if z is not given["x"]:
            self._admit(z.error)

    def expected(self, name: str) -> Expected:
        if name in self.instead or name not in ("sum", "dgate", "dresidual"):
            return super().expected(name)
        if name == "sum":
            return self._rounded_sum()
        want, bound = self._stored(self._gradients[name], self.case.dtype_of(name))
        # Autodiff finds dgate as a sum of terms, each of which may underflow.
        return Expected(want, bound + 4 * self.arithmetic.x.floor * (name == "dgate"))

    @cached_property
    def result(self) -> Bounded:
        """What is stored as y. Its error is NaN outside the domain, and may be infinite."""
        a = self._real(self.after.forward(self.affine))
        error = self._in_domain(a.value, np.broadcast_to(a.error, a.value.shape), "float64")
        return Bounded(a.of, a.value, self._zeroed(error))

    @cached_property
    def affine(self) -> Bounded:
        """weight · h + bias, as the later stages may see it."""
        of, order = self.arithmetic, self._order
        if order == "before-weight":
            return self._rounded_before_weight()
        want, bound = self._affine(self.roundings * (order != "once"), of.v)
        return Bounded(of, want, bound).in_range() if of.v else Bounded(of, want, bound)

    def y(self) -> Expected:
        dtype = output_dtype(self.case, "y", self.conventions)
        if not (self._order or self.case.staged) or self.arithmetic.model == "exact":
            return super().y()
        a = self.result
        if self._order == "before-weight" and self.case.staged:
            # The roundings of the later steps hide whether h had one.
            return Expected(a.value, np.full(a.value.shape, np.nan))
        if self.case.quantised:
            return store.quantised(a, self.arrays["y_scale"], dtype)
        if self._order and dtype.endswith("16"):
            rounded = a.rounded(dtype)
            usable = np.isfinite(a.error) & np.isfinite(rounded.size)
            return Expected(rounded.value, np.where(usable, rounded.error + a.of.x.t, np.nan))
        want, bound = store.as_float(Expected(a.value, a.error), dtype)
        if self.case.data == "non-finite" and not self.after.activation:
            bound = np.where(self._must_be_nan(), EXACT, bound)
        return Expected(want, bound)

    def dx(self) -> Expected:
        return self._stored(self._gradients["dresidual"], self.case.dtype)

    def dz(self) -> Expected:
        """The gradient of what is normalised."""
        return self.instead.get("dz") or self._dx()

    def upstream(self) -> Array:
        return self._dy

    def term(self, name: str, terms: Any) -> Expected:
        if name in ("dscale", "dshift"):
            term = self._real(self._through_stages[1][name])
            want, bound = term.value, term.error + self.arithmetic.summing(terms + 8) * term.size
        else:
            want, bound = super().term(name, terms)
            error = self._upstream.error
            if name == "dweight":
                error = error * self._h_size + self._dy_size * self._h_error
            bound = bound + error
        return Expected(
            want, self._in_range(want, bound, self.case.dtype) if self.case.staged else bound
        )

    def rests_on_statistics(self, name: str) -> bool:
        return super().rests_on_statistics(name) or self.case.staged

    def _admit(self, error: Array) -> None:
        """Allow for an error in what is normalised."""
        self.x_error = 2 * self._zeroed(error) / self.of.s
        if not self.case.inference:
            mean = self._mean(self.x_error) if self.groups.centred else 0.0
            spread = self._mean((np.abs(self.of.h) + self.x_error) * self.x_error)
            self.error = bounds.GroupError(self.error.mu + mean, self.error.s + spread)
            # Such a group may be rounded to a constant one, whose 1/s can be infinite.
            self.overflows = self.overflows | (self.vague & (spread > 0))

    @property
    def _order(self) -> str:
        """The order of rounding that is judged, if any is."""
        return self.conventions.rounding if self.arithmetic.model == "ordered" else ""

    def _rounded_sum(self) -> Expected:
        want = self._zeroed(nearest(self.sum.value, self.case.dtype_of("sum")))
        bound = 4 * self.arithmetic.x.t + self.arithmetic.slack * np.abs(want)
        return Expected(want, np.where(np.isfinite(want), bound, np.nan))

    def _rounded_before_weight(self) -> Bounded:
        of, case, bias = self.arithmetic, self.case, self.arrays.get("bias")
        error = self.error.mu + self.x_error + np.abs(self.of.h) * (self.error.s + 4 * of.u)
        h = Bounded(of, self.of.h, error + of.x.t).rounded(case.dtype)
        weight: Any = 1.0 if self.weight is None else self.weight
        value, error = h.value * weight, h.error * np.abs(weight)
        # Otherwise the product of two 16-bit numbers is exact, and even a tie has one answer.
        if self.one_plus or case.wide_parameters:
            error = error + h.size * self.weight_size * (of.step if self.one_plus else 2 * of.u)
        a = Bounded(of, value, error)
        if bias is not None:
            added = a.stepped().error + 2 * of.u * np.abs(bias)
            a = Bounded(of, value + bias, np.where(bias == 0, error, added))
        return self._real(a.in_range())

    @cached_property
    def _through_stages(self) -> tuple[Bounded, dict[str, Bounded]]:
        dy = Bounded(self.arithmetic, self._zeroed(self.arrays["dy"]))
        return self.after.backward(dy, self.affine) if self.case.staged else (dy, {})

    @cached_property
    def _upstream(self) -> Bounded:
        """The gradient that arrives at weight · h + bias."""
        return self._real(self._through_stages[0])

    @cached_property
    def _dy(self) -> Array:
        dy: Array = self._upstream.value
        return dy

    @cached_property
    def _dy_size(self) -> Array:
        size: Array = self._upstream.size
        return size

    @cached_property
    def _h_error(self) -> Any:
        """The error of each h that a backward uses, beyond what the statistics cause."""
        if "y" not in self.case.saved or any(each is not None for each in self.after[1:]):
            return self.x_error
        # h is recovered from y, whose roundings a small weight magnifies.
        of, (y, bound) = self.arithmetic, self._affine(0, 0.0)
        size = np.abs(self.of.h) * self.weight_size + np.abs(self.arrays.get("bias", 0.0))
        lost = 4 * of.step * (size + np.abs(y)) + 4 * of.x.floor
        error = lost / np.abs(1.0 if self.weight is None else self.weight)
        fits = (error < 0.25 * (1 + np.abs(self.of.h))) & (2 * size + bound < of.x.largest)
        return self.x_error + self._zeroed(np.where(fits, error, np.nan))

    @cached_property
    def _gradients(self) -> dict[str, Bounded]:
        """Those with a value for each element. That of the residual is also dx."""
        want, bound = self.dz()
        g, h = self._dy_size * self.weight_size, self._h_size
        g_error, h_error = self._upstream.error * self.weight_size, self._h_error
        if self.case.staged:  # A large gate or scale can make g overflow where dx would not.
            g_error = np.where(g < self.arithmetic.x.largest, g_error, np.nan)
        error = g_error
        if not self.case.inference:
            error = error + (self._mean(g_error + 0 * h) if self.groups.centred else 0.0)
            error = error + (h + h_error) * self._mean(g_error * h + g * h_error)
            error = error + h_error * self._mean(g * h)
        dz = Bounded(self.arithmetic, want, bound + 2 * error / self.of.s)
        dz, terms = self.before.backward(dz.in_range(), self._real(self.sum))
        if "dsum" in self.arrays:
            # Autodiff may round dsum, and adds the terms of dz to it one after another.
            dsum = self.arrays["dsum"]
            dz = dz + Bounded(dz.of, dsum, 3 * dz.of.step * np.abs(dsum) + dz.of.x.floor)
        return {"dresidual": dz, **terms, **self._through_stages[1]}

    def _stored(self, gradient: Bounded, dtype: str) -> Expected:
        """Every rule has rounded it to x's dtype already."""
        want, bound = self._zeroed(gradient.value), gradient.error
        return Expected(want, self._in_domain(want, bound, dtype))

    def _real(self, a: Bounded) -> Bounded:
        if self.mask is None:
            return a
        return Bounded(a.of, self._zeroed(a.value), self._zeroed(a.error))

    def _zeroed(self, values: Any) -> Any:
        return definition.real(np, values, self.mask)
