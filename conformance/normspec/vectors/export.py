"""Writing cases as files."""

from collections import Counter
from collections.abc import Collection
from pathlib import Path

import msgspec

from normspec.backend.offer import Described, Offer
from normspec.backend.session import fill_under
from normspec.backend.state import judging
from normspec.backend.support import features_of
from normspec.cases.case import Case
from normspec.cases.cost import EAGER, Meter
from normspec.cases.geometry import plainest
from normspec.cases.plan import EFFORTS, endless, plans, seed_of
from normspec.checks import procedures
from normspec.checks.catalogue import CHECKS
from normspec.files import write_atomically
from normspec.results.records import Cell, Coverage, Settings
from normspec.runner.pinned import pinned_cases
from normspec.runner.plan import cells, units
from normspec.runner.worker import drawn
from normspec.spec import spec_version
from normspec.vectors.manifest import BY_FILE, NAME, Manifest, Vector, write_inputs
from normspec_adapters import Conventions, SetupError
from normspec_adapters.operators import SIGNATURES

# Every element of a file is written and judged, so files get fewer and smaller cases than a run.
_EFFORTS = {
    "quick": EFFORTS["quick"]._replace(paths=80, largest=2**17),
    "standard": EFFORTS["standard"]._replace(paths=270, largest=2**19),
    "thorough": EFFORTS["standard"]._replace(paths=1800),
}
_IN_MEMORY = ("memory", "fused.buffer", "fused.strides")
_PLAIN = Offer()


def exportable(cell: Cell) -> bool:
    """Whether one file of inputs and one of outputs can test the clause."""
    return CHECKS[cell.clause].procedure in BY_FILE and not cell.clause.startswith(_IN_MEMORY)


@judging()
def export(
    folder: Path,
    settings: Settings,
    conventions: Conventions,
    without: Collection[str],
    offer: Offer = _PLAIN,
) -> tuple[int, int]:
    """Write the cases and their manifest. Returns how many there are, and their bytes."""
    offer, conventions = _reconciled(offer, conventions)
    program = Described(offer, {name: offer.function(name) for name in SIGNATURES})
    vectors: list[Vector] = []
    declined: Counter[str] = Counter()
    coverage: list[Coverage] = []
    for unit in units(settings):
        for cell in filter(exportable, cells(settings, unit)):
            cases = _pinned(cell, settings, offer, program)
            for dy in ("none", "random") if cell.clause == "size.any" else ():
                plain = plainest(*unit).but(dy=dy)
                if _direction(plain) not in without and (base := program.base(plain)):
                    found, covered = _search(program, base, settings, without)
                    cases += found
                    coverage.append(covered)
            for case in cases:
                if not case or {_direction(case), *features_of(case)}.intersection(without):
                    declined[" ".join(cell)] += 1
                else:
                    vectors.append(_vector(len(vectors), cell, case))
    if not vectors:
        if any(cell.startswith("fused") for cell in declined):
            raise SetupError("The chosen clauses need features. Name the program's with --with.")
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
        format_version=2 if offer.features else 1,
        spec_version=spec_version(),
        settings=settings,
        conventions=conventions.as_dict(),
        offer=offer,
        declined=dict(declined),
        coverage=coverage,
        total=len(vectors),
        cases=vectors,
    )
    write_atomically(folder / NAME, msgspec.json.encode(manifest))
    return len(vectors), size


def _reconciled(offer: Offer, conventions: Conventions) -> tuple[Offer, Conventions]:
    """Check the offer. A weight for each head is a feature and a convention, named either way."""
    if "out" in offer.features:
        raise SetupError(
            "Files cannot show what is done to a buffer. Leave `out` out, and write y."
        )
    offer.require_sense()
    if "heads" in offer.features or conventions.parameter_shape == "broadcast":
        offer = Offer(offer.features | {"heads": ()}, offer.always)
        conventions = conventions.declare({"parameter_shape": "broadcast"})
    return offer, conventions


def _pinned(cell: Cell, settings: Settings, offer: Offer, program: Described) -> list[Case | None]:
    """A check's cases as the program takes them, with None for each that it does not."""
    fused = cell.clause.startswith("fused")
    if fused and settings.profile == "quick":  # Its first few may all be of other features.
        settings = msgspec.structs.replace(settings, profile="standard")
    cases = pinned_cases(cell, settings, compiles=False)
    suited = [program.suit(case) if offer.features or not fused else None for case in cases]
    exact = CHECKS[cell.clause].procedure is procedures.exactly_bias  # Later stages round the bias.
    return [case for case in suited if not (exact and case and case.staged)]


def _direction(case: Case) -> str:
    return "backward" if case.backward else "forward"


def _search(
    program: Described, plain: Case, settings: Settings, without: Collection[str]
) -> tuple[list[Case], Coverage]:
    """The cases of a function's covering arrays, and what they cover."""
    has = program.has(plain).difference(without, ("strides", "state"))
    seed = seed_of(settings.seed, plain)
    meter, draws, found = Meter(), endless(drawn(settings.seed), seed), list[Case]()
    arrays = plans(plain, has, _EFFORTS[settings.profile], settings.shapes, seed=seed)
    for plan in arrays:
        for factor, at in program.declined:
            plan.covering.exclude({factor: at})
        for row, choices in plan.rows(meter, draws):
            planned = plan.space.case(row, choices).but(seed=seed + len(found))
            meter.spent += EAGER.of(planned.size, planned.size, 0)
            if case := program.suit(planned):
                found.append(case)
            plan.cover(row, plan.space.row(case) if case else {})
    largest = max((case.size for case in found), default=0)
    return found, Coverage(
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
