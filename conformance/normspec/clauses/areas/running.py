"""BatchNorm's running statistics."""

from collections.abc import Iterator

from normspec.cases.case import Case
from normspec.cases.geometry import forms
from normspec.clauses import procedures
from normspec.clauses.check import BATCH, check
from normspec.clauses.scope import Scope

_HOW = {"ops": BATCH, "needs": ("running",)}


@check("running.update", about=("running",), **_HOW)
def update(scope: Scope) -> Iterator[Case]:
    yield scope.plain.but(running="neutral")
    momenta = ({"momentum": momentum} for momentum in (0.25, 0.9, 0.01, 0.0, 1.0))
    yield from scope.cross(*momenta, training=True)


@check("running.variance", about=("running",), **_HOW)
def variance(scope: Scope) -> Iterator[Case]:
    # n / (n − 1) is largest for the fewest values; either side of the momentum has some weight.
    for width in scope.upto([2], [3, 4], [6]):
        for case in forms(scope.plain, 4, width)[: scope.reach + 1]:
            yield case.but(momentum=0.625)
    yield from scope.cross({}, {"eps": 0.25, "scale": 0.5}, training=True, momentum=0.625)
    yield from scope.on_every_path(momentum=0.625)


@check("running.steps", about=("running", "y"), procedure=procedures.several_steps, **_HOW)
def steps(scope: Scope) -> Iterator[Case]:
    yield scope.plain.but(running="neutral", momentum=0.1)
    yield from scope.upto([], [scope.plain], scope.structures()[:4])


@check("running.training", **_HOW)
def training(scope: Scope) -> Iterator[Case]:
    yield from scope.cross({}, {"running": "wild"}, {"momentum": 0.0}, training=True)


@check("running.inference", about=("y", "running"), **_HOW)
def inference(scope: Scope) -> Iterator[Case]:
    wild = {"running": "wild", "eps": 0.01}
    yield from scope.cross({}, {"running": "neutral"}, wild, training=False)


@check("running.optional", **_HOW)
def optional(scope: Scope) -> Iterator[Case]:
    if scope.reach:
        yield from scope.cross(training=True, running="none")
    else:
        yield scope.plain.but(running="none")
