"""tinygrad's tensors."""

import os
import subprocess
from collections.abc import Callable
from contextlib import AbstractContextManager
from importlib.metadata import version
from typing import Any

from numpy.typing import NDArray
from tinygrad import Context, Tensor, dtypes

from normspec_adapters.arrays.library import Differentiated, Library, outside
from normspec_adapters.errors import SetupError, choose

_NAMES = {getattr(dtypes, name): name for name in ("float16", "bfloat16", "float32", "float64")}


def _has_compiler() -> bool:
    """Whether there is a clang with 16-bit arithmetic, without which those calls would all fail."""
    probe = "#if __clang_major__ < 17\n#error\n#endif\n"
    command = [os.environ.get("CC", "clang"), "-E", "-"]
    try:
        return not subprocess.run(command, input=probe, text=True, capture_output=True).returncode
    except OSError:
        return False


class Arrays(Library):
    name = "tinygrad"
    differentiates = True
    compiles = True
    version = version("tinygrad")

    def __init__(self, device: str) -> None:
        choose("device for tinygrad", device or "cpu", ["cpu"])
        if not _has_compiler():
            raise SetupError("tinygrad needs clang 17 or later: install it, or name it in CC.")

    def put(self, host: NDArray[Any]) -> Any:
        # As bytes, since it does not read NumPy's bfloat16.
        return Tensor(host.tobytes(), "CPU", host.dtype.name).reshape(host.shape)

    def get(self, array: Any) -> NDArray[Any]:
        # Tensors are lazy. Once it is realised, looking at one again does not compute it again.
        host: NDArray[Any] = array.realize().numpy()
        return host.astype("bfloat16") if array.dtype == dtypes.bfloat16 else host

    def owns(self, array: object) -> bool:
        return isinstance(array, Tensor)

    def dtype_name(self, array: Any) -> str:
        return _NAMES.get(array.dtype) or super().dtype_name(array)

    def scope(self, dtype: str) -> AbstractContextManager[Any]:
        scope: AbstractContextManager[Any] = Context(DEV="CPU")
        return scope

    def vjp(
        self, function: Callable[..., Any], primals: tuple[Any, ...], upstream: tuple[Any, ...]
    ) -> Differentiated:
        outputs = function(*primals)
        both = zip(outputs, upstream, strict=True)
        with outside("failed to compute gradient"):
            parts = [each.gradient(*primals, gradient=d.cast(each.dtype)) for each, d in both]
        gradients = tuple(sum(rest, first) for first, *rest in zip(*parts, strict=True))
        Tensor.realize(outputs[0], *gradients)  # Together, so that they share their kernels.
        return outputs[0], gradients

    def copy(self, array: Any) -> Any:
        return array.clone()
