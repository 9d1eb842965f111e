"""Data on which weak arithmetic shows. The bound grows with n, so most groups are small."""

from collections.abc import Iterator
from typing import Any

from normspec.cases.case import NEUTRAL, Case
from normspec.cases.geometry import forms, plain
from normspec.clauses import procedures
from normspec.clauses.check import BATCH, check
from normspec.clauses.scope import Scope


def hard_offset(scope: Scope) -> dict[str, Any]:
    """A mean large enough for cancellation to show, even in a long group."""
    return {"data": "offset", "offset": scope.by_dtype(300.0, 60.0, 1e3, 1e7), "scale": 1.0}


def _offsets(scope: Scope) -> list[dict[str, Any]]:
    offsets = scope.by_dtype((30.0, 1e3), (20.0, 200.0), (1e4, 100.0, 1e5), (1e9, 1e4, 1e12))
    flicker = scope.by_dtype(1024.0, 128.0, 4096.0, 1e9)
    return [
        *({"data": "offset", "offset": offset, "scale": 1.0} for offset in offsets),
        hard_offset(scope) | NEUTRAL,
        {"data": "flicker", "offset": flicker, "scale": 200.0} | NEUTRAL,
    ]


def _ranges(scope: Scope) -> list[dict[str, Any]]:
    large = scope.by_dtype((300.0, 6e4), (1e5, 1e15), (1e5, 1e15), (1e30, 1e140))
    small, eps = scope.by_dtype((2e-6, 1e-14), (1e-13, 1e-30), (1e-13, 1e-30), (1e-13, 1e-30))
    return [
        *({"data": "extremes", "scale": scale} for scale in large),
        {"scale": small, "eps": eps},
        {"scale": 1e-4, "eps": 1e-12},
    ]


@check("accuracy.bound")
def bound(scope: Scope) -> Iterator[Case]:
    # The bound is at its tightest for two values, with no weight or bias to round.
    yield plain(scope.plain, 256, 2).but(**NEUTRAL)
    yield from scope.cross(NEUTRAL, {"data": "spiky"}, {"data": "mixed"}, {}, training=True)


@check("accuracy.offset")
def offset(scope: Scope) -> Iterator[Case]:
    constant = [{"data": "constant", "scale": scale} for scale in (100.0, 3000.0)]
    variations = _offsets(scope) + constant
    for width in scope.upto([6], [], [2, 3, 48]):
        for case in forms(scope.plain, 8, width)[: scope.reach + 1]:
            yield from (case.but(**variation) for variation in variations)
    for width in scope.upto([], [96], [384, 1100]):
        yield from (plain(scope.plain, 4, width).but(**each) for each in _offsets(scope))
    yield from scope.cross(*variations, training=True)
    yield from scope.on_every_path(**_offsets(scope)[-2])
    if scope.reach > 1:
        yield from scope.on_every_path(**_offsets(scope)[-1])


@check("accuracy.range", claims=("eps",))
def value_range(scope: Scope) -> Iterator[Case]:
    yield from scope.cross(*_ranges(scope), training=True)
    if scope.reach > 1:
        yield from scope.on_every_path(**_ranges(scope)[0])


@check("accuracy.long-sums", claims=("size",))
def long_sums(scope: Scope) -> Iterator[Case]:
    # With a mean of a few deviations, a narrow sum stops growing long before the group ends.
    leaning = scope.plain.but(data="offset", offset=3.0, **NEUTRAL)
    for width in scope.upto([4100], [300], [1024, 20000], [70000]):
        yield from forms(leaning, 2, width)[: scope.reach + 1]


@check(
    "accuracy.rounding",
    about=("y", "dx"),
    procedure=procedures.rounded_to_nearest,
    without="it concerns 16-bit outputs",
)
def rounding(scope: Scope) -> Iterator[Case]:
    if scope.plain.narrow:
        yield plain(scope.plain, 256, 2).but(weight="wild", bias="wild")
        for case in scope.modes(scope.upto([scope.plain], [plain(scope.plain, 32, 64)])):
            yield case.but(**NEUTRAL)
            yield case.but(weight="wild", bias="random")
        yield from scope.on_every_path(**NEUTRAL)
        yield from scope.modes(scope.upto([], [plain(scope.plain, 32, 64).but(dy="random")]))
        for width in scope.upto([], [], [67, 1030]):
            yield from (plain(scope.plain, 32, width).but(dy=dy) for dy in ("none", "random"))


@check("accuracy.inference", ops=BATCH, needs=("running",))
def inference(scope: Scope) -> Iterator[Case]:
    hard = [NEUTRAL, *_offsets(scope)[:-1], *_ranges(scope)]
    yield from scope.cross(*hard, training=False)
    if scope.plain.narrow:
        wide = scope.plain.but(training=False, wide_parameters=True)
        yield from (wide.but(**variation) for variation in hard)


@check("accuracy.running", ops=BATCH, about=("running",), needs=("running",))
def running(scope: Scope) -> Iterator[Case]:
    hard = [{}, {"momentum": 2.0**-10}, *_offsets(scope), *_ranges(scope)[:1]]
    yield from scope.cross(*hard, training=True)
    if scope.plain.narrow:
        yield from (scope.plain.but(wide_parameters=True, **variation) for variation in hard)


@check("accuracy.gradient", about=("dx", "parameters"), claims=("size",))
def gradient(scope: Scope) -> Iterator[Case]:
    hard = [{}, {"data": "mixed"}, {"data": "spiky"}, *_offsets(scope), *_ranges(scope)[:1]]
    yield from scope.cross(*hard, dy="random")
    if scope.reach > 1:
        yield from scope.on_every_path(dy="random", **hard_offset(scope))
    yield scope.plain.but(dy="large", **_ranges(scope)[0])
    # Long sums along a group, for dx, and across groups, for the parameters.
    for count, width in scope.upto([(2, 4100)], [(2050, 4)], [(2, 600), (600, 8)]):
        yield plain(scope.plain, count, width).but(dy="aligned", weight="neutral")
    if scope.reach and not scope.plain.over_axes:
        yield scope.shaped(2050, 2, 3, dy="aligned")


@check("accuracy.tight", procedure=procedures.tight_values)
def tight(scope: Scope) -> Iterator[Case]:
    variations = [{}, hard_offset(scope), {"data": "constant", "scale": 0.1}]
    for width in scope.upto([16, 4100], [], [300, 16385]):
        for case in forms(scope.plain, 2 if width > 16 else 4, width)[: scope.reach + 1]:
            yield from (case.but(**variation) for variation in variations)


@check(
    "accuracy.huge",
    procedure=procedures.huge_values,
    without="the square of a float16 always fits the accumulator",
)
def huge(scope: Scope) -> Iterator[Case]:
    for scale in scope.by_dtype((), (3e19, 1e30), (3e19, 1e30), (1e160, 1e300)):
        yield scope.plain.but(data="extremes", scale=scale)
