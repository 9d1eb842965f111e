"""Working out from its outputs which normalisation a layer computes."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from normspec.layers.describe import Identity, describe
from normspec.layers.fit import NoFit, fit
from normspec.layers.probe import Probe

__all__ = ["Identity", "identify"]


def identify(
    layer: Callable[[Any], Any],
    *,
    shape: Sequence[int] | None = None,
    arrays: str | None = None,
    dtype: str | None = None,
) -> Identity:
    """Work out from its outputs which normalisation a layer computes.

    Parameters
    ----------
    layer
        A callable of x alone: a configured PyTorch, Flax, Keras or Equinox layer, or a function.
        Its parameters and running statistics are left as they were.
    shape
        A shape of x that the layer accepts. By default, one built around its parameters' shapes.
    arrays
        The arrays that it takes, as ``LIBRARY[:DEVICE]``. By default, those of its framework.
    dtype
        The dtype of x. By default that of the layer's parameters, or float32.

    Returns
    -------
    Identity
        Prints as a short report, and is false if nothing fits, or if the layer fails on large x.

    Raises
    ------
    SetupError
        If the layer cannot be called. The message says what to change.
    """
    # A layer that is no normalisation may give anything; NaN and infinity then fail to fit.
    with np.errstate(all="ignore"):
        probe = Probe(layer, shape, arrays, dtype)
        try:
            return describe(probe, fit(probe))
        except NoFit as reason:
            return Identity(probe.shape, {"Nothing fits": str(reason), "Input": str(probe)})
