"""Wrong formulae for what a fused forward stores: y in another dtype, and the further outputs."""

from collections.abc import Callable
from functools import partial
from typing import Any

import ml_dtypes
import numpy as np

from normspec.cases.case import Case
from normspec.diagnosis.formulas.substitutes import FusedRows, FusedSubstitute, put, taking
from normspec.oracle.bounded import Bounded, nearest
from normspec.oracle.bounds import EXACT
from normspec.oracle.fused import FusedTruth
from normspec.oracle.truth import Expected
from normspec_reference import definition
from normspec_reference.store import EIGHT_BITS, saturate

Rounding = Callable[[Any], Any]
Quantity = Callable[[FusedTruth], Any]


def of_casting(case: Case) -> FusedRows:
    return _of_rounding(case) if "out_dtype" in case.keywords and not case.quantised else iter(())


def _of_rounding(case: Case) -> FusedRows:
    dtype = case.dtype_of("y")

    def within(rounding: Rounding) -> FusedSubstitute:
        return _stored(lambda q: rounding(saturate(np, q, dtype) if case.quantised else q))

    def through(narrow: str, q: Any) -> Any:
        return _cast(dtype, nearest(q, narrow))

    if case.quantised or (dtype.endswith("16") and dtype != case.dtype):
        yield "truncation", "rounds y towards zero, not to nearest", within(partial(_cut, dtype))
    for narrow in (each for each in ("bfloat16", "float16") if each not in (dtype, case.dtype)):
        yield "rounds-twice", f"rounds y to {narrow} first", within(partial(through, narrow))
    if dtype == "int8":
        text = "adds 1/2 and truncates, which is wrong below zero"
        yield "adds-half", text, within(lambda q: np.trunc(q + 0.5))
        yield "rounds-down", "rounds y down, not to nearest", within(np.floor)
    elif case.quantised:
        normal = float(_info(dtype).smallest_normal)
        flushed = within(lambda q: _cast(dtype, q * (np.abs(q) >= normal)))
        yield "flushes-subnormals", "flushes subnormal float8 values to zero", flushed


def of_quantising(case: Case) -> FusedRows:
    def clipped(low: float, high: float) -> FusedSubstitute:
        return _stored(lambda q: _cast(case.out_dtype, np.clip(q, low, high)))

    if not case.quantised:
        return
    low, high = EIGHT_BITS[case.out_dtype]
    yield from _of_rounding(case)
    yield "no-saturation", "does not saturate", clipped(-np.inf, np.inf)
    yield "no-saturation", "saturates only above zero", clipped(-np.inf, high)
    yield "no-saturation", "saturates only below zero", clipped(low, np.inf)
    if case.out_dtype == "int8":
        cast = _stored(lambda q: _cast("int8", np.trunc(q)))
        yield "truncation", "casts y to int8, which neither rounds nor saturates", cast
        yield "unsigned", "saturates at 0 and 255, as for uint8", clipped(0, 255)
        shifted = _stored(lambda q: _cast("int8", np.clip(q, low, high) + 128))
        yield "zero-point", "adds 128, as for uint8", shifted
    for limit in (limit for limit in (127, 224, 240, 448) if limit < high):
        yield "saturates-early", "saturates at the limit of another format", clipped(-limit, limit)
    yield "y-scale-ignored", "ignores y_scale", taking(y_scale=lambda t, scale: 0 * scale + 1)
    given = "y_scale" in case.inputs
    text = "multiplies by y_scale, and should divide" if given else "returns 1 / y_scale"
    yield "y-scale-reciprocal", text, taking(y_scale=lambda t, scale: 1 / scale)
    if given:
        narrowed = taking(y_scale=lambda t, scale: nearest(scale, "bfloat16"))
        yield "y-scale-narrowed", "rounds y_scale to bfloat16", narrowed


def of_maxima(case: Case, name: str) -> FusedRows:
    """What amax, or a computed y_scale, is taken of."""

    def of(quantity: Quantity) -> FusedSubstitute:
        def substitute(t: FusedTruth) -> None:
            value = definition.real(np, quantity(t), t.mask)
            rounding = np.abs(value) * (t.error.s + 4 * t.arithmetic.step)
            t.result = Bounded(t.arithmetic, value, t.result.error + np.nan_to_num(rounding))

        return substitute

    def saturated(t: FusedTruth) -> Any:
        scale = t.arrays["y_scale"]
        return saturate(np, t.result.value / scale, case.out_dtype) * scale

    def ungated(t: FusedTruth) -> Any:
        return t.after._replace(gate=None).forward(t.affine).value

    positive = of(lambda t: np.maximum(t.result.value, 0))
    yield (
        "max-without-abs",
        f"{name} goes by the largest value, not the largest magnitude",
        positive,
    )
    yield "max-before-weight", f"{name} is taken before the weight", of(lambda t: t.of.h)
    if "gate" in case.inputs:
        yield "max-before-gate", f"{name} is taken before the gate", of(ungated)
    if name == "amax" and case.quantised:
        scaled = of(lambda t: t.result.value / t.arrays["y_scale"])
        yield "amax-scaled", "amax is taken after the division by y_scale", scaled
        yield "amax-saturated", "amax is taken after saturation", of(saturated)


