"""Cases too large for the host: built on the device from a small tile, and reduced there."""

import gc
from collections.abc import Iterator
from math import prod
from typing import Any

import numpy as np
import psutil
from array_api_compat import array_namespace

from normspec.backend.autodiff import without_gradient
from normspec.backend.errors import OutOfMemory, require_memory
from normspec.backend.invoke import call_kernel, raised, saved_outputs
from normspec.backend.outputs import outputs_of
from normspec.backend.session import Session
from normspec.cases.call import Call
from normspec.cases.case import Case
from normspec.oracle.judge import judge
from normspec.oracle.outcome import SUBJECTS, Outcome, Problem
from normspec_adapters import NotApplicable, Unsupported
from normspec_adapters.arrays import Library, NoGradient
from normspec_adapters.operators import RUNNING, SLOTS

CLAUSE = "size.index-range"
TILE = 7
"""The tile's length along the repeated axis: odd, so that a wrapped index finds other values."""

# A host that runs out of memory kills the process, so there must be room for float64 temporaries.
_HOST_BYTES_PER_ELEMENT = 48
_UPSTREAM = ("dy", "dsum")


def repeated_axis(case: Case) -> int:
    """An axis along which repeating x repeats whole groups."""
    return int(case.operator.pools_batch)


def past(case: Case, elements: int) -> Case:
    """A case of whole tiles with a few more elements than `elements`."""
    shape = [1, 4099] if case.over_axes else [3, 6, 1031]
    shape[repeated_axis(case)] = TILE
    shape[repeated_axis(case)] *= elements // prod(shape) + 2
    return case.but(shape=tuple(shape))


def cases(plain: Case) -> list[Case]:
    """Just past each limit, forward and backward."""
    both = (plain, plain.but(dy="random"))
    return [past(case, 2**power) for case in both for power in (31, 32)]


def tile_of(case: Case) -> Case:
    """The case that this one repeats."""
    axis = repeated_axis(case)
    return case.but(shape=(*case.shape[:axis], TILE, *case.shape[axis + 1 :]))


