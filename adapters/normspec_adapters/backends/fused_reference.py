"""The reference with every optional keyword."""

from functools import partial
from inspect import Parameter, Signature
from typing import Any

from normspec_adapters.adapter import Adapter, Function
from normspec_adapters.operators import OPERATORS, SAVED, SIGNATURES
from normspec_reference import fused


def function(name: str, **settings: Any) -> Function:
    """One of the ten public functions. It recomputes what others save."""
    op = name.removesuffix("_backward")
    public, optional = SIGNATURES[name], OPERATORS[op].optional(backward=name != op)
    made: Any = partial(fused.forward if name == op else fused.backward, op, **settings)
    keywords = (each for each in (*public.keywords, *optional) if each not in SAVED)
    made.__signature__ = Signature(
        [Parameter(each, Parameter.POSITIONAL_ONLY) for each in public.arrays]
        + [Parameter(each, Parameter.KEYWORD_ONLY, default=None) for each in keywords]
    )
    result: Function = made
    return result


def adapter(name: str, arrays: str) -> Adapter:
    return Adapter(
        name=name,
        functions={each: function(each) for each in SIGNATURES},
        arrays=arrays,
        conventions={"parameter_shape": "broadcast", "rounding": "once"},
        note=f"normspec's reference with every stage, on {arrays.partition(':')[0]} arrays",
    )
