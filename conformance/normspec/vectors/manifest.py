"""The manifest of exported cases, and the safetensors files beside it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from hashlib import sha256
from math import inf, prod
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
import safetensors
from safetensors.numpy import save

from normspec.backend.offer import Offer
from normspec.cases.case import Case
from normspec.cases.matrix import Array
from normspec.checks import procedures, relations
from normspec.files import Stored, read_stored, write_atomically
from normspec.results.records import Coverage, Settings
from normspec_adapters import SetupError

NAME = "manifest.json"
ID = "case_id"
"""The key in an input's metadata that a program may copy to its output's."""
WITHOUT = ("axes", "channel_axis", "mask", "backward", "forward")
"""What a backend may lack."""

# The procedures that make one call and look only at what it returns.
BY_FILE: dict[procedures.Procedure, procedures.Procedure] = {
    procedures.values: procedures.values,
    procedures.value_or_refusal: procedures.value_or_refusal,
    procedures.rounded_to_nearest: procedures.rounded_to_nearest,
    procedures.tight_values: procedures.tight_values,
    procedures.huge_values: procedures.huge_values,
    procedures.exactly_bias: procedures.exactly_bias,
    procedures.wide_statistics: procedures.wide_statistics,
    relations.repadded: procedures.values,
}

_HEADER_BYTES = 2**16
_MOST_TENSORS = 12
"""Those of a backward with every stage. None is larger than x, or has more than eight bytes."""
# safetensors writes the 8-bit floats of ml_dtypes, but cannot read them into NumPy itself.
_DTYPES = {
    "BOOL": "bool",
    "BF16": "bfloat16",
    "C64": "complex64",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E5M2": "float8_e5m2",
    "F8_E8M0": "float8_e8m0fnu",
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}


class Vector(msgspec.Struct, frozen=True):
    """One call."""

    file: Annotated[str, msgspec.Meta(pattern=r"^\w+\.safetensors$")]
    clause: str
    function: str
    keywords: dict[str, Any]
    recipe: Case
    """How the inputs were made. Only normspec needs it."""


class Manifest(Stored, kw_only=True):
    """Everything that was exported."""

    format: str = "normspec-vectors"
    format_version: int = 2
    """1 if nothing is offered: only then may a program that knows no fused kernels answer it."""
    spec_version: str
    settings: Settings
    conventions: dict[str, str]
    offer: Offer = msgspec.field(default_factory=Offer)
    declined: dict[str, int]
    """For each ``clause operator dtype``, how many cases need a feature that was left out."""
    coverage: list[Coverage] = msgspec.field(default_factory=list)
    total: int
    cases: list[Vector]


def load_manifest(folder: Path) -> Manifest:
    path = folder if folder.name == NAME else folder / NAME
    return read_stored(path, Manifest, "manifest of vectors", limit=2**28)


class Header(NamedTuple):
    """What a file says of itself."""

    shapes: dict[str, tuple[int, ...]]
    notes: dict[str, str]


def write_inputs(path: Path, tensors: dict[str, Array], metadata: Mapping[str, str]) -> int:
    """Write one file, with an id that follows from all it holds, and return its size."""
    digest = sha256(msgspec.json.encode(metadata) + save(tensors))
    data = save(tensors, {**metadata, ID: digest.hexdigest()[:16]})
    write_atomically(path, data)
    return len(data)


def read_header(path: Path) -> Header:
    with _opened(path) as file:
        shapes = {name: tuple(file.get_slice(name).get_shape()) for name in file.keys()}  # noqa: SIM118
        return Header(shapes, file.metadata() or {})


def read_tensors(path: Path, case: Case) -> tuple[dict[str, Array], dict[str, str]]:
    """The tensors and the metadata of a case's inputs or outputs."""
    elements = prod(max(size, 1) for size in case.shape)  # An empty x may still have parameters.
    with _opened(path, limit=8 * _MOST_TENSORS * elements + _HEADER_BYTES) as file:
        stored = safetensors.deserialize(path.read_bytes())  # type: ignore[no-untyped-call]
        notes = file.metadata() or {}
    for name, each in stored:
        if each["dtype"] not in _DTYPES:
            raise SetupError(f"{path} has {name} in {each['dtype']}, which normspec cannot judge")
    return {
        name: np.frombuffer(each["data"], _DTYPES[each["dtype"]]).reshape(each["shape"])
        for name, each in stored
    }, notes


@contextmanager
def _opened(path: Path, limit: float = inf) -> Iterator[Any]:
    try:
        if path.stat().st_size > limit:
            raise SetupError(f"{path} is too large for its case")
        with safetensors.safe_open(path, "numpy") as file:
            yield file
    except FileNotFoundError:
        raise SetupError(f"{path} is missing") from None
    except (safetensors.SafetensorError, OSError, TypeError, AttributeError) as error:
        raise SetupError(f"{path} is cut short, or is not a safetensors file: {error}") from None
