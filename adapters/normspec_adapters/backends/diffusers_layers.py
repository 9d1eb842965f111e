"""Diffusers: its RMSNorm, which can have a bias, and FP32LayerNorm."""

from typing import Any

import diffusers
from diffusers.models.normalization import FP32LayerNorm, RMSNorm

from normspec_adapters.adapter import Adapter
from normspec_adapters.backends.torch_layers import call
from normspec_adapters.backends.translation import trailing
from normspec_adapters.errors import Unsupported

VERSIONS = {"diffusers": diffusers.__version__}


def _options(weight: Any, bias: Any) -> dict[str, bool]:
    if weight is None and bias is not None:
        raise Unsupported("a bias comes only with a weight")
    return {"elementwise_affine": weight is not None, "bias": bias is not None}


def rms_norm(x: Any, weight: Any, *, eps: float, bias: Any = None) -> Any:
    layer = RMSNorm(x.shape[-1], eps, **_options(weight, bias))
    return call(layer, x, weight=weight, bias=bias)


def layer_norm(x: Any, weight: Any, bias: Any, *, axes: tuple[int, ...], eps: float) -> Any:
    layer = FP32LayerNorm(trailing(x, axes), eps, **_options(weight, bias))
    return call(layer, x, weight=weight, bias=bias)


def adapter(name: str, arrays: str) -> Adapter:
    return Adapter(
        name=name,
        functions=[rms_norm],
        arrays=arrays,
        versions=VERSIONS,
        # It has no one order of rounding: it rounds before the weight only if that has 16 bits.
        conventions={"output_dtype": "promoted"},
        note="RMSNorm",
    )


def fp32(name: str, arrays: str) -> Adapter:
    return Adapter(
        name=name,
        functions=[layer_norm],
        arrays=arrays,
        versions=VERSIONS,
        dtypes=["float16", "bfloat16", "float32"],
        conventions={"rounding": "once"},
        defaults={"layer_norm": FP32LayerNorm(2)},
        note="FP32LayerNorm, which as its name says has no float64 arithmetic",
    )
