"""Moving arrays between NumPy and a backend's own library: one small class of glue for each."""

import re
from importlib import import_module

from normspec_adapters.arrays.interpreted import interpreted_library
from normspec_adapters.arrays.library import Library, NoGradient
from normspec_adapters.devices import FOR_TRITON, is_interpreted
from normspec_adapters.errors import SetupError, choose
from normspec_adapters.extras import require

__all__ = ["LIBRARIES", "Library", "NoGradient", "load_library"]

LIBRARIES = {
    "numpy": "numpy",
    "torch": "torch",
    "jax": "jax",
    "cupy": "cupy",
    "mlx": "mlx",
    "tensorflow": "tensorflow",
    "tinygrad": "tinygrad",
    "array_api_strict": "strict",
}
"""Each library's import name, and the extra that installs it."""


def load_library(arrays: str) -> Library:
    """Import the glue for ``LIBRARY[:DEVICE]``."""
    spelt, _, device = arrays.partition(":")
    if re.search("triton|interp", arrays, re.IGNORECASE) and not is_interpreted(arrays):
        raise SetupError(f"There are no arrays {arrays!r}. {FOR_TRITON}")
    name = choose("array library", spelt.replace("-", "_"), LIBRARIES)
    require(name, extra=LIBRARIES[name])
    if is_interpreted(arrays):
        return interpreted_library(name)
    glue = import_module(f"{__name__}.{name}_arrays")
    library: Library = glue.Arrays(device.strip().lower())
    return library
