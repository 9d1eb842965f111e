"""Flax linen, by intercepting methods."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax.numpy as jnp
from flax import linen
from flax.core import DenyList, meta, unfreeze
from flax.traverse_util import flatten_dict, unflatten_dict

from normspec.cases.matrix import Array
from normspec.models.frameworks.tracing import as_jax, eagerly
from normspec.models.module import TRAINING, Arguments, Module, split
from normspec.models.watching import Watcher
from normspec_adapters import SetupError

_STATE = DenyList("params")


class LinenModule(Module):
    def __init__(self, instance: Any) -> None:
        super().__init__(".".join(instance.path), instance)
        self._variables = _flat(instance.variables)
        self._keys = {".".join(key[1:]): key for key in self._variables}

    def parameters(self) -> dict[str, Any]:
        return {n: self._variables[key] for n, key in self._keys.items() if key[0] == "params"}

    def state(self) -> dict[str, Any]:
        return {n: self._variables[key] for n, key in self._keys.items() if key[0] != "params"}

    def put(self, array: Array, like: Any) -> Any:
        return jnp.array(array)

    def call(
        self, arrays: Mapping[str, Any], arguments: Arguments, *, training: bool = False
    ) -> tuple[Any, dict[str, Any]]:
        variables = self._variables | {self._keys[name]: each for name, each in arrays.items()}
        # Flax refuses a mode that is given both as an attribute and as a keyword.
        modes = {
            name: value
            for name, value in TRAINING.items()
            if training and self.settings().get(name) is not None
        }
        unbound = self.instance.clone(parent=None, _deep_clone=True, name=None, **modes)
        args, keywords = split(arguments, training=training)
        output, after = unbound.apply(unflatten_dict(variables), *args, mutable=_STATE, **keywords)
        return output, {".".join(key[1:]): each for key, each in _flat(after).items()}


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


def _flat(variables: Any) -> dict[tuple[str, ...], Any]:
    return dict(flatten_dict(meta.unbox(unfreeze(dict(variables)))))
