"""Weight and bias."""

from collections.abc import Iterator

from normspec.cases.case import Case
from normspec.cases.geometry import plain
from normspec.clauses.check import check
from normspec.clauses.scope import Scope
from normspec.clauses.workloads import SMALL, workloads


@check("affine.elementwise", needs=("parameters",))
def elementwise(scope: Scope) -> Iterator[Case]:
    yield from scope.modes([scope.plain])
    yield from scope.cross(
        {"weight": "wild"}, {"bias": "wild"}, {"weight": "neutral"}, {"bias": "neutral"}
    )


@check("affine.optional", about=("y", "dx"), needs=("parameters",))
def optional(scope: Scope) -> Iterator[Case]:
    absences = [{"weight": "none", "bias": "none"}]
    if scope.op != "rms_norm":
        absences += [{"weight": "none"}, {"bias": "none"}]
    if scope.reach:
        yield from scope.modes(scope.cross(*absences))
        yield from scope.modes(scope.cross(weight="none", dy="aligned"))
    else:
        yield from (scope.plain.but(**absence) for absence in absences)
    for absence in (*absences, {"weight": "none", "dy": "aligned"}):
        # In their usual placement only: this clause has variations enough.
        usual = (
            case
            for case in workloads(scope, SMALL, **absence)
            if case.dy_layout == "contiguous" and case.channel_axis == 1
        )
        yield from scope.modes(usual)


@check(
    "affine.mixed-dtype",
    about=("y", "running", "dtype", "dx", "parameters"),
    needs=("parameters",),
    without="it concerns 16-bit x",
)
def mixed_dtype(scope: Scope) -> Iterator[Case]:
    if scope.plain.narrow:
        mixed = scope.plain.but(wide_parameters=True)
        # Where the bias outweighs the rest, rounding it to 16 bits first would show.
        yield from scope.modes([mixed, mixed.but(weight="wild", bias="wild")])
        yield mixed.but(dy="random")
        if scope.reach:
            yield from scope.cross({}, {"weight": "wild"}, wide_parameters=True)
            yield plain(mixed, 32, 64).but(weight="wild")
            # Parameter gradients beyond the range of float16.
            yield from (plain(mixed, *size).but(dy="large") for size in ((2050, 4), (4, 2050)))
        yield from scope.modes(workloads(scope, SMALL, wide_parameters=True))
        yield from workloads(scope, SMALL, wide_parameters=True, dy="aligned")
