"""A backend's functions, with the features that their signatures show."""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from normspec_adapters.errors import SetupError
from normspec_adapters.operators import FEATURES, OPERATORS, SIGNATURES

if TYPE_CHECKING:
    from normspec_adapters.arrays import Library


class Kernel(NamedTuple):
    """A function, and which of its public keywords it takes."""

    function: Callable[..., Any]
    keywords: frozenset[str]
    derived: bool = False
    """Whether it is a backward by autodiff, which takes ``bias=None`` to do without one."""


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
    """Make the backward of `op` from its forward, by the library's own autodiff."""
    has_bias = OPERATORS[op].takes("bias")
    # Any momentum will do: y does not depend on it.
    fixed = {"momentum": 0.5} if OPERATORS[op].takes("momentum") else {}

    def backward(
        dy: Any, x: Any, weight: Any, *running: Any, bias: Any = 0, **keywords: Any
    ) -> Any:
        def y(x: Any, weight: Any = None, bias: Any = None) -> Any:
            parameters = (weight, bias) if has_bias else (weight,)
            copies = (None if each is None else library.copy(each) for each in running)
            result = forward.function(x, *parameters, *copies, **keywords, **fixed)
            return result[0] if isinstance(result, tuple | list) else result

        primals = [x] if weight is None else [x, weight]
        if weight is not None and has_bias and bias is not None:
            primals.append(library.copy(weight))
        return (*library.vjp(y, tuple(primals), dy), None, None)[: 2 + has_bias]

    return Kernel(backward, forward.keywords - {"momentum"}, derived=True)
