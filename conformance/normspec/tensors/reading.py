"""From a user's arguments and outputs to a call that can be judged."""

from collections.abc import Mapping, Sequence
from functools import cache
from math import inf
from numbers import Integral, Real
from typing import Any

import numpy as np

from normspec.cases.call import Call
from normspec.cases.case import Case
from normspec.cases.geometry import groups_of, shape_of
from normspec.cases.matrix import Array
from normspec.oracle.outcome import Outcome
from normspec.tensors.host import dtype_name, is_float, on_host
from normspec_adapters import SetupError
from normspec_adapters.errors import choose
from normspec_adapters.kernels import Kernel
from normspec_adapters.names import nearest
from normspec_adapters.operators import (
    OPERATORS,
    OUT_DTYPES,
    RUNNING,
    SAVED,
    SIGNATURES,
    SLOTS,
)
from normspec_reference.activations import ACTIVATIONS
from normspec_reference.store import EIGHT_BITS

_PRESENT = ("weight", "bias", "mask", "dy", "residual", "dsum", "scale", "shift", "gate")
"""Arrays of which a case need only know whether there is one."""


def read_outcome(
    function: str, outputs: Any, positional: Sequence[Any], keywords: Mapping[str, Any]
) -> Outcome:
    """Raises SetupError, saying what to write, unless they make a valid call."""
    name = function if function in SIGNATURES else choose("function", function, SIGNATURES)
    given = _bound(name, positional, keywords)
    returned = Kernel(name, print, frozenset(given)).outputs(outputs)
    _require_names(outputs, returned)
    returned = {n: on_host(n, array) for n, array in returned.items() if array is not None}
    if "out" in given:
        returned.setdefault("y", on_host("out", given.pop("out")))
    if "y" in returned and returned["y"].dtype.name in EIGHT_BITS:
        given.setdefault("out_dtype", returned["y"].dtype.name)
    arrays = {n: _array(n, given[n]) for n in given if n in SLOTS and n not in SAVED}
    case = _case(name, given, arrays, needs_momentum=not returned.keys().isdisjoint(RUNNING))
    call = _fitted(case, arrays, returned)
    judged = {n: returned[n] for n in (*call.case.outputs, *case.further_outputs) if n in returned}
    judged |= {
        n: _with_rank(judged[n], len(case.shape)) for n in judged.keys() & {"dscale", "dshift"}
    }
    if not judged:
        raise SetupError(f"There is no output to judge. Give any of: {', '.join(case.outputs)}.")
    if lacking := sorted(returned.keys() - judged - {"mean", "rstd", "y_scale"}):
        raise SetupError(f"`{lacking[0]}` cannot be judged without the argument that it is for.")
    if case.quantised and "y_scale" not in (*arrays, *judged):
        raise SetupError('An 8-bit y needs its scale: pass y_scale=, or {"y": y, "y_scale": ...}.')
    return Outcome(call, judged)


def _require_names(outputs: Any, named: Mapping[str, Any]) -> None:
    """A plain tuple has the plain outputs alone, and any more would go unjudged."""
    if isinstance(outputs, tuple) and not hasattr(outputs, "_fields"):
        is_whole = any(each is outputs for each in named.values())
        if is_whole or any(each is not None for each in outputs[len(named) :]):
            example = '{"y": y, "sum": total}' if "y" in named else '{"dx": dx, "dgate": dgate}'
            raise SetupError(
                f"The outputs are a tuple of {len(outputs)}, which does not say what each is. "
                f"Use a dict, such as {example}."
            )


@cache
def _names(function: str) -> tuple[str, ...]:
    op, public = function.removesuffix("_backward"), SIGNATURES[function]
    return (*public.arrays, *public.keywords, *OPERATORS[op].optional(backward=function != op))


