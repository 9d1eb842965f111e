"""Decorators that turn a subclass of Norm into plain public functions and enter it in the zoo."""

import re
from dataclasses import dataclass, field
from inspect import Parameter, Signature

import numpy as np

from zoo.call import Call
from zoo.norm import Norm

F16, BF16, F32, F64 = ("float16",), ("bfloat16",), ("float32",), ("float64",)
HALF, FULL = F16 + BF16, F32 + F64
DTYPES = HALF + FULL

MASKS = ("mask",)
EXTRAS = ("axes", "channel_axis", "mask")

SIGNATURES = {
    "layer_norm": "x weight bias * axes eps mask",
    "rms_norm": "x weight * axes eps mask",
    "batch_norm": (
        "x weight bias running_mean running_var * channel_axis training momentum eps mask"
    ),
    "group_norm": "x weight bias * num_groups eps channel_axis mask",
    "instance_norm": "x weight bias * eps channel_axis mask",
    "layer_norm_backward": "dy x weight * axes eps mask",
    "rms_norm_backward": "dy x weight * axes eps mask",
    "batch_norm_backward": "dy x weight running_mean running_var * channel_axis training eps mask",
    "group_norm_backward": "dy x weight * num_groups eps channel_axis mask",
    "instance_norm_backward": "dy x weight * eps channel_axis mask",
}


@dataclass(frozen=True)
class Kernel:
    name: str
    about: str
    functions: dict
    conventions: dict = field(default_factory=dict)
    clause: str | None = None
    """The clause that it breaks most directly."""
    dtypes: tuple = DTYPES
    """The names of the dtypes of x in which the fault exists."""
    pervasive: bool = False
    """Whether it is wrong on nearly every input."""
    mended: dict | None = None
    """For a fused kernel, functions with the same signatures and without the fault."""


FAULTY, HONEST, MISS_A_SHOULD = {}, {}, {}
FAULTY_FUSED, HONEST_FUSED = {}, {}


def signature(name, lacks):
    positional, keywords = (part.split() for part in SIGNATURES[name].split("*"))
    defaults = {"mask": None} if name.startswith("batch") else {"mask": None, "channel_axis": 1}
    return Signature(
        [Parameter(p, Parameter.POSITIONAL_OR_KEYWORD) for p in positional]
        + [
            Parameter(k, Parameter.KEYWORD_ONLY, default=defaults.get(k, Parameter.empty))
            for k in keywords
            if k not in lacks
        ]
    )


def public(name, start, lacks=()):
    """Make the public function `name`, where `start` gives the Norm that serves a Call."""
    return published(name, signature(name, lacks), Call, start)


def published(name, accepted, make_call, start):
    operator = name.removesuffix("_backward")

    def function(*args, **kwargs):
        call = make_call(operator, **accepted.bind(*args, **kwargs).arguments)
        with np.errstate(all="ignore"):  # compiled kernels do not warn
            norm = start(call)
            return norm.forward() if name == operator else norm.backward()

    function.__name__ = function.__qualname__ = name
    function.__signature__ = accepted
    return function


def name_of(cls):
    return re.sub(r"(?<!^)(?=[A-Z])", "-", cls.__name__).lower()


def enter(collection, cls, functions, **details):
    name = name_of(cls)
    assert name not in collection, f"two kernels are named {name}"
    collection[name] = Kernel(name, cls.__doc__, functions, **details)
    return cls


def honest(**conventions):
    """Enter a style, with all ten functions, named and described by its class."""

    def decorate(cls):
        functions = {name: public(name, cls) for name in SIGNATURES}
        return enter(HONEST, cls, functions, conventions=conventions)

    return decorate


def misses_should(clause, operator, *, dtypes=DTYPES):
    """Enter a forward kernel that breaks one SHOULD."""

    def decorate(cls):
        functions = {operator: public(operator, cls)}
        return enter(MISS_A_SHOULD, cls, functions, clause=clause, dtypes=dtypes)

    return decorate


def fault(
    clause,
    operator,
    *,
    forward=True,
    backward=False,
    dtypes=DTYPES,
    when=lambda call: True,
    lacks=(),
    pervasive=False,
):
    """Enter a kernel that takes the class's code path for `dtypes` `when` a Call says so.

    `forward` and `backward` say which passes have that path. Any other call is served correctly.
    """

    def decorate(cls):
        def start(call):
            return cls(call) if call.x.dtype.name in dtypes and when(call) else Norm(call)

        functions = {operator: public(operator, start if forward else Norm, lacks)}
        if backward:
            functions[f"{operator}_backward"] = public(f"{operator}_backward", start, lacks)
        return enter(FAULTY, cls, functions, clause=clause, dtypes=dtypes, pervasive=pervasive)

    return decorate


def backward_fault(clause, operator, **options):
    """Enter a kernel whose forward pass is correct."""
    return fault(clause, operator, forward=False, backward=True, **options)
