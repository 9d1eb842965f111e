"""Which elements form a group."""

from collections.abc import Iterator

from normspec.cases.case import Case
from normspec.cases.geometry import is_valid
from normspec.clauses import procedures, relations
from normspec.clauses.check import BY_CHANNEL, OVER_AXES, check
from normspec.clauses.scope import Scope


@check("axes.rank")
def rank(scope: Scope) -> Iterator[Case]:
    shapes = scope.upto(
        [(3, 6, 2, 5), (4, 4, 4)],
        [(6,), (5, 6), (2, 4, 3, 2, 5)],
        [(6, 6), (4, 4, 4, 4), (3, 4, 1, 5), (3, 4, 5, 1), (3, 1, 6), (2, 2, 2, 2, 2), (7, 6, 9)],
    )
    cases = (scope.shaped(*shape) for shape in shapes if len(shape) > 1 or scope.op in OVER_AXES)
    yield from _in_both_modes(scope, filter(is_valid, cases))


@check("axes.trailing", ops=OVER_AXES)
def trailing(scope: Scope) -> Iterator[Case]:
    yield from _over(
        scope,
        [((3, 4, 5), (1, 2))],
        [((2, 3, 4, 5), (-3, -2, -1)), ((3, 4), (0, 1))],
        [((4, 4, 4), (-2, -1)), ((2, 3, 2, 4, 5), (3, 4)), ((1, 3, 1, 4), (1, 2, 3))],
    )


@check("axes.any", ops=OVER_AXES)
def any_axes(scope: Scope) -> Iterator[Case]:
    yield from _over(
        scope,
        [((3, 4, 5), (1,)), ((4, 4, 4), (0, -1))],
        [((5, 3), (0,)), ((2, 3, 4, 5), (-3, -2))],
        [((4, 4, 4), (-2,)), ((2, 3, 4, 5), (1, 3)), ((2, 3, 2, 4, 3), (0, 2, 3)), ((4, 4), (-2,))],
    )


@check("axes.order", ops=OVER_AXES, needs=("parameters",))
def order(scope: Scope) -> Iterator[Case]:
    # Three axes in a cycle tell a permutation from its inverse.
    yield from _over(
        scope,
        [((3, 4, 4), (2, 1))],
        [((2, 3, 3, 3), (2, 3, 1)), ((2, 3, 5), (-1, 0))],
        [((2, 3, 4, 5), (3, 1, 2)), ((3, 4, 5), (-1, 1)), ((3, 3), (1, 0))],
    )


@check("axes.channel", ops=BY_CHANNEL)
def channel(scope: Scope) -> Iterator[Case]:
    placements = scope.upto(
        [((2, 3, 5, 6), -1), ((4, 4, 4, 4), 2)],
        [((4, 4, 4), 2), ((6, 5), 0)],
        [((3, 5, 6), -1), ((2, 3, 6, 5), -2), ((4, 4, 4), 0), ((2, 3, 2, 3, 4), 4), ((1, 5, 6), 2)],
    )
    cases = (scope.shaped(*shape, channel_axis=axis) for shape, axis in placements)
    yield from _in_both_modes(scope, filter(is_valid, cases))


@check("axes.groups", ops=("group_norm",))
def groups(scope: Scope) -> Iterator[Case]:
    for number in scope.upto([4, 1], [12, 3], [2, 6]):
        yield scope.shaped(2, 12, 5, num_groups=number)
    for shape in scope.upto([], [(2, 96, 2, 2)], [(3, 160), (2, 64, 3), (2, 320, 4, 4)]):
        yield scope.shaped(*shape, num_groups=32)


@check("axes.permutation", procedure=relations.reordered)
def permutation(scope: Scope) -> Iterator[Case]:
    if scope.reach:
        yield from scope.cross()
    else:
        yield scope.shaped(3, 6, 2, 5)


@check("axes.invalid", procedure=procedures.refusal)
def invalid(scope: Scope) -> Iterator[Case]:
    case = scope.plain
    if case.over_axes:
        yield from (case.but(axes=axes) for axes in ((3,), (-3,), (1, 1), (1, -1)))
    else:
        yield from (case.but(channel_axis=axis) for axis in (4, -5))
    if scope.op == "group_norm":
        yield case.but(num_groups=3)


def _over(scope: Scope, *tiers: list[tuple[tuple[int, ...], tuple[int, ...]]]) -> Iterator[Case]:
    for shape, axes in scope.upto(*tiers):
        yield scope.shaped(*shape, axes=axes)
        if scope.reach > 1:
            yield scope.fit(scope.plain.but(mask="random", x_layout="transposed")).but(
                shape=shape, axes=axes
            )


def _in_both_modes(scope: Scope, cases: Iterator[Case]) -> Iterator[Case]:
    return scope.modes(cases) if scope.reach else cases
