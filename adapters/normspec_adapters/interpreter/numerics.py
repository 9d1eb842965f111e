"""Where the interpreter's arithmetic is not a GPU's."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import ml_dtypes
import numpy as np
import triton.language as tl
from triton._C.libtriton import ir
from triton.runtime import interpreter
from triton.runtime.interpreter import InterpreterBuilder, ReduceOps, TensorHandle

from normspec_adapters.errors import NotApplicable
from normspec_adapters.interpreter.memory import MEMORY

_FLOAT8 = {"fp8e4nv": ml_dtypes.float8_e4m3fn, "fp8e5": ml_dtypes.float8_e5m2}
_LIBDEVICE: dict[str, Any] = {
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "rcp": np.reciprocal,
    "div": np.divide,
    "divide": np.divide,
    "mul": np.multiply,
    "sub": np.subtract,
    "fma": lambda x, y, z: x * y + z,
    "pow": np.power,
    "erf": np.vectorize(math.erf),
    "erfc": np.vectorize(math.erfc),
    "round": lambda x: np.trunc(x + np.copysign(0.5, x)),
    **dict.fromkeys(("nearbyint", "llrint", "float2int"), np.rint),
    **{
        name: getattr(np, name)
        for name in (
            *("add", "fabs", "sqrt", "cbrt", "hypot", "copysign", "isnan", "isinf"),
            *("exp", "exp2", "expm1", "log", "log2", "log1p", "sin", "cos", "tanh"),
            *("floor", "ceil", "trunc", "rint"),
        )
    },
}
"""By the name of the C function, without its marks of precision and of rounding to nearest."""

_stored_as, _convert = interpreter._get_np_dtype, InterpreterBuilder.create_fp_to_fp
_atomic, _one_by_one = InterpreterBuilder.create_atomic_rmw, ReduceOps.generic_reduce


def _numpy_dtype(dtype: Any) -> Any:
    """The interpreter holds bfloat16 as integers, and would do integer arithmetic on them."""
    return np.dtype(np.uint64) if dtype.scalar.is_ptr() else _scalar_dtype(dtype.scalar.name)


@cache
def _scalar_dtype(name: str) -> Any:
    return np.dtype(ml_dtypes.bfloat16) if name == "bf16" else _stored_as(tl.dtype(name))


def _handle(values: Any, dtype: Any) -> Any:
    return TensorHandle(np.asarray(values).astype(_numpy_dtype(dtype)), dtype.scalar)


def _convert_float(builder: Any, source: Any, dtype: Any, rounding: Any) -> Any:
    """A GPU rounds ties to even, and saturates to 8 bits."""
    if narrow := _FLOAT8.get(source.dtype.scalar.name):
        source = _handle(source.data.view(narrow), tl.float32)
    if rounding == ir.ROUNDING_MODE.RTZ:
        return _convert(builder, source, dtype, rounding)
    if narrow := _FLOAT8.get(dtype.scalar.name):
        most = float(ml_dtypes.finfo(narrow).max)  # type: ignore[no-untyped-call]
        return _handle(source.data.clip(-most, most).astype(narrow).view(np.uint8), dtype)
    if dtype.scalar.is_fp8() or source.dtype.scalar.is_fp8():
        raise NotApplicable("Triton's interpreter lacks this kind of float8")
    return _handle(source.data, dtype)


def _libdevice(
    builder: Any, _: str, __: str, symbol: str, operands: Any, dtype: Any, *___: Any
) -> Any:
    name = symbol.removeprefix("__nv_").removeprefix("fast_").removesuffix("_rn")
    for spelt in (name, name.removesuffix("f"), name[1:].removesuffix("f")):
        if spelt in _LIBDEVICE and (name.startswith(spelt) or name[0] in "fd"):
            return _handle(_LIBDEVICE[spelt](*(x.data.astype(float) for x in operands)), dtype)
    raise NotApplicable(f"Triton's interpreter lacks libdevice's {name}")


def _atomic_update(
    builder: Any, operation: Any, pointer: Any, value: Any, mask: Any, *rest: Any
) -> Any:
    """The interpreter has none for bfloat16. Programs take turns, so a plain sum will do."""
    if not value.dtype.scalar.is_bf16():
        return _atomic(builder, operation, pointer, value, mask, *rest)
    if operation != ir.ATOMIC_OP.FADD:
        raise NotApplicable("Triton's interpreter lacks this atomic for bfloat16")
    old, yes = np.zeros_like(value.data), np.ones(1, bool)
    for at in map(tuple, np.argwhere(mask.data)):
        address = pointer.data[at].reshape(1)
        found = MEMORY.load(address, yes, old[at].reshape(1), old.dtype)
        MEMORY.store(address, found + value.data[at], yes)
        old[at] = found[0]
    return _handle(old, value.dtype)


def _assembly(*_: Any) -> Any:
    raise NotApplicable("Triton's interpreter cannot run inline assembly")


def _in_a_tree(reduction: Any, tensors: Any, combine: Callable[..., Any]) -> Any:
    """Reduce as a GPU does. `combine` takes the left arrays, then the right ones."""
    shape, axis = tensors[0].handle.data.shape, reduction.axis
    parts = [
        each.handle.data.ravel() if axis is None else np.moveaxis(each.handle.data, axis, 0)
        for each in tensors
    ]
    while len(parts[0]) > 1:  # Every side of a block is a power of two.
        parts = combine(*(part[start::2] for start in (0, 1) for part in parts))
    kept = [1 if axis is None or at == axis % len(shape) else n for at, n in enumerate(shape)]
    return [
        reduction.to_tensor(part.reshape(kept) if reduction.keep_dims else part[0], each.dtype)
        for part, each in zip(parts, tensors, strict=True)
    ]


def _reduce(reduction: Any, tensors: Any) -> Any:
    """`tl.reduce`, which term by term is far slower, and less accurate."""

    def combine(*arrays: Any) -> Any:
        dtypes = [each.dtype for each in tensors] * 2
        combined = reduction.combine_fn(*map(reduction.to_tensor, arrays, dtypes))
        return [each.handle.data for each in (combined if len(tensors) > 1 else [combined])]

    try:
        return _in_a_tree(reduction, tensors, combine)
    except ValueError:  # It branches on its values, and so takes only scalars.
        return _one_by_one(reduction, tensors)


def _sum(reduction: Any, tensor: Any) -> Any:
    """NumPy would add bfloat16 term by term, and float16 in float32."""
    return _in_a_tree(reduction, [tensor], lambda left, right: [left + right])


MENDS = (
    (interpreter, "_get_np_dtype", _numpy_dtype),
    (InterpreterBuilder, "cast_impl", lambda _, source, dtype: _handle(source.data, dtype)),
    (InterpreterBuilder, "create_fp_to_fp", _convert_float),
    (InterpreterBuilder, "create_extern_elementwise", _libdevice),
    (InterpreterBuilder, "create_atomic_rmw", _atomic_update),
    (InterpreterBuilder, "create_inline_asm", _assembly),
    (ReduceOps, "generic_reduce", _reduce),
    (ReduceOps, "sum", _sum),
)
