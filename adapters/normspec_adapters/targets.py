"""From the name of a target to its adapter."""

import os
import sys
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from importlib import import_module
from importlib.machinery import SourceFileLoader
from importlib.metadata import entry_points
from importlib.util import find_spec
from inspect import isroutine
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

from normspec_adapters.adapter import Adapter
from normspec_adapters.backends import BUILTINS
from normspec_adapters.devices import INTERPRETED, is_interpreted
from normspec_adapters.errors import SetupError, choose
from normspec_adapters.layers import framework_of
from normspec_adapters.names import hint, is_helper, meant_by
from normspec_adapters.operators import SIGNATURES

ENTRY_POINTS = "normspec.targets"
_YES = ("1", "y", "yes", "on", "true")  # as Triton reads its variables


def installed_targets() -> list[str]:
    """The built-in targets whose frameworks are installed, and those that packages register."""
    builtins = [n for n, b in BUILTINS.items() if b.default and all(map(find_spec, b.needs))]
    return builtins + sorted(entry_points(group=ENTRY_POINTS).names)


def library_of(target: str, arrays: str | None) -> str:
    """The array library that a target is known to use, without importing anything."""
    return _arrays_of(target, arrays).partition(":")[0]


def _arrays_of(target: str, arrays: str | None) -> str:
    builtin = BUILTINS.get(target.lower())
    return arrays or (builtin.arrays if builtin else "")


def load_target(
    target: Any,
    *,
    arrays: str | None = None,
    conventions: Mapping[str, str] | None = None,
    of_layer: Callable[[Any, str | None], Adapter] | None = None,
) -> Adapter:
    """Make an adapter of a target's name, a path, a module, or one or more functions.

    `of_layer` makes one of a framework's layer, which it is given with the target's name.
    """
    # Before the target's first array, at which JAX would take most of a GPU's memory.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    name, home = None, target
    if isinstance(target, str | Path):
        name = str(target)
        with _importing(_arrays_of(name, arrays)):
            home, target = _found(name)
    has_functions = any(isroutine(getattr(target, each, None)) for each in SIGNATURES)
    has_adapter = isinstance(getattr(target, "adapter", None), Adapter)
    if of_layer and framework_of(target) and not has_functions and not has_adapter:
        adapter, ignored = of_layer(target, name), []
    else:
        adapter = _as_adapter(target, name)
        ignored = sorted({*adapter.ignored, *_ignored(target, adapter), *_ignored(home, adapter)})
    arrays = _labelled(arrays or adapter.arrays)
    declared = adapter.declared.declare(conventions or {})
    return replace(adapter, arrays=arrays, conventions=declared.as_dict(), ignored=ignored)


def _importing(arrays: str) -> AbstractContextManager[Any]:
    """A file of kernels may ask about the GPU as it is imported."""
    if not is_interpreted(arrays):
        return nullcontext()
    from normspec_adapters.arrays import load_library

    return load_library(arrays).scope("float32")


def _labelled(arrays: str) -> str:
    """Under TRITON_INTERPRET a kernel is interpreted, wherever its tensors are."""
    triton, asked = "triton" in sys.modules, os.environ.get("TRITON_INTERPRET", "").lower() in _YES
    if arrays.lower().startswith("torch") and triton and asked:
        return f"torch:{INTERPRETED}"
    return arrays


def import_target(name: str) -> Any:
    """The module or object that a target's name stands for."""
    return _found(name)[1]


def _found(name: str) -> tuple[ModuleType | None, object]:
    """The module that the name points into, if it has the form SOURCE:NAME, and the target."""
    try:
        return _import(name)
    except SetupError:
        raise
    except (Exception, SystemExit) as error:
        raise SetupError(f"{name} cannot be imported: {type(error).__name__}: {error}") from error


def _import(target: str) -> tuple[ModuleType | None, object]:
    source, _, attribute = target.rpartition(":")
    if is_path(target):
        return None, _import_file(Path(target))
    if is_path(source):
        module = _import_file(Path(source))
        return module, attrgetter(attribute)(module)
    if target.lower() not in BUILTINS:
        registered = entry_points(group=ENTRY_POINTS)
        if target in registered.names:
            return None, registered[target].load()
        if source and source.lower() not in BUILTINS:
            sys.path.insert(0, str(Path.cwd()))
            module = import_module(source)
            return module, attrgetter(attribute)(module)
        choose("target", target, [*BUILTINS, *registered.names, "FILE.py", "MODULE:ADAPTER"])
    name = target.strip().lower()
    return None, BUILTINS[name].load(name)


def is_path(text: str) -> bool:
    return text.lower().endswith(".py")


def _import_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise SetupError(f"There is no file {path}.")
    # A name of its own, so that it replaces no module that is already imported.
    module = ModuleType(f"normspec_target_{path.stem}")
    module.__file__ = str(path.resolve())
    sys.modules[module.__name__] = module
    sys.path.insert(0, str(path.resolve().parent))  # as for `python FILE.py`
    # Compiled afresh: cached bytecode misses an edit made within a second that keeps the length.
    loader = SourceFileLoader(module.__name__, module.__file__)
    exec(loader.source_to_code(path.read_bytes(), module.__file__), vars(module))
    return module


def _as_adapter(target: Any, name: str | None) -> Adapter:
    if isinstance(target, Adapter):
        return target
    if isinstance(getattr(target, "adapter", None), Adapter):
        return _as_adapter(target.adapter, name)
    if isinstance(target, Mapping | list | tuple):
        return Adapter(name=name or "functions", functions=target)
    name = name or getattr(target, "__name__", type(target).__name__)
    name = Path(name).name if Path(name).is_absolute() else name
    functions = {each: getattr(target, each) for each in SIGNATURES if hasattr(target, each)}
    if callable(target) and not functions:
        return Adapter(name=name, functions=[target])
    if functions:
        return Adapter(name=name, functions=functions)
    choices = f"Define any of: {', '.join(SIGNATURES)}."
    layers = [key for key, each in getattr(target, "__dict__", {}).items() if framework_of(each)]
    choices += f" Or name a layer, as in {name}:{layers[0]}." if layers else ""
    raise SetupError(
        " ".join([f"{name} has no known function.", *map(hint, _near(target)), choices])
    )


def _near(holder: object) -> dict[str, Any]:
    """The public callables of a module or an object whose names are near one of ours."""
    names = (name for name in dir(holder) if not name.startswith("_") and meant_by(name))
    return {name: each for name in names if callable(each := getattr(holder, name, None))}


def _ignored(holder: object, adapter: Adapter) -> list[str]:
    """Those of the holder's own functions that seem to be ones which the adapter lacks."""
    given = [kernel.function for kernel in adapter.given.values()]
    packages = {_package(each) for each in (holder, *given)}

    def overlooked(name: str, function: Any) -> bool:
        imported = isinstance(holder, ModuleType) and getattr(function, "__name__", "") == name
        if isinstance(function, type) or (imported and _package(function) not in packages):
            return False
        # An operator that has its right name can only have been left out on purpose.
        if name in SIGNATURES and name.removesuffix("_backward") not in adapter.given:
            return False
        return meant_by(name) not in adapter.given and function not in given and not is_helper(name)

    return [name for name, function in _near(holder).items() if overlooked(name, function)]


def _package(thing: object) -> str:
    name = thing.__name__ if isinstance(thing, ModuleType) else getattr(thing, "__module__", "")
    return str(name).partition(".")[0]
