"""What the frameworks on JAX share: calls under a transformation have no values yet."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from normspec.layers.contents import dtype_of
from normspec.models.frameworks import converted
from normspec.models.watching import Visit, Watcher


def as_jax(inputs: Any) -> Any:
    return converted(inputs, lambda array: isinstance(array, jax.Array), jnp.asarray)


@contextmanager
def eagerly(watcher: Watcher) -> Iterator[None]:
    """Turn jit off, and have the calls under remat, scan or vmap report when they have run."""
    waiting: list[Visit] = []
    listening = [True]  # JAX may keep a trace, and its callbacks, for later runs.

    def arrive(visit: Visit, arguments: dict[str, Any], arrays: dict[str, Any], y: Any) -> None:
        if listening:
            given = {k: arguments.get(str(k), v) for k, v in visit.arguments.items()}
            waiting.append(replace(visit, arguments=given, arrays=arrays, y=y))

    def examine_waiting() -> None:
        jax.effects_barrier()
        with jax.disable_jit(False):
            while waiting:
                watcher.examine(waiting.pop(0))

    def deliver(visit: Visit) -> None:
        arguments = {str(key): value for key, value in visit.arguments.items() if dtype_of(value)}
        if not _is_tracing(visit.y):
            waiting.append(visit)
            examine_waiting()
        elif visit.obstacle:
            waiting.append(visit)
        else:
            jax.debug.callback(partial(arrive, visit), arguments, visit.arrays, visit.y)

    watcher.deliver = deliver
    try:
        with jax.disable_jit():
            yield
        examine_waiting()
    finally:
        listening.clear()


def _is_tracing(y: Any) -> bool:
    return isinstance(y, jax.core.Tracer) or isinstance(jax.lax.neg(0.0), jax.core.Tracer)
