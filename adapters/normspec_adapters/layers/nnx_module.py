"""A `flax.nnx.Module`."""

from typing import Any

import jax.numpy as jnp
from flax import nnx

from normspec_adapters.layers.held import Arrays, Held, mode_keywords
from normspec_adapters.layers.pytrees import library, named, replaced, stated_dtype


def hold(layer: Any, shape: tuple[int, ...] | None, dtype: str | None, device: str) -> Held:
    module = nnx.clone(layer)
    if dtype:  # Flax's way is to compute in another dtype, and leave the parameters as they are.
        module.set_attributes(dtype=jnp.dtype(dtype), raise_if_not_found=False)
    graph, state = nnx.split(module)

    def call(x: Any, arrays: Arrays, training: bool) -> tuple[Any, Arrays]:
        copy = nnx.merge(graph, replaced(state, arrays))
        (copy.train if training else copy.eval)()
        return copy(x, **mode_keywords(copy.__call__, training)), named(nnx.state(copy))

    return Held(call, named(state), module, library(device), stated_dtype(module))
