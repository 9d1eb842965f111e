"""Cases too large for the host: built on the device from a small tile, and reduced there."""

from math import prod
from typing import Any

import psutil
from array_api_compat import array_namespace

from normspec.backend.errors import OutOfMemory, require_memory
from normspec.backend.invoke import call_kernel, raised
from normspec.backend.session import Session
from normspec.cases.case import Case
from normspec.oracle.judge import judge
from normspec.oracle.outcome import Outcome, Problem
from normspec_adapters import NotApplicable, Unsupported
from normspec_adapters.operators import SLOTS

TILE = 7
"""The tile's length along the repeated axis: odd, so that a wrapped index finds other values."""

# A host that runs out of memory kills the process, so there must be room for float64 temporaries.
_HOST_BYTES_PER_ELEMENT = 48


def repeated_axis(case: Case) -> int:
    """An axis along which repeating x repeats whole groups."""
    return int(case.operator.pools_batch)


def past(case: Case, elements: int) -> Case:
    """A case of whole tiles with a few more elements than `elements`."""
    shape = [1, 4099] if case.over_axes else [3, 6, 1031]
    shape[repeated_axis(case)] = TILE
    shape[repeated_axis(case)] *= elements // prod(shape) + 2
    return case.but(shape=tuple(shape))


def tiled(session: Session, case: Case) -> Outcome:
    """Every repeat of the tile's y lies within the bound, if the least and the greatest do."""
    axis, adapter = repeated_axis(case), session.adapter
    library, repeats = adapter.library, case.shape[axis] // TILE
    tile = session.prepare(case.but(shape=(*case.shape[:axis], TILE, *case.shape[axis + 1 :])))
    if tile.case.quantised or {"scale", "shift"} & {*tile.arrays} or tile.case.per_head:
        raise NotApplicable("a kernel that must quantise or modulate is not tried at this size")
    # The backend may have been given its channels last.
    axis = tile.case.channel_axis if axis else 0
    shape = (*tile.case.shape[:axis], TILE * repeats, *tile.case.shape[axis + 1 :])
    if not library.gpu and case.size * _HOST_BYTES_PER_ELEMENT > psutil.virtual_memory().available:
        raise OutOfMemory

    def repeat(name: str, array: Any) -> Any:
        is_like_x = SLOTS[name].per == "element"
        if not is_like_x and axis == 0:
            return array
        times = [repeats if not is_like_x or at == axis else 1 for at in range(array.ndim)]
        return array_namespace(array).tile(array, tuple(times))

    def extremes() -> Outcome:
        arrays = {name: repeat(name, library.put(a.copy())) for name, a in tile.arrays.items()}
        named = call_kernel(adapter, session.state, tile.case.but(shape=shape), arrays)
        y: Any = arrays.get("out", named.get("y"))
        if not library.owns(y) or tuple(y.shape) != shape:
            return Outcome(tile, problems=[Problem("y", f"y is not an array of shape {shape}")])
        xp = array_namespace(y)
        y = xp.reshape(y, (*shape[:axis], repeats, *tile.case.shape[axis:]))
        for extreme in (xp.min, xp.max):
            outcome = Outcome(tile, {"y": library.get(extreme(y, axis=axis))})
            if judge(outcome, session.conventions).problems:
                break
        outcome.problems = [
            problem._replace(message=f"in one of {repeats} repeats of x, {problem.message}")
            for problem in outcome.problems
        ]
        return outcome

    def attempt() -> Outcome:
        try:
            with library.scope(case.dtype):
                return extremes()
        except (Unsupported, NotApplicable):
            raise
        except Exception as error:
            require_memory(library, error)
            return raised(tile, error)

    return session.guard(case, attempt)
