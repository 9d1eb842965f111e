"""Which public function another name seems to stand for."""

import re
from collections.abc import Collection
from difflib import get_close_matches

from normspec_adapters.operators import OPS

_BACKWARD = re.compile(r"back(wards?|prop)?|bwd|bprop|grad(ient)?s?|vjp|deriv(ative)?")
_FORWARD = re.compile(r"forward|fwd|fprop")
_SHORT = {"ln": "layer_norm", "rms": "rms_norm", "bn": "batch_norm", "gn": "group_norm"}
_SQUASHED = {op.replace("_", ""): op for op in OPS}
_HELPERS = re.compile(
    r"kernel|impl|helper|inner|launch|config|setup|make|get|ref|reference|naive|test|check|bench\w*"
)

# What kernel libraries call the same things.
_ALSO = {
    "y": "out output result normed",
    "axes": "axis dim dims normalized_shape",
    "eps": "epsilon variance_epsilon",
    "residual": "res skip residual_in",
    "sum": "total z residual residual_out new_residual hidden",
    "dsum": "dtotal dresidual dresidual_out dz",
    "mean": "mu",
    "rstd": "invstd inv_std invvar inv_rms rsigma rrms",
    "gate": "g z",
    "dgate": "dg dz",
    "activation": "act act_fn",
    "out": "output",
    "out_dtype": "dtype otype output_dtype quant_dtype",
    "y_scale": "scale scales scale_inv out_scale quant_scale",
    "dx": "dinput",
    "dweight": "dw dgamma",
    "dbias": "db dbeta",
}


def meant_by(name: str) -> str | None:
    """The public name that `name` is a spelling of, with any words added, or None."""
    text = re.sub("normali[sz](ation|e)", "norm", name.lower())
    words = ["backward" if _is_backward(word) else word for word in re.findall("[a-z]+", text)]
    rest, backward = _BACKWARD.subn("", _FORWARD.sub("", "".join(words)))
    within = [op for squashed, op in _SQUASHED.items() if squashed in rest]
    misspelt = [_SQUASHED[each] for each in get_close_matches(rest, _SQUASHED, 1, 0.85)]
    op = next(iter(within + misspelt), _SHORT.get(rest))
    return f"{op}_backward" if op and backward else op


def nearest(name: str, choices: Collection[str]) -> str | None:
    """The keyword or output among `choices` that a name seems to stand for, or None."""
    spelt = re.sub("^(grad_|d_)", "d", name.lower())
    usual = [ours for ours in choices if spelt in _ALSO.get(ours, "").split()]
    return next(iter(usual + get_close_matches(spelt, choices, 1, 0.8)), None)


def is_helper(name: str) -> bool:
    """Whether the name says that the function serves another, as ``rms_norm_kernel`` does."""
    return name.startswith("_") or any(map(_HELPERS.fullmatch, name.lower().split("_")))


def hint(name: str, *, derived: bool = False) -> str:
    """What to say of a function that was left out. `derived` if autodiff stands in for it."""
    effect = "autodiff takes its place" if derived else "it is not tested"
    if (meant := meant_by(name)) == name:
        return f"`{name}` is not among the target's functions, so {effect}."
    return f"`{name}` is not a known name, so {effect}: did you mean `{meant}`?"


def _is_backward(word: str) -> bool:
    return word == "bw" or bool(get_close_matches(word, ["backward"], 1, 0.8))