def _bound(function: str, positional: Sequence[Any], keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Each argument that is not None, by name."""
    public, known = SIGNATURES[function], _names(function)
    usage = f'Write assert_correct("{function}", outputs, {", ".join(public.arrays)}, eps=...).'
    if len(positional) > len(public.arrays):
        raise SetupError(f"{function} takes {len(public.arrays)} arrays by position. {usage}")
    given = dict(zip(public.arrays, positional, strict=False))
    for name in keywords:
        if name in given:
            raise SetupError(f"`{name}` is given twice. {usage}")
        if name in ("rtol", "atol"):
            raise SetupError(f"Leave out `{name}`: the spec's bound takes its place.")
        if name not in known:
            meant = f" Did you mean `{near}`?" if (near := nearest(name, known)) else ""
            raise SetupError(f"{function} has no `{name}`.{meant} It takes: {', '.join(known)}.")
    given = {name: value for name, value in (given | dict(keywords)).items() if value is not None}
    for name in ("dy", "x", "eps", "num_groups", "training"):
        if name in (*public.arrays, *public.keywords) and name not in given:
            raise SetupError(f"{function} needs `{name}`, which has no default. {usage}")
    return given


def _array(name: str, given: Any) -> Array:
    if name == "y_scale" and isinstance(given, Real):
        return np.array(given, np.float32)
    array = on_host(name, given)
    if array.dtype != np.bool if name == "mask" else not is_float(array):
        wanted = "bool, True for a real element" if name == "mask" else "a float dtype"
        raise SetupError(f"`{name}` has dtype {array.dtype}, and must have {wanted}.")
    return array


def _case(
    function: str, given: Mapping[str, Any], arrays: Mapping[str, Array], *, needs_momentum: bool
) -> Case:
    op, x = function.removesuffix("_backward"), arrays["x"]
    fields: dict[str, Any] = {
        SLOTS[name].needs: "random" if name in arrays else "none" for name in _PRESENT
    }
    if function != op and "bias" in (*OPERATORS[op].forward.arrays, *arrays):
        fields["bias"] = "random"  # dbias needs none.
    fields["running"] = "random" if any(name in arrays for name in RUNNING) else "none"
    borrowed = OPERATORS[op].optional(backward=function != op)
    fields["borrows"] = tuple(
        {SLOTS[n].needs for n in ("bias", *RUNNING) if n in borrowed and n in arrays}
    )
    fields["saved"] = tuple(name for name in SAVED if name in given)
    fields["y_scale"] = "fitting" if "y_scale" in arrays else "none"
    fields["eps"], fields["training"] = (
        _number("eps", given["eps"]),
        bool(given.get("training", True)),
    )
    if needs_momentum and fields["training"]:
        fields["momentum"] = _number("momentum", given.get("momentum"), 1)
    if fields["running"] == "none" and not fields["training"]:
        raise SetupError("Inference needs `running_mean` and `running_var`.")
    if "dsum" in arrays and "residual" not in arrays:
        raise SetupError("`dsum` needs the `residual` that was added to x.")
    axes = given.get("axes", -1)
    fields["axes"] = tuple(
        _integer("axes", a) for a in (axes if isinstance(axes, Sequence) else [axes])
    )
    fields |= {n: _integer(n, given[n]) for n in ("channel_axis", "num_groups") if n in given}
    if "activation" in given:
        fields["activation"] = choose("activation", given["activation"], ACTIVATIONS)
    if "out_dtype" in given:
        fields["out_dtype"] = choose("out_dtype", dtype_name(given["out_dtype"]), OUT_DTYPES)
    if "y_scale" in arrays and fields.get("out_dtype") not in EIGHT_BITS:
        raise SetupError("`y_scale` goes with an 8-bit y. Leave it out.")
    parameters = [array for name, array in arrays.items() if SLOTS[name].per == "parameter"]
    narrow = x.itemsize == 2
    fields["wide_parameters"] = narrow and any(each.itemsize > 2 for each in parameters)
    fields["wide_residual"] = narrow and arrays.get("residual", x).itemsize > 2
    case = Case(op, x.dtype.type.__name__, x.shape, **fields)
    try:
        width = np.prod(groups_of(case).parameter_shape)
    except ValueError as error:
        raise SetupError(f"{error}.") from None
    return case.but(heads=True) if any(each.size > width for each in parameters) else case


def _fitted(case: Case, arrays: dict[str, Array], returned: Mapping[str, Array]) -> Call:
    """The call, with each array in the shape that the judge expects."""
    for name in case.inputs:
        if name not in arrays:
            raise SetupError("Give both `running_mean` and `running_var`, or neither.")
        array, shape = arrays[name], shape_of(case, name)
        if array.shape != shape:
            arrays[name] = _reshaped(name, array, shape, case)
        # The outputs that take their dtypes from an argument hold it to the spec's rule.
        follows = name in returned or SLOTS[name].gradient in returned or name == "residual"
        if follows and array.dtype != case.dtype_of(name):
            raise SetupError(
                f"`{name}` is {array.dtype}. The spec has no such call beside {case.dtype} x: "
                f"make it {case.dtype_of(name)}."
            )
    return Call(case, arrays)


def _reshaped(name: str, array: Array, shape: tuple[int, ...], case: Case) -> Array:
    per = SLOTS[name].per
    if per == "modulation" or name == "mask":
        try:
            whole = np.broadcast_to(array, case.shape)
        except ValueError:
            raise SetupError(
                f"`{name}` {array.shape} does not broadcast to x {case.shape}."
            ) from None
        return whole if name == "mask" else _with_rank(array, whole.ndim)
    # Such as (1, C, 1, 1) for (C,).
    if per != "element" and array.squeeze().shape == tuple(size for size in shape if size != 1):
        return array.reshape(shape)
    where = "axes" if case.over_axes else "channel_axis"
    hint = f" Check `{where}`, which is {getattr(case, where)}." * (per == "parameter")
    hint += " A scale that the kernel computed is an output." * (name == "y_scale")
    raise SetupError(f"`{name}` has shape {array.shape}, and must have shape {shape}.{hint}")


def _with_rank(array: Array, rank: int) -> Array:
    return array.reshape((1,) * (rank - array.ndim) + array.shape)


def _number(name: str, value: Any, most: float = inf) -> float:
    number = float(value) if hasattr(value, "__float__") else np.nan
    if not 0 <= number <= most or number == inf:
        limits = "zero or positive" if most == inf else f"from 0 to {most}"
        raise SetupError(f"`{name}` must be a number, {limits}, not {value!r}.")
    return number


def _integer(name: str, value: Any) -> int:
    if not isinstance(value, Integral):
        raise SetupError(f"`{name}` takes whole numbers, not {value!r}.")
    return int(value)
