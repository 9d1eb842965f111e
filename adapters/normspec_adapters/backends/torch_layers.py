"""Calling a library's own `torch.nn.Module` with given parameters."""

from typing import Any

from torch.func import functional_call

from normspec_adapters.errors import Unsupported


def required(weight: Any) -> Any:
    """Decline an absent weight."""
    if weight is None:
        raise Unsupported("the layer always has a weight")
    return weight


def call(layer: Any, *inputs: Any, **parameters: Any) -> Any:
    """The layer's output, with those of these parameters that are not None in place of its own."""
    given = {name: each for name, each in parameters.items() if each is not None}
    return functional_call(layer, given, inputs)
