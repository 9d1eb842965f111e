"""Running a model under a watcher: one file of glue for each framework."""

from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from typing import Any, Protocol, cast

from normspec.layers.contents import dtype_of
from normspec.models.module import Module
from normspec.models.watching import Watcher
from normspec.tensors.host import on_host
from normspec.text import printable
from normspec_adapters import SetupError, layers

_GLUE = {
    "keras_layer": "keras_layers",
    "torch_module": "pytorch",
    "linen_module": "flax_linen",
    "nnx_module": "flax_nnx",
}
"""The glue for a model, by that for a single layer."""


class Framework(Protocol):
    def run(
        self, model: Any, inputs: Sequence[Any], keywords: Mapping[str, Any], watcher: Watcher
    ) -> list[Module]:
        """Call the model once, leave it as it was, and return all its modules."""


def framework_of(model: Any) -> Framework:
    kind = (layers.framework_of(model) or "").rpartition(".")[2]
    if kind in _GLUE and not isinstance(model, type):
        return cast("Framework", import_module(f"{__name__}.{_GLUE[kind]}"))
    if kind == "equinox_module":
        raise SetupError("An Equinox model's calls cannot be followed. Give each layer to `check`.")
    name = type(model).__name__
    what = f"{'An' if name[0] in 'AEIOUaeiou' else 'A'} {name}"
    if isinstance(model, type):
        what = f"The class {model.__name__}"
    raise SetupError(
        f"{printable(what, 80)} is not a model. "
        "Give an instance of a PyTorch, Flax (linen or NNX) or Keras module."
    )


def converted(value: Any, owns: Callable[[Any], bool], put: Callable[[Any], Any]) -> Any:
    """Inputs, with each array of another library made the framework's own."""
    if type(value) in (list, tuple):
        return type(value)(converted(each, owns, put) for each in value)
    if type(value) is dict:
        return {key: converted(each, owns, put) for key, each in value.items()}
    return put(on_host("an input", value).copy()) if dtype_of(value) and not owns(value) else value
