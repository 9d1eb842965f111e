"""The file that `normspec init` writes."""

_TEMPLATE = '''"""Kernels for normspec to judge. Put yours in their place.

    {command}

The other functions are batch_norm, group_norm, instance_norm, and each one's _backward.
Add the keywords `axes` and `mask` if you support them. `raise normspec.Unsupported("why")`
declines a case.
"""

{imports}


def rms_norm(x, weight, *, eps):
    wide = widen(x)
    y = wide / {xp}.sqrt((wide * wide).mean(-1, keepdims=True) + eps)
    if weight is not None:
        y = y * weight
    return y.{cast}(x.dtype)


def layer_norm(x, weight, bias, *, eps):
    deviation = widen(x) - widen(x).mean(-1, keepdims=True)
    y = deviation / {xp}.sqrt((deviation * deviation).mean(-1, keepdims=True) + eps)
    if weight is not None:
        y = y * weight
    if bias is not None:
        y = y + bias
    return y.{cast}(x.dtype)


def widen(x):
    """Statistics need at least float32."""
    return x if x.dtype == {xp}.float64 else x.{cast}({xp}.float32)
'''

LIBRARIES = {
    "numpy": ("import numpy as np", "np", "astype"),
    "torch": ("import torch", "torch", "to"),
    "jax": ("import jax.numpy as jnp", "jnp", "astype"),
    "cupy": ("import cupy as cp", "cp", "astype"),
}


def starter(library: str, command: str) -> str:
    """Working kernels on one library's arrays, which `command` runs."""
    imports, xp, cast = LIBRARIES[library]
    quoted = command.replace("\\", "\\\\").replace('"', '\\"')
    return _TEMPLATE.format(imports=imports, xp=xp, cast=cast, command=quoted)
