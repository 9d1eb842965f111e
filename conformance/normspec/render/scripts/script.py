"""Writing a case as a script that does not import normspec."""

import base64
import zlib
from functools import partial

import numpy as np

from normspec.backend.invoke import outputs_of, updated_in_place
from normspec.backend.state import judging
from normspec.backend.support import kernel_for
from normspec.cases.call import Call
from normspec.cases.case import Case
from normspec.cases.geometry import is_valid, shape_of
from normspec.cases.matrix import Array
from normspec.cases.memory import placement
from normspec.checks import giant, procedures, relations
from normspec.checks.catalogue import CHECKS
from normspec.checks.check import Check
from normspec.oracle.compare import expectations
from normspec.oracle.outcome import Outcome
from normspec.oracle.truth import output_dtype
from normspec.render.scripts.preamble import GLUE, HELPERS
from normspec.render.scripts.source import kernel_source
from normspec.runner.rerun import Recorder
from normspec.spec import clauses, spec_version
from normspec_adapters import Adapter, SetupError
from normspec_adapters.operators import SLOTS

_IN_FULL = 256
_LARGEST = 2**24


@judging()
def write_script(session: Recorder, target: str, check: Check, last: Outcome) -> str:
    """The calls that `session` recorded, with the assertions of `check`, as a Python script."""
    case, adapter = last.call.case, session.adapter
    if check.procedure is giant.tiled or case.size > _LARGEST:
        raise SetupError(f"A script can hold a case of up to {_LARGEST} elements.")
    glue, clause = GLUE[adapter.library.name], clauses()[check.clause]
    derived = case.function not in adapter.given
    imports = ["import base64", "import zlib", "from math import inf, nan", ""]
    imports += ["import ml_dtypes"] * (case.dtype == "bfloat16") + [
        "import numpy as np",
        glue.imports,
    ]
    parts = [
        f'"""normspec {spec_version()}, {clause.id} ({clause.level}): {clause.title}."""',
        "\n".join(imports).strip(),
        f"DEVICE = {adapter.arrays.partition(':')[2]!r}",
        glue.setup,
        "watched, given_before, returned = {}, {}, []",
        'jax.config.update("jax_enable_x64", True)'
        * (glue is GLUE["jax"] and case.dtype == "float64"),
        HELPERS.format(**glue._asdict()).strip(),
        f"def gradients(function, primals, dy):\n    {glue.vjp}" * derived,
        kernel_source(target, adapter, case.op if derived else case.function),
        *_steps(session, check, last, derived),
        'print("pass")',
    ]
    return "\n\n\n".join(filter(None, parts)) + "\n"


def _steps(session: Recorder, check: Check, last: Outcome, derived: bool) -> list[str]:
    calls = [_call(session, outcome.call, derived) for outcome in session.outcomes]
    first = last.call.case.outputs[0]
    if check.procedure is procedures.refusal and last is not session.outcomes[-1]:
        *setup, call = _call(session, last.call, derived)
        attempt = f"try:\n    {call}\nexcept Exception as error:\n    print(repr(error))"
        return ["\n".join([*setup, attempt, 'else:\n    raise AssertionError("it did not raise")'])]
    if check.procedure in (relations.alone, relations.repeated) and len(calls) > 1:
        same = (
            f'assert np.array_equal(get({first}), before[: len(get({first}))]), "the bits differ"'
        )
        return ["\n".join([*calls[-2], f"before = get({first})"]), "\n".join([*calls[-1], same])]
    if any(reused is not None for reused in session.reused):
        return [*map(partial(_in_sequence, session, derived), session.outcomes, session.reused)]
    return [
        "\n".join([*call, *_assertions(session, outcome)])
        for call, outcome in zip(calls, session.outcomes, strict=True)
    ]


def _in_sequence(session: Recorder, derived: bool, outcome: Outcome, reused: bool | None) -> str:
    again = bool(reused) and session.adapter.library.mutable
    *setup, call = _call(session, outcome.call, derived, again)
    updated = updated_in_place(outcome.call.case, session.conventions)
    returned = ", ".join(name for name in outcome.outputs if name not in updated)
    lines = [*setup, "before = [get(each) for each in returned]", call, "check_earlier(before)"]
    return "\n".join([*lines, *_assertions(session, outcome), f"returned += [{returned}]"])


