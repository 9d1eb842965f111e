"""The features from which an offer is put together, and the conditions that test for them."""

from typing import NamedTuple

from zoo.call import INSTANCE, LAYER, OPERATORS, RMS
from zoo.fused.offer import ACTIVATIONS, EIGHT_BITS, FLOAT8, RUNNING
from zoo.generated.paths import ABSENT, NOT_DENSE, PRESENT, SUBJECTS, Condition, layout
from zoo.kernel import DTYPES

ARRAYS = ("residual", "dsum", "gate", "scale", "shift", "out", "y_scale")
SPREADS = ("shared", "each example", "each element")


def modulation(call):
    a = call.shift if call.scale is None else call.scale
    if a is None:
        return "absent"
    return "each element" if a.shape == call.x.shape else SPREADS[len(a) > 1]


def has_heads(call):
    return any(call.axes_of(a) != call.parameter_axes for a in (call.weight, call.bias))


def is_wider(call):
    return call.stream is not None and call.stream.dtype != call.x.dtype


FUSED_SUBJECTS = {
    **SUBJECTS,
    **{name: lambda call, name=name: layout(getattr(call, name)) for name in ARRAYS},
    "residual": lambda call: layout(call.stream),
    "residual dtype": lambda call: "wider" if is_wider(call) else "same",
    "activation": lambda call: call.activation or "absent",
    "out_dtype": lambda call: call.out_dtype or "absent",
    "modulation": modulation,
    "parameters": lambda call: "each head's" if has_heads(call) else "shared",
}


class FusedCondition(Condition):
    def holds(self, call):
        return self.admits(FUSED_SUBJECTS[self.subject](call))


def having(subject, values=PRESENT):
    return FusedCondition(subject, "is", values)


def branches(offer, name):
    """The conditions on which a function of this offer might choose between kernels."""
    named, choices = offer.named(name), {}
    for keyword, optional in named.items():
        values = {"activation": ACTIVATIONS, "out_dtype": offer.out_dtypes}.get(keyword)
        if values:
            choices[keyword] = [(value,) for value in values]
        elif keyword in (*ARRAYS[:-1], "bias"):
            choices[keyword] = [NOT_DENSE]
        if optional and keyword in FUSED_SUBJECTS and keyword != "running_var":
            choices.setdefault(keyword, []).extend([ABSENT, values or PRESENT] * 2)
    if named.keys() & {"residual", "sum"}:
        choices["residual dtype"] = [("wider",)]
    if "scale" in named:
        choices["modulation"] = [(spread,) for spread in SPREADS]
    if "training" in named:
        choices["mode"] = [("inference",)]
    if offer.declares("parameter_shape", "broadcast"):
        choices["parameters"] = [("each head's",)]
    return [[having(subject, values) for values in each] for subject, each in choices.items()]


class Feature(NamedTuple):
    keywords: str = ""
    returns: str = ""
    saves: str = ""
    needs: tuple = ()
    """What a call must have for the feature to be in use."""
    convention: tuple = ()
    operators: tuple = OPERATORS
    clashes: tuple = ()


ADDS, GATES = (having("residual"),), (having("gate"),)
QUANTISES, IS_FLOAT8 = having("out_dtype", EIGHT_BITS), having("out_dtype", FLOAT8)
CHANGE_Y = ("float output", "given scale", "computed scale", "gate", "activation", "modulation")
FEATURES = {
    "residual": Feature("residual", "sum", needs=ADDS),
    "dsum": Feature("residual dsum", "sum", needs=(*ADDS, having("dsum"))),
    "dresidual": Feature("residual dsum", "sum dresidual", needs=ADDS),
    "statistics": Feature(returns="mean rstd"),
    "saved statistics": Feature(returns="mean rstd", saves="mean rstd"),
    "saved sum": Feature("residual", "sum", "sum", ADDS),
    "saved y": Feature("bias", "rstd", "y rstd", clashes=CHANGE_Y),
    "out": Feature("out", needs=(having("out"),)),
    "in place": Feature(convention=("overwrites", "x,residual,dy")),
    "float output": Feature("out_dtype", needs=(having("out_dtype", DTYPES),)),
    "given scale": Feature("out_dtype y_scale", needs=(QUANTISES, having("y_scale"))),
    "computed scale": Feature("out_dtype", needs=(QUANTISES, having("y_scale", ABSENT))),
    "amax": Feature(returns="amax"),
    "gate": Feature("gate", needs=GATES, clashes=("gate before",)),
    "gate before": Feature("gate", needs=GATES, convention=("gate", "before")),
    "activation": Feature("activation", needs=(having("activation", ACTIVATIONS),)),
    "modulation": Feature("scale shift"),
    "bias": Feature("bias", needs=(having("bias"),)),
    "heads": Feature(
        needs=(having("parameters", ("each head's",)),),
        convention=("parameter_shape", "broadcast"),
        operators=(LAYER, RMS),
    ),
    "running": Feature(" ".join(RUNNING), needs=(having("running_mean"),), operators=(INSTANCE,)),
    "once": Feature(convention=("rounding", "once"), clashes=("before-weight",)),
    "before-weight": Feature(convention=("rounding", "before-weight")),
}
