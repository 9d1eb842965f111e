"""What the libraries of Triton kernels have in common."""

import os
from importlib.metadata import version
from typing import Any

from normspec_adapters.adapter import Adapter
from normspec_adapters.autotuning import without_autotuning
from normspec_adapters.errors import Unsupported


def triton_adapter(package: str, *, note: str, **fields: Any) -> Adapter:
    if os.environ.get("NORMSPEC_AUTOTUNE") == "0":
        without_autotuning().start()
        note += ", without autotuning"
    return Adapter(
        versions={each: version(each) for each in (package, "triton")},
        dtypes=["float16", "bfloat16", "float32"],  # The kernels compute in float32.
        compiles=True,
        note=note,
        **fields,
    )


def require_64_kb(width: int, x: Any, residual: Any) -> None:
    """Decline a row that the library refuses. Its backward reads the sum in the place of x."""
    if width * (x if residual is None else residual).element_size() > 65536:
        raise Unsupported("a row may take at most 64 KB")


def with_sum(result: Any) -> Any:
    """Name the outputs of a kernel that, given a residual, returns y and the sum."""
    return dict(zip(("y", "sum"), result, strict=True)) if isinstance(result, tuple) else result
