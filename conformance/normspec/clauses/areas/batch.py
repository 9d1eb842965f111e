"""Batch sizes 0 and 1, and what an example's output may depend on."""

from collections.abc import Iterator

from normspec.cases.case import Case
from normspec.cases.geometry import extent, forms, is_valid, plain
from normspec.clauses import procedures, relations
from normspec.clauses.check import BATCH, OVER_AXES, check
from normspec.clauses.scope import Scope


@check("batch.size-one", about=("y", "running"))
def size_one(scope: Scope) -> Iterator[Case]:
    usual = scope.plain.shape[1:]
    shapes = scope.upto([(1, *usual)], [(1, 6, 2, 5)], [(1, 1, 8), (1, 4, 300), (1, 2, 2)])
    yield from scope.modes(scope.shaped(*shape) for shape in shapes)
    if scope.op == "batch_norm":
        yield scope.shaped(1, 4, training=False)
    for case in scope.upto([], [], scope.structures()):
        single = case.but(shape=(1, *case.shape[1:]))
        if is_valid(single) and extent(single)[1] > 1:
            yield single


@check("batch.single-value", about=("y", "running"), procedure=procedures.value_or_refusal)
def single_value(scope: Scope) -> Iterator[Case]:
    for count in scope.upto([3], [4, 1], [2, 40]):
        # The last form of GroupNorm and the first of BatchNorm have only two axes.
        for case in forms(scope.plain, count, 1)[:: -1 if scope.op == "group_norm" else 1]:
            yield case
            if not scope.reach:
                break
            yield case.but(scale=100.0)


@check("batch.empty", about=("y", "running"))
def empty(scope: Scope) -> Iterator[Case]:
    usual = scope.plain.shape[1:]
    cases = [scope.shaped(0, *rest) for rest in scope.upto([usual], [(6,), (6, 2, 5)])]
    yield from filter(is_valid, scope.modes(cases) if scope.reach else cases)
    if scope.reach > 1:
        yield scope.fit(cases[0].but(mask="all"))


@check("batch.independence", procedure=relations.other_batch_mates)
def independence(scope: Scope) -> Iterator[Case]:
    yield from scope.cross(training=scope.op != "batch_norm")


@check("batch.coupling", ops=BATCH, claims=("size",))
def coupling(scope: Scope) -> Iterator[Case]:
    yield from scope.cross(training=True)
    for batch in scope.upto([], [70], [9, 33, 300]):
        yield scope.shaped(batch, 2, 3, data="landmarks")


@check("batch.non-finite")
def non_finite(scope: Scope) -> Iterator[Case]:
    yield from scope.modes([scope.plain.but(data="non-finite")])
    yield from scope.cross(data="non-finite")


@check("batch.bitwise", procedure=relations.alone)
def bitwise(scope: Scope) -> Iterator[Case]:
    fixed = {"training": scope.op != "batch_norm"}
    yield scope.plain.but(**fixed)
    wide = (1000,) if scope.op in OVER_AXES else (4, 250)
    for batch in scope.upto([70], [2], [9, 300]):
        yield scope.shaped(batch, *wide, **fixed)


@check("batch.repeatable", procedure=relations.repeated)
def repeatable(scope: Scope) -> Iterator[Case]:
    yield scope.plain
    for count, width in scope.upto([], [(16, 300)], [(4, 5000), (600, 32)]):
        yield plain(scope.plain, count, width)
