"""Launching a kernel: its programs, one after another."""

import inspect
from dataclasses import replace
from functools import partialmethod
from itertools import product
from typing import Any

import numpy as np
import triton.language as tl
from triton.language import core  # noqa: F401  (Triton adapts the modules that `_launch` can see.)
from triton.runtime import interpreter
from triton.runtime.interpreter import InterpretedFunction, InterpreterBuilder
from triton.runtime.interpreter import interpreter_builder as builder
from triton.runtime.interpreter import interpreter_semantic as semantic
from triton.runtime.jit import DependenciesFinder, JITFunction

from normspec_adapters.interpreter.lacking import StandIn, lack
from normspec_adapters.interpreter.memory import MEMORY
from normspec_adapters.interpreter.source import loop, translated

launches = 0
"""How many kernels this process has launched."""
_COMPILED = StandIn()
_record = DependenciesFinder.record_reference


def _language() -> list[tuple[Any, str, Any]]:
    """What makes `triton.language` compute with NumPy. Triton finds it anew in each inner call."""
    scope = interpreter._patch_lang(_launch)
    changes = [(owner, name, vars(owner)[name]) for owner, name, _ in scope._changes]
    scope.restore()
    return changes


def _launch(kernel: Any, *arguments: Any, grid: Any, warmup: bool, **keywords: Any) -> Any:
    global launches
    if warmup:
        return _COMPILED
    launches += 1
    signature = inspect.signature(kernel.fn)
    # The others, such as `num_warps`, are for the compiler.
    bound = signature.bind(
        *arguments, **{k: keywords[k] for k in signature.parameters.keys() & keywords}
    )
    bound.apply_defaults()
    for hook in kernel.pre_run_hooks:
        hook(*arguments, **keywords)
    sizes = (*(grid(bound.arguments) if callable(grid) else grid), 1, 1)[:3]
    given = {
        name: _argument(value, str(signature.parameters[name].annotation))
        for name, value in bound.arguments.items()
    }
    program = translated(kernel.fn)
    MEMORY.confine(kernel.fn.__name__, tuple(bound.arguments.values()))
    builder.set_grid_dim(*sizes)
    with np.errstate(all="ignore"):
        for index in product(*map(range, sizes)):
            builder.set_grid_idx(*index)
            program(**given)
    return _COMPILED


def _argument(value: Any, annotation: str) -> Any:
    """A number arrives as a tensor, and a float as float32, unless it is annotated otherwise."""
    if "constexpr" in annotation:
        return value
    if not isinstance(value, bool | int | float):
        return interpreter._implicit_cvt(value)
    if isinstance(value, float):
        wide = annotation.endswith(("fp64", "float64"))
        return semantic.scalar_constant(value, tl.float64 if wide else tl.float32)
    return (
        semantic.to_tensor(value).to(tl.int64)
        if "int64" in annotation
        else semantic.to_tensor(value)
    )


def _call(kernel: Any, *arguments: Any, **keywords: Any) -> Any:
    return translated(kernel.fn)(*arguments, **keywords)


def _method(tensor: Any, kernel: Any, *arguments: Any, **keywords: Any) -> Any:
    return _call(kernel, tensor, *arguments, **keywords)


def _record_reference(finder: Any, value: Any, *where: Any) -> None:
    """A kernel's hash passes over Triton's own functions, and would refuse their adapted forms."""
    if not any(value is adapted for _, _, adapted in _LANGUAGE):
        _record(finder, value, *where)


_LANGUAGE = (*_language(), (tl, "range", loop))
MENDS = (
    *_LANGUAGE,
    (DependenciesFinder, "record_reference", _record_reference),
    (InterpreterBuilder, "__getattr__", lack),
    # Launches take turns, so none has to wait for another.
    (InterpreterBuilder, "create_grid_dependency_wait", lambda _: None),
    (InterpreterBuilder, "create_grid_dependency_launch_dependents", lambda _: None),
    *((kind, "run", _launch) for kind in (JITFunction, InterpretedFunction)),
    *((kind, "__call__", _call) for kind in (JITFunction, InterpretedFunction)),
    *(
        (tl.tensor, name, partialmethod(_method, member))
        for name, member in vars(tl.tensor).items()
        if isinstance(member, JITFunction)
    ),
    # Its checks for overflow triple the cost of an index, and their results are thrown away.
    (builder, "options", replace(builder.options, sanitize_overflow=False)),
)
