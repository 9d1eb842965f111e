"""A backward that is made from a forward, by the array library's own autodiff."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from normspec_adapters.errors import Unsupported
from normspec_adapters.kernels import Kernel
from normspec_adapters.operators import OPERATORS, RUNNING, SLOTS, STATE, STORE

if TYPE_CHECKING:
    from normspec_adapters.arrays import Library


def differentiate(forward: Kernel, library: "Library", writable: Collection[str] = ()) -> Kernel:
    """The backward of a function that may write to some of its inputs.

    It also takes the forward's `bias`, and the names of the inputs whose gradients are `wanted`.
    It returns y, and those gradients, by name.
    """
    plain = OPERATORS[forward.op]
    left_out = {"momentum", STATE, *STORE}

    def backward(*arrays: Any, wanted: tuple[str, ...], dsum: Any = None, **keywords: Any) -> Any:
        given = dict(zip(plain.backward.arrays, arrays, strict=True)) | keywords
        dy = given.pop("dy")
        # Any momentum will do: y does not depend on it.
        given |= dict.fromkeys(forward.keywords & left_out) | {"momentum": 0.5}
        if "out_dtype" in forward.required:
            given["out_dtype"] = library.dtype_name(dy)

        def function(*primals: Any) -> Any:
            each = given | dict(zip(wanted, primals, strict=True))
            written = (name for name in (*RUNNING, *writable) if each.get(name) is not None)
            each |= {name: library.copy(each[name]) for name in written}
            positional = map(each.get, plain.forward.arrays)
            result = forward.function(*positional, **{n: each[n] for n in forward.keywords})
            outputs = forward.outputs(result)
            if dsum is not None and outputs.get("sum") is None:
                raise Unsupported(f"{forward.name} returns no `sum`")
            return (outputs.get("y"),) if dsum is None else (outputs.get("y"), outputs["sum"])

        upstream = (dy,) if dsum is None else (dy, dsum)
        y, gradients = library.vjp(function, tuple(given[name] for name in wanted), upstream)
        return {"y": y} | {SLOTS[n].gradient: d for n, d in zip(wanted, gradients, strict=True)}

    keywords = (forward.keywords - left_out) | {"bias"}.intersection(plain.forward.arrays)
    keywords |= {"dsum"} if "residual" in keywords else set()
    name, required = f"{forward.name}_backward", forward.required - left_out
    return Kernel(name, backward, keywords, required, derived=True)
