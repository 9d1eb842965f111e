"""PyTorch tensors."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from numpy.typing import NDArray

from normspec_adapters.arrays.library import Differentiated, Library, NoGradient, Shape, outside
from normspec_adapters.devices import FOR_TRITON
from normspec_adapters.errors import NotApplicable, SetupError

# How PyTorch says that a function lies outside autograd: in the forward, and in the backward.
_LEAVES_AUTOGRAD = (
    r"Can't (call numpy|get __cuda_array_interface__|export tensors).* requires? grad"
    r"|don't support automatic differentiation"
    # And how a launcher for inference says so.
    r"|(?i:(gradients?|autograd|backward( pass)?)( is| are)? not (supported|implemented))"
)
_HAS_NO_BACKWARD = (
    r"You must implement (either )?the backward|no autograd formula"
    r"|derivative for .* is not implemented"
)

# The dtypes that PyTorch does not exchange with NumPy.
_AS_BITS = {"bfloat16": torch.int16} | {
    name: torch.int8 for name in dir(torch) if name.startswith("float8_")
}


class Arrays(Library):
    name = "torch"
    has_strides = mutable = True
    negative_strides = False
    differentiates = True
    version = str(torch.__version__)

    def __init__(self, device: str) -> None:
        if device.startswith("cuda") and not torch.cuda.is_available():
            raise SetupError(
                f"torch:cuda needs an NVIDIA GPU and a CUDA build of PyTorch. {FOR_TRITON}"
            )
        try:
            self._device = torch.empty(0, device=device or "cpu").device
        except (RuntimeError, AssertionError, ImportError) as refusal:
            reason = str(refusal).splitlines()[0]
            raise SetupError(f"PyTorch cannot use the device {device!r}: {reason}") from None
        self.gpu = self._device.type != "cpu"
        cuda = self._device.type == "cuda"
        self.device = torch.cuda.get_device_name(self._device) if cuda else self._device.type

    def put(self, host: NDArray[Any]) -> Any:
        with torch.inference_mode(False):  # or the tensor could never be differentiated
            name = host.dtype.type.__name__
            if not host.size:  # NumPy's strides are then 0, as those of PyTorch's own never are.
                return torch.empty(host.shape, dtype=getattr(torch, name), device=self._device)
            if name in _AS_BITS:
                bits = torch.from_numpy(host.view(f"i{host.itemsize}"))
                return bits.view(getattr(torch, name)).to(self._device)
            return torch.from_numpy(host).to(self._device)

    def get(self, array: Any) -> NDArray[Any]:
        name = self.dtype_name(array)
        bits = array.detach().view(_AS_BITS[name]) if name in _AS_BITS else array
        host: NDArray[Any] = bits.numpy(force=True).view(name)
        return host

    def owns(self, array: object) -> bool:
        return isinstance(array, torch.Tensor) and array.device == self._device

    def strided(self, flat: Any, shape: Shape, strides: Shape, offset: int) -> Any:
        if min(strides) < 0:
            raise NotApplicable("PyTorch has no negative strides")
        view = flat.as_strided(shape, strides, offset)
        if view.stride() != strides:
            raise NotApplicable(f"PyTorch did not keep the strides {strides}")
        return view

    def scope(self, dtype: str) -> AbstractContextManager[Any]:
        # The current GPU, on which Triton launches. Not the default device, which few models set:
        # a kernel that makes its output on the CPU is wrong for them.
        return torch.cuda.device(self._device) if self._device.type == "cuda" else nullcontext()

    def vjp(
        self, function: Callable[..., Any], primals: tuple[Any, ...], upstream: tuple[Any, ...]
    ) -> Differentiated:
        # The backend, or the caller, may have turned autograd off for the whole process.
        with torch.inference_mode(False), torch.enable_grad():
            leaves = [primal.detach().requires_grad_() for primal in primals]
            with torch.enable_grad(), outside(_LEAVES_AUTOGRAD):  # The call may turn it off too.
                outputs = function(*leaves)
            if not outputs[0].requires_grad:
                raise NoGradient("y does not require grad")
            # Copies, since a hook on an output that y is made from would replace y's share too.
            ends = zip((outputs[0], *map(torch.clone, outputs[1:])), upstream, strict=True)
            roots = [_root(end, d.to(end.dtype)) for end, d in ends if end.requires_grad]
            with outside(_HAS_NO_BACKWARD):
                return outputs[0].detach(), torch.autograd.grad(roots, leaves, allow_unused=True)

    def release(self) -> None:
        if self.gpu:
            getattr(torch.get_device_module(self._device), "empty_cache", lambda: None)()

    def copy(self, array: Any) -> Any:
        return array.clone()


def _root(output: Any, gradient: Any) -> Any:
    """A scalar that sends this very tensor back to the output, strides and all.

    Given it as an argument, autograd would import sympy just to compare shapes.
    """
    root = output.sum()
    output.register_hook(lambda _: gradient)
    return root
