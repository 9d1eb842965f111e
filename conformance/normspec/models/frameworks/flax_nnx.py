"""Flax NNX, which has no hooks: a copy is run while its classes' `__call__` is wrapped."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial, wraps
from typing import Any
from unittest.mock import patch

import jax.numpy as jnp
from flax import nnx

from normspec.cases.matrix import Array
from normspec.models.frameworks.tracing import as_jax, eagerly
from normspec.models.module import Arguments, Module, split
from normspec.models.watching import Watcher

_PATH = "_normspec_path"
"""An attribute, since a transformation makes new objects of the modules."""


class NnxModule(Module):
    def __init__(self, instance: Any) -> None:
        super().__init__(getattr(instance, _PATH), instance)
        self._graph, state = nnx.split(instance)
        # Copies, which unlike the module's own can be read once a transformation is over.
        self._leaves = {
            path: (type(leaf), leaf.get_value() if isinstance(leaf, nnx.Variable) else leaf)
            for path, leaf in nnx.to_flat_state(state)
        }
        self._state = state

    def parameters(self) -> dict[str, Any]:
        leaves = self._leaves.items()
        return {_name(p): array for p, (kind, array) in leaves if issubclass(kind, nnx.Param)}

    def state(self) -> dict[str, Any]:
        leaves = self._leaves.items()
        return {_name(p): array for p, (kind, array) in leaves if not issubclass(kind, nnx.Param)}

    def put(self, array: Array, like: Any) -> Any:
        return jnp.array(array)

    def call(
        self, arrays: Mapping[str, Any], arguments: Arguments, *, training: bool = False
    ) -> tuple[Any, dict[str, Any]]:
        def holding(path: Any, leaf: Any) -> Any:
            array = arrays.get(_name(path), self._leaves[path][1])
            return leaf.replace(array) if isinstance(leaf, nnx.Variable) else array

        copy = nnx.merge(self._graph, nnx.map_state(holding, self._state), copy=True)
        if training:
            copy.train()
        args, keywords = split(arguments, training=training)
        return copy(*args, **keywords), NnxModule(copy).state()


def run(
    model: Any, inputs: Sequence[Any], keywords: Mapping[str, Any], watcher: Watcher
) -> list[Module]:
    def watched(function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def call(instance: Any, /, *args: Any, **keywords: Any) -> Any:
            if watcher.busy or not hasattr(instance, _PATH):
                return function(instance, *args, **keywords)
            return watcher.around(NnxModule(instance), partial(function, instance), args, keywords)

        return call

    copy = nnx.clone(model)
    instances = [(path, each) for path, each in nnx.iter_modules(copy) if callable(each)]
    for path, instance in instances:
        setattr(instance, _PATH, _name(path))
    modules: list[Module] = [NnxModule(instance) for _, instance in instances]
    with ExitStack() as stack:
        for kind in {type(instance) for _, instance in instances}:
            stack.enter_context(patch.object(kind, "__call__", watched(kind.__call__)))
        with eagerly(watcher):
            copy(*as_jax(inputs), **as_jax(keywords))
    return modules


def _name(path: Sequence[Any]) -> str:
    return ".".join(map(str, path))
