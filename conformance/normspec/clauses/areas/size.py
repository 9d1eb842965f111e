"""Sizes at which kernels change their code path, or run out of something."""

from collections.abc import Iterator
from itertools import cycle
from typing import Any

from normspec.cases.case import Case
from normspec.cases.geometry import forms, is_valid, plain
from normspec.clauses.areas.accuracy import hard_offset
from normspec.clauses.check import check
from normspec.clauses.scope import Scope
from normspec.clauses.tiled import TILE, repeated_axis, tiled
from normspec.clauses.workloads import LARGE, MEDIUM, medleys, placements, workloads

_MODEL_WIDTHS = (
    384, 576, 640, 896, 1152, 1280, 1536, 1600, 2304, 2560, 3072, 3584, 5120, 6144, 7168, 12288,
)  # fmt: skip
_BOTH = ("y", "running")


def _edges(*powers: int) -> list[int]:
    return [2**power + step for power in powers for step in (-1, 0, 1)]


def _widths(scope: Scope) -> list[int]:
    return scope.upto(
        [33, 1025],
        [3, 7, 12, 65, 130, 257, 768, 4096, 4097, 8200],
        [*range(5, 16), 17, 18, 20, 24, 28, 36, 40, 48, 72, 80, 96, 100, 160, 192, 320, 520, 1000,
         *_edges(5, 6, 7, 8, 9, 10, 11, 12, 13, 14), 1026, 1028, 1032, 2056, 4098, 4100, 4104,
         *_MODEL_WIDTHS, 32768, 32769],
        [*range(19, 132), *_edges(15, 16), 11008, 14336, 18432, 28672, 50257],
    )  # fmt: skip


def _crossings(scope: Scope) -> Iterator[dict[str, Any]]:
    """Other features to try a size with, in turn."""
    features: list[dict[str, Any]] = [
        hard_offset(scope),
        {"x_layout": "padded"},
        {"mask": "random", "data": "normal"},
        {"wide_parameters": True},
        {"x_layout": "transposed", "training": scope.op != "batch_norm"},
        {"x_layout": "offset", "parameter_layout": "offset"},
        {"weight": "neutral", "bias": "neutral", "data": "normal"},
    ]
    turn = scope.salt % len(features)
    return cycle(features[turn:] + features[:turn])


def _at_width(scope: Scope, width: int) -> list[Case]:
    """Every way for this operator to meet a width: in a group, or in its channels."""
    base = scope.plain.but(data="landmarks")
    cases = forms(base, 4 if width < 2000 else 2, width)
    if base.over_axes or width > 5000:
        return cases
    return [*cases, scope.shaped(2, width, 3, data="landmarks")]


def _single_example(case: Case) -> Case:
    """Batch size 1 and one more axis, with the groups unchanged."""
    if case.over_axes:
        return case.but(shape=(1, 1, case.shape[-1]))
    return case.but(shape=(1, *case.shape[1:], 1)) if len(case.shape) > 2 else case


@check("size.widths", about=_BOTH)
def widths(scope: Scope) -> Iterator[Case]:
    crossings = _crossings(scope)
    for turn, width in enumerate(sorted(set(_widths(scope)))):
        first, *others = _at_width(scope, width)
        yield first
        if scope.reach:
            yield from others[turn % 2 :: 2] if scope.reach == 1 else others
        if scope.reach > 1 or (scope.reach and turn % 3 == 0):
            varied = _single_example(first) if turn % 4 == 0 else first
            yield scope.fit(varied.but(**next(crossings)))
        if scope.reach and scope.op == "batch_norm" and turn % 3 == 0:
            yield from (case.but(training=False) for case in (first, *others))


@check("size.wide-groups", about=_BOTH)
def wide_groups(scope: Scope) -> Iterator[Case]:
    for width in scope.upto([100_003], [], [65_536, 131_080, 262_147], [2**20 + 1]):
        yield from _at_width(scope, width)[: 1 + (scope.reach > 1 and width < 2**17)]
    if scope.reach > 1:
        case, crossings = _at_width(scope, 100_000)[0], _crossings(scope)
        yield from scope.modes([_single_example(case)])
        yield from (scope.fit(case.but(**next(crossings))) for _ in range(2 * scope.reach - 2))


def _many_groups(scope: Scope, count: int) -> list[Case]:
    """`count` rows, examples or channels."""
    if scope.plain.over_axes:
        return [scope.shaped(count, 3)]
    by_example = scope.shaped(count, 2) if scope.op == "batch_norm" else scope.shaped(count, 1, 3)
    return [
        by_example,
        scope.shaped(1, count, 3, num_groups=count if scope.op == "group_norm" else 1),
    ]


