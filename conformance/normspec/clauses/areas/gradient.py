"""Gradients."""

from collections.abc import Iterator
from typing import Any

from normspec.cases.case import Case
from normspec.cases.geometry import plain
from normspec.clauses.check import BATCH, check
from normspec.clauses.scope import Scope
from normspec.clauses.workloads import SMALL, workloads

_ALL = ("dx", "parameters")


@check("gradient.input", about=("dx",))
def input_gradient(scope: Scope) -> Iterator[Case]:
    small = {"eps": 1e-3, "scale": 0.03}
    variations: list[dict[str, Any]] = [{}, {"dy": "aligned"}, small, {"weight": "wild"}]
    yield from scope.cross(*variations, dy="random", training=True)
    yield from scope.on_every_path(dy="aligned")
    for width in scope.upto([], [3], [2, 5, 33]):
        yield plain(scope.plain, 4, width).but(dy="random")


@check("gradient.parameters", about=("parameters",), needs=("parameters",))
def parameters(scope: Scope) -> Iterator[Case]:
    variations: list[dict[str, Any]] = [
        {},
        {"weight": "wild"},
        {"dy": "aligned"},
        {"eps": 1e-3, "scale": 0.03},
    ]
    yield from scope.cross(*variations, dy="random", training=True)
    if scope.plain.over_axes:
        others = [((3, 4, 5), (1, 2)), ((3, 4, 4), (2, 1)), ((4, 4, 4), (1,))]
        cases = [scope.shaped(*shape, axes=axes) for shape, axes in others]
        cases.append(scope.shaped(2, 3, 3, 3, axes=(2, 3, 1)))
    else:
        cases = [scope.shaped(2, 3, 5, 6, channel_axis=-1), scope.shaped(4, 4, 4, channel_axis=2)]
    yield from (case.but(dy="random") for case in scope.upto([], cases))


@check("gradient.degenerate", about=_ALL)
def degenerate(scope: Scope) -> Iterator[Case]:
    case = scope.plain.but(dy="random")
    yield case.but(data="zeros")
    yield case.but(data="constant", scale=1.0)
    yield plain(case, 4, 1)
    for batch in scope.upto([0], [1]):
        yield case.but(shape=(batch, *case.shape[1:]))


@check("gradient.mask", about=(*_ALL, "masked"))
def mask(scope: Scope) -> Iterator[Case]:
    variations: list[dict[str, Any]] = [
        {"mask": "lengths"},
        {"mask": "lengths", "padding": "nan"},
        {"mask": "random", "padding": "inf"},
        {"mask": "empty-group"},
        {"mask": "one"},
        {"mask": "random", "dy": "aligned"},
    ]
    if scope.reach:
        yield from scope.modes(scope.cross(*variations, dy="random"))
        yield from workloads(scope, SMALL, mask="lengths", dy="aligned", data="landmarks")
    else:
        yield from (scope.plain.but(**{"dy": "random"} | variation) for variation in variations)


@check("gradient.inference", ops=BATCH, about=_ALL, needs=("running",))
def inference(scope: Scope) -> Iterator[Case]:
    variations: list[dict[str, Any]] = [
        {},
        {"dy": "aligned"},
        {"eps": 1e-3, "scale": 0.03},
        {"weight": "wild"},
    ]
    yield from scope.cross(*variations, dy="random", training=False)
    if scope.reach > 1:
        yield from workloads(scope, SMALL, dy="aligned", training=False)
