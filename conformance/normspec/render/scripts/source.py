"""Source text that defines `kernel`, a backend's function, for a stand-alone script."""

import ast
import inspect
from collections.abc import Mapping
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from textwrap import indent

from normspec.layers.target import LayerAdapter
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
owner = {each.__name__: each for each in owner} if isinstance(owner, list | tuple) else owner
find = lambda name: owner[name] if isinstance(owner, dict) else getattr(owner, name, owner)"""


def kernel_source(target: str, adapter: Adapter, functions: Mapping[str, str]) -> str:
    """Statements that set each variable to the target's function of that name.

    They import the target, or for a built-in one spell out its adapter.
    """
    as_function = [_of_layer(adapter)] if isinstance(adapter, LayerAdapter) else []
    lines = [_owner(target, adapter), *as_function, _FIND]
    for variable, name in functions.items():
        lines.append(f"{variable} = find({name!r})")
        if adapter.jit:
            call = f"lambda *arrays, f={variable}, **keywords: f(*arrays, **keywords)"
            lines.append(f"{variable} = jax.jit({call}, static_argnames={STRUCTURAL})")
    return "\n".join(lines)


def _of_layer(adapter: LayerAdapter) -> str:
    """Statements that turn `owner` from a layer into its function."""
    (op,), device = adapter.ops, adapter.arrays.partition(":")[2]
    casts = ", ".join(
        f"{dtype!r}: hold(owner, {adapter.shape}, {cast!r}, {device!r})"
        for dtype, cast in adapter.casts.items()
    )
    glue = _scoped(adapter.glue, {"hold"}), _scoped(f"{_OURS}.layers.functions", {"as_function"})
    made = f"owner = {{{op!r}: as_function({op!r}, {{{casts}}}, {dict(adapter.roles)!r})}}"
    return "\n\n" + "\n\n\n".join([*glue, made])


def _owner(target: str, adapter: Adapter) -> str:
    if builtin := BUILTINS.get(target.lower()):
        module, _, builder = builtin.builder.partition(":")
        spelt_out = _scoped(f"{_OURS}.backends.{module}", {builder})
        return (
            f"from dataclasses import make_dataclass\n\n\n{_STAND_IN}\n\n\n{spelt_out}\n\n\n"
            f"owner = {builder}({adapter.name!r}, {adapter.arrays!r})"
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
    return "\n".join(lines)


def _scoped(module: str, wanted: set[str]) -> str:
    """What stands for importing from one of our modules, whose other names stay its own."""
    body, names = _inlined(module, set(wanted)), ", ".join(sorted(wanted))
    scope = f"_{module.rpartition('.')[2]}"
    body = indent(f"{body}\n\nreturn {names}", "    ")
    return f"def {scope}():\n{body}\n\n\n{names} = {scope}()"


def _inlined(module: str, wanted: set[str]) -> str:
    """The top-level statements of one of our modules that `wanted` needs, and theirs in turn."""
    source = inspect.getsource(import_module(module))
    lines, kept = source.splitlines(), []
    for statement in reversed(ast.parse(source).body[1:]):
        defined = _defined_by(statement)
        if isinstance(statement, ast.ImportFrom) and (statement.module or "").startswith(_OURS):
            if needed := (defined & wanted) - {"Adapter"}:
                kept.append(_scoped(statement.module or "", needed))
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
