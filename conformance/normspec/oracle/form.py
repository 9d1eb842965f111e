"""The shapes and dtypes of what a backend returned."""

import numpy as np

from normspec.cases.case import Case
from normspec.cases.geometry import extent, shape_of
from normspec.cases.matrix import Array
from normspec.oracle.outcome import SUBJECTS, Outcome, Problem
from normspec.oracle.store import block_lengths
from normspec.oracle.truth import output_dtype
from normspec_adapters.conventions import Conventions
from normspec_adapters.operators import DTYPES, SLOTS


def check_form(outcome: Outcome, conventions: Conventions) -> None:
    """Note each output of the wrong dtype, and set aside any whose values cannot be judged."""
    case = outcome.call.case
    for name, array in list(outcome.outputs.items()):
        shape, dtype = shape_of(case, name), output_dtype(case, name, conventions)
        if SLOTS[name].per == "modulation":
            shape = outcome.call.arrays[name[1:]].shape
        if SLOTS[name].dtype == "any":
            _check_free_form(outcome, name)
        elif array.shape != shape:
            message = f"{name} has shape {array.shape}, and should have shape {shape}"
            outcome.problems.append(Problem(SUBJECTS[name], message))
            del outcome.outputs[name]
        elif array.dtype != dtype and not _may_promote(case, name, array, conventions):
            message = f"{name} has dtype {array.dtype}, and should have dtype {dtype}"
            numeric = np.can_cast(array.dtype, np.float64)
            outcome.problems.append(Problem("dtype" if numeric else SUBJECTS[name], message))
            # Values in 8 bits mean nothing in another dtype, nor others in theirs.
            if not numeric or 1 in (array.itemsize, np.dtype(dtype).itemsize):
                del outcome.outputs[name]
    if outcome.outputs:
        outcome.ratios["dtype"] = 0.0


def _check_free_form(outcome: Outcome, name: str) -> None:
    """The backend chooses the shape and the float dtype. The shape is made a standard one."""
    array, (count, width) = outcome.outputs.pop(name), extent(outcome.call.case)
    blocks, rest = divmod(array.size, count) if count else (1, array.size)
    wanted = f"{count}: one for each group"
    if SLOTS[name].per == "group":
        shape: tuple[int, ...] | None = (count,) if array.size == count else None
    else:
        wanted = f"1, or {wanted}, or as many for each block of a group of {width}"
        fits = blocks and not rest and (blocks == 1 or block_lengths(width, blocks))
        shape = () if array.size == 1 else (count, blocks) if fits else None
    if shape is None and outcome.call.case.size:
        message = f"{name} has {array.size} values, and should have {wanted}"
        outcome.problems.append(Problem(SUBJECTS[name], message))
    elif array.dtype.name not in (*DTYPES, "float8_e8m0fnu" * (name == "y_scale")):
        message = f"{name} has dtype {array.dtype}, and should have a float dtype"
        outcome.problems.append(Problem(SUBJECTS[name], message))
    elif shape is not None:
        outcome.outputs[name] = array.reshape(shape)


def _may_promote(case: Case, name: str, array: Array, conventions: Conventions) -> bool:
    """In inference the running statistics enter y, and may widen it as parameters do."""
    promotes = name == "y" and case.inference and conventions.output_dtype == "promoted"
    promotes &= not {"out_dtype", "out"}.intersection(case.keywords)
    return promotes and array.dtype == case.parameter_dtype
