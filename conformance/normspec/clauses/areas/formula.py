"""The formula itself."""

from collections.abc import Iterator

from normspec.cases.case import Case
from normspec.cases.geometry import extent, forms, plain
from normspec.clauses import procedures, relations
from normspec.clauses.check import CENTRED, check
from normspec.clauses.scope import Scope


@check("formula.definition")
def definition(scope: Scope) -> Iterator[Case]:
    yield from scope.cross({"weight": "neutral", "bias": "neutral"}, {}, {"scale": 1.0})
    yield from scope.modes(scope.on_every_path())


@check("formula.biased-variance", ops=CENTRED)
def biased_variance(scope: Scope) -> Iterator[Case]:
    # n and n − 1 differ most in the smallest groups.
    for width in scope.upto([2], [3], [4, 8]):
        yield from forms(scope.plain, 4, width)[: scope.reach + 1]
    yield from scope.cross(training=True)


@check("formula.rms-uncentred", ops=("rms_norm",))
def rms_uncentred(scope: Scope) -> Iterator[Case]:
    yield from scope.cross({}, {"data": "offset", "offset": 3.0})


@check("formula.shape-dtype", about=("dtype", "y"))
def shape_and_dtype(scope: Scope) -> Iterator[Case]:
    yield from scope.cross()


@check("formula.shift-invariance", ops=CENTRED, procedure=relations.shifted)
def shift_invariance(scope: Scope) -> Iterator[Case]:
    # Rounding x to a grid can leave a tiny group ill-conditioned, which is accuracy's concern.
    yield from (c for c in scope.cross(training=True) if extent(c)[1] > 1 and c.mask == "none")


@check("formula.constant-group", ops=CENTRED, procedure=procedures.exactly_bias)
def constant_group(scope: Scope) -> Iterator[Case]:
    for width in scope.upto([2], [6], [16, 67]):
        for scale in (1.0, 1000.0):
            for kind in ("neutral", "random"):
                case = plain(scope.plain, 4, width)
                yield case.but(data="constant", scale=scale, weight=kind, bias=kind)
