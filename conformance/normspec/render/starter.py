"""The file that `normspec init` writes."""

_PLAIN = '''"""Kernels for normspec to judge. Put yours in their place.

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
'''

_FUSED = '''"""A fused kernel for normspec to judge. Put yours in its place.

    {command}

Remove the keywords and outputs that yours lacks. A keyword that defaults to None is tried both
ways, and one with no default is always given. The others are bias, scale, shift, activation,
y_scale and out; the other outputs are mean and amax.
"""

{imports}

import normspec


def rms_norm(x, weight, *, eps, residual=None, gate=None, out_dtype=None):
    if out_dtype not in (None, "int8"):
        raise normspec.Unsupported("the only other dtype is int8")
    z = widen(x) if residual is None else widen(x) + residual
    rstd = 1 / {xp}.sqrt((z * z).mean(-1, keepdims=True) + eps)
    outputs = {{"rstd": rstd}}
    if residual is not None:
        outputs["sum"] = z.{cast}(residual.dtype)
    y = z * rstd
    if weight is not None:
        y = y * weight
    if gate is not None:
        half = widen(gate) / 2
        y = y * half * (1 + {xp}.tanh(half))  # SiLU, which cannot overflow
    if out_dtype is None:
        return outputs | {{"y": y.{cast}(x.dtype)}}
    y_scale = {xp}.amax(abs(y), -1, keepdims=True).clip(1e-10, None) / 127  # one for each row
    return outputs | {{"y": (y / y_scale).round().{cast}({xp}.int8), "y_scale": y_scale}}
'''

_WIDEN = '''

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


def starter(library: str, command: str, *, fused: bool = False) -> str:
    """Working kernels on one library's arrays, which `command` runs."""
    imports, xp, cast = LIBRARIES[library]
    quoted = command.replace("\\", "\\\\").replace('"', '\\"')
    template = (_FUSED if fused else _PLAIN) + _WIDEN
    return template.format(imports=imports, xp=xp, cast=cast, command=quoted)
