"""ε. These cases have a variance near ε, where a misplaced one matters most."""

from collections.abc import Iterator

from normspec.cases.case import Case
from normspec.cases.geometry import plain
from normspec.clauses import procedures
from normspec.clauses.check import check
from normspec.clauses.scope import Scope


def _near(eps: float, ratio: float = 1.0) -> dict[str, float]:
    return {"eps": eps, "scale": (eps * ratio) ** 0.5}


@check("eps.inside-sqrt")
def inside_sqrt(scope: Scope) -> Iterator[Case]:
    yield from scope.modes([scope.plain.but(**_near(1e-5))])
    yield from scope.cross(_near(1e-3), _near(1e-6), _near(0.01))


@check("eps.value")
def value(scope: Scope) -> Iterator[Case]:
    yield from scope.modes([scope.plain.but(**_near(3e-4)), scope.plain.but(**_near(1e-5, 0.01))])
    yield from scope.cross(_near(0.5), _near(7e-8), _near(10.0), _near(2e-3, 10), _near(1e-6, 0.1))
    yield from scope.modes(scope.on_every_path(**_near(3e-4))) if scope.reach else ()
    for width in scope.upto([], [1030], [4100, 20000]):
        yield plain(scope.plain, 2, width).but(**_near(3e-4))


@check("eps.precision")
def precision(scope: Scope) -> Iterator[Case]:
    zeros = {"data": "zeros", "eps": 1e-12}
    # float16 reaches a deviation of 1e-6 only with subnormals, which are accuracy's concern.
    small = _near(scope.by_dtype(1e-8, 1e-12, 1e-12, 1e-12))
    yield from scope.modes([scope.plain.but(**zeros), scope.plain.but(**small)])
    tiny = _near(scope.by_dtype(2e-8, 1e-24, 1e-24, 1e-24))
    yield from scope.cross(zeros, {"data": "zeros"}, tiny, _near(1e-7))
    # ε dwarfs the variance and lies midway between two bfloat16 numbers, so rounding it shows.
    midway = _near(2.0**-10 * (1 + 2.0**-8 - 2.0**-14), 0.01)
    yield plain(scope.plain, 256, 2).but(weight="neutral", bias="neutral", **midway)
    if scope.reach > 1:
        yield from scope.on_every_path(**zeros)


@check("eps.zero")
def zero(scope: Scope) -> Iterator[Case]:
    yield from scope.modes(scope.plain.but(eps=0.0, scale=scale) for scale in (4.0, 0.01))


@check("eps.negative", procedure=procedures.refusal)
def negative(scope: Scope) -> Iterator[Case]:
    yield scope.plain.but(eps=-1e-5)
