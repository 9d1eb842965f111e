"""A `flax.linen.Module`, with or without its variables bound."""

from dataclasses import fields
from typing import Any

import jax
import jax.numpy as jnp

from normspec_adapters.layers.held import MODES, Arrays, Held, mode_keywords
from normspec_adapters.layers.pytrees import library, named, replaced, stated_dtype


def hold(layer: Any, shape: tuple[int, ...] | None, dtype: str | None, device: str) -> Held:
    module, variables = layer.unbind() if layer.scope else (layer, {})
    settings = {field.name for field in fields(module)}
    # Flax's way is to compute in another dtype, and leave the parameters as they are.
    module = module.clone(dtype=jnp.dtype(dtype)) if dtype and "dtype" in settings else module

    def in_mode(training: bool) -> tuple[Any, dict[str, bool]]:
        """Flax refuses a mode that is given both as a field and as a keyword."""
        modes = {name: value == training for name, value in MODES.items() if name in settings}
        keywords = mode_keywords(module.__call__, training).items()
        return module.clone(**modes), {name: v for name, v in keywords if name not in modes}

    if not layer.scope and shape:
        training, keywords = in_mode(True)
        variables = training.init(jax.random.key(0), jnp.ones(shape, "float32"), **keywords)

    def call(x: Any, arrays: Arrays, training: bool) -> tuple[Any, Arrays]:
        configured, keywords = in_mode(training)
        y, after = configured.apply(replaced(variables, arrays), x, mutable=True, **keywords)
        return y, named(after)

    return Held(call, named(variables), module, library(device), stated_dtype(module))
