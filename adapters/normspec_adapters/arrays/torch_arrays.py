"""PyTorch tensors."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from normspec_adapters.arrays.library import Differentiated, Library, NoGradient, Shape, outside
from normspec_adapters.errors import NotApplicable, SetupError

# How PyTorch says that a function lies outside autograd: in the forward, and in the backward.
_LEAVES_AUTOGRAD = (
    r"Can't (call numpy|get __cuda_array_interface__|export tensors).* requires? grad"
    r"|don't support automatic differentiation"
)
_HAS_NO_BACKWARD = (
    r"You must implement (either )?the backward|no autograd formula"
    r"|derivative for .* is not implemented"
)


class Arrays(Library):
    name = "torch"
    has_strides = mutable = True
    negative_strides = False
    differentiates = True
    version = str(torch.__version__)

    def __init__(self, device: str) -> None:
        if device.startswith("cuda") and not torch.cuda.is_available():
            raise SetupError("torch:cuda needs an NVIDIA GPU and a CUDA build of PyTorch.")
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
            if host.dtype.type.__name__ == "bfloat16":
                return torch.from_numpy(host.view(np.int16)).view(torch.bfloat16).to(self._device)
            return torch.from_numpy(host).to(self._device)

    def get(self, array: Any) -> NDArray[Any]:
        bits = array.detach().view(torch.int16) if array.dtype == torch.bfloat16 else array
        host: NDArray[Any] = bits.numpy(force=True).view(self.dtype_name(array))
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
        self, function: Callable[..., Any], primals: tuple[Any, ...], dy: Any
    ) -> Differentiated:
        # The backend, or the caller, may have turned autograd off for the whole process.
        with torch.inference_mode(False), torch.enable_grad():
            leaves = [primal.detach().requires_grad_() for primal in primals]
            with torch.enable_grad(), outside(_LEAVES_AUTOGRAD):  # The call may turn it off too.
                y = function(*leaves)
            if not y.requires_grad:
                raise NoGradient("y does not require grad")
            # Given dy as an argument, autograd would import sympy just to compare shapes.
            root = y.sum()
            # A hook that held y would keep it, and all of its graph, alive for good.
            upstream = dy.to(y.dtype)
            y.register_hook(lambda _: upstream)
            with outside(_HAS_NO_BACKWARD):
                return y.detach(), torch.autograd.grad(root, leaves, allow_unused=True)

    def release(self) -> None:
        if self.gpu:
            getattr(torch.get_device_module(self._device), "empty_cache", lambda: None)()

    def copy(self, array: Any) -> Any:
        return array.clone()
