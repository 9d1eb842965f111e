"""Writing a case as a script that does not import normspec."""

from normspec.backend.invoke import updated_in_place
from normspec.backend.state import judging
from normspec.cases.call import Call
from normspec.cases.case import Case
from normspec.cases.geometry import should_raise
from normspec.checks import giant, procedures, relations
from normspec.checks.catalogue import CHECKS
from normspec.checks.check import Check
from normspec.oracle.outcome import Outcome
from normspec.render.scripts.assertions import assertions
from normspec.render.scripts.calls import call_lines
from normspec.render.scripts.preamble import BUFFER, GLUE, HELPERS, SHARES
from normspec.render.scripts.source import kernel_source
from normspec.runner.rerun import Recorder
from normspec.spec import clauses, spec_version
from normspec_adapters import SetupError

_LARGEST = 2**24


@judging()
def write_script(session: Recorder, target: str, check: Check, last: Outcome) -> str:
    """The calls that `session` recorded, with the assertions of `check`, as a Python script."""
    if check.procedure is giant.tiled or last.call.case.size > _LARGEST:
        raise SetupError(f"A script can hold a case of up to {_LARGEST} elements.")
    return _script(session, target, check, last.call.case, _steps(session, check, last))


@judging()
def draft_script(session: Recorder, target: str, call: Call) -> str:
    """A script of one call that has not been made yet."""
    case, check = call.case, CHECKS["formula.definition"]
    if case.size > _LARGEST:
        return ""
    if should_raise(case):
        return _script(session, target, check, case, [_refusal(session, call)])
    steps = [*call_lines(session, call), *assertions(session, check, Outcome(call))]
    return _script(session, target, check, case, ["\n".join(steps)])


def _script(session: Recorder, target: str, check: Check, case: Case, steps: list[str]) -> str:
    adapter, text = session.adapter, "\n".join(steps)
    glue, clause = GLUE[adapter.library.name], clauses()[check.clause]
    derived = case.function not in adapter.given
    # The interpreter's mends are normspec's, so such a script is for the GPU itself.
    device = "cuda" if session.interpreted else adapter.arrays.partition(":")[2]
    functions = {"kernel": case.op if derived else case.function}
    functions |= {"forward_kernel": case.op} if case.saved else {}
    imports = ["import base64", "import zlib", "from math import inf, nan", ""]
    imports += ["import ml_dtypes"] * ("'bfloat16'" in text or "'float8_" in text)
    parts = [
        f'"""normspec {spec_version()}, {clause.id} ({clause.level}): {clause.title}."""',
        "\n".join([*imports, "import numpy as np", glue.imports]).strip(),
        f"DEVICE = {device!r}",
        glue.setup,
        "watched, given_before, returned = {}, {}, []",
        "state = None" * ("state=state" in text),
        'jax.config.update("jax_enable_x64", True)'
        * (glue is GLUE["jax"] and case.dtype == "float64"),
        HELPERS.format(**glue._replace(raw=glue.raw or glue.get)._asdict()).strip(),
        BUFFER.strip() * ("poisoned(" in text),
        SHARES.strip() * ("with_either_blocks(" in text),
        f"def gradients(function, primals, upstream):\n    {glue.vjp}" * derived,
        f"def copy(array):\n    return {glue.copy}" * ("copy(" in text),
        kernel_source(target, adapter, functions),
        *steps,
        'print("pass")',
    ]
    return "\n\n\n".join(filter(None, parts)) + "\n"


def _steps(session: Recorder, check: Check, last: Outcome) -> list[str]:
    outcomes = session.outcomes
    if check.procedure is procedures.refusal and last is not outcomes[-1]:
        return [_refusal(session, last.call)]
    if check.procedure in (relations.alone, relations.repeated) and len(outcomes) > 1:
        one, other = (call_lines(session, outcome.call) for outcome in outcomes[-2:])
        first = last.call.case.outputs[0]
        got = "get(out)" if "out" in last.call.arrays else f"get(outputs[{first!r}])"
        same = f'assert np.array_equal({got}, before[: len({got})]), "the bits differ"'
        return ["\n".join([*one, f"before = {got}"]), "\n".join([*other, same])]
    if any(reused is not None for reused in session.reused):
        both = zip(outcomes, session.reused, strict=True)
        return [_in_sequence(session, check, outcome, bool(reused)) for outcome, reused in both]
    return [
        "\n".join([*call_lines(session, outcome.call), *assertions(session, check, outcome)])
        for outcome in outcomes
    ]


def _refusal(session: Recorder, call: Call) -> str:
    *setup, made = call_lines(session, call)
    attempt = f"try:\n    {made}\nexcept Exception as error:\n    print(repr(error))"
    return "\n".join([*setup, attempt, 'else:\n    raise AssertionError("it did not raise")'])


def _in_sequence(session: Recorder, check: Check, outcome: Outcome, reused: bool) -> str:
    made = call_lines(session, outcome.call, again=reused and session.adapter.library.mutable)
    updated = updated_in_place(outcome.call.case, session.conventions)
    returned = [name for name in outcome.outputs if name not in updated]
    # Only now, since an output may be one of the inputs that were just overwritten.
    at = max(i for i, line in enumerate(made) if " = given(" in line) + 1
    made.insert(at, "before = [get(each) for each in returned]")
    kept = f"returned += [outputs[name] for name in {returned}]"
    kept += "\nstate = outputs.get('state')" * ("state=state" in made[-1])
    return "\n".join([*made, "check_earlier(before)", *assertions(session, check, outcome), kept])
