"""What each output should be, and how far from that it may lie.

The truth is the reference's own definition, in float64, on the already rounded inputs.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from normspec.cases.case import Case
from normspec.cases.formats import format_of
from normspec.cases.matrix import Array
from normspec.oracle import bounds
from normspec.oracle.bounds import EXACT, Arithmetic
from normspec_adapters.conventions import Conventions
from normspec_reference import definition
from normspec_reference.groups import Groups


class Expected(NamedTuple):
    """An output's true value and its bound.

    An infinite bound asks only for a finite value, and a NaN bound for nothing. A NaN value with
    a finite bound asks for NaN.
    """

    want: Array
    bound: Array


def output_dtype(case: Case, name: str, conventions: Conventions) -> str:
    """The dtype that the named output must have."""
    promotes = name == "y" and conventions.output_dtype == "promoted"
    chosen = {"out_dtype", "out"}.intersection(case.keywords)
    if promotes and not chosen and {"weight", "bias"}.intersection(case.inputs):
        return case.parameter_dtype
    return case.dtype_of(name)


class Truth:
    """The truth about some whole groups, whose float64 `arrays` are in the view of `groups`."""

    def __init__(
        self,
        case: Case,
        groups: Groups,
        arrays: dict[str, Array],
        conventions: Conventions,
        arithmetic: Arithmetic,
    ) -> None:
        self.case, self.groups, self.arrays = case, groups, arrays
        self.conventions, self.arithmetic = conventions, arithmetic
        self.given = arrays
        """The arrays before any stage has changed them."""
        self.instead: dict[str, Expected] = {}
        """Outputs for which diagnosis has put another formula."""
        self.mask = arrays.get("mask")
        self.n: Any = definition.count(np, groups, self.mask, np.float64)
        running = (arrays["running_mean"], arrays["running_var"]) if case.inference else None
        self.of = definition.standardise(np, arrays["x"], groups, case.eps, self.mask, running)

        weight: Any = arrays.get("weight")
        self.one_plus = weight is not None and conventions.weight == "one-plus"
        self.weight_size: Any = 1.0 if weight is None else np.abs(weight) + self.one_plus
        self.weight: Any = 1 + weight if self.one_plus else weight
        self.roundings = 2 + self.one_plus

        n, mean_size, max_size = self._sizes()
        self.error = bounds.group_error(
            arithmetic, n, mean_size, max_size * groups.centred, self.of.variance, case.eps
        )
        self.overflows = ~(np.asarray(4 * n * max_size * max_size) <= arithmetic.x.ceiling)
        if case.inference and case.dtype == "float16":  # Only there can h itself be so large.
            self.overflows = self.overflows | (np.abs(self.of.h) >= arithmetic.x.largest)
        self.x_error: Any = 0.0
        """The error of each h that comes of an error in its x."""
        self.copies: dict[int, Array] = {}
        """How often each position along some axes of the view stands in the whole call."""

    @cached_property
    def vague(self) -> Any:
        """Which groups are too ill-conditioned for their values to be judged."""
        return np.maximum(*self.error) > 0.25 + self.arithmetic.slack

    def expected(self, name: str) -> Expected:
        """The truth about an output that these groups settle by themselves."""
        if name in self.instead:
            return self.instead[name]
        if name in ("mean", "rstd"):
            return self.statistic(name)
        return self.y() if name == "y" else self.dx() if name == "dx" else self.running(name)

    def y(self) -> Expected:
        dtype = output_dtype(self.case, "y", self.conventions)
        roundings: Any = self.roundings
        if self.case.narrow and dtype == self.case.dtype:
            # Such an affine step is exact, so rounding before it is the same as rounding after.
            roundings = roundings * ~(self._scales_exactly() & (self.arrays.get("bias", 0) == 0))
        want, bound = self._affine(roundings, format_of(dtype).v)
        if self.arithmetic.model == "exact":
            return Expected(want, np.full(want.shape, EXACT))
        bound = self._in_domain(want, bound, dtype)
        if self.case.data == "non-finite":
            bound = np.where(self._must_be_nan(), EXACT, bound)
        return Expected(want, bound)

    def statistic(self, name: str) -> Expected:
        """mean or rstd, before it is rounded to the dtype that the backend chose."""
        s = self.of.s
        want, bound = (
            (self.of.mean, self.error.mu * s) if name == "mean" else (1 / s, self.error.s / s)
        )
        return Expected(want, np.where(self.n > 0, self._in_domain(want, bound, "float64"), np.nan))

    def running(self, name: str) -> Expected:
        old = self.arrays[name]
        if self.case.inference:
            return Expected(old, np.full(old.shape, EXACT))
        batch, error = self.of.mean, self.error.mu * self.of.s
        if name == "running_var":
            batch, error = self.of.variance, 2 * self.error.s * self.of.s**2
            if self.conventions.running_var == "unbiased":
                batch = definition.unbiased(np, batch, self.n)
                error = definition.unbiased(np, error, self.n)
        m = self.case.momentum if self.conventions.momentum == "new" else 1 - self.case.momentum
        dtype, copies = self.case.parameter_dtype, self.copies.get(0, 1)
        # The batch's statistic may be rounded to that dtype before it is blended in.
        error = self._in_domain(batch, error, dtype)
        (batch, n), (size, _), (error, _) = (
            definition.over_examples(np, each, self.groups, self.n, copies)
            for each in (batch, np.abs(batch), error)
        )
        want = definition.blend(np, old, batch, m, n)
        bound = bounds.running_bound(self.arithmetic, format_of(dtype), m, old, size, error)
        if n is not self.n:  # The examples may be summed after each has been blended in.
            bound = bound + self.arithmetic.summing(n + 4) * (m * size + np.abs(old))
        fits = (
            np.maximum(np.abs(want), size) + np.nan_to_num(bound, posinf=0)
            < format_of(dtype).largest
        )
        bound = np.where(fits, np.where(np.isinf(error), np.inf, bound), np.nan)
        return Expected(want, np.where(n > 0, bound, EXACT))

    def dx(self) -> Expected:
        want, bound = self._dx()
        return Expected(want, self._in_domain(want, bound, self.case.dtype))

    def upstream(self) -> Array:
        """The gradient that arrives at weight · h + bias."""
        return self.arrays["dy"]

    def term(self, name: str, terms: Any) -> Expected:
        """What each element adds to an entry of dweight or dbias, which has `terms` terms."""
        if name == "dbias":
            return Expected(
                self._dy, bounds.dbias_term_bound(self.arithmetic, terms, self._dy_size)
            )
        want, offset = self._dy * self.of.h, np.abs(self.of.mean) / self.of.s
        bound = bounds.dweight_term_bound(
            self.arithmetic, self.error, terms, self._h_size, self._dy_size, offset
        )
        return Expected(want, self._in_range(want, bound, self.case.dtype))

    def rests_on_statistics(self, name: str) -> bool:
        return name != "dbias"

    def share(self, name: str, terms: Any, axes: tuple[int, ...]) -> list[Array]:
        """These groups' share of a gradient that is a sum of `terms` terms along some axes.

        It has the true value, the bound, and how many of the groups are ill-conditioned.
        """
        want, bound = self.term(name, terms)
        for axis in self.copies.keys() & axes:
            want, bound = want * self.copies[axis], bound * self.copies[axis]
        vague = np.asarray(self.vague & self.rests_on_statistics(name))
        vague = vague.reshape(vague.shape or (1,) * want.ndim)
        return [each.sum(axes, keepdims=True) for each in (want, bound, vague)]

    def _affine(self, roundings: Any, v_y: float) -> Expected:
        """weight · h + bias, with so many 16-bit roundings and then one of `v_y`."""
        bias = self.arrays.get("bias")
        want = definition.affine(np, self.of.h, self.weight, bias, self.mask)
        error = self.error._replace(mu=self.error.mu + self.x_error)
        bound = bounds.y_bound(
            self.arithmetic, error, self.of.h, want,
            self.weight_size, 0.0 if bias is None else np.abs(bias), roundings, v_y,
        )  # fmt: skip
        return Expected(want, bound)

    def _dx(self) -> Expected:
        training, h = not self.case.inference, self._h_size
        g = self._dy if self.weight is None else self._dy * self.weight
        want = definition.input_gradient(np, g, self.of, self.groups, self.mask, training=training)
        g = self._dy_size * self.weight_size
        mean_g = self._mean(g) if training and self.groups.centred else 0.0
        mean_gh = self._mean(g * h) if training else 0.0
        bound = bounds.dx_bound(
            self.arithmetic, self.error, self.of.s, h, g, mean_g, mean_gh, self.roundings
        )
        return Expected(want, bound)

    @cached_property
    def _dy(self) -> Array:
        dy: Array = definition.real(np, self.arrays["dy"], self.mask)
        return dy

    @cached_property
    def _dy_size(self) -> Array:
        return np.abs(self._dy)

    @cached_property
    def _h_size(self) -> Array:
        size: Array = np.abs(self.of.h)
        if self.case.narrow:
            # An h saved in 16 bits may have underflowed, which is not relative to its size.
            size += self.arithmetic.x.floor / self.arithmetic.x.v
        return size

    def _scales_exactly(self) -> Any:
        """Where the weight is a power of two, and so is its stored part if it has one."""
        if self.one_plus:
            return np.isin(self.weight, (0.5, 1, 2))
        return np.frexp(self.weight_size)[0] == 0.5

    def _mean(self, values: Array) -> Any:
        return definition.group_mean(np, values, self.groups, self.n)

    def _sizes(self) -> tuple[Any, Any, Any]:
        """n, A and M as the bound counts them."""
        if self.case.inference:
            return 0, 0.0, np.abs(self.of.mean)
        size = np.abs(definition.real(np, self.arrays["x"], self.mask))
        return (
            self.n,
            self._mean(size) if self.groups.centred else 0.0,
            size.max(self.groups.axes, keepdims=True, initial=0),
        )

    def _in_domain(self, want: Array, bound: Array, dtype: str) -> Array:
        bound = self._in_range(want, bound, dtype)
        return np.where(self.vague & ~np.isnan(bound), np.inf, bound) if self.vague.any() else bound

    def _in_range(self, want: Array, bound: Array, dtype: str) -> Array:
        """The bound, or NaN where a condition of the domain other than the first fails."""
        unbound = self.overflows
        if self.case.backward:
            # The derivative of a root halves the cube, and that of a mean divides it by n.
            cube = np.abs(np.log(self.of.s)) * 3 + np.log(2 * np.maximum(self.n, 1))
            unbound = unbound | (cube > -np.log(self.arithmetic.x.t))
        largest = format_of(dtype).largest
        # Only float16 is narrow enough for a result to overflow where the statistics do not.
        if dtype == "float16" or self.case.data == "non-finite" or self.vague.any():
            unbound = unbound | ~(np.abs(want) + bound < largest)
        return np.where(unbound, np.nan, bound) if unbound.any() else bound

    def _must_be_nan(self) -> Array:
        nan: Array = np.isnan(definition.real(np, self.arrays["x"], self.mask))
        if self.case.inference:
            return nan
        spread: Any = nan.any(self.groups.axes, keepdims=True)
        return np.asarray(spread if self.mask is None else spread & self.mask)
