"""Wrong formulae, each a twist on the truth that a backend's outputs can be tested against."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from normspec.cases.case import Case
from normspec.cases.geometry import groups_of
from normspec.judgement.compare import Twist
from normspec.judgement.outcome import Subject
from normspec.judgement.truth import Expected, Truth
from normspec.reports.report import Cause
from normspec_reference import definition
from normspec_reference.definition import Standardised


class Formula(NamedTuple):
    """A cause, and the twist that predicts the outputs if it is the cause."""

    cause: Cause
    twist: Twist


def formulas(case: Case, subject: Subject, observed_eps: float | None) -> Iterator[Formula]:
    """Every wrong formula that could apply to this output of this case."""
    rows: list[tuple[str, str, Twist]] = []
    if subject == "running":
        rows += _of_running(case)
    else:
        rows += [*_of_eps(observed_eps), *_of_rounding(case), *_of_mode(case)]
        rows += _of_y(case) if subject == "y" else _of_dx(case) if subject == "dx" else ()
    if not case.inference:
        rows += [*_of_statistics(case), *_of_mask(case)]
        rows += _of_grouping(case) if subject != "running" else ()
    return (Formula(Cause(kind, text), twist) for kind, text, twist in rows)


Rows = Iterator[tuple[str, str, Twist]]


def _use(t: Truth, *, mean: Any = None, variance: Any = None, s: Any = None) -> None:
    """Standardise by other statistics."""
    mean = t.of.mean if mean is None else mean
    variance = t.of.variance if variance is None else variance
    s = np.sqrt(variance + t.case.eps) if s is None else s
    h = definition.real(np, (t.arrays["x"] - mean) / s, t.mask)
    t.of = Standardised(h, mean, variance, s)


def _put(t: Truth, name: str, value: Any, extra: Any = 0) -> None:
    """Predict one output outright, allowing for the roundings of its new size."""
    want, bound = t.expected(name)
    value = np.broadcast_to(value, want.shape)
    value = definition.real(np, value, t.mask) if name in ("y", "dx") else value
    rounding = 8 * t.arithmetic.u + 3 * t.arithmetic.x.v
    t.instead[name] = Expected(value, bound + rounding * np.abs(value - want) + extra)


def _sum(t: Truth, values: Any) -> Any:
    return definition.real(np, values, t.mask).sum(t.groups.axes, keepdims=True)


def _rounded(t: Truth, values: Any) -> Any:
    return np.asarray(values).astype(t.case.dtype).astype(np.float64)


def _number(value: float) -> str:
    return f"{value:g}".replace("e-0", "e-")


def _of_eps(observed: float | None) -> Rows:
    def with_eps(change: Callable[[Truth], Any]) -> Twist:
        return lambda t: _use(t, s=np.sqrt(t.of.variance + change(t)))

    def outside(t: Truth) -> None:
        _use(t, s=np.sqrt(t.of.variance) + t.case.eps)

    def floor(t: Truth) -> None:
        _use(t, s=np.sqrt(np.maximum(t.of.variance, t.case.eps)))

    yield "eps-outside-sqrt", "matches ε outside the square root", outside
    yield "eps-as-floor", "matches max(σ², ε) in place of σ² + ε", floor
    yield "eps-twice", "matches ε added twice", with_eps(lambda t: 2 * t.case.eps)
    yield "eps-squared", "matches σ² + ε²", with_eps(lambda t: t.case.eps**2)
    yield (
        "eps-on-sum",
        "matches ε added before the division by n",
        with_eps(lambda t: t.case.eps / t.n),
    )
    yield "eps-ignored", "ε is ignored", with_eps(lambda t: 0.0)
    narrowed = with_eps(lambda t: _rounded(t, t.case.eps))
    yield "eps-narrowed", "matches ε rounded to x's dtype", narrowed
    for value in dict.fromkeys([*(float(f"1e-{p}") for p in range(2, 13)), observed or 1e-5]):
        fixed = with_eps(partial(lambda value, t: value, value))
        yield "eps-fixed", f"ε is fixed at {_number(value)}", fixed
        least = with_eps(partial(lambda value, t: max(value, t.case.eps), value))
        yield "eps-minimum", f"an ε below {_number(value)} is raised to that", least


def _of_statistics(case: Case) -> Rows:
    def scaled(factor: Callable[[Any], Any]) -> Twist:
        return lambda t: _use(t, variance=t.of.variance * factor(np.float64(1) * t.n))

    def mean(t: Truth) -> Any:
        return _sum(t, t.arrays["x"]) / np.maximum(t.n, 1)

    def about(t: Truth, centre: Any) -> Any:
        return _sum(t, (t.arrays["x"] - centre) ** 2) / np.maximum(t.n, 1)

    yield "unbiased-variance", "divides by n − 1", scaled(lambda n: n / (n - 1))
    yield "sum-of-squares", "does not divide the sum of squares by n", scaled(lambda n: n)
    yield "no-root", "divides by σ² + ε, with no square root", lambda t: _use(t, s=t.of.s**2)
    if case.op == "rms_norm":
        yield (
            "subtracts-mean",
            "subtracts the mean, as LayerNorm does",
            lambda t: _use(t, mean=mean(t), variance=about(t, mean(t))),
        )
        yield (
            "divides-by-deviation",
            "divides by the standard deviation, not the root mean square",
            lambda t: _use(t, variance=about(t, mean(t))),
        )
    else:
        yield (
            "uncentred-variance",
            "leaves the mean in the variance",
            lambda t: _use(t, variance=about(t, 0)),
        )
        yield (
            "keeps-mean",
            "does not subtract the mean, as RMSNorm does not",
            lambda t: _use(t, mean=0 * t.of.mean, variance=about(t, 0)),
        )


def _of_grouping(case: Case) -> Rows:
    def over(axes: tuple[int, ...], t: Truth, view: tuple[int, ...] | None = None) -> None:
        groups = t.groups._replace(shape=view or t.groups.shape, axes=axes)
        mask = None if t.mask is None else t.mask.reshape(groups.shape)
        of = definition.standardise(
            np, t.arrays["x"].reshape(groups.shape), groups, t.case.eps, mask
        )
        t.of = Standardised(*(np.broadcast_to(a, groups.shape).reshape(t.groups.shape) for a in of))

    def regrouped(t: Truth, *, interleaved: bool) -> None:
        at = t.groups.parameter_axes[0]
        shape = t.groups.shape
        view = (*shape[:at], shape[at + 1], shape[at], *shape[at + 2 :])
        over(tuple(a for a in range(1, len(view)) if a != at + interleaved), t, view)

    def named(axes: tuple[int, ...]) -> str:
        return f"axis {axes[0]}" if len(axes) == 1 else f"axes {axes}"

    right = tuple(sorted(groups_of(case).axes))
    if case.op == "group_norm":
        at = case.channel_axis % len(case.shape)
        interleaves = "puts channel c in group c mod num_groups, not adjacent channels together"
        yield "interleaved-groups", interleaves, partial(regrouped, interleaved=True)
        by_size = "takes num_groups for the number of channels in a group"
        yield "groups-as-size", by_size, partial(regrouped, interleaved=False)
        yield "wrong-axes", "normalises all channels together", partial(over, (*right, at))
        yield "wrong-axes", "pools its statistics over the batch", partial(over, (0, *right))
        return
    for number in range(1, min(len(case.shape), 5) + 1):
        for axes in combinations(range(len(case.shape)), number):
            if axes != right:
                text = f"normalises {named(axes)} instead of {named(right).partition(' ')[2]}"
                yield "wrong-axes", text, partial(over, axes)


def _of_mask(case: Case) -> Rows:
    def statistics(t: Truth, x: Any, n: Any, deviations_masked: bool) -> None:
        mean = x.sum(t.groups.axes, keepdims=True) / n if t.groups.centred else 0.0
        squares = definition.real(np, (x - mean) ** 2, t.mask if deviations_masked else None)
        _use(t, mean=mean, variance=squares.sum(t.groups.axes, keepdims=True) / n)

    def zeroed(t: Truth) -> Any:
        return definition.real(np, t.arrays["x"], t.mask)

    def width(t: Truth) -> Any:
        return definition.count(np, t.groups, None, np.float64)

    if case.mask != "none":
        yield (
            "mask-ignored",
            "takes its statistics over the padding too",
            lambda t: statistics(t, t.arrays["x"], width(t), False),
        )
        yield (
            "padding-counted",
            "leaves padding out of the sums, but not out of the count",
            lambda t: statistics(t, zeroed(t), width(t), True),
        )
        yield (
            "padding-as-zeros",
            "treats padding as real zeros",
            lambda t: statistics(t, zeroed(t), width(t), False),
        )
        yield (
            "padding-in-variance",
            "zeroes padding before subtracting the mean, so it adds to the variance",
            lambda t: statistics(t, zeroed(t), np.maximum(t.n, 1), False),
        )


def _of_rounding(case: Case) -> Rows:
    def narrow(t: Truth, *, mean: bool, rstd: bool) -> None:
        s = 1 / _rounded(t, 1 / t.of.s) if rstd else t.of.s
        _use(t, mean=_rounded(t, t.of.mean) if mean else None, s=s)

    def narrow_parameters(t: Truth) -> None:
        t.arrays |= {n: _rounded(t, a) for n, a in t.arrays.items() if n not in ("x", "dy", "mask")}
        t.weight = None if t.weight is None else _rounded(t, t.weight)

    def narrow_running(t: Truth) -> None:
        _use(t, mean=_rounded(t, t.of.mean), variance=_rounded(t, t.of.variance))

    if not case.narrow:
        return
    if case.wide_parameters:
        text = "rounds float32 weight and bias to x's dtype"
        yield "narrow-parameters", text, narrow_parameters
    if case.wide_parameters and case.inference:
        yield "narrow-statistics", "rounds float32 running statistics to x's dtype", narrow_running
    yield (
        "narrow-statistics",
        "keeps 1/sqrt(σ² + ε) in 16 bits",
        partial(narrow, mean=False, rstd=True),
    )
    if case.op != "rms_norm" and not case.inference:
        yield (
            "narrow-statistics",
            "keeps the mean in 16 bits",
            partial(narrow, mean=True, rstd=False),
        )
        both = "keeps the mean and 1/sqrt(σ² + ε) in 16 bits"
        yield "narrow-statistics", both, partial(narrow, mean=True, rstd=True)


def _of_mode(case: Case) -> Rows:
    def by_batch(t: Truth) -> None:
        t.of = definition.standardise(np, t.arrays["x"], t.groups, t.case.eps, t.mask)

    def by_running(t: Truth, *, updated: bool) -> None:
        names = ("running_mean", "running_var")
        mean, variance = (t.running(name).want if updated else t.arrays[name] for name in names)
        _use(t, mean=mean, variance=variance)

    if case.inference:
        yield "wrong-mode", "uses the batch's statistics in inference", by_batch
    elif case.op == "batch_norm" and case.running != "none":
        for updated in (False, True):
            text = f"normalises by the {'updated ' * updated}running statistics in training"
            yield "wrong-mode", text, partial(by_running, updated=updated)


def _of_y(case: Case) -> Rows:
    def affine(formula: Callable[[Any, Any, Any], Any]) -> Twist:
        def twist(t: Truth) -> None:
            weight = 1.0 if t.weight is None else t.weight
            _put(t, "y", formula(t.of.h, weight, t.arrays.get("bias", 0.0)))

        return twist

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
    if case.bias != "none" and case.op != "rms_norm":
        yield "bias-ignored", "ignores the bias", affine(lambda h, w, b: h * w)
    if case.narrow:
        yield "truncation", "rounds y towards zero, not to nearest", truncated


def _of_dx(case: Case) -> Rows:
    def dx(formula: Callable[[Truth, Any, Callable[[Any], Any]], Any]) -> Twist:
        def twist(t: Truth) -> None:
            g = t.arrays["dy"] * (1.0 if t.weight is None else t.weight)
            _put(t, "dx", formula(t, g, lambda v: _sum(t, v) / np.maximum(t.n, 1)) / t.of.s)

        return twist

    def through_variance(t: Truth, g: Any, mean: Callable[[Any], Any]) -> Any:
        return t.of.h * mean(g * t.of.h)

    def weight_last(t: Truth, g: Any, mean: Callable[[Any], Any]) -> Any:
        dy = t.arrays["dy"]
        inner = dy - mean(dy) * t.groups.centred - through_variance(t, dy, mean)
        return inner * (1.0 if t.weight is None else t.weight)

    def unbiased(t: Truth, g: Any, mean: Callable[[Any], Any]) -> Any:
        correction = t.n / np.maximum(t.n - 1, 1)
        return g - mean(g) * t.groups.centred - through_variance(t, g, mean) * correction

    has_mean = case.op != "rms_norm" and not case.inference
    for with_mean, with_variance in ((0, 0), (0, 1), (1, 0), (1, 1)):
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


def _of_running(case: Case) -> Rows:
    def variance(change: Callable[[Truth, Any], Any]) -> Twist:
        """Blend in another batch variance, given as a change of the declared one."""

        def twist(t: Truth) -> None:
            unbiased = t.conventions.running_var == "unbiased"
            factor = definition.unbiased(np, 1.0, t.n) if unbiased else 1.0
            t.of = t.of._replace(variance=change(t, t.of.variance * factor) / factor)

        return twist

    def corrected_by(count: Callable[[Truth], int]) -> Twist:
        return variance(lambda t, _: t.of.variance * count(t) / max(count(t) - 1, 1))

    def as_training(t: Truth) -> None:
        t.case = t.case.but(training=True)
        t.of = definition.standardise(np, t.arrays["x"], t.groups, t.case.eps, t.mask)

    def momentum(value: float, t: Truth) -> None:
        t.case = t.case.but(momentum=value)

    if case.inference:
        yield "wrong-mode", "updates the running statistics in inference", as_training
        return
    if case.narrow:

        def about_narrow_mean(t: Truth) -> None:
            mean = _rounded(t, t.of.mean)
            _use(t, mean=mean, variance=t.of.variance + (mean - t.of.mean) ** 2)

        yield "narrow-statistics", "keeps the mean in 16 bits", about_narrow_mean
    with_eps = "the running variance includes ε"
    yield "eps-in-running", with_eps, variance(lambda t, z: z + t.case.eps)
    yield "eps-in-running", with_eps, lambda t: _use(t, variance=t.of.s**2)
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
    yield "running-kept", "the running statistics are not updated", partial(momentum, 0.0)
    for value in (0.1, 0.01, 0.9, 0.99, 1.0):
        yield "momentum-fixed", f"momentum is fixed at {value:g}", partial(momentum, value)
