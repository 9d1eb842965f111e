"""Wrong formulae for the statistics, which change every output."""

from collections.abc import Callable
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from normspec.cases.case import Case
from normspec.cases.geometry import groups_of
from normspec.diagnosis.formulas.substitutes import Rows, put, rounded, total, use
from normspec.oracle.compare import Substitute
from normspec.oracle.truth import Truth
from normspec_adapters.operators import SLOTS
from normspec_reference import definition
from normspec_reference.definition import Standardised


def _number(value: float) -> str:
    return f"{value:g}".replace("e-0", "e-")


def _is_parameter(name: str) -> bool:
    return SLOTS[name].per == "parameter"


def of_eps(observed: float | None) -> Rows:
    def with_eps(change: Callable[[Truth], Any]) -> Substitute:
        return lambda t: use(t, s=np.sqrt(t.of.variance + change(t)))

    def outside(t: Truth) -> None:
        use(t, s=np.sqrt(t.of.variance) + t.case.eps)

    def floor(t: Truth) -> None:
        use(t, s=np.sqrt(np.maximum(t.of.variance, t.case.eps)))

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
    narrowed = with_eps(lambda t: rounded(t, t.case.eps))
    yield "eps-narrowed", "matches ε rounded to x's dtype", narrowed
    for value in dict.fromkeys([*(float(f"1e-{p}") for p in range(2, 13)), observed or 1e-5]):
        fixed = with_eps(partial(lambda value, t: value, value))
        yield "eps-fixed", f"ε is fixed at {_number(value)}", fixed
        least = with_eps(partial(lambda value, t: max(value, t.case.eps), value))
        yield "eps-minimum", f"an ε below {_number(value)} is raised to that", least


def of_statistics(case: Case) -> Rows:
    def scaled(factor: Callable[[Any], Any]) -> Substitute:
        return lambda t: use(t, variance=t.of.variance * factor(np.float64(1) * t.n))

    def mean(t: Truth) -> Any:
        return total(t, t.arrays["x"]) / np.maximum(t.n, 1)

    def about(t: Truth, centre: Any) -> Any:
        return total(t, (t.arrays["x"] - centre) ** 2) / np.maximum(t.n, 1)

    yield "unbiased-variance", "divides by n − 1", scaled(lambda n: n / (n - 1))
    yield "sum-of-squares", "does not divide the sum of squares by n", scaled(lambda n: n)
    yield "no-root", "divides by σ² + ε, with no square root", lambda t: use(t, s=t.of.s**2)
    if not case.operator.centred:
        yield (
            "subtracts-mean",
            "subtracts the mean, as LayerNorm does",
            lambda t: use(t, mean=mean(t), variance=about(t, mean(t))),
        )
        yield (
            "divides-by-deviation",
            "divides by the standard deviation, not the root mean square",
            lambda t: use(t, variance=about(t, mean(t))),
        )
    else:
        yield (
            "uncentred-variance",
            "leaves the mean in the variance",
            lambda t: use(t, variance=about(t, 0)),
        )
        yield (
            "keeps-mean",
            "does not subtract the mean, as RMSNorm does not",
            lambda t: use(t, mean=0 * t.of.mean, variance=about(t, 0)),
        )


def of_grouping(case: Case) -> Rows:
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
    if case.divided:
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


def of_mask(case: Case) -> Rows:
    def statistics(t: Truth, x: Any, n: Any, deviations_masked: bool) -> None:
        mean = x.sum(t.groups.axes, keepdims=True) / n if t.groups.centred else 0.0
        squares = definition.real(np, (x - mean) ** 2, t.mask if deviations_masked else None)
        use(t, mean=mean, variance=squares.sum(t.groups.axes, keepdims=True) / n)

    def zeroed(t: Truth) -> Any:
        return definition.real(np, t.arrays["x"], t.mask)

    def width(t: Truth) -> Any:
        return definition.count(np, t.groups, None, np.float64)

    def counted_in_every_mean(t: Truth) -> None:
        statistics(t, zeroed(t), width(t), True)
        g = t.upstream() * (1.0 if t.weight is None else t.weight)
        sums = total(t, g) * t.groups.centred + t.of.h * total(t, g * t.of.h)
        put(t, "dx", (g - sums / width(t)) / t.of.s)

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
        if case.backward:
            yield (
                "padding-counted",
                "leaves padding out of the sums, but not out of the count",
                counted_in_every_mean,
            )
    # With no mean to subtract, these would be the formula above, and the right one.
    if case.mask != "none" and case.operator.centred:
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


def of_rounding(case: Case) -> Rows:
    def narrow(t: Truth, *, mean: bool, rstd: bool) -> None:
        s = 1 / rounded(t, 1 / t.of.s) if rstd else t.of.s
        use(t, mean=rounded(t, t.of.mean) if mean else None, s=s)

    def narrow_parameters(t: Truth) -> None:
        t.arrays |= {n: rounded(t, a) for n, a in t.arrays.items() if _is_parameter(n)}
        t.weight = None if t.weight is None else rounded(t, t.weight)

    def narrow_running(t: Truth) -> None:
        use(t, mean=rounded(t, t.of.mean), variance=rounded(t, t.of.variance))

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
    if case.operator.centred and not case.inference:
        yield (
            "narrow-statistics",
            "keeps the mean in 16 bits",
            partial(narrow, mean=True, rstd=False),
        )
        both = "keeps the mean and 1/sqrt(σ² + ε) in 16 bits"
        yield "narrow-statistics", both, partial(narrow, mean=True, rstd=True)


def of_mode(case: Case) -> Rows:
    def by_batch(t: Truth) -> None:
        of = definition.standardise(np, t.arrays["x"], t.groups, t.case.eps, t.mask)
        use(t, mean=of.mean, variance=of.variance)

    def by_running(t: Truth, *, updated: bool) -> None:
        names = ("running_mean", "running_var")
        mean, variance = (t.running(name).want if updated else t.arrays[name] for name in names)
        use(t, mean=mean, variance=variance)

    if case.inference:
        yield "wrong-mode", "uses the batch's statistics in inference", by_batch
    elif "running_mean" in case.inputs:
        for updated in (False, True):
            text = f"normalises by the {'updated ' * updated}running statistics in training"
            yield "wrong-mode", text, partial(by_running, updated=updated)
