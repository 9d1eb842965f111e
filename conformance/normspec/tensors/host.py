"""Arrays of any library, as NumPy's."""

from functools import cache
from typing import Any

import numpy as np

from normspec.cases.matrix import Array
from normspec.text import printable
from normspec_adapters import SetupError
from normspec_adapters.arrays import LIBRARIES, Library, load_library


def on_host(name: str, array: Any) -> Array:
    """The array with its own dtype. It may share its memory, and is never written to."""
    try:
        return _library_of(type(array).__mro__).get(array)
    except (TypeError, ValueError, RuntimeError) as error:
        reason = printable(str(error), 200)
        raise SetupError(f"The values of `{name}` cannot be read: {reason}") from error


def dtype_name(dtype: Any) -> str:
    """The name of any library's dtype, or of a scalar type."""
    return str(getattr(dtype, "__name__", dtype)).rpartition(".")[2]


@cache
def _library_of(kinds: tuple[type, ...]) -> Library:
    """NumPy itself reads JAX's arrays, and whatever else has ``__array__``."""
    packages = {each.__module__.partition(".")[0] for each in kinds}
    return load_library(next((name for name in LIBRARIES if name in packages - {"jax"}), "numpy"))


def is_float(array: Array) -> bool:
    return array.dtype.type in (np.float16, np.float32, np.float64) or array.dtype == "bfloat16"
