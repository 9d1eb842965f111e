"""Wrong formulae for one output: y, dx, or the running statistics."""

from collections.abc import Callable
from functools import partial
from itertools import product
from operator import ne
from typing import Any

import numpy as np

from normspec.cases.case import Case
from normspec.diagnosis.formulas.substitutes import Rows, as_if, put, rounded, total, use
from normspec.oracle.compare import Substitute
from normspec.oracle.truth import Expected, Truth
from normspec_reference import definition


def of_y(case: Case) -> Rows:
    def affine(formula: Callable[[Any, Any, Any], Any]) -> Substitute:
        def substitute(t: Truth) -> None:
            weight = 1.0 if t.weight is None else t.weight
            put(t, "y", formula(t.of.h, weight, t.arrays.get("bias", 0.0)))

        return substitute

    def truncated(t: Truth) -> None:
        want = t.y().want
        half_step = np.ldexp(t.arithmetic.x.v, np.frexp(want)[1] - 1)
        t.instead["y"] = Expected(want - np.sign(want) * half_step, 1.01 * half_step + 1e-5)

    yield (
        "bias-before-weight",
        "adds the bias before the weight",
        affine(lambda h, w, b: (h + b) * w),
    )
    yield "weight-sign", "drops the weight's sign", affine(lambda h, w, b: h * np.abs(w) + b)
    if case.weight != "none":
        yield "weight-ignored", "ignores the weight", affine(lambda h, w, b: h + b)
    if "bias" in case.inputs:
        yield "bias-ignored", "ignores the bias", affine(lambda h, w, b: h * w)
    if case.narrow and case.dtype_of("y") == case.dtype:
        yield "truncation", "rounds y towards zero, not to nearest", truncated


def of_dx(case: Case) -> Rows:
    def dx(formula: Callable[[Truth, Any, Callable[[Any], Any]], Any]) -> Substitute:
        def substitute(t: Truth) -> None:
            g = t.upstream() * (1.0 if t.weight is None else t.weight)
            put(t, "dx", formula(t, g, lambda v: total(t, v) / np.maximum(t.n, 1)) / t.of.s)

        return substitute

    def through_variance(t: Truth, g: Any, mean: Callable[[Any], Any]) -> Any:
        return t.of.h * mean(g * t.of.h)

    def weight_last(t: Truth, g: Any, mean: Callable[[Any], Any]) -> Any:
        dy = t.upstream()
        inner = dy - mean(dy) * t.groups.centred - through_variance(t, dy, mean)
        return inner * (1.0 if t.weight is None else t.weight)

    def unbiased(t: Truth, g: Any, mean: Callable[[Any], Any]) -> Any:
        correction = t.n / np.maximum(t.n - 1, 1)
        return g - mean(g) * t.groups.centred - through_variance(t, g, mean) * correction

    has_mean = case.operator.centred and not case.inference
    right_terms = has_mean, not case.inference
    # One change comes before two, since a term that is too small to see may well be there.
    for with_mean, with_variance in sorted(
        product((False, True), repeat=2), key=lambda terms: sum(map(ne, terms, right_terms))
    ):
        changes = [
            f"{'has' if present else 'lacks'} the term through the {name}"
            for name, present, right in (
                ("mean", with_mean, has_mean),
                ("variance", with_variance, not case.inference),
            )
            if present != right
        ]
        if changes:
            terms = partial(
                lambda a, b, t, g, mean: g - a * mean(g) - b * through_variance(t, g, mean),
                with_mean,
                with_variance,
            )
            yield "gradient-terms", f"dx {' and '.join(changes)}", dx(terms)
    yield (
        "gradient-weight-last",
        "dx applies the weight after the sums, not before",
        dx(weight_last),
    )
    yield "unbiased-variance", "dx divides by n − 1", dx(unbiased)