def _call(session: Recorder, call: Call, derived: bool, again: bool = False) -> list[str]:
    """Lines that build the arguments; the last makes the call."""
    case, lines = call.case, []
    signature = case.signature
    for name in signature.inputs:
        if name not in call.arrays:
            lines.append(f"{name} = None")
            continue
        array, layout = call.arrays[name], case.layout(name)
        at = placement(array.shape, layout, session.adapter.library)
        placed = f", {tuple(at)}" if at else ""
        form = f"{array.dtype.name!r}, {array.shape}{placed}" + ", again=True" * again
        lines.append(f"{name} = given({name!r}, {_literal(array)}, {form})")
    taken = kernel_for(session.adapter, case).keywords
    keywords = [f"{name}={value!r}" for name, value in case.options.items() if name in taken]
    keywords += ["mask=mask"] * ("mask" in taken)
    names = signature.outputs
    if derived:
        primals, wanted = ", ".join(case.wanted), ", ".join(f"d{name}" for name in case.wanted)
        arguments = [
            *case.operator.forward.arrays,
            *keywords,
            *["momentum=0.5"] * case.operator.takes("momentum"),
        ]
        lines += [
            f"def forward({primals}):",
            f"    result = kernel({', '.join(arguments)})",
            "    return result[0] if isinstance(result, tuple | list) else result",
        ]
        return [*lines, f"y, [{wanted}] = gradients(forward, [{primals}], dy)"]
    result = f"kernel({', '.join([*signature.arrays, *keywords])})"
    if updated_in_place(case, session.conventions) or (
        not case.backward and len(names) > len(case.outputs)
    ):
        return [*lines, f"y = y[0] if isinstance(y := {result}, tuple | list) else y"]
    if case.backward and case.weight == "none":
        return [*lines, f"dx = {result}[0]"]
    return [*lines, f"{', '.join(names)} = {result}"]


def _assertions(session: Recorder, outcome: Outcome) -> list[str]:
    call, model = outcome.judged_as or (outcome.call, "worst-case")
    case, conventions = call.case, session.conventions
    names = outputs_of(session.adapter, case) if call is outcome.call else ["y"]
    lines = []
    for name, (want, bound) in expectations(call, names, conventions, model).items():
        if "mask" in call.arrays and SLOTS[name].per == "element":
            masked = 0 if conventions.masked_output == "zero" else np.nan
            bound = np.where(call.arrays["mask"], bound, masked)
        form = f"{output_dtype(case, name, conventions)!r}, {shape_of(case, name)}"
        lines += [f"want = {_literal(want)}", f"bound = {_literal(bound)}"]
        lines.append(f"check({name!r}, {name}, {form}, want, bound)")
    for problem in outcome.problems:
        if procedures.LEANS in problem.message:
            exact = _literal(expectations(call, [problem.output], conventions)[problem.output].want)
            short = (
                f"np.mean(np.abs(get({problem.output})) < np.abs(unpack({exact}, {case.shape})))"
            )
            lines += [f"short = {short}", 'assert short <= 0.75, f"{short:.0%} lean towards zero"']
    writable = () if case.inference else updated_in_place(case, conventions)
    return [*lines, f"check_inputs({', '.join(map(repr, writable))})"]


def _literal(array: Array) -> str:
    if array.size <= _IN_FULL:
        return repr((array if array.dtype == bool else array.astype(np.float64)).tolist())
    packed = base64.b64encode(zlib.compress(array.tobytes(), 1)).decode()
    lines = (packed[start : start + 96] for start in range(0, len(packed), 96))
    return '"""\n' + "\n".join(lines) + '"""'


@judging()
def script_before_running(adapter: Adapter, target: str, case: Case) -> str:
    """A script of the case's first call, for which the backend is not called at all."""
    session = Recorder(adapter)
    if not is_valid(case) or case.size > _LARGEST:
        return ""
    session.outcomes.append(Outcome(session.fill(case)))
    session.reused.append(None)
    return write_script(session, target, CHECKS["formula.definition"], session.outcomes[0])
