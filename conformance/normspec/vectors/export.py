"""Writing cases as files."""

from collections import Counter
from collections.abc import Collection
from pathlib import Path

import msgspec

from normspec.cases.call import options
from normspec.cases.case import Case
from normspec.clauses.areas import CHECKS
from normspec.clauses.spec import spec_version
from normspec.execution.invoke import features_of
from normspec.execution.session import fill_under
from normspec.files import write_atomically
from normspec.reports.report import Cell, Settings
from normspec.running.plan import cells, units
from normspec.running.run import drawn_structures
from normspec.running.tally import cases_of
from normspec.vectors.manifest import BY_FILE, NAME, Manifest, Vector, write_tensors
from normspec_adapters import Conventions, SetupError
from normspec_adapters.operators import SIGNATURES

_CONTIGUOUS = {f"{name}_layout": "contiguous" for name in ("x", "dy", "parameter", "mask")}


def exportable(cell: Cell) -> bool:
    """Whether one file of inputs and one of outputs can test the clause."""
    return CHECKS[cell.clause].procedure in BY_FILE and not cell.clause.startswith("memory")


def export(
    folder: Path, settings: Settings, conventions: Conventions, without: Collection[str]
) -> tuple[int, int]:
    """Write the cases and their manifest. Returns how many there are, and their bytes."""
    vectors: list[Vector] = []
    declined: Counter[str] = Counter()
    for unit in units(settings):
        drawn = drawn_structures(settings, unit.op)
        features = frozenset(SIGNATURES[unit.op].keywords).difference(without)
        for cell in filter(exportable, cells(settings, unit)):
            for case in cases_of(cell, settings, drawn, features, compiles=False):
                direction = "forward" if case.dy == "none" else "backward"
                if {direction, *features_of(case)}.intersection(without):
                    declined[" ".join(cell)] += 1
                else:
                    vectors.append(_vector(len(vectors), cell, case))
    if not vectors:
        raise SetupError("None of the chosen clauses can be tested through files.")
    _make_empty(folder)
    size = 0
    for vector in vectors:
        keywords = {name: _spelt(value) for name, value in vector.keywords.items()}
        arrays = fill_under(conventions, vector.recipe).arrays
        size += write_tensors(
            folder / vector.file, arrays, {"function": vector.function, **keywords}
        )
    # Last, so that an export that was cut short cannot be judged.
    manifest = Manifest(
        spec_version=spec_version(),
        settings=settings,
        conventions=conventions.as_dict(),
        declined=dict(declined),
        total=len(vectors),
        cases=vectors,
    )
    write_atomically(folder / NAME, msgspec.json.encode(manifest))
    return len(vectors), size


def _vector(number: int, cell: Cell, case: Case) -> Vector:
    # One spelling of the default axes, so that a program can tell them at a glance.
    usual = {"axes": (-1,), "channel_axis": 1}
    case = case.but(**_CONTIGUOUS, **{k: v for k, v in usual.items() if k not in features_of(case)})
    return Vector(f"{number:06}.safetensors", cell.clause, case.function, options(case), case)


def _spelt(value: object) -> str:
    return ",".join(map(str, value)) if isinstance(value, tuple) else str(value).lower()


def _make_empty(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise SetupError(f"{folder} is not empty. Remove it, or export to another folder.")
    except OSError as error:
        raise SetupError(f"{folder} cannot be written: {error.strerror}.") from None
