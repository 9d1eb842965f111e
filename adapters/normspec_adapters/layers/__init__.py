"""A framework's configured layer as a pure function: one small file of glue for each framework."""

from importlib import import_module
from typing import Any

from normspec_adapters.layers.held import Hold

_BASES = {
    ("keras", "Layer"): "keras_layer",  # First, since on PyTorch it is a Module too.
    ("torch", "Module"): "torch_module",
    ("flax.linen", "Module"): "linen_module",
    ("flax.nnx", "Module"): "nnx_module",
    ("equinox", "Module"): "equinox_module",
}


def framework_of(layer: Any) -> str | None:
    """The name of the glue for a layer or its class, or None for anything else."""
    if isinstance(layer, tuple) and len(layer) == 2 and type(layer[1]).__name__ == "State":
        layer = layer[0]  # Equinox keeps a layer's state apart from it.
    bases = (layer if isinstance(layer, type) else type(layer)).__mro__
    for (package, name), glue in _BASES.items():
        if any(b.__name__ == name and f"{b.__module__}.".startswith(f"{package}.") for b in bases):
            return f"{__name__}.{glue}"
    return None


def load_glue(framework: str) -> Hold:
    """Import a framework's glue."""
    hold: Hold = import_module(framework).hold
    return hold
