"""Flax linen, by intercepting methods."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax.numpy as jnp
from flax import linen
from flax.core import DenyList, unfreeze

from normspec.cases.matrix import Array
from normspec.models.frameworks.tracing import as_jax, eagerly
from normspec.models.module import Arguments, Module, split
from normspec.models.watching import Watcher
from normspec_adapters import SetupError
from normspec_adapters.layers.held import MODES
from normspec_adapters.layers.pytrees import named, replaced

_STATE = DenyList("params")


class LinenModule(Module):
    def __init__(self, instance: Any) -> None:
        super().__init__(".".join(instance.path), instance)
        self._variables = unfreeze(dict(instance.variables))

    def parameters(self) -> dict[str, Any]:
        return named(self._variables.get("params"))

    def state(self) -> dict[str, Any]:
        return named(self._variables | {"params": None})

    def put(self, array: Array, like: Any) -> Any:
        return jnp.array(array)

    def call(
        self, arrays: Mapping[str, Any], arguments: Arguments, *, training: bool = False
    ) -> tuple[Any, dict[str, Any]]:
        # Flax refuses a mode that is given both as an attribute and as a keyword.
        modes = {
            name: value
            for name, value in MODES.items()
            if training and self.settings().get(name) is not None
        }
        unbound = self.instance.clone(parent=None, _deep_clone=True, name=None, **modes)
        args, keywords = split(arguments, training=training)
        variables = replaced(self._variables, dict(arrays))
        output, after = unbound.apply(variables, *args, mutable=_STATE, **keywords)
        return output, named(after)


def run(
    model: Any, inputs: Sequence[Any], keywords: Mapping[str, Any], watcher: Watcher
) -> list[Module]:
    options: dict[str, Any] = {"mutable": _STATE}
    if model.scope is not None:
        options["rngs"] = {name: rng.as_jax_rng() for name, rng in model.scope.rngs.items()}
        model, variables = model.unbind()
    elif inputs and isinstance(inputs[0], Mapping):
        variables, *inputs = inputs
    else:
        raise SetupError("A linen module needs its variables: give module.bind(variables).")
    modules: dict[str, Module] = {}

    def intercept(function: Callable[..., Any], args: Any, keywords: Any, context: Any) -> Any:
        if watcher.busy or context.method_name != "__call__" or context.module.scope is None:
            return function(*args, **keywords)
        module = LinenModule(context.module)
        modules[module.path] = module
        return watcher.around(module, function, args, keywords)

    with eagerly(watcher), linen.intercept_methods(intercept):
        model.apply(variables, *as_jax(inputs), **options | as_jax(keywords))
    return [*modules.values()]
