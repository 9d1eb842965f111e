"""Is this normalisation layer right? `check` answers it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from normspec import strategies as strategies
    from normspec.api import check, replay
    from normspec.layers import identify
    from normspec.models import audit, compare
    from normspec.pytest_suite import suite
    from normspec.results.report import Report
    from normspec.results.storage import load_reports, save_reports
    from normspec.tensors import assert_correct
    from normspec_adapters import Adapter, Limits, SetupError, Unsupported

__all__ = [
    "Adapter",
    "Limits",
    "Report",
    "SetupError",
    "Unsupported",
    "assert_correct",
    "audit",
    "check",
    "compare",
    "identify",
    "load_reports",
    "replay",
    "save_reports",
    "suite",
]

# Imported on first use, so that the command line does not wait for NumPy.
_HOMES = {
    "normspec.api": ("check", "replay"),
    "normspec.layers": ("identify",),
    "normspec.models": ("audit", "compare"),
    "normspec.pytest_suite": ("suite",),
    "normspec.results.report": ("Report",),
    "normspec.results.storage": ("load_reports", "save_reports"),
    "normspec.tensors": ("assert_correct",),
    "normspec_adapters": ("Adapter", "Limits", "SetupError", "Unsupported"),
}


def __getattr__(name: str) -> Any:
    if name == "strategies":
        return import_module("normspec.strategies")
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module 'normspec' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
