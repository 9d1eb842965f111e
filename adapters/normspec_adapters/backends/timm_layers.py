"""timm: its RmsNorm, which calls PyTorch's, and its layers over the channels of an NCHW image."""

from typing import Any

import timm
from timm.layers import LayerNorm2d, RmsNorm, RmsNorm2d

from normspec_adapters.adapter import Adapter, Function
from normspec_adapters.backends.torch_layers import call
from normspec_adapters.backends.translation import affine, trailing
from normspec_adapters.limits import Limits

_NCHW = Limits(ranks=[4], axes=[1])


def _adapter(layer: type, function: Function, **described: Any) -> Adapter:
    probe = (1, 2, 1, 1) if "limits" in described else (1, 2)
    return Adapter(
        functions=[function],
        versions={"timm": timm.__version__},
        defaults={function.__name__: lambda x: layer(2)(x.reshape(probe))},
        note=layer.__name__,
        **described,
    )


def adapter(name: str, arrays: str) -> Adapter:
    def rms_norm(x: Any, weight: Any, *, axes: tuple[int, ...], eps: float) -> Any:
        return call(RmsNorm(trailing(x, axes), eps, weight is not None), x, weight=weight)

    return _adapter(RmsNorm, rms_norm, name=name, arrays=arrays)


def rms_2d(name: str, arrays: str) -> Adapter:
    def rms_norm(x: Any, weight: Any, *, axes: tuple[int, ...], eps: float) -> Any:
        return call(RmsNorm2d(x.shape[1], eps, weight is not None), x, weight=weight)

    described = {"conventions": {"output_dtype": "promoted"}, "limits": _NCHW}
    return _adapter(RmsNorm2d, rms_norm, name=name, arrays=arrays, **described)


def layer_2d(name: str, arrays: str) -> Adapter:
    def layer_norm(x: Any, weight: Any, bias: Any, *, axes: tuple[int, ...], eps: float) -> Any:
        return call(LayerNorm2d(x.shape[1], eps, affine(weight, bias)), x, weight=weight, bias=bias)

    return _adapter(LayerNorm2d, layer_norm, name=name, arrays=arrays, limits=_NCHW)
