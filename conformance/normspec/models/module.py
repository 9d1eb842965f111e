"""One module of a model, whatever its framework."""

import re
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from numbers import Real
from types import FunctionType
from typing import Any

from normspec.cases.matrix import Array
from normspec.layers.contents import EPS, dtype_of
from normspec_adapters.layers.held import MODES
from normspec_adapters.operators import DTYPES

type Arguments = dict[int | str, Any]
"""Those of a call, by position or by keyword."""
_OF_WEIGHTS = re.compile("_?(Weight|Spectral)Norm(alization)?")


class Module(ABC):
    """A module, with a way to call it that leaves it as it was."""

    masks_positions = False
    """Whether a mask lines up with the first axes of x, and not the last."""

    def __init__(self, path: str, instance: Any) -> None:
        self.instance = instance
        self.path = path or type(instance).__name__

    @abstractmethod
    def parameters(self) -> dict[str, Any]:
        """The arrays that training would change, its children's too."""

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """Its other arrays, such as running statistics."""

    @abstractmethod
    def put(self, array: Array, like: Any) -> Any:
        """A copy as the framework's array, on the device of `like`."""

    @abstractmethod
    def call(
        self, arrays: Mapping[str, Any], arguments: Arguments, *, training: bool = False
    ) -> tuple[Any, dict[str, Any]]:
        """The output while it holds these arrays, and its state afterwards.

        With `training` it is put into training first.
        """

    def up_to_first_child(self) -> "Module | None":
        """This module, ending where it first calls another, if the framework allows."""
        return None

    def keep(self, array: Any) -> Any:
        """The array's present values, safe from a module that works in place."""
        return array

    def arrays(self) -> dict[str, Any]:
        every = self.parameters() | self.state()
        return {name: array for name, array in every.items() if is_float(array)}

    def settings(self) -> dict[str, Any]:
        """Its attributes that are plain values, such as ε."""
        own = vars(self.instance).items()
        public = {name: value for name, value in own if name[0] != "_" or EPS.search(name)}
        return {k: v for k, v in public.items() if k != "name" and is_plain(v)}

    def declared_eps(self) -> dict[str, float]:
        named = (self.settings() | self.arrays()).items()
        return {
            name: float(value.item() if is_float(value) else value)
            for name, value in named
            if EPS.search(name)
            and (isinstance(value, Real) or (is_float(value) and not value.shape))
        }

    def claims_to_normalise(self) -> bool:
        """Never enough for a pass, but enough to say so if it does not."""
        named = "norm" in type(self.instance).__name__.lower()
        return named and any(map(EPS.search, self.settings())) and not self.acts_on_weights()

    def acts_on_weights(self) -> bool:
        """Whether it is a reparametrisation, which is called a norm and leaves activations be."""
        return bool(_OF_WEIGHTS.fullmatch(type(self.instance).__name__))

    def family(self) -> Hashable:
        """What siblings share. One class may wrap any function, or choose one by a word."""
        own = vars(self.instance).items()
        held = [v for k, v in own if isinstance(v, FunctionType) and k not in ("forward", "call")]
        words = [value for value in self.settings().values() if isinstance(value, str)]
        return type(self.instance), *self.arrays(), *(each.__code__ for each in held), *words


def is_float(value: Any) -> bool:
    return dtype_of(value) in DTYPES


def is_plain(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(is_plain, value))
    return value is None or isinstance(value, Real | str)


def split(arguments: Arguments, *, training: bool = False) -> tuple[list[Any], dict[str, Any]]:
    """The positional arguments and the keywords."""
    keywords = {key: value for key, value in arguments.items() if isinstance(key, str)}
    keywords |= {key: value for key, value in MODES.items() if training and key in keywords}
    return [value for key, value in arguments.items() if isinstance(key, int)], keywords
