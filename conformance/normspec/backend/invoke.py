"""One call of a backend: building its arguments, and fetching what it returned."""

from collections.abc import Collection
from typing import Any

from normspec.backend.arguments import Argument, History
from normspec.backend.autodiff import left_out, without_gradient
from normspec.backend.errors import backend_traceback, require_memory, summary
from normspec.backend.state import BackendState
from normspec.backend.support import kernel_for
from normspec.cases.call import Call
from normspec.cases.case import Case
from normspec.oracle.judge import check_form
from normspec.oracle.outcome import SUBJECTS, Outcome, Problem
from normspec.text import printable
from normspec_adapters import Adapter, Conventions, NotApplicable, Unsupported
from normspec_adapters.arrays import Library, NoGradient
from normspec_adapters.operators import SLOTS

REUSED = "changed when the function was called again"


def call_kernel(
    adapter: Adapter, state: BackendState, case: Case, arrays: dict[str, Any]
) -> dict[str, Any]:
    """Call the backend on its own arrays, and name what it returns."""
    kernel, signature = kernel_for(adapter, case), case.signature
    keywords = case.options | {"mask": arrays.get("mask")}
    keywords = {name: keywords[name] for name in kernel.keywords}
    names = signature.outputs
    if kernel.derived:
        keywords |= {"bias": arrays.get("bias"), "wanted": case.wanted}
        names = (*names, "y")
    with state:
        result = kernel.function(*map(arrays.get, signature.arrays), **keywords)
    several = isinstance(result, tuple | list) and len(names) > 1
    return dict(zip(names, result if several else [result], strict=False))


def outputs_of(adapter: Adapter, case: Case) -> tuple[str, ...]:
    """What the call must give. By autodiff, that is the gradients that are wanted, and y."""
    if kernel_for(adapter, case).derived:
        return (*(SLOTS[name].gradient for name in case.wanted), "y")
    return case.outputs


def updated_in_place(case: Case, conventions: Conventions) -> list[str]:
    """The outputs that are written into the inputs of the same name, rather than returned."""
    in_place = conventions.running_update == "in-place"
    return [name for name in case.outputs if in_place and name in case.inputs]


def invoke(
    adapter: Adapter,
    state: BackendState,
    call: Call,
    conventions: Conventions,
    history: History | None = None,
) -> Outcome:
    """Make the call, and check everything but the values."""
    library, case, outcome = adapter.library, call.case, Outcome(call)
    derived = kernel_for(adapter, case).derived
    history = history or History()
    try:
        with library.scope(case.dtype):
            arguments = history.arguments
            for name, values in call.arrays.items():
                if name in arguments and library.mutable:
                    arguments[name].overwrite(values)
                else:
                    arguments[name] = Argument(library, values, case.layout(name))
            # Only now, since an output may be one of the inputs that were just overwritten.
            earlier = history.snapshot(library)
            arrays = {name: each.array for name, each in arguments.items()}
            named = call_kernel(adapter, state, case, arrays)
            updated = updated_in_place(case, conventions)
            for name in outputs_of(adapter, case):
                array = arguments[name].array if name in updated else named.get(name)
                if derived and array is None:
                    outcome.problems.append(left_out(name))
                else:
                    _fetch(library, name, array, outcome)
            _check_inputs(arguments, () if case.inference else updated, outcome)
            if earlier:
                changed = history.changed(library, earlier)
                outcome.problems += [Problem("earlier", f"{name} {REUSED}") for name in changed]
                outcome.ratios["earlier"] = 0.0
            history.outputs += [(n, named[n]) for n in outcome.outputs if n not in updated]
    except (Unsupported, NotApplicable, KeyboardInterrupt):
        raise
    except NoGradient as sign:
        return without_gradient(call, sign)
    except BaseException as error:  # SystemExit too, and the panics of Rust extensions
        require_memory(library, error)
        return raised(call, error)
    check_form(outcome, conventions)
    return outcome


def raised(call: Call, error: BaseException) -> Outcome:
    """The outcome of a call that raised."""
    return no_result(call, f"raised {summary(error)}", backend_traceback(error))


def no_result(call: Call, message: str, traceback: str = "") -> Outcome:
    """The outcome of a call that gave no result."""
    subject = SUBJECTS[call.case.outputs[0]]
    problem = Problem(subject, printable(message), raised=True, traceback=traceback)
    return Outcome(call, problems=[problem])


def _fetch(library: Library, name: str, array: Any, outcome: Outcome) -> None:
    if library.owns(array):
        # A copy, in case the backend reuses its buffer.
        outcome.outputs[name] = library.get(array).copy()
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
