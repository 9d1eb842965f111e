"""A failure as one word, which a command line can carry."""

import shlex
from typing import Any, get_origin

import msgspec

from normspec.cases.case import Case
from normspec.results.records import Backend, Example, Failure
from normspec.text import printable
from normspec_adapters.backends import BUILTINS
from normspec_adapters.errors import SetupError


def encode(check: str, case: Case) -> str:
    """Such as ``eps.value/op=rms_norm/dtype=float32/shape=1,2/seed=7``."""
    fields = case.unusual().items()
    return "/".join([check, *(f"{name}={_spell(value)}" for name, value in fields)])


def decode(word: str) -> tuple[str, Case]:
    """The inverse of `encode`."""
    check, *pairs = word.strip().split("/")
    tuples = {f.name for f in msgspec.structs.fields(Case) if get_origin(f.type) is tuple}
    fields = {name: value for name, _, value in (pair.partition("=") for pair in pairs)}
    split = {name: text.split(",") if name in tuples else text for name, text in fields.items()}
    try:
        return check, msgspec.convert(split, Case, strict=False)
    except msgspec.ValidationError as error:
        raise SetupError(f"That is not a case as a report prints it: {error}.") from None


def replay_command(failure: Failure | Example, backend: Backend) -> str:
    """The command that repeats a failure, or "" if no target can be run."""
    if not (backend.arrays and failure.check):
        return ""
    case = encode(failure.check, failure.case)
    builtin = BUILTINS.get(backend.target)
    arrays = backend.arrays != (builtin.arrays if builtin else "numpy")
    declared = backend.declared
    if not backend.target:
        extra = f", arrays={backend.arrays!r}" * arrays + f", conventions={declared}" * bool(
            declared
        )
        extra += f", shape={backend.shape}" * bool(backend.shape)
        return printable(f"normspec.replay(backend, {case!r}{extra})", 2000)
    words = ["normspec", "replay", backend.target, case, *["--arrays", backend.arrays] * arrays]
    words += ["--shape", _spell(backend.shape)] * bool(backend.shape)
    for name, value in declared.items():
        words += ["--convention", f"{name}={value}"]
    return printable(shlex.join(words), 2000)


def _spell(value: Any) -> str:
    if isinstance(value, tuple | list):
        return ",".join(map(str, value))
    return str(value).lower()
