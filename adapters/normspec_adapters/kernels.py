"""A backend's functions, with the features that their signatures show."""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from normspec_adapters.errors import SetupError
from normspec_adapters.operators import FEATURES, OPERATORS, SIGNATURES, SLOTS

if TYPE_CHECKING:
    from normspec_adapters.arrays import Library


class Kernel(NamedTuple):
    """A function, and which of its public keywords it takes."""

    function: Callable[..., Any]
    keywords: frozenset[str]
    derived: bool = False
    """Whether it is a backward by autodiff, as `differentiate` makes."""


def read_kernel(name: str, function: Callable[..., Any]) -> Kernel:
    """Check `function` against the public signature of `name`."""
    public = SIGNATURES[name]
    optional = ", ".join(keyword for keyword in public.keywords if keyword in FEATURES)
    mend = f"Write `def {name}{public}`, leaving out whichever of {optional} it does not support."
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        raise SetupError(f"The signature of `{name}` cannot be read. {mend}") from None
    if any(each.kind is each.VAR_KEYWORD for each in signature.parameters.values()):
        raise SetupError(f"`{name}` takes **kwargs, which could swallow a feature. {mend}")
    keywords = frozenset(public.keywords) - (FEATURES - signature.parameters.keys())
    try:
        signature.bind(*public.arrays, **dict.fromkeys(keywords))
    except TypeError as mismatch:
        raise SetupError(f"`{name}` cannot be called: {mismatch}. {mend}") from None
    return Kernel(function, keywords)


def differentiate(op: str, forward: Kernel, library: "Library") -> Kernel:
    """Make the backward of `op` from its forward, by the library's own autodiff.

    It also takes the forward's `bias`, and the names of the inputs whose gradients are `wanted`.
    It returns y after the gradients, with None for each that was not wanted.
    """
    operator = OPERATORS[op]
    inputs = [name for name in operator.forward.arrays if SLOTS[name].gradient]
    # Any momentum will do: y does not depend on it.
    fixed = {"momentum": 0.5} if operator.takes("momentum") else {}

    def backward(
        dy: Any,
        x: Any,
        weight: Any,
        *running: Any,
        bias: Any = None,
        wanted: tuple[str, ...] = (),
        **keywords: Any,
    ) -> Any:
        given = dict(zip(inputs, (x, weight, bias), strict=False))
        wanted = wanted or tuple(name for name in inputs if given[name] is not None)

        def function(*primals: Any) -> Any:
            arrays = given | dict(zip(wanted, primals, strict=True))
            copies = (None if each is None else library.copy(each) for each in running)
            result = forward.function(*arrays.values(), *copies, **keywords, **fixed)
            return result[0] if isinstance(result, tuple | list) else result

        y, gradients = library.vjp(function, tuple(given[name] for name in wanted), dy)
        return *map(dict(zip(wanted, gradients, strict=True)).get, inputs), y

    return Kernel(backward, forward.keywords - {"momentum"}, derived=True)
