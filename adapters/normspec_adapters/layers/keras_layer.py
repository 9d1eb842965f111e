"""A `keras.Layer`, on the JAX or the PyTorch backend."""

import re
from typing import Any

import keras

from normspec_adapters.layers.held import Arrays, Held, mode_keywords


def hold(layer: Any, shape: tuple[int, ...] | None, dtype: str | None, device: str) -> Held:
    module, recast = layer, dtype not in (None, layer.compute_dtype)
    if recast or not layer.built:
        config = layer.get_config()
        if dtype and recast:  # Keras's way with 16 bits is to leave float32 variables as they are.
            mixed = dtype.endswith("16") and layer.variable_dtype == "float32"
            config["dtype"] = f"mixed_{dtype}" if mixed else dtype
        module = type(layer).from_config(config)
        if shape:
            module(keras.ops.ones(shape, module.compute_dtype))
        if layer.built:
            module.set_weights(layer.get_weights())
    # Keras numbers nameless variables through the whole process, and so anew in each copy.
    names = [re.sub(r"^variable_\d+$", "variable", each.name) for each in module.variables]
    variables = {
        name if names.count(name) == 1 else f"{at}.{name}": module.variables[at]
        for at, name in enumerate(names)
    }
    own = {name: variable.value for name, variable in variables.items()}

    def call(x: Any, arrays: Arrays, training: bool) -> tuple[Any, Arrays]:
        state = [(variables[name], array) for name, array in (own | arrays).items()]
        with keras.StatelessScope(state) as scope:
            y = module(x, **mode_keywords(module.call, training))
        return y, {name: scope.get_current_value(each) for name, each in variables.items()}

    library = f"{keras.backend.backend()}:{device}".removesuffix(":")
    return Held(call, own, module, library, module.compute_dtype)
