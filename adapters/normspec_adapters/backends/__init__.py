"""The built-in targets. Each module has a function that builds its `Adapter` for some arrays."""

from importlib import import_module
from typing import NamedTuple

from normspec_adapters.adapter import Adapter
from normspec_adapters.devices import INTERPRETED
from normspec_adapters.extras import require


class Builtin(NamedTuple):
    """Where a built-in target comes from, and what it needs."""

    builder: str
    """``module:function`` in this package. It is given the target's name and `arrays`."""
    arrays: str
    needs: tuple[str, ...]
    extra: str
    default: bool = True
    """Whether a run with no target includes it, when it is installed."""

    def load(self, name: str) -> Adapter:
        """Import the framework and build the adapter."""
        require(*self.needs, extra=self.extra)
        module, _, function = self.builder.partition(":")
        builder = getattr(import_module(f"{__name__}.{module}"), function)
        adapter: Adapter = builder(name, self.arrays)
        return adapter


_TORCH = Builtin("pytorch:adapter", "torch", ("torch",), "torch")
_JAX = Builtin("jax_nn:adapter", "jax", ("jax",), "jax")
_FLAX = Builtin("flax_linen:adapter", "jax", ("jax", "flax"), "flax")
_ONNX = Builtin("onnx_runtime:adapter", "numpy", ("onnxruntime", "onnx"), "onnxruntime")


def _layers(builder: str, *packages: str) -> Builtin:
    """PyTorch layers, from the last of these packages."""
    return Builtin(builder, "torch", ("torch", *packages), packages[-1], default=False)


def _runtime(module: str, arrays: str, *packages: str) -> Builtin:
    return Builtin(f"{module}:adapter", arrays, packages, packages[-1], default=False)


def _kernels(name: str, module: str, library: str, *needs: str) -> dict[str, Builtin]:
    """A library of kernels for a GPU: in its interpreter, and on CUDA."""
    plain = Builtin(f"{module}:adapter", f"{library}:{INTERPRETED}", (library, *needs), name, False)
    return {name: plain, f"{name}:cuda": plain._replace(arrays=f"{library}:cuda")}


def _reference(arrays: str, extra: str, *, default: bool) -> Builtin:
    return Builtin("reference:adapter", arrays, (arrays,), extra, default)


BUILTINS = {
    "numpy": _reference("numpy", "numpy", default=True),
    "cupy": _reference("cupy", "cupy", default=True),
    "torch": _TORCH,
    "torch:cuda": _TORCH._replace(arrays="torch:cuda", default=False),
    "torch-compile": _TORCH._replace(builder="torch_compile:adapter", default=False),
    "jax": _JAX,
    "jax:cuda": _JAX._replace(arrays="jax:cuda", default=False),
    "flax": _FLAX,
    "flax:cuda": _FLAX._replace(arrays="jax:cuda", default=False),
    "flax-stable": _FLAX._replace(builder="flax_linen:stable_adapter"),
    "equinox": Builtin("equinox_nn:adapter", "jax", ("jax", "equinox"), "equinox"),
    "keras": Builtin("keras_layers:adapter", "jax", ("jax", "keras"), "keras"),
    "onnxruntime": _ONNX,
    "mlx": Builtin("mlx_nn:adapter", "mlx", ("mlx",), "mlx"),
    "torch-native": _TORCH._replace(builder="torch_native:adapter", default=False),
    "onnxruntime-saved": _ONNX._replace(builder="onnx_saved:adapter", default=False),
    "onnxruntime-skip": _ONNX._replace(builder="onnx_skip:adapter", default=False),
    "onnxruntime-unnamed": _ONNX._replace(builder="onnx_unnamed:adapter", default=False),
    "transformers-mamba2": _layers("transformers_gated:mamba2", "transformers"),
    "transformers-qwen3-next": _layers("transformers_gated:qwen3_next", "transformers"),
    "transformers-llama": _layers("transformers_norms:llama", "transformers"),
    "transformers-gemma": _layers("transformers_norms:gemma", "transformers"),
    "transformers-t5": _layers("transformers_norms:t5", "transformers"),
    "transformers-cohere": _layers("transformers_norms:cohere", "transformers"),
    "timm": _layers("timm_layers:adapter", "torchvision", "timm"),
    "timm-rms2d": _layers("timm_layers:rms_2d", "torchvision", "timm"),
    "timm-layer2d": _layers("timm_layers:layer_2d", "torchvision", "timm"),
    "diffusers": _layers("diffusers_layers:adapter", "diffusers"),
    "diffusers-fp32": _layers("diffusers_layers:fp32", "diffusers"),
    "openvino": _runtime("openvino_runtime", "numpy", "onnx", "openvino"),
    "tinygrad": _runtime("tinygrad_nn", "tinygrad", "tinygrad"),
    "tensorflow": _runtime("tensorflow_nn", "tensorflow", "tensorflow"),
    "tensorflow-fused": _runtime("tensorflow_fused", "tensorflow", "tensorflow"),
    "ggml": _runtime("ggml_ops", "numpy", "ggml"),
    **_kernels("liger", "liger", "torch", "triton", "liger_kernel"),
    **_kernels("fla", "fla_norm", "torch", "triton", "fla"),
    **_kernels("flash-attn", "flash_attention", "torch", "triton", "flash_attn"),
    **_kernels("pallas", "jax_pallas", "jax", "jax.experimental.pallas.ops.gpu.layer_norm"),
    "reference-fused": Builtin("fused_reference:adapter", "numpy", ("numpy",), "numpy", False),
    "reference-torch": _reference("torch", "torch", default=False),
    "reference-jax": _reference("jax", "jax", default=False),
    "reference-strict": _reference("array_api_strict", "strict", default=False),
}
