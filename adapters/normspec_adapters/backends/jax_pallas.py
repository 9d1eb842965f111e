"""JAX: the Pallas kernels in `jax.experimental.pallas.ops.gpu`. JAX 0.12.1 removed them."""

from importlib.metadata import version
from typing import Any

import jax
from jax.experimental.pallas.ops.gpu.layer_norm import layer_norm as layer_kernel
from jax.experimental.pallas.ops.gpu.rms_norm import rms_norm as rms_kernel

from normspec_adapters.adapter import Adapter
from normspec_adapters.limits import Limits

# Under jit, or each gradient would be compiled afresh. ε is a constant of the kernels.
_LAYER, _RMS = (
    jax.jit(kernel, static_argnames=("eps", "interpret")) for kernel in (layer_kernel, rms_kernel)
)


def _on_cpu() -> bool:
    return bool(jax.config.jax_default_device.platform == "cpu")


def layer_norm(x: Any, weight: Any, bias: Any, *, eps: float) -> Any:
    return _LAYER(x, weight, bias, eps=eps, interpret=_on_cpu())


def rms_norm(x: Any, weight: Any, *, eps: float, bias: Any) -> Any:
    return _RMS(x, weight, bias, eps=eps, interpret=_on_cpu())


def adapter(name: str, arrays: str) -> Adapter:
    return Adapter(
        name=name,
        functions=[layer_norm, rms_norm],
        arrays=arrays,
        versions={"jaxlib": version("jaxlib")},
        dtypes=["float16", "bfloat16", "float32"],  # The kernels compute in float32.
        limits=Limits(ranks=[3], weight=True, bias=True),
        note="jax.experimental.pallas.ops.gpu",
    )
