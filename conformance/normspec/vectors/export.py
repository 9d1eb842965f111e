"""Writing cases as files."""

from collections import Counter
from collections.abc import Collection
from pathlib import Path

import msgspec

from normspec.backend.session import fill_under
from normspec.backend.support import features_of
from normspec.cases.case import Case
from normspec.cases.cost import Meter, cost
from normspec.cases.geometry import plainest
from normspec.cases.plan import EFFORTS, endless, plans, seed_of
from normspec.cases.space import EVERYTHING
from normspec.checks.catalogue import CHECKS
from normspec.files import write_atomically
from normspec.results.records import Cell, Coverage, Settings
from normspec.runner.pinned import pinned_cases
from normspec.runner.plan import cells, units
from normspec.runner.worker import drawn
from normspec.spec import spec_version
from normspec.vectors.manifest import BY_FILE, NAME, Manifest, Vector, write_inputs
from normspec_adapters import Conventions, SetupError

# Every element of a file is written and judged, so files get fewer and smaller cases than a run.
_EFFORTS = {
    "quick": EFFORTS["quick"]._replace(largest=2**17),
    "standard": EFFORTS["standard"]._replace(paths=420, largest=2**19),
    "thorough": EFFORTS["standard"]._replace(paths=3000),
}


def exportable(cell: Cell) -> bool:
    """Whether one file of inputs and one of outputs can test the clause."""
    return CHECKS[cell.clause].procedure in BY_FILE and not cell.clause.startswith("memory")


def export(
    folder: Path, settings: Settings, conventions: Conventions, without: Collection[str]
) -> tuple[int, int]:
    """Write the cases and their manifest. Returns how many there are, and their bytes."""
    vectors: list[Vector] = []
    declined: Counter[str] = Counter()
    coverage: list[Coverage] = []
    for unit in units(settings):
        for cell in filter(exportable, cells(settings, unit)):
            cases = pinned_cases(cell, settings, compiles=False)
            for dy in ("none", "random") if cell.clause == "size.any" else ():
                if _direction(plain := plainest(*unit).but(dy=dy)) not in without:
                    coverage.append(_search(plain, settings, without, cases))
            for case in cases:
                if {_direction(case), *features_of(case)}.intersection(without) or (
                    cell.clause.startswith("fused")
                ):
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
        size += write_inputs(
            folder / vector.file, arrays, {"function": vector.function, **keywords}
        )
    # Last, so that an export that was cut short cannot be judged.
    manifest = Manifest(
        spec_version=spec_version(),
        settings=settings,
        conventions=conventions.as_dict(),
        declined=dict(declined),
        coverage=coverage,
        total=len(vectors),
        cases=vectors,
    )
    write_atomically(folder / NAME, msgspec.json.encode(manifest))
    return len(vectors), size


def _direction(case: Case) -> str:
    return "backward" if case.backward else "forward"


def _search(
    plain: Case, settings: Settings, without: Collection[str], cases: list[Case]
) -> Coverage:
    """Add the cases of a function's covering arrays to `cases`, and say what they cover."""
    has = EVERYTHING.difference(without, ("strides", "state"))
    seed = seed_of(settings.seed, plain)
    meter, draws, found = Meter(compiles=False), endless(drawn(settings.seed), seed), list[Case]()
    arrays = plans(plain, has, _EFFORTS[settings.profile], settings.shapes, seed=seed)
    for plan in arrays:
        for row, choices in plan.rows(meter, draws):
            case = plan.space.case(row, choices).but(seed=seed + len(found))
            found.append(case)
            meter.spent += cost(case.size, case.size, 0)
            plan.cover(row, plan.space.row(case))
    cases += found
    largest = max(case.size for case in found)
    return Coverage(
        plain.function, plain.dtype, len(found), largest, [], *arrays[0].covering.shares()
    )


def _vector(number: int, cell: Cell, case: Case) -> Vector:
    # One spelling of the default axes, so that a program can tell them at a glance.
    usual = {"axes": (-1,), "channel_axis": 1}
    case = case.but(**{k: v for k, v in usual.items() if k not in features_of(case)})
    return Vector(f"{number:06}.safetensors", cell.clause, case.function, case.options, case)


def _spelt(value: object) -> str:
    return ",".join(map(str, value)) if isinstance(value, tuple) else str(value).lower()


def _make_empty(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise SetupError(f"{folder} is not empty. Remove it, or export to another folder.")
    except OSError as error:
        raise SetupError(f"{folder} cannot be written: {error.strerror}.") from None
