"""Keeping the process-wide settings of the backend, the judge and the caller apart.

A backend may change them as it is imported or called, and goes on seeing what it set. The judge
always works under the defaults, and whoever called it gets their own settings back.

PyTorch's settings and the global random generators need no such care: the judge never reads them.
"""

import ctypes
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import Context
from inspect import isfunction
from typing import Any, NamedTuple

import numpy as np

_C = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)
_Environment = ctypes.c_char * 128  # more than any platform's fenv_t
_IGNORE = ("ignore", None, Warning, None, 0)


def _arithmetic() -> bytes:
    """C's floating-point environment: the rounding mode, flushing to zero, and traps."""
    _C.fegetenv(environment := _Environment())
    return environment.raw


def _default_arithmetic() -> bytes:
    """On Linux, even if a library has changed it already; elsewhere, as it is now."""
    found = _arithmetic()
    if sys.platform == "linux":
        _C.fesetenv(ctypes.c_void_p(-1))  # FE_DFL_ENV
    default = _arithmetic()
    _C.fesetenv(found)
    return default


def _set_filters(filters: tuple[Any, ...]) -> None:
    warnings.resetwarnings()
    warnings.filters.extend(filters)  # type: ignore[attr-defined]


def _folder() -> str | None:
    try:
        return os.getcwd()
    except OSError:  # It has been deleted.
        return None


def _set_folder(folder: str | None) -> None:
    if folder and os.path.isdir(folder):
        os.chdir(folder)


class _Setting(NamedTuple):
    read: Callable[[], Any]
    write: Callable[[Any], object]


_SETTINGS = {
    "arithmetic": _Setting(_arithmetic, _C.fesetenv),
    "errors": _Setting(np.geterr, lambda errors: np.seterr(**errors)),
    "handler": _Setting(np.geterrcall, np.seterrcall),
    "printing": _Setting(np.get_printoptions, lambda options: np.set_printoptions(**options)),
    "warnings": _Setting(lambda: tuple(warnings.filters), _set_filters),
    "folder": _Setting(_folder, _set_folder),
}
_QUIET = {"warnings": (_IGNORE,)}
# NumPy keeps its settings in context variables, so an empty context has the defaults.
_DEFAULTS = {
    "arithmetic": _default_arithmetic(),
    **{name: Context().run(_SETTINGS[name].read) for name in ("errors", "handler", "printing")},
    **_QUIET,
}


def _exchange(new: Mapping[str, Any]) -> dict[str, Any]:
    """Put these settings in force, and return all that were."""
    old = {name: setting.read() for name, setting in _SETTINGS.items()}
    for name, value in new.items():
        if value != old[name]:
            _SETTINGS[name].write(value)
    return old


class BackendState:
    """The settings as a backend last left them. They are in force inside a `with` block."""

    def __init__(self) -> None:
        """Start from those of the moment, which follows the backend's import."""
        self._waiting = _exchange({})
        # Filters that were not added under `loading` are the caller's, and not the backend's.
        if _IGNORE not in self._waiting["warnings"]:
            self._waiting |= _QUIET

    def __enter__(self) -> None:
        self._waiting = _exchange(self._waiting)

    def __exit__(self, *_: object) -> None:
        self._waiting = _exchange(self._waiting)


@contextmanager
def _under(settings: Mapping[str, Any]) -> Iterator[None]:
    found = _exchange(settings)
    try:
        yield
    finally:
        _exchange(found)


@contextmanager
def loading() -> Iterator[None]:
    """For importing a backend and making its session, which alone keeps what the import set."""
    with _under(_QUIET):
        yield


@contextmanager
def judging() -> Iterator[None]:
    """For filling, judging and diagnosing cases."""
    with _under(_DEFAULTS):
        yield


def insulated[T: type](worker: T) -> T:
    """Make a class's constructor run as `loading`, and its public methods as `judging`."""
    for name, method in list(vars(worker).items()):
        if name == "__init__":
            setattr(worker, name, loading()(method))
        elif isfunction(method) and not name.startswith("_"):
            setattr(worker, name, judging()(method))
    return worker
