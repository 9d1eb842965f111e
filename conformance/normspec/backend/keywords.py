"""Fitting a case to the optional keywords that a function names."""

from collections.abc import Iterator
from functools import partial
from itertools import product

from normspec.cases.case import Case
from normspec.cases.factor import Change
from normspec_adapters import Adapter
from normspec_adapters.kernels import Kernel
from normspec_adapters.operators import DTYPES, SAVED, SLOTS
from normspec_reference.store import EIGHT_BITS

_ACTIVATIONS = ("silu", "gelu_tanh", "gelu", "relu")


def completions(adapter: Adapter, usual: Case) -> Iterator[Change]:
    """Ways to give a case all that its function insists on, the plainest first.

    An activation and a dtype have no neutral value, and the function may decline any.
    """
    kernels = [adapter.kernels[name] for name in {usual.op, usual.function} & {*adapter.kernels}]
    required = {name for kernel in kernels for name in kernel.required}
    activations = _ACTIVATIONS if "activation" in required else ["none"]
    dtypes = [usual.dtype, *EIGHT_BITS, *DTYPES[:3]] if "out_dtype" in required else ["none"]
    heads = [False, *[True] * (adapter.declared.parameter_shape == "broadcast")]
    for each in dict.fromkeys(product(heads, activations, dtypes)):
        yield partial(_completed, adapter, *each)


def offered(kernel: Kernel, case: Case) -> Case:
    """The case with the arguments that its function borrows from other operators."""
    return case.but(borrows=_borrowed(kernel.keywords))


def _borrowed(keywords: frozenset[str]) -> tuple[str, ...]:
    return tuple(SLOTS[name].needs for name in ("bias", "running_mean") if name in keywords)


def _completed(adapter: Adapter, heads: bool, activation: str, out_dtype: str, case: Case) -> Case:
    kernel, writable = adapter.kernels[case.function], adapter.declared.writable
    if not (
        kernel.required or case.saved or writable or heads or kernel.keywords & {"bias", "sum"}
    ):
        return case
    fields: dict[str, object] = {"heads": heads or case.heads}
    stand_ins = {"activation": activation, "out_dtype": out_dtype, "out": "given"}
    for keyword in kernel.required.difference(SAVED):
        field = (SLOTS[keyword].needs if keyword in SLOTS else "") or keyword
        if getattr(case, field) == "none":
            fields[field] = stand_ins.get(keyword, "neutral")
    if "y_scale" in kernel.required and not case.but(**fields).quantised:
        fields["y_scale"] = "neutral"
    has_bias = case.operator.takes("bias")
    if "bias" in kernel.required and not has_bias:
        fields["bias"] = "neutral"
    # Where the forward has a bias, a backward that takes it gets it.
    borrows = _borrowed(kernel.required | kernel.keywords & ({"bias"} if has_bias else set()))
    fields["borrows"] = tuple(sorted({*case.borrows, *borrows}))
    wanted = kernel.required | kernel.keywords.intersection(case.saved)
    if fields.get("residual", case.residual) != "none" and "residual" not in kernel.keywords:
        wanted |= kernel.keywords & {"sum"}  # It has no other way to know the residual.
    fields["saved"] = tuple(name for name in SAVED if name in wanted)
    # Elements that share their memory cannot be written to.
    for name in writable:
        if case.layout(name) in ("broadcast", "expanded"):
            fields[f"{name}_layout"] = f"{case.layout(name)}-copy"
    return case.but(**fields)
