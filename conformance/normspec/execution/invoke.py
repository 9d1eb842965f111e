"""One call of a backend: building its arguments, and fetching what it returned."""

import traceback
import warnings
from collections.abc import Collection
from typing import Any

import numpy as np

from normspec.cases.call import Array, Call, options
from normspec.cases.case import Case
from normspec.judgement.judge import check_form, required_outputs
from normspec.judgement.outcome import SUBJECTS, Outcome, Problem, Subject
from normspec.text import printable
from normspec_adapters import Adapter, Conventions, NotApplicable, Unsupported
from normspec_adapters.arrays import Library
from normspec_adapters.arrays.numpy_arrays import strided_view
from normspec_adapters.kernels import Kernel
from normspec_adapters.layouts import Layout, place
from normspec_adapters.operators import RUNNING, SIGNATURES


class Argument:
    """An input, laid out in the backend's own array, that can tell if it was written to."""

    def __init__(self, library: Library, values: Array, layout: Layout) -> None:
        self._library = library
        self._before, self._inside = values, None
        if layout != "contiguous":
            strides, offset, size = place(values.shape, layout)
            self._inside = (values.shape, strides, offset)
            # NaN between the elements, so that reading the wrong place shows too.
            self._before = np.full(size, np.nan).astype(values.dtype)
            self._view(self._before)[...] = values
        self._buffer = library.put(self._before.copy())
        if values.dtype != bool and library.dtype_name(self._buffer) != values.dtype.type.__name__:
            raise NotApplicable(f"{library.name} cannot hold {values.dtype} here")
        self.array = library.strided(self._buffer, *self._inside) if self._inside else self._buffer

    def written(self) -> list[Subject]:
        """Which of the input and its surroundings have changed."""
        after = self._library.get(self._buffer)
        if after.shape != self._before.shape or after.dtype != self._before.dtype:
            return ["inputs"]
        bits = f"u{after.itemsize}"
        changed = after.view(bits) != self._before.view(bits)
        if not changed.any():
            return []
        inside = self._view(changed) if self._inside else changed
        written: list[Subject] = ["inputs"] if inside.any() else []
        inside[...] = False
        return [*written, "surroundings"] if changed.any() else written

    def _view(self, flat: Array) -> Array:
        assert self._inside
        return strided_view(flat, *self._inside)


def kernel_for(adapter: Adapter, case: Case) -> Kernel:
    """The function that takes this case. Raises Unsupported if the backend has none."""
    if case.function not in adapter.kernels:
        raise Unsupported(f"there is no {case.function}")
    if case.dtype not in adapter.dtypes:
        raise Unsupported(f"there is no {case.dtype}")
    kernel = adapter.kernels[case.function]
    for feature in features_of(case):
        if feature not in kernel.keywords:
            raise Unsupported(f"{case.function} has no `{feature}`")
    return kernel


def features_of(case: Case) -> list[str]:
    """The optional keywords without which a function cannot take this case."""
    last = len(case.shape) - 1
    needs = {
        "axes": case.axes not in ((-1,), (last,)),
        "channel_axis": case.channel_axis not in (1, -last),
        "mask": case.mask != "none",
    }
    return [feature for feature, needed in needs.items() if needed]


def call_kernel(adapter: Adapter, case: Case, arrays: dict[str, Any]) -> dict[str, Any]:
    """Call the backend on its own arrays, and name what it returns."""
    kernel, signature = kernel_for(adapter, case), SIGNATURES[case.function]
    keywords = options(case) | {"mask": arrays.get("mask")}
    with warnings.catch_warnings(action="ignore"):
        result = kernel.function(
            *map(arrays.get, signature.arrays), **{name: keywords[name] for name in kernel.keywords}
        )
    several = isinstance(result, tuple | list) and len(signature.outputs) > 1
    return dict(zip(signature.outputs, result if several else [result], strict=False))


def invoke(
    adapter: Adapter, call: Call, conventions: Conventions, keep: list[Any] | None = None
) -> Outcome:
    """Make the call, and check everything but the values. `keep` gets the backend's own outputs."""
    library, case, outcome = adapter.library, call.case, Outcome(call)
    kernel_for(adapter, case)
    try:
        with library.scope(case.dtype):
            arguments = {
                name: Argument(library, values, call.layout(name))
                for name, values in call.arrays.items()
            }
            named = call_kernel(adapter, case, {n: each.array for n, each in arguments.items()})
            in_place = conventions.running_update == "in-place" and case.function == "batch_norm"
            updated = {n: each.array for n, each in arguments.items() if in_place and n in RUNNING}
            for name in required_outputs(case):
                _fetch(library, name, updated.get(name, named.get(name)), outcome, keep)
            _check_inputs(arguments, () if case.inference else updated, outcome)
    except (Unsupported, NotApplicable, KeyboardInterrupt):
        raise
    except BaseException as error:  # SystemExit too, and the panics of Rust extensions
        return raised(call, error)
    check_form(outcome, conventions)
    return outcome


def raised(call: Call, error: BaseException) -> Outcome:
    """The outcome of a call that raised."""
    text = "".join(traceback.format_exception_only(error))
    return no_result(call, f"raised {text.removeprefix(f'{type(error).__module__}.')}")


def no_result(call: Call, message: str) -> Outcome:
    """The outcome of a call that gave no result."""
    subject: Subject = "y" if call.case.dy == "none" else "dx"
    return Outcome(call, problems=[Problem(subject, printable(message), raised=True)])


def _fetch(library: Library, name: str, array: Any, outcome: Outcome, keep: Any) -> None:
    if library.owns(array):
        # A copy, in case the backend reuses its buffer.
        outcome.outputs[name] = library.get(array).copy()
        if keep is not None:
            keep.append(array)
    else:
        what = "None" if array is None else f"a {printable(type(array).__name__)}"
        message = f"{name} is {what}, and should be a {library.name} array on {library.device}"
        outcome.problems.append(Problem(SUBJECTS[name], message))


def _check_inputs(
    arguments: dict[str, Argument], writable: Collection[str], outcome: Outcome
) -> None:
    for name, argument in arguments.items():
        for subject in argument.written():
            if subject == "surroundings":
                outcome.problems.append(
                    Problem(subject, f"the memory around {name} was written to")
                )
            elif name not in writable:
                outcome.problems.append(Problem(subject, f"{name} was written to"))
    outcome.ratios |= {"inputs": 0.0, "surroundings": 0.0}
