"""An `equinox.Module`, or one with its `State`. It takes one example, and is mapped over axis 0."""

import inspect
from typing import Any

import equinox as eqx
import jax

from normspec_adapters.layers.held import Arrays, Held, mode_keywords
from normspec_adapters.layers.pytrees import cast, library, named, replaced


def hold(layer: Any, shape: tuple[int, ...] | None, dtype: str | None, device: str) -> Held:
    module, state = layer if isinstance(layer, tuple) else (layer, eqx.nn.State(layer))
    module, state = eqx.nn.delete_init_state(module), {"state": state}
    if dtype:
        module, state = cast(module, dtype), cast(state, dtype)
    stateful = bool(named(state)) and "state" in inspect.signature(module.__call__).parameters

    def call(x: Any, arrays: Arrays, training: bool) -> tuple[Any, Arrays]:
        copy = eqx.nn.inference_mode(replaced(module, arrays), not training)
        keywords = mode_keywords(copy.__call__, training)

        def one(example: Any, before: Any) -> Any:
            if stateful:
                return copy(example, state=before, **keywords)
            return copy(example, **keywords), before

        mapped = jax.vmap(one, (0, None), (0, None), axis_name=getattr(copy, "axis_name", None))
        y, after = mapped(x, replaced(state, arrays)["state"])
        return y, named(copy) | named({"state": after})

    return Held(call, named(module) | named(state), module, library(device))
