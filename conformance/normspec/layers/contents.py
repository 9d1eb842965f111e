"""Looking inside a layer, for how to call it and for parameters to compare with measurements."""

import inspect
import re
import sys
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy
from functools import partial
from itertools import count
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

from normspec_adapters.arrays.library import Shape
from normspec_adapters.operators import DTYPES

_LIBRARY_OF = {
    "torch": "torch",
    **dict.fromkeys(("jax", "jaxlib", "flax", "equinox"), "jax"),
    "mlx": "mlx",
    "cupy": "cupy",
}
EPS = re.compile(r"(^|[._])eps(ilon)?$")
"""The names under which layers keep ε."""
_BIAS = re.compile(r"(bias|beta|shift|offset)[^.]*$")
_NOT_A_WEIGHT = re.compile(rf"{_BIAS.pattern}|(mean|var)[^.]*$")


class Contents:
    """Everything that a layer holds, or that a function refers to."""

    def __init__(self, layer: Any) -> None:
        named = list(_walk(layer))
        self.layer = layer
        self.parts = [part for _, part in named]
        self.arrays = [(name, part) for name, part in named if dtype_of(part) in DTYPES]
        self.weights = [each for each in self.arrays if not _NOT_A_WEIGHT.search(each[0])]
        self.biases = [each for each in self.arrays if _BIAS.search(each[0])]
        self.variables = [(name, part) for name, part in named if hasattr(type(part), "set_value")]
        """Those of Flax NNX."""
        self.keras = [p for p in self.parts if "keras" in _packages(p) and hasattr(p, "built")]

    def library(self) -> str:
        """The ``LIBRARY[:DEVICE]`` that the layer most likely takes."""
        if self.keras:
            packages = {sys.modules["keras"].backend.backend()}
        else:
            packages = {package for part in self.parts for package in _packages(part)}
        name = next((_LIBRARY_OF[each] for each in _LIBRARY_OF if each in packages), "numpy")
        devices = [array.device for _, array in self.arrays if "torch" in _packages(array)]
        return f"{name}:{devices[0]}" if devices else name

    def dtype(self) -> str:
        """The dtype of the first parameter."""
        return next((dtype_of(array) for _, array in self.arrays), "float32")

    def sizes(self) -> list[Shape]:
        """The shapes that the layer's parameters have, or would have if it had any."""
        sizes = [tuple(array.shape) for _, array in self.weights + self.arrays]
        sizes += [(channels,) for channels in self._stated("num_features", "num_channels")]
        sizes += [size for size in self._stated("normalized_shape") if isinstance(size, tuple)]
        return sorted(dict.fromkeys(size for size in sizes if max(size, default=1) > 1), key=len)

    def shapes(self) -> Iterator[Shape]:
        """Shapes of x to try, the likeliest first."""
        for config in (layer.get_build_config() or {} for layer in self.keras):
            if "input_shape" in config:
                yield tuple(size if size and size > 1 else 3 for size in config["input_shape"])
        for size in [*self.sizes()[:3], (64,)]:
            # Sizes unlike the parameters', so that these cannot land on the wrong axis.
            spare = (each for each in count(2) if each not in size)
            a, b, c = next(spare), next(spare), next(spare)
            first = [(a, *size, b, c), (a, *size, c), (a, *size, a, a, b)]
            if 1 in size:
                yield (a,) * (len(size) < 4) + tuple(b if each == 1 else each for each in size)
            if self._stated("num_features"):
                # PyTorch's InstanceNorm reads x with one axis too few as having no batch axis.
                yield from sorted(first, key=len, reverse=True)
            yield from [(a, b, *size), *first, (*size, b, c), size]

    def copy(self, instead: Mapping[int, Any] = {}) -> Any:
        """A layer that may be called under `scope` without changing the user's.

        `instead` has other arrays for it to hold, by the ids of its own.
        """
        # Neither a module nor a tensor in autograd's graph can be copied. Keras would copy a layer
        # through a saved model, which its subclasses need not survive.
        kept = [p for p in self.parts if isinstance(p, ModuleType) or getattr(p, "grad_fn", None)]
        memo = {id(part): part for part in kept + self.keras} | dict(instead)
        memo |= {id(k): type(k).from_config(k.get_config()) for k in self.keras if not k.built}

        def copied(value: Any) -> Any:
            inside = Contents(value)
            if not inside.arrays and not inside.keras and value is not self.layer:
                return value
            if not isinstance(value, FunctionType) or id(value) in memo:
                return deepcopy(value, memo)
            # deepcopy would leave a function with the layers that it closes over.
            memo[id(value)], used = value, inspect.getclosurevars(value)
            memo[id(value)] = function = FunctionType(
                value.__code__,
                value.__globals__ | {name: copied(each) for name, each in used.globals.items()},
                argdefs=tuple(map(copied, value.__defaults__ or ())),
                closure=tuple(CellType(copied(each)) for each in used.nonlocals.values()),
            )
            function.__kwdefaults__ = copied(value.__kwdefaults__)
            return function

        return copied(self.layer)

    def scope(self, instead: Mapping[int, Any] = {}) -> AbstractContextManager[Any]:
        """The setting under which Keras layers, which are not copied, keep their variables."""
        variables = (variable for layer in self.keras for variable in layer.variables)
        state = [(each, instead[id(each.value)]) for each in variables if id(each.value) in instead]
        return sys.modules["keras"].StatelessScope(state) if self.keras else nullcontext()

    def _stated(self, *attributes: str) -> list[Any]:
        layers = [part for part in self.parts if callable(part)]
        return [value for p in layers for name in attributes if (value := getattr(p, name, None))]