def tiled(session: Session, case: Case) -> Outcome:
    """Make the call on many repeats of a tile, and judge it by the tile's truth."""
    library, tile = session.adapter.library, session.prepare(tile_of(case))
    if tile.case.quantised or {"scale", "shift"} & {*tile.arrays} or tile.case.per_head:
        raise NotApplicable("a kernel that must quantise or modulate is not tried at this size")
    needs = case.size * _HOST_BYTES_PER_ELEMENT * (1 + case.backward)
    if not library.gpu and needs > psutil.virtual_memory().available:
        raise OutOfMemory
    # A backward that has no gradient at all is declined here, at little cost.
    session.invoke(tile)
    # The backend may have been given its channels last.
    axis = tile.case.channel_axis if repeated_axis(case) else 0
    tiling = _Tiling(library, axis, case.shape[repeated_axis(case)] // TILE)

    def attempt() -> Outcome:
        try:
            with library.scope(case.dtype):
                return _judged(session, tiling, tile, _outputs(session, tiling, tile))
        except (Unsupported, NotApplicable):
            raise
        except NoGradient as sign:
            return without_gradient(tile, sign)
        except Exception as error:
            require_memory(library, error)
            return raised(tile, error)
        finally:
            # Other workers share the device, and a library keeps what it has freed.
            gc.collect()
            library.release()

    return session.guard(case, attempt)


class _Tiling:
    """Repeats of a tile along one axis of x.

    dy is zero in all but the last, which lies past the limit. A sum over the repeats, such as
    dweight, then has the tile's own terms and bound.
    """

    def __init__(self, library: Library, axis: int, repeats: int) -> None:
        self.library, self.axis, self.repeats = library, axis, repeats

    def axis_of(self, name: str) -> int | None:
        """The axis along which an array repeats, if it does."""
        return self.axis if SLOTS[name].per == "element" else 0 if self.axis else None

    def shape_of(self, name: str, shape: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(n * self.repeats ** (at == self.axis_of(name)) for at, n in enumerate(shape))

    def case_of(self, tile: Call) -> Case:
        return tile.case.but(shape=self.shape_of("x", tile.case.shape))

    def arrays_of(self, tile: Call) -> dict[str, Any]:
        # dy first, while there is still room to hold it twice.
        names = sorted(tile.arrays, key=lambda name: name not in _UPSTREAM)
        return {name: self._repeat(name, tile.arrays[name]) for name in names}

    def _repeat(self, name: str, values: Any) -> Any:
        one, axis = self.library.put(values.copy()), self.axis_of(name)
        xp, upstream = array_namespace(one), name in _UPSTREAM
        times = tuple(self.repeats - upstream if at == axis else 1 for at in range(one.ndim))
        if not upstream:
            return xp.tile(one, times)
        return xp.concat([xp.tile(xp.zeros_like(one), times), one], axis=axis)

    def reduced(self, name: str, array: Any) -> tuple[Any, list[Any]]:
        """An output's last repeat, and the least and the greatest of the others."""
        if (axis := self.axis_of(name)) is None:
            return self.library.get(array), []
        xp, before = array_namespace(array), (slice(None),) * axis
        array = xp.reshape(array, (*array.shape[:axis], -1, TILE, *array.shape[axis + 1 :]))
        last, others = array[*before, -1, ...], array[*before, :-1, ...]
        extremes = [self.library.get(extreme(others, axis=axis)) for extreme in (xp.min, xp.max)]
        return self.library.get(last).copy(), extremes


def _outputs(session: Session, tiling: _Tiling, tile: Call) -> dict[str, Any]:
    adapter, case, saved = session.adapter, tiling.case_of(tile), {}
    if case.saved:
        forward = session.forward_of(tile)
        saved = saved_outputs(
            adapter, session.state, tiling.case_of(forward), tiling.arrays_of(forward), case
        )
    arrays = tiling.arrays_of(tile)
    named = call_kernel(adapter, session.state, case, arrays | saved)
    named |= {"y": arrays["out"]} if "out" in arrays else {}
    return {name: named.get(name) for name in outputs_of(adapter, case) if name not in RUNNING}


def _judged(session: Session, tiling: _Tiling, tile: Call, outputs: dict[str, Any]) -> Outcome:
    """Every repeat lies within the bound, if the least and the greatest do."""
    for name, array in outputs.items():
        like = tile.arrays["x" if SLOTS[name].per == "element" else _given_parameter(tile)]
        shape = tiling.shape_of(name, like.shape)
        if not tiling.library.owns(array) or tuple(array.shape) != shape:
            message = f"{name} is not an array of shape {shape}"
            return Outcome(tile, problems=[Problem(SUBJECTS[name], message)])
    whole = Outcome(tile)
    for where, part in _parts(tiling, tile, outputs):
        judge(part, session.conventions)
        whole.outputs = whole.outputs or part.outputs
        whole.problems += [p._replace(message=f"in {where}, {p.message}") for p in part.problems]
        whole.ratios |= {s: max(r, whole.ratios.get(s, 0)) for s, r in part.ratios.items()}
    return whole


def _given_parameter(tile: Call) -> str:
    return next((name for name in ("weight", "bias") if name in tile.arrays), "x")


def _parts(tiling: _Tiling, tile: Call, outputs: dict[str, Any]) -> Iterator[tuple[str, Outcome]]:
    reduced = {name: tiling.reduced(name, array) for name, array in outputs.items()}
    last = {name: each for name, (each, _) in reduced.items()}
    yield f"the last of {tiling.repeats} repeats of x", Outcome(tile, last)
    zeros = {name: np.zeros_like(tile.arrays[name]) for name in _UPSTREAM if name in tile.arrays}
    for which in (0, 1):
        extreme = {name: both[which] for name, (_, both) in reduced.items() if both}
        call = Call(tile.case, tile.arrays | zeros)
        yield f"one of {tiling.repeats} repeats of x", Outcome(call, extreme)
