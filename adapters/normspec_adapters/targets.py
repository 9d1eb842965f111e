"""From the name of a target to its adapter."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from difflib import get_close_matches
from importlib import import_module
from importlib.machinery import SourceFileLoader
from importlib.metadata import entry_points
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import Any

from normspec_adapters.adapter import Adapter
from normspec_adapters.backends import BUILTINS
from normspec_adapters.errors import SetupError, choose
from normspec_adapters.operators import SIGNATURES

ENTRY_POINTS = "normspec.targets"


def installed_targets() -> list[str]:
    """The built-in targets whose frameworks are installed, and those that packages register."""
    builtins = [n for n, b in BUILTINS.items() if b.default and all(map(find_spec, b.needs))]
    return builtins + sorted(entry_points(group=ENTRY_POINTS).names)


def library_of(target: str, arrays: str | None) -> str:
    """The array library that a target is known to use, without importing anything."""
    builtin = BUILTINS.get(target.lower())
    return (arrays or (builtin.arrays if builtin else "")).partition(":")[0]


def load_target(
    target: Any, *, arrays: str | None = None, conventions: Mapping[str, str] | None = None
) -> Adapter:
    """Make an adapter of a target's name, a path, a module, or one or more functions."""
    name = None
    if isinstance(target, str | Path):
        name = str(target)
        target = import_target(name)
    adapter = _as_adapter(target, name)
    declared = adapter.declared.declare(conventions or {})
    return replace(adapter, arrays=arrays or adapter.arrays, conventions=declared.as_dict())


def import_target(name: str) -> Any:
    """The module or object that a target's name stands for."""
    try:
        return _import(name)
    except SetupError:
        raise
    except (Exception, SystemExit) as error:
        raise SetupError(f"{name} cannot be imported: {type(error).__name__}: {error}") from error


def _import(target: str) -> object:
    source, _, attribute = target.rpartition(":")
    if is_path(target):
        return _import_file(Path(target))
    if is_path(source):
        return getattr(_import_file(Path(source)), attribute)
    if target.lower() not in BUILTINS:
        registered = entry_points(group=ENTRY_POINTS)
        if target in registered.names:
            return registered[target].load()
        if source and source.lower() not in BUILTINS:
            sys.path.insert(0, str(Path.cwd()))
            return getattr(import_module(source), attribute)
        choose("target", target, [*BUILTINS, *registered.names, "FILE.py", "MODULE:ADAPTER"])
    name = target.strip().lower()
    return BUILTINS[name].load(name)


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
    hints = (
        f"`{each}` is not a known name: did you mean `{close[0]}`?"
        for each in dir(target)
        if each not in SIGNATURES
        and not each.startswith("_")
        and callable(getattr(target, each, None))
        if (
            close := get_close_matches(
                each.lower().replace("bwd", "backward"), SIGNATURES, 1, 0.8 if functions else 0.6
            )
        )
        and close[0] not in functions
    )
    if functions:
        return Adapter(name=name, functions=functions, note=next(hints, ""))
    choices = f"Define any of: {', '.join(SIGNATURES)}."
    raise SetupError(" ".join([f"{name} has no known function.", *islice(hints, 1), choices]))
