"""One call of a backend: building its arguments, and fetching what it returned."""

from collections.abc import Collection, Mapping
from typing import Any

from normspec.backend.arguments import Argument, History, Saved
from normspec.backend.autodiff import without_gradient
from normspec.backend.errors import backend_traceback, require_memory, summary
from normspec.backend.outputs import fetch
from normspec.backend.state import BackendState
from normspec.backend.support import kernel_for
from normspec.cases.call import Call
from normspec.cases.case import Case
from normspec.oracle.form import check_form
from normspec.oracle.outcome import SUBJECTS, Outcome, Problem
from normspec.text import printable
from normspec_adapters import Adapter, Conventions, NotApplicable, Unsupported
from normspec_adapters.arrays import NoGradient
from normspec_adapters.errors import Miswritten
from normspec_adapters.operators import STATE

REUSED = "changed when the function was called again"


def call_kernel(
    adapter: Adapter, state: BackendState, case: Case, arrays: dict[str, Any]
) -> dict[str, Any]:
    """Call the backend on its own arrays, and name what it returns."""
    kernel, given = kernel_for(adapter, case), case.options | arrays
    # A function that borrows a mode is given one even with no statistics to go with it.
    given = {"training": True, "momentum": case.momentum} | given
    keywords = {name: given.get(name) for name in kernel.keywords}
    if kernel.derived:
        keywords["wanted"] = case.wanted
    with state:
        result = kernel.function(*map(arrays.get, case.signature.arrays), **keywords)
    return dict(result) if kernel.derived else kernel.outputs(result)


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
    forward: Call | None = None,
) -> Outcome:
    """Make the call, and check everything but the values. A backward may need its `forward`."""
    library, case, outcome = adapter.library, call.case, Outcome(call)
    history, writable = history or History(), {"out", *conventions.writable}
    if "out" in call.arrays and not library.mutable:
        raise NotApplicable(f"{library.name} arrays cannot be written to")
    try:
        with library.scope(case.dtype):
            arguments = history.arguments
            for name, values in call.arrays.items():
                # What a kernel writes to may be an earlier output, and so is never used again.
                if name in arguments and library.mutable and name not in writable:
                    arguments[name].overwrite(values)
                else:
                    arguments[name] = Argument(library, values, case.layout(name))
            arrays = {name: each.array for name, each in arguments.items()}
            saved = _saved(adapter, state, forward, case) if forward else {}
            watched = arguments | {
                n: Saved(library, a) for n, a in saved.items() if library.owns(a)
            }
            # Only now, since an output may be one of the inputs that were just overwritten.
            earlier = history.snapshot(library)
            named = call_kernel(adapter, state, case, arrays | saved | {STATE: history.state})
            library.require_kernel()
            history.state = named.get(STATE)
            updated = updated_in_place(case, conventions)
            fetch(adapter, named | {name: arrays[name] for name in updated}, arrays, outcome)
            _check_inputs(watched, writable.union(() if case.inference else updated), outcome)
            if earlier:
                changed = history.changed(library, earlier)
                outcome.problems += [Problem("earlier", f"{name} {REUSED}") for name in changed]
                outcome.ratios["earlier"] = 0.0
            returned = (name for name in outcome.outputs if library.owns(named.get(name)))
            history.outputs += [(name, named[name]) for name in returned if name not in updated]
    except (Unsupported, NotApplicable, Miswritten, KeyboardInterrupt):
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


def _saved(adapter: Adapter, state: BackendState, forward: Call, case: Case) -> dict[str, Any]:
    arrays = {
        name: Argument(adapter.library, values, forward.case.layout(name)).array
        for name, values in forward.arrays.items()
    }
    return saved_outputs(adapter, state, forward.case, arrays, case)


def saved_outputs(
    adapter: Adapter, state: BackendState, forward: Case, arrays: dict[str, Any], case: Case
) -> dict[str, Any]:
    """Call the forward, for those of its outputs that the backward of `case` asks for."""
    named = call_kernel(adapter, state, forward, arrays)
    named |= {"y": arrays["out"]} if "out" in arrays else {}
    for name in case.saved:
        if name not in named and name in forward.further_outputs:
            raise Miswritten(
                f"`{case.function}` takes `{name}`, so `{case.op}` must return it by name, "
                f'as in `return {{"y": y, "{name}": {name}}}`.'
            )
    return {name: named.get(name) for name in case.saved}


def _check_inputs(
    arguments: Mapping[str, Argument | Saved], writable: Collection[str], outcome: Outcome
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
