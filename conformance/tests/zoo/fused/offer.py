"""What a fused kernel names, returns and declares, and the public functions that follow."""

from dataclasses import dataclass, field
from functools import partial
from inspect import Parameter

import numpy as np

from zoo.call import INSTANCE, RMS, Call
from zoo.kernel import DTYPES, SIGNATURES, published, signature

FLOAT8 = ("float8_e4m3fn", "float8_e5m2")
EIGHT_BITS = (*FLOAT8, "int8")
ACTIVATIONS = ("relu", "silu", "gelu", "gelu_tanh")
RUNNING = ("running_mean", "running_var", "training", "momentum")
FORWARD_ONLY = ("out_dtype", "y_scale", "out", "momentum")
TENSOR, GROUP_WIDE = "tensor", "group"


def defaults(words):
    """Each keyword, and whether it defaults to None."""
    return {word.removesuffix("=None"): "=" in word for word in words.split()}


@dataclass(frozen=True)
class Offer:
    keywords: str = ""
    """Such as "residual gate=None dsum=None". Each function names those that it can take."""
    returns: str = ""
    """Any of sum, mean, rstd, amax and dresidual."""
    saves: str = ""
    """The forward's outputs that the backward takes, written in the same way."""
    out_dtypes: tuple = DTYPES + EIGHT_BITS
    scale_span: str | int = GROUP_WIDE
    """What shares a computed scale: the tensor, a group, or a block of so many elements."""
    amax_span: str | int = TENSOR
    conventions: dict = field(default_factory=dict)
    lacks: tuple = ()

    def gives(self, output):
        return output in self.returns.split()

    def declares(self, convention, value):
        return value in self.conventions.get(convention, "").split(",")

    def named(self, name):
        """The further keywords of a function, and whether each defaults to None."""
        operator, backward = name.removesuffix("_backward"), name.endswith("_backward")
        named = defaults(self.keywords)
        foreign = {*FORWARD_ONLY} if backward else {"dsum"}
        if operator != INSTANCE:
            foreign |= {*RUNNING}
        if operator == RMS:
            foreign.add("mean")
        elif not backward:
            foreign.add("bias")
        if backward:
            named |= defaults(self.saves)
            if "sum" in named:
                named["sum"] = named.pop("residual")
        return {keyword: optional for keyword, optional in named.items() if keyword not in foreign}

    def signature(self, name):
        plain = signature(name, self.lacks)
        more = (
            Parameter(k, Parameter.KEYWORD_ONLY, default=None if optional else Parameter.empty)
            for k, optional in self.named(name).items()
        )
        return plain.replace(parameters=[*plain.parameters.values(), *more])

    def functions(self, start, names=SIGNATURES):
        """The public functions, where `start` gives the Fused that serves a FusedCall."""
        make_call = partial(FusedCall, offer=self)
        return {name: published(name, self.signature(name), make_call, start) for name in names}


@dataclass(frozen=True)
class FusedCall(Call):
    offer: Offer = field(default_factory=Offer)
    residual: np.ndarray | None = None
    scale: np.ndarray | None = None
    shift: np.ndarray | None = None
    activation: str | None = None
    gate: np.ndarray | None = None
    out_dtype: str | None = None
    y_scale: np.ndarray | None = None
    out: np.ndarray | None = None
    dsum: np.ndarray | None = None
    mean: np.ndarray | None = None
    rstd: np.ndarray | None = None
    sum: np.ndarray | None = None
    y: np.ndarray | None = None

    @property
    def stream(self):
        """The residual, or the sum that stands for it."""
        return self.sum if self.residual is None else self.residual

    def axes_of(self, parameter):
        """The axes of x that a weight or bias spans: one more where each head has its own."""
        axes = self.parameter_axes
        return axes if parameter is None or parameter.ndim == len(axes) else (min(axes) - 1, *axes)
