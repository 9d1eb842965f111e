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
from normspec_adapters.layers.pytrees import named, replaced

_PATH = "_normspec_path"
"""An attribute, since a transformation makes new objects of the modules."""


class NnxModule(Module):
    def __init__(self, instance: Any) -> None:
        super().__init__(getattr(instance, _PATH), instance)
        self._graph, *states = nnx.split(instance, nnx.Param, ...)
        # Copies, which unlike the module's own can be read once a transformation is over.
        self._parameters, self._state = (replaced(each, {}) for each in states)

    def parameters(self) -> dict[str, Any]:
        return named(self._parameters)

    def state(self) -> dict[str, Any]:
        return named(self._state)

    def put(self, array: Array, like: Any) -> Any:
        return jnp.array(array)

    def call(
        self, arrays: Mapping[str, Any], arguments: Arguments, *, training: bool = False
    ) -> tuple[Any, dict[str, Any]]:
        states = (replaced(each, dict(arrays)) for each in (self._parameters, self._state))
        copy = nnx.merge(self._graph, *states)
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
        setattr(instance, _PATH, ".".join(map(str, path)))
    modules: list[Module] = [NnxModule(instance) for _, instance in instances]
    with ExitStack() as stack:
        for kind in {type(instance) for _, instance in instances}:
            stack.enter_context(patch.object(kind, "__call__", watched(kind.__call__)))
        with eagerly(watcher):
            copy(*as_jax(inputs), **as_jax(keywords))
    return modules
