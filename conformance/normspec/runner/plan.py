"""What a run consists of."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import product
from math import prod
from typing import NamedTuple, get_args

from normspec.checks.catalogue import CHECKS
from normspec.results.records import Cell, Profile, Settings
from normspec.spec import clause_prefix, clauses
from normspec_adapters.errors import SetupError, choose
from normspec_adapters.operators import DTYPES, OPS

MOST_ELEMENTS = 2**27
MOST_AXES = 8


class Unit(NamedTuple):
    """One operator and dtype. Failures are charged within a unit, so units run independently."""

    op: str
    dtype: str


def make_settings(
    *,
    profile: str = "standard",
    seed: int = 0,
    ops: Iterable[str] = (),
    dtypes: Iterable[str] = (),
    clauses: Iterable[str] = (),
    shapes: Iterable[Sequence[int]] = (),
    shard: tuple[int, int] | None = None,
    budget: str | float = 0,
    giant: bool = False,
) -> Settings:
    """Validate what a user asked for."""
    settings = Settings(
        profile=choose("profile", profile, get_args(Profile)),  # type: ignore[arg-type]
        seed=seed,
        ops=_each_once(choose("operator", op.replace("-", "_"), OPS) for op in _listed(ops)),
        dtypes=_each_once(choose("dtype", dtype, DTYPES) for dtype in _listed(dtypes)),
        clauses=_each_once(map(clause_prefix, _listed(clauses))),
        shapes=tuple(dict.fromkeys(map(_shape, shapes))),
        shard=shard,
        budget=_seconds(budget),
        giant=giant,
    )
    if not 0 <= seed < 2**63:
        raise SetupError(f"The seed must lie between 0 and 2**63, not {seed}.")
    available = len(_all_units(settings))
    if not available:
        raise SetupError("None of the chosen clauses concerns the chosen operators.")
    if shard and not 1 <= shard[0] <= shard[1] <= available:
        raise SetupError(
            f"A shard is I/N, where 1 ≤ I ≤ N ≤ {available}: the pairs of operator and dtype."
        )
    return settings


def units(settings: Settings) -> list[Unit]:
    """The units of this run, or of its shard."""
    number, of = settings.shard or (1, 1)
    return _all_units(settings)[number - 1 :: of]


def cells(settings: Settings, unit: Unit) -> list[Cell]:
    """The unit's cells, in the spec's order."""
    return [
        Cell(clause, *unit)
        for clause in _concerning(unit.op)
        if clause.startswith(settings.clauses or "")
    ]


@cache
def _concerning(op: str) -> list[str]:
    return [clause for clause in clauses() if CHECKS[clause].concerns(op)]


def _all_units(settings: Settings) -> list[Unit]:
    ops = [op for op in OPS if op in (settings.ops or OPS)]
    dtypes = [dtype for dtype in DTYPES if dtype in (settings.dtypes or DTYPES)]
    return [unit for unit in map(Unit._make, product(ops, dtypes)) if cells(settings, unit)]


def _listed(names: Iterable[str]) -> Iterable[str]:
    return [names] if isinstance(names, str) else names


def _each_once(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(names)))


def _seconds(budget: str | float) -> float:
    """A number of seconds, or a time such as 90s, 10m or 1.5h."""
    spelt = re.fullmatch(r"(\d{1,9}\.?\d*|\.\d+) ?(s|m|min|h|)", str(budget).strip().lower())
    if not spelt:
        raise SetupError(f"A budget is a time such as 90s, 10m or 2h, not {budget!r}.")
    return float(spelt[1]) * {"m": 60, "h": 3600}.get(spelt[2][:1], 1)


def _shape(sizes: Sequence[int]) -> tuple[int, ...]:
    whole = isinstance(sizes, Sequence) and all(isinstance(size, int) for size in sizes)
    if not whole or not 1 <= len(sizes) <= MOST_AXES or min(sizes) < 1:
        raise SetupError(f"A shape has 1 to {MOST_AXES} positive sizes, unlike {sizes}.")
    if prod(sizes) > MOST_ELEMENTS:
        raise SetupError(
            f"The shape {tuple(sizes)} has over the limit of {MOST_ELEMENTS} elements."
        )
    return tuple(sizes)
