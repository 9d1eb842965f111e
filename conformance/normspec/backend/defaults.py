"""Observing a framework's default ε from its outputs."""

from contextlib import suppress

import numpy as np

from normspec.backend.state import BackendState
from normspec_adapters import Adapter

# For x = ±a the output is a / sqrt(a² + ε); with a this small, ε can be read off precisely.
_A = 2.0**-20


def default_eps(adapter: Adapter) -> dict[str, float]:
    """The ε that each of the adapter's default layers uses, to three digits."""
    library, observed = adapter.library, {}
    for op, layer in adapter.defaults.items():
        # A layer that cannot be probed leaves a gap in a table, which is no reason to stop.
        with suppress(Exception), library.scope("float32"):
            with BackendState():
                y = library.get(layer(library.put(np.array([[[_A, -_A]]], np.float32))))
            observed[op] = float(f"{(_A / float(y.flat[0])) ** 2 - _A**2:.3g}")
    return observed
