"""Arrays on the device `interpreted`, for Triton and for Pallas."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from traceback import extract_tb
from typing import Any

from numpy.typing import NDArray

from normspec_adapters.arrays.library import Library
from normspec_adapters.devices import INTERPRETED
from normspec_adapters.errors import NotApplicable, SetupError
from normspec_adapters.extras import require


def interpreted_library(name: str) -> Library:
    if name not in ("torch", "jax"):
        raise SetupError(f"{name} has no interpreter. Triton's is torch:{INTERPRETED}.")
    library = _triton() if name == "torch" else _pallas()
    library.device = INTERPRETED
    return library


def _triton() -> Library:
    require("triton", extra="triton")
    try:
        from normspec_adapters.interpreter import interpreting, launching, trial

        reason = "" if trial.works() else "it computes a wrong value"
    except Exception as error:
        reason = f"{type(error).__name__}: {error}"
    if reason:
        found = f"The interpreter of Triton {version('triton')} cannot be used ({reason})."
        raise SetupError(f"{found} That of Triton 3.9 can.")
    from normspec_adapters.arrays.torch_arrays import Arrays

    own = launching.launches

    class Interpreted(Arrays):
        @contextmanager
        def scope(self, dtype: str) -> Iterator[None]:
            try:
                with interpreting():
                    yield
            except Exception as error:
                if launching.launches == own and (demand := _demand_for_gpu(error)):
                    raise NotApplicable(f"it insists on a real GPU: {demand}") from None
                raise

        def require_kernel(self) -> None:
            if launching.launches == own:
                raise NotApplicable("no Triton kernel was launched, as when a wrapper falls back")

    return Interpreted("cpu")


def _demand_for_gpu(error: Exception) -> str:
    """The `assert` or the message by which a wrapper insists on a GPU, if it is that."""
    line = extract_tb(error.__traceback__)[-1].line or ""
    said = line if line.startswith("assert") else str(error)
    return said if re.search("cuda|gpu", said, re.IGNORECASE) else ""


def _pallas() -> Library:
    """A Pallas kernel chooses its interpreter itself, by `interpret=True`."""
    from normspec_adapters.arrays.jax_arrays import Arrays

    class Interpreted(Arrays):
        def put(self, host: NDArray[Any]) -> Any:
            if not host.size:  # It cuts out a first block even where there is none, and raises.
                raise NotApplicable("Pallas's interpreter cannot run an empty grid")
            return super().put(host)

    return Interpreted("cpu")
