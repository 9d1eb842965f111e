"""The lines of a script that build a call's arguments, and make it."""

import base64
import zlib

import numpy as np

from normspec.backend.invoke import updated_in_place
from normspec.backend.support import kernel_for
from normspec.cases.call import Call
from normspec.cases.matrix import Array, bits
from normspec.cases.memory import guard, placement
from normspec.runner.rerun import Recorder
from normspec_adapters.kernels import Kernel
from normspec_adapters.operators import OPERATORS, RUNNING, SIGNATURES, SLOTS, STATE, signature_with

_IN_FULL = 256


def literal(array: Array) -> str:
    """The values as a list, or if they are many, packed in their own dtype."""
    if array.size <= _IN_FULL:
        return repr((array if array.dtype == bool else array.astype(np.float64)).tolist())
    packed = base64.b64encode(zlib.compress(array.tobytes(), 1)).decode()
    lines = (packed[start : start + 96] for start in range(0, len(packed), 96))
    return '"""\n' + "\n".join(lines) + '"""'


def call_lines(session: Recorder, call: Call, *, again: bool = False) -> list[str]:
    """The last line makes the call, and leaves its results in `outputs`."""
    case, kernel = call.case, kernel_for(session.adapter, call.case)
    lines = _inputs(session, call, again=again)
    if kernel.derived:
        return [*lines, *_differentiated(session, call)]
    saved = {name: f"saved.get({name!r})" for name in case.saved}
    made = _named("kernel", kernel, _arguments(call) | saved)
    if updated := updated_in_place(case, session.conventions):
        made += f" | dict({', '.join(f'{name}={name}' for name in updated)})"
    return [*(_saved(session, call) if saved else ()), *lines, f"outputs = {made}"]


def _inputs(session: Recorder, call: Call, *, again: bool = False) -> list[str]:
    lines, written = [], {"out", *session.conventions.writable}
    for name, array in call.arrays.items():
        form = f"{array.dtype.name!r}, {array.shape}"
        values = f"poisoned(poison, {form})" if name == "out" else literal(array)
        if name == "out":
            lines.append(f"poison = {int(bits(array).max(initial=0)):#x}")
        if at := placement(array.shape, call.case.layout(name), session.adapter.library):
            form += f", {tuple(at)}, {guard(array.dtype):#x}"
        form += ", again=True" * (again and name not in written)
        lines.append(f"{name} = given({name!r}, {values}, {form})")
    return lines


def _arguments(call: Call) -> dict[str, str]:
    """The source of each argument that is not None."""
    options = {"training": True, "momentum": call.case.momentum} | call.case.options
    spelt = {name: repr(value) for name, value in options.items()} | {STATE: STATE}
    return spelt | {name: name for name in call.arrays}


def _named(variable: str, kernel: Kernel, arguments: dict[str, str]) -> str:
    """An expression that calls a function, and gives its outputs by name."""
    public, operator = SIGNATURES[kernel.name], OPERATORS[kernel.op]
    order = (*public.keywords, *operator.optional(backward=kernel.name != kernel.op), STATE)
    words = [arguments.get(name, "None") for name in public.arrays]
    words += [f"{name}={arguments.get(name)}" for name in order if name in kernel.keywords]
    borrowed = tuple(name for name in ("bias", *RUNNING) if name in kernel.keywords)
    names = ", ".join(map(repr, signature_with(kernel.name, borrowed).outputs))
    return f"by_name({variable}({', '.join(words)}), {names})"


def _saved(session: Recorder, backward: Call) -> list[str]:
    """Lines that run the forward, on arrays of its own."""
    call = session.forward_of(backward)
    kernel = session.adapter.kernels[call.case.op]
    made = _named("forward_kernel", kernel, _arguments(call))
    made += " | dict(y=out)" * ("out" in call.arrays)
    watch = [
        "watched.clear()",
        "given_before.clear()",
        f"for name in (name for name in {backward.case.saved} if saved.get(name) is not None):",
        "    watched[name] = saved[name], bits(saved[name]), ...",
    ]
    return [*_inputs(session, call), f"saved = {made}", *watch]


def _differentiated(session: Recorder, call: Call) -> list[str]:
    case, kernel = call.case, session.adapter.kernels[call.case.op]
    arguments = _arguments(call) | {"momentum": "0.5"}
    if "out_dtype" in kernel.required:
        arguments["out_dtype"] = repr(case.dtype)
    for name in call.arrays.keys() & {*RUNNING, *session.conventions.writable}:
        arguments[name] = f"copy({name})"
    ends = ["y", *["sum"] * ("dsum" in call.arrays)]
    primals, upstream = ", ".join(case.wanted), ", ".join(f"d{name}" for name in ends)
    gradients = [SLOTS[name].gradient for name in case.wanted]
    return [
        f"def forward({primals}):",
        f"    results = {_named('kernel', kernel, arguments)}",
        f"    return [results[name] for name in {ends}]",
        f"y, pulled_back = gradients(forward, [{primals}], [{upstream}])",
        f"outputs = dict(zip({gradients}, pulled_back), y=y)",
    ]