def of_sum(case: Case) -> FusedRows:
    dtype = case.dtype_of("sum")

    def holding(quantity: Quantity) -> FusedSubstitute:
        def substitute(t: FusedTruth) -> None:
            t.sum = Bounded(t.arithmetic, quantity(t))

        return substitute

    yield "sum-stale", "sum holds the residual as it was", holding(lambda t: t.given["residual"])
    if case.narrow:
        cut = holding(lambda t: _cut(dtype, nearest(t.sum.value, "float32")))
        yield "sum-truncated", "rounds sum towards zero, not to nearest", cut
    if dtype != case.dtype:
        narrowed = holding(lambda t: nearest(t.sum.value, case.dtype))
        yield "sum-narrowed", "rounds a float32 sum to x's dtype", narrowed
    yield "sum-normalised", "sum holds y", lambda t: put(t, "sum", t.result.value, t.result.error)
    if "gate" in case.inputs:
        yield (
            "sum-gated",
            "sum is stored after the gate",
            lambda t: put(t, "sum", t.arrays["x"], t.before.forward(t.sum).error),
        )


def of_returned_statistics(case: Case) -> FusedRows:
    def holding(name: str, quantity: Quantity) -> FusedSubstitute:
        def substitute(t: FusedTruth) -> None:
            value, (want, bound) = quantity(t), t.expected(name)
            t.instead[name] = Expected(value, 4 * bound * np.fmax(np.abs(value / want), 1 / 4))

        return substitute

    def narrowed(dtype: str, t: FusedTruth) -> None:
        for name in ("mean", "rstd"):
            t.instead[name] = _rounded(partial(_cast, dtype), *t.expected(name))

    def transposed(t: FusedTruth) -> None:
        for name in ("mean", "rstd"):
            want, bound = np.broadcast_arrays(*t.expected(name))
            moved = (a.reshape(len(a), -1).T.reshape(a.shape) for a in (want, bound))
            t.instead[name] = Expected(*moved)

    yield (
        "rstd-holds-s",
        "rstd holds sqrt(σ² + ε), not its reciprocal",
        holding("rstd", lambda t: t.of.s),
    )
    yield "rstd-holds-variance", "rstd holds the variance", holding("rstd", lambda t: t.of.variance)
    yield "rstd-holds-variance", "rstd holds σ² + ε", holding("rstd", lambda t: t.of.s**2)
    yield "statistics-transposed", "lists the groups with the first axis moving fastest", transposed
    if case.operator.centred:
        yield (
            "mean-holds-sum",
            "mean is not divided by n",
            holding("mean", lambda t: t.of.mean * t.n),
        )
    for dtype in ("bfloat16", "float16"):
        yield "narrow-statistics", f"rounds the statistics to {dtype}", partial(narrowed, dtype)


def _stored(rounding: Rounding) -> FusedSubstitute:
    """y is the result, over y_scale if it has 8 bits, under another rounding."""

    def substitute(t: FusedTruth) -> None:
        a, scale = t.result, t.arrays["y_scale"] if t.case.quantised else 1.0
        error = (a.error + 2 * a.of.step * a.size + 2**-21 * a.size * t.case.quantised) / abs(scale)
        want, bound = _rounded(rounding, a.value / scale, error)
        may_stop_short = (want == -128) & (t.case.out_dtype == "int8")  # at −127
        t.instead["y"] = Expected(want, bound + may_stop_short)

    return substitute


def _rounded(rounding: Rounding, value: Any, error: Any) -> Expected:
    """Nothing is predicted where the error decides whether the result is finite."""
    low, want, high = (rounding(value + side * error) for side in (-1, 0, 1))
    bound = np.maximum(np.abs(high - want), np.abs(want - low)) + EXACT
    unsure = (np.isfinite(low) != np.isfinite(high)) | ~np.isfinite(error)
    return Expected(np.where(unsure, 0, want), np.where(unsure, np.nan, bound))


def _cast(dtype: str, values: Any) -> Any:
    """To nearest. Past its range an int8 wraps round, and a float is no longer finite."""
    return (np.rint(values) + 128) % 256 - 128 if dtype == "int8" else nearest(values, dtype)


def _cut(dtype: str, values: Any) -> Any:
    """Towards zero."""
    if dtype == "int8":
        return np.trunc(values)
    info = _info(dtype)
    exponent = np.frexp(np.maximum(np.abs(values), float(info.smallest_normal)))[1]
    step = np.ldexp(float(info.eps) / 2, exponent)
    return np.trunc(values / step) * step


def _info(dtype: str) -> Any:
    return ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]