def of_running(case: Case) -> Rows:
    def variance(change: Callable[[Truth, Any], Any]) -> Substitute:
        """Blend in another batch variance, given as a change of the declared one."""

        def substitute(t: Truth) -> None:
            unbiased = t.conventions.running_var == "unbiased"
            factor = definition.unbiased(np, 1.0, t.n) if unbiased else 1.0
            t.of = t.of._replace(variance=change(t, t.of.variance * factor) / factor)

        return substitute

    def corrected_by(count: Callable[[Truth], int]) -> Substitute:
        return variance(lambda t, _: t.of.variance * count(t) / max(count(t) - 1, 1))

    def as_training(t: Truth) -> None:
        t.case = t.case.but(training=True)
        if "running" in t.case.borrows:  # The bound of a mean over examples is that of training.
            as_if(t)
        t.of = definition.standardise(np, t.arrays["x"], t.groups, t.case.eps, t.mask)

    def momentum(value: float, t: Truth) -> None:
        t.case = t.case.but(momentum=value)

    if case.inference:
        yield "wrong-mode", "updates the running statistics in inference", as_training
        return
    if case.narrow:

        def about_narrow_mean(t: Truth) -> None:
            mean = rounded(t, t.of.mean)
            use(t, mean=mean, variance=t.of.variance + (mean - t.of.mean) ** 2)

        yield "narrow-statistics", "keeps the mean in 16 bits", about_narrow_mean
    with_eps = "the running variance includes ε"
    yield "eps-in-running", with_eps, variance(lambda t, z: z + t.case.eps)
    yield "eps-in-running", with_eps, lambda t: use(t, variance=t.of.s**2)
    twice = "the running variance gains 2ε"
    yield "eps-in-running", twice, variance(lambda t, z: z + 2 * t.case.eps)
    yield "eps-in-running", twice, lambda t: use(t, variance=t.of.s**2 + t.case.eps)
    yield from _of_examples() if "running" in case.borrows else ()
    yield (
        "running-deviation",
        "the running variance holds a deviation",
        variance(lambda t, z: z**0.5),
    )
    by_batch = corrected_by(lambda t: t.case.shape[0])
    yield "running-count", "n / (n − 1) takes the batch size for n", by_batch
    if case.mask != "none":
        padded = corrected_by(lambda t: t.case.size // t.groups.parameter_shape[0])
        yield "running-count", "n / (n − 1) counts the padding", padded
    yield (
        "momentum-reversed",
        "matches 1 − momentum in place of momentum",
        lambda t: momentum(1 - t.case.momentum, t),
    )
    yield "running-bias", "the running variance is biased", variance(lambda t, _: t.of.variance)
    unbiased = variance(lambda t, _: definition.unbiased(np, t.of.variance, t.n))
    yield "running-bias", "the running variance is unbiased", unbiased
    yield "running-kept", "the running statistics are not updated", partial(momentum, 0.0)
    for value in (0.1, 0.01, 0.9, 0.99, 1.0):
        yield "momentum-fixed", f"momentum is fixed at {value:g}", partial(momentum, value)


def _of_examples() -> Rows:
    """Wrong ways for InstanceNorm to join the statistics of a channel's groups."""

    def pooled(t: Truth, *, corrected: bool) -> None:
        """The variance within the groups is `corrected` by itself, or with that between them."""
        centre, number = definition.over_examples(np, t.of.mean, t.groups, t.n)
        between, n = (t.of.mean - centre) ** 2, t.n
        undone = (n - 1) / n if t.conventions.running_var == "unbiased" else 1
        whole = n * number / (n * number - 1) if t.conventions.running_var == "unbiased" else 1
        variance = t.of.variance
        use(
            t,
            variance=variance + between * undone
            if corrected
            else (variance + between) * whole * undone,
        )

    def of_one(at: int, t: Truth) -> None:
        use(t, mean=t.of.mean[[at]] + 0 * t.of.mean, variance=t.of.variance[[at]] + 0 * t.of.mean)

    text = "the running variance is that of the whole batch, as BatchNorm's is"
    for corrected in (False, True):
        yield "running-pooled", text, partial(pooled, corrected=corrected)
    for at, word in ((-1, "last"), (0, "first")):
        text = f"the running statistics follow only the {word} example"
        yield "running-one-example", text, partial(of_one, at)
