"""Enough of a GPU for the code that launches a kernel."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import torch
from triton.backends.compiler import GPUTarget
from triton.runtime import driver

from normspec_adapters.interpreter.lacking import StandIn

_PROCESSORS = 4
"""Few, so that a kernel which shares its rows out among them does so for small inputs too."""
_PROPERTIES = StandIn(
    name="interpreter",
    major=8,
    minor=0,
    multi_processor_count=_PROCESSORS,
    max_threads_per_multi_processor=2048,
    warp_size=32,
)
_LIMITS = {
    "multiprocessor_count": _PROCESSORS,
    "max_shared_mem": 163 * 1024,
    "max_num_regs": 65536,
    "warpSize": 32,
}
_DRIVER = StandIn(
    get_active_torch_device=lambda: torch.device("cpu"),
    get_current_device=lambda: 0,
    get_current_target=lambda: GPUTarget("cpu", 0, 32),
    utils=StandIn(get_device_properties=lambda _: _LIMITS),
)
_CUDA = {
    "current_device": 0,
    "device_count": 1,
    "set_device": None,
    "synchronize": None,
    "is_bf16_supported": True,
    "is_current_stream_capturing": False,
    "get_device_properties": _PROPERTIES,
}
_FACTORIES = ("empty", "zeros", "ones", "full", "arange", "tensor", "empty_like", "zeros_like")


def _is_interpreting() -> bool:
    """A module that is imported meanwhile keeps the stand-ins, and may later have a real GPU."""
    return driver._active is _DRIVER


class _Device(torch.cuda.device):  # type: ignore[misc]
    def __init__(self, device: object) -> None:
        super().__init__(-1 if _is_interpreting() else device)  # A negative one does nothing.


def _answering(real: Callable[..., Any], answer: object) -> Callable[..., Any]:
    @wraps(real)
    def ask(*arguments: Any, **keywords: Any) -> Any:
        return answer if _is_interpreting() else real(*arguments, **keywords)

    return ask


def _on_cpu(factory: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(factory)
    def make(*arguments: Any, **keywords: Any) -> Any:
        if _is_interpreting() and str(keywords.get("device")).startswith("cuda"):
            keywords["device"] = "cpu"
        return factory(*arguments, **keywords)

    return make


# PyTorch lists its factories when it first has a default device, and must find its own.
with torch.device("cpu"):
    torch.empty(0)

MENDS = (
    (driver, "_active", _DRIVER),
    (torch.Tensor, "is_cuda", True),
    (torch.cuda, "device", _Device),
    *((torch.cuda, name, _answering(getattr(torch.cuda, name), _CUDA[name])) for name in _CUDA),
    *((torch, name, _on_cpu(getattr(torch, name))) for name in _FACTORIES),
)