def dtype_of(part: Any) -> str:
    """The name of an array's dtype, and "" for what is no array."""
    # A lazy PyTorch layer's placeholders have no shape yet.
    is_array = hasattr(type(part), "__dlpack__") and not hasattr(type(part), "materialize")
    return str(part.dtype).rpartition(".")[2] if is_array else ""


def _packages(part: Any) -> set[str]:
    if isinstance(part, ModuleType):
        return {part.__name__.partition(".")[0]}
    homes = [part] if isinstance(part, FunctionType) else type(part).__mro__
    return {str(each.__module__).partition(".")[0] for each in homes}


def _walk(layer: Any) -> Iterator[tuple[str, Any]]:
    """Each object within reach, by its shortest name, without the private steps on the way."""
    queue, seen = deque([("", layer)]), {}
    home = getattr(inspect.unwrap(layer), "__globals__", None)
    while queue:
        name, part = queue.popleft()
        if id(part) in seen:
            continue
        seen[id(part)] = part
        yield name, part
        for key, child in _children(part, home).items():
            private = str(key).startswith("_") and (name or not dtype_of(child))
            queue.append((name if private else f"{name}.{key}".lstrip("."), child))


def _children(part: Any, home: object) -> Mapping[Any, Any]:
    match part:
        case FunctionType():
            used = inspect.getclosurevars(part)
            # The globals of other files are a library's own, and lead far afield.
            named = used.globals if part.__globals__ is home else {}
            defaults = {"_defaults": part.__defaults__, **(part.__kwdefaults__ or {})}
            return {**named, **used.nonlocals, **defaults}
        case MethodType():
            return {"_self": part.__self__}
        case partial():
            return {"_func": part.func, "args": part.args, **part.keywords}
        case Mapping():
            return part
        case list() | tuple():
            return dict(enumerate(part))
    if isinstance(part, ModuleType | type) or dtype_of(part):
        return {}
    slots = (m for kind in type(part).__mro__ for m in vars(kind).values())
    names = [m.__name__ for m in slots if inspect.ismemberdescriptor(m)]
    return {name: getattr(part, name, None) for name in names} | getattr(part, "__dict__", {})
