"""Layouts, and memory that must be left alone."""

from collections.abc import Iterator

from normspec.cases.case import Case
from normspec.cases.geometry import plain
from normspec.clauses import procedures
from normspec.clauses.check import check
from normspec.clauses.scope import Scope
from normspec.clauses.workloads import SMALL, workloads
from normspec_adapters.layouts import LAYOUTS, Layout

_VIEWS = LAYOUTS[1:]
_DISTINCT = tuple(layout for layout in _VIEWS if layout not in ("broadcast", "expanded"))
_NEED_MORE_AXES = ("transposed", "channels-last", "swapped", "narrowed", "sliced")
_OF_PARAMETERS: tuple[Layout, ...] = ("stepped", "offset", "reversed", "transposed", "padded")


def _at_real_sizes(
    scope: Scope, field: str, layouts: tuple[Layout, ...], **always: object
) -> Iterator[Case]:
    """Each layout on each workload: vectorised paths, which strides trip, start at some size."""
    for case in workloads(scope, SMALL, data="landmarks", **always):
        if case.x_layout == "contiguous" and case.channel_axis == 1:
            yield from (case.but(**{field: layout}) for layout in layouts)


def _laid_out(
    scope: Scope, field: str, layouts: tuple[Layout, ...], **always: object
) -> Iterator[Case]:
    """Each layout on the plain case and on an image, then on each structure in turn."""
    if not scope.reach:
        layouts = layouts[:3]
    variations = [{field: layout} for layout in layouts]
    yield from scope.cross(*variations, **always)
    rows = scope.shaped(5, 6) if scope.op in ("batch_norm", "group_norm") else scope.shaped(3, 4, 8)
    for case in scope.upto([], [scope.shaped(3, 6, 2, 5)], [rows, scope.shaped(1, 4, 1, 8)]):
        # On an image, quick runs try only what differs from a matrix.
        tried = [v for v in variations if scope.reach > 1 or v[field] in _NEED_MORE_AXES]
        yield from (case.but(**variation, **always) for variation in tried)


@check("memory.strides", about=("y", "running"))
def strides(scope: Scope) -> Iterator[Case]:
    yield from _laid_out(scope, "x_layout", _DISTINCT)
    yield from _at_real_sizes(
        scope, "x_layout", ("offset", "stepped", "narrowed", "padded", "swapped")
    )
    yield scope.shaped(3, 6, 8, x_layout="broadcast")
    if scope.op == "batch_norm" and scope.reach:
        inference = scope.shaped(3, 6, 2, 5, training=False)
        yield from (inference.but(x_layout=layout) for layout in _DISTINCT)


@check("memory.parameter-strides", about=("y", "running"), needs=("parameters",))
def parameter_strides(scope: Scope) -> Iterator[Case]:
    yield from scope.cross(*({"parameter_layout": layout} for layout in _OF_PARAMETERS))
    yield from _at_real_sizes(scope, "parameter_layout", ("stepped", "offset"))
    # Running statistics with a stride of 0 could not be updated in place.
    fixed = scope.plain.but(training=scope.op != "batch_norm")
    yield from (fixed.but(parameter_layout=layout) for layout in ("expanded", "stepped"))
    if scope.plain.over_axes and scope.reach:
        square = scope.shaped(3, 4, 4, axes=(1, 2))
        yield from (square.but(parameter_layout=layout) for layout in _OF_PARAMETERS)


@check("memory.mask-strides", about=("y", "running", "masked"))
def mask_strides(scope: Scope) -> Iterator[Case]:
    yield from _laid_out(scope, "mask_layout", (*_DISTINCT, "broadcast"), mask="random")
    yield scope.plain.but(mask="lengths", mask_layout="transposed", x_layout="transposed")


@check("memory.gradient-strides", about=("dx", "parameters"))
def gradient_strides(scope: Scope) -> Iterator[Case]:
    yield from _laid_out(scope, "dy_layout", _VIEWS[1:], dy="random", mask="none")
    yield from _at_real_sizes(scope, "dy_layout", ("expanded", "transposed", "padded"), dy="random")
    image = scope.shaped(3, 6, 2, 5, dy="random")
    for layout in scope.upto([], ["transposed", "stepped"], _DISTINCT):
        yield image.but(x_layout=layout)
        yield scope.plain.but(dy="random", x_layout=layout, dy_layout=layout)
    for case in scope.modes(scope.upto([], [image.but(x_layout="channels-last")])):
        yield case.but(dy_layout="channels-last")
        yield from (case.but(parameter_layout=layout) for layout in _OF_PARAMETERS[:3])
        yield scope.fit(case.but(mask="random", mask_layout="transposed"))


@check("memory.inputs-unchanged", about=("inputs",))
def inputs_unchanged(scope: Scope) -> Iterator[Case]:
    # Every call of every check is watched for this too.
    masked = scope.fit(scope.plain.but(mask="lengths"))
    yield from scope.modes([scope.plain, masked, scope.plain.but(dy="random")])
    yield masked.but(dy="random")


@check("memory.surroundings", about=("surroundings",))
def surroundings(scope: Scope) -> Iterator[Case]:
    for layout in scope.upto(["inset"], [], ["padded", "stepped"]):
        views = {"x_layout": layout, "dy_layout": layout, "parameter_layout": layout}
        for case in scope.upto([scope.plain], [plain(scope.plain, 6, 13)]):
            yield from scope.modes([case.but(**views), case.but(dy="random", **views)])


@check("memory.fresh-output", procedure=procedures.fresh_output)
def fresh_output(scope: Scope) -> Iterator[Case]:
    yield from scope.modes([scope.plain])
    yield scope.plain.but(dy="random")
    yield from scope.upto([], [plain(scope.plain, 4, 1030)], scope.structures()[:3])
