"""Is this normalisation layer right? `check` answers it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from normspec.api import check, replay
    from normspec.identification import identify
    from normspec.pytest_suite import suite
    from normspec.reports.report import Report
    from normspec.reports.storage import load_reports, save_reports
    from normspec_adapters import Adapter, SetupError, Unsupported

__all__ = [
    "Adapter",
    "Report",
    "SetupError",
    "Unsupported",
    "check",
    "identify",
    "load_reports",
    "replay",
    "save_reports",
    "suite",
]

# Imported on first use, so that the command line does not wait for NumPy.
_HOMES = {
    "normspec.api": ("check", "replay"),
    "normspec.identification": ("identify",),
    "normspec.pytest_suite": ("suite",),
    "normspec.reports.report": ("Report",),
    "normspec.reports.storage": ("load_reports", "save_reports"),
    "normspec_adapters": ("Adapter", "SetupError", "Unsupported"),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module 'normspec' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
