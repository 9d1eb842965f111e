"""Source text that defines `kernel`, a backend's function, for a stand-alone script."""

import ast
import inspect
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path

from normspec_adapters import Adapter
from normspec_adapters.backends import BUILTINS
from normspec_adapters.operators import STRUCTURAL
from normspec_adapters.targets import ENTRY_POINTS, is_path

_OURS = "normspec_adapters"

# All that a built-in adapter's module needs of the real Adapter.
_STAND_IN = """def Adapter(**fields):
    return make_dataclass("Adapter", fields)(**fields)"""

_FIND = """is_adapter = lambda each: type(each).__name__ == "Adapter"
owner = owner.adapter if is_adapter(getattr(owner, "adapter", None)) else owner
owner = owner.functions if is_adapter(owner) else owner
owner = {{each.__name__: each for each in owner}} if isinstance(owner, list | tuple) else owner
kernel = owner[{name!r}] if isinstance(owner, dict) else getattr(owner, {name!r}, owner)"""


def kernel_source(target: str, adapter: Adapter, name: str) -> str:
    """Statements that import the target, or for a built-in one spell out its adapter."""
    source = _owner(target, adapter, name)
    if adapter.jit:
        call = "lambda *arrays, f=kernel, **keywords: f(*arrays, **keywords)"
        source += f"\nkernel = jax.jit({call}, static_argnames={STRUCTURAL})"
    return source


def _owner(target: str, adapter: Adapter, name: str) -> str:
    if builtin := BUILTINS.get(target.lower()):
        module, _, builder = builtin.builder.partition(":")
        spelt_out = _inlined(f"{_OURS}.backends.{module}", {builder})
        return (
            f"from dataclasses import make_dataclass\n\n\n{_STAND_IN}\n\n\n{spelt_out}\n\n\n"
            f"owner = {builder}({adapter.name!r}, {adapter.arrays!r})\n{_FIND.format(name=name)}"
        )
    registered = entry_points(group=ENTRY_POINTS)
    target = registered[target].value if target in registered.names else target
    place, _, attribute = (
        (target, "", "") if is_path(target) or ":" not in target else target.rpartition(":")
    )
    folder = Path(place).resolve().parent if is_path(place) else Path.cwd()
    lines = [
        "import importlib",
        "import runpy",
        "import sys",
        "import types",
        "",
        f"sys.path.insert(0, {str(folder)!r})",
    ]
    if is_path(place):
        lines.append(
            f"owner = types.SimpleNamespace(**runpy.run_path({str(Path(place).resolve())!r}))"
        )
    else:
        lines.append(f"owner = importlib.import_module({place!r})")
    lines += [f"owner = getattr(owner, {part!r})" for part in attribute.split(".") if part]
    return "\n".join([*lines, _FIND.format(name=name)])


def _inlined(module: str, wanted: set[str]) -> str:
    """The top-level statements of one of our modules that `wanted` needs, and theirs in turn."""
    source = inspect.getsource(import_module(module))
    lines, kept = source.splitlines(), []
    for statement in reversed(ast.parse(source).body[1:]):
        defined = _defined_by(statement)
        if isinstance(statement, ast.ImportFrom) and (statement.module or "").startswith(_OURS):
            if needed := (defined & wanted) - {"Adapter"}:
                kept.append(_inlined(statement.module or "", needed))
        elif defined & wanted or not defined or module.rpartition(".")[0].endswith("backends"):
            wanted |= {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}
            start = min(
                node.lineno for node in [statement, *getattr(statement, "decorator_list", [])]
            )
            kept.append("\n".join(lines[start - 1 : statement.end_lineno]))
    return "\n\n".join(reversed(kept))


def _defined_by(statement: ast.stmt) -> set[str]:
    match statement:
        case ast.Import(names) | ast.ImportFrom(_, names):
            return {alias.asname or alias.name.partition(".")[0] for alias in names}
        case ast.FunctionDef(name) | ast.ClassDef(name) | ast.Assign([ast.Name(name)]):
            return {name}
    return {"<none>"} if isinstance(statement, ast.If | ast.Expr | ast.AnnAssign) else set()
