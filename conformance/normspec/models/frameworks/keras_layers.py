"""Keras 3, by wrapping each layer's `call`, in a scope that keeps variables as they are."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import keras

from normspec.cases.matrix import Array
from normspec.models.frameworks import converted
from normspec.models.module import Arguments, Module, split
from normspec.models.watching import Watcher
from normspec_adapters import SetupError


class KerasModule(Module):
    masks_positions = True

    def __init__(self, path: str, instance: Any) -> None:
        super().__init__(path, instance)
        self.function = instance.call
        names = [each.name for each in instance.weights]
        self._variables = {
            each.name if names.count(each.name) == 1 else f"{at}.{each.name}": each
            for at, each in enumerate(instance.weights)
        }

    def parameters(self) -> dict[str, Any]:
        return {name: each.value for name, each in self._variables.items() if each.trainable}

    def state(self) -> dict[str, Any]:
        return {name: each.value for name, each in self._variables.items() if not each.trainable}

    def put(self, array: Array, like: Any) -> Any:
        return _put(array)

    def call(
        self, arrays: Mapping[str, Any], arguments: Arguments, *, training: bool = False
    ) -> tuple[Any, dict[str, Any]]:
        args, keywords = split(arguments, training=training)
        if training and self.instance._call_has_context_arg.get("training"):
            keywords["training"] = True
        with keras.StatelessScope([(self._variables[name], a) for name, a in arrays.items()]):
            return self.function(*args, **keywords), self.state()


def run(
    model: Any, inputs: Sequence[Any], keywords: Mapping[str, Any], watcher: Watcher
) -> list[Module]:
    if not model.built:
        raise SetupError("The model has not been built. Call it once first.")
    modules = [KerasModule(path, layer) for path, layer in _named(model, "", set())]
    inputs, keywords = converted((inputs, keywords), keras.ops.is_tensor, _put)
    with ExitStack() as stack:
        for module in modules:
            stack.enter_context(_watched(module, watcher))
        stack.enter_context(keras.StatelessScope())
        if keras.backend.backend() == "jax":
            from normspec.models.frameworks.tracing import eagerly

            stack.enter_context(eagerly(watcher))
        model(*inputs, **keywords)
    return [*modules]


def _named(layer: Any, path: str, seen: set[int]) -> Iterator[tuple[str, Any]]:
    if id(layer) not in seen:
        seen.add(id(layer))
        yield path, layer
        for child in layer._flatten_layers(include_self=False, recursive=False):
            yield from _named(child, f"{path}.{child.name}".lstrip("."), seen)


@contextmanager
def _watched(module: KerasModule, watcher: Watcher) -> Iterator[None]:
    """`call` is given x in the layer's own dtype, with its mode and mask settled."""
    attributes = vars(module.instance)
    own = {"call": attributes["call"]} if "call" in attributes else {}
    attributes["call"] = lambda *args, **keywords: watcher.around(
        module, module.function, args, keywords
    )
    try:
        yield
    finally:
        del attributes["call"]
        attributes.update(own)


def _put(array: Array) -> Any:
    dtype = "bfloat16" if array.dtype == "bfloat16" else None
    return keras.ops.convert_to_tensor(array.copy(), dtype)
