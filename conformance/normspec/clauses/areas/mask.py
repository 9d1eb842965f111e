"""Masks."""

from collections.abc import Iterator

from normspec.cases.case import Case
from normspec.cases.geometry import plain
from normspec.clauses import procedures, relations
from normspec.clauses.check import BATCH, CENTRED, check
from normspec.clauses.scope import Scope
from normspec.clauses.workloads import SMALL, workloads

_PATTERNS = ({"mask": "lengths"}, {"mask": "random"}, {"mask": "leading"})


@check("mask.statistics")
def statistics(scope: Scope) -> Iterator[Case]:
    yield from scope.modes([scope.plain.but(mask="lengths")])
    yield from scope.cross(*_PATTERNS, {"mask": "all"}, {"mask": "one"})
    if scope.reach > 1:
        yield from scope.on_every_path(mask="random", padding="nan")
    yield from workloads(scope, SMALL, mask="lengths")
    if scope.reach:
        # A count kept in 8 or 16 bits goes wrong only in long groups.
        for width in scope.upto([], [700], [5000, 100_003]):
            yield plain(scope.plain, 2, width).but(mask="random", weight="neutral", bias="neutral")


@check("mask.padding", procedure=relations.repadded)
def padding(scope: Scope) -> Iterator[Case]:
    yield from scope.modes(scope.plain.but(mask="lengths", padding=fill) for fill in ("nan", "inf"))
    yield from scope.cross(
        {"mask": "random", "padding": "nan"},
        {"mask": "leading", "padding": "inf"},
        {"mask": "lengths", "padding": "large"},
    )


@check("mask.output", about=("masked",), without="masked-out outputs are declared unspecified")
def output(scope: Scope) -> Iterator[Case]:
    yield from scope.modes([scope.plain.but(mask="lengths", padding="nan")])
    yield from scope.cross(*_PATTERNS)


@check("mask.empty-group", about=("y", "masked"))
def empty_group(scope: Scope) -> Iterator[Case]:
    yield from scope.cross(
        {"mask": "empty-group"}, {"mask": "nothing"}, {"mask": "empty-group", "padding": "nan"}
    )


@check("mask.running", ops=BATCH, about=("running",), needs=("running",))
def running(scope: Scope) -> Iterator[Case]:
    edges = ({"mask": "empty-group"}, {"mask": "nothing"}, {"mask": "one"})
    nan = {"mask": "lengths", "padding": "nan"}
    yield from scope.cross(*_PATTERNS, *edges, nan, training=True, momentum=0.75)
    if scope.reach:
        yield plain(scope.plain, 4, 6).but(mask="lengths", momentum=0.75)


@check("mask.one-value", ops=CENTRED, procedure=procedures.exactly_bias)
def one_value(scope: Scope) -> Iterator[Case]:
    for scale in (4.0, 1000.0):
        yield scope.plain.but(mask="one", scale=scale, weight="neutral", bias="neutral")
