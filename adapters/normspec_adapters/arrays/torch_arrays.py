"""PyTorch tensors."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from normspec_adapters.arrays.library import Library, Shape
from normspec_adapters.errors import NotApplicable, SetupError, Unsupported

# How PyTorch says that a function lies outside autograd, which is no fault of the function.
_OUTSIDE_AUTOGRAD = (
    "requires grad",
    "not have been used in the graph",
    "cannot register a hook",
    "require gradient",
    "does not require grad",
    "You must implement",
    "no autograd formula",
    "is not implemented",
    "don't support automatic differentiation",
    "modified by an inplace operation",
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

    def vjp(self, function: Callable[..., Any], primals: tuple[Any, ...], dy: Any) -> Any:
        leaves = [primal.detach().requires_grad_() for primal in primals]
        try:
            y = function(*leaves)
            # Given dy as an argument, autograd would import sympy just to compare shapes.
            root = y.sum() if y.requires_grad else y
            # A hook that held y would keep it, and all of its graph, alive for good.
            upstream = dy.to(y.dtype)
            y.register_hook(lambda _: upstream)
            return torch.autograd.grad(root, leaves)
        except (RuntimeError, BufferError) as error:
            if any(sign in str(error) for sign in _OUTSIDE_AUTOGRAD):
                raise Unsupported("autograd cannot differentiate it; add a backward") from error
            raise

    def copy(self, array: Any) -> Any:
        return array.clone()