@check("size.many-groups", about=_BOTH)
def many_groups(scope: Scope) -> Iterator[Case]:
    for count in scope.upto([], [37, 1031], [5, 9, 17, 65, 129, 257, 4099], [32_769]):
        yield from _many_groups(scope, count)
    for count in scope.upto([65_539], [], [], [131_075]):
        # As examples and as channels; short of the standard profile, each dtype takes just one.
        cases = _many_groups(scope, count)
        yield from cases if scope.reach > 1 else [cases[scope.by_dtype(0, -1, 0, -1)]]
    if scope.reach > 1:
        # Many groups that are wide too, and many that are spread over two axes.
        yield plain(scope.plain, 130, 1030)
        yield (
            plain(scope.plain, 66_000, 16)
            if scope.dtype == "float32"
            else plain(scope.plain, 4100, 16)
        )
        yield scope.fit(scope.shaped(260, 256, 2).but(**next(_crossings(scope))))
        yield scope.shaped(260, 256, 2, training=scope.op != "batch_norm")
    if scope.reach > 2 and scope.dtype == "float32":
        # Past 2²⁴ elements, beyond which float32 cannot count.
        yield plain(scope.plain, 4100, 4100)


@check("size.gradient", about=("dx", "parameters"))
def gradient(scope: Scope) -> Iterator[Case]:
    widths = scope.upto(
        [1025],
        [33, 130, 4097],
        [7, 20, 64, 65, 127, 257, 513, 768, 1024, 2049, 4096, 5120, 8193, 16_385],
        [*range(2, 70), *_edges(7, 8, 9, 10, 11, 12), *_MODEL_WIDTHS],
    )
    counts = scope.upto([], [37, 1031], [5, 9, 17, 65, 129, 257, 4099])
    crossings = _crossings(scope)
    for turn, width in enumerate(widths):
        cases = _at_width(scope, width)
        yield from (cases[0].but(dy=dy) for dy in ("sparse", "aligned"))
        if scope.reach > 1:
            yield scope.fit(cases[turn % len(cases)].but(dy="aligned", **next(crossings)))
    for count in counts:
        for case in _many_groups(scope, count):
            yield from (case.but(dy=dy) for dy in ("sparse", "aligned"))
    if scope.reach > 1:
        for case in (_at_width(scope, 100_003)[0], *_many_groups(scope, 65_539)):
            yield case.but(dy="sparse")
        yield _many_groups(scope, 70_001)[0].but(dy="aligned")
    yield from workloads(scope, MEDIUM, dy="aligned")
    yield from workloads(scope, MEDIUM, dy="sparse", data="landmarks")


@check("size.any", about=(*_BOTH, "dx", "parameters"))
def any_size(scope: Scope) -> Iterator[Case]:
    yield from scope.cross()
    yield from workloads(scope, LARGE)
    if scope.op == "batch_norm":
        yield from workloads(scope, MEDIUM, training=False)
    for shape in scope.shapes:
        yield from scope.modes(_own(scope, shape))


def _own(scope: Scope, shape: tuple[int, ...]) -> Iterator[Case]:
    """One of the user's shapes, read with its channels first and, if they can be, last."""
    cases: list[Case] = []
    if len(shape) > 1 or scope.plain.over_axes:
        cases += placements(scope, scope.shaped(*shape))
    if len(shape) > 2 and "channel_axis" in scope.features:
        cases.append(scope.shaped(*shape, channel_axis=-1))
    for case in filter(is_valid, cases):
        yield from medleys(case)
        yield from medleys(case.but(dy="aligned"))
        yield scope.fit(case.but(data="landmarks", wide_parameters=True))
        yield case.but(data="landmarks", dy="sparse")


@check("size.index-range", procedure=tiled, without="only the thorough profile tries it")
def index_range(scope: Scope) -> Iterator[Case]:
    if scope.profile == "thorough":
        yield from (past(scope, 2**power) for power in (31, 32))


def past(scope: Scope, elements: int) -> Case:
    """A case of whole tiles with a few more elements than `elements`."""
    shape = [1, 4099] if scope.plain.over_axes else [3, 6, 1031]
    shape[repeated_axis(scope.op)] = TILE
    shape[repeated_axis(scope.op)] *= elements // scope.shaped(*shape).size + 2
    return scope.shaped(*shape)
