"""Which of a check's pinned cases a run makes."""

from functools import lru_cache
from zlib import crc32

from normspec.cases.case import Case
from normspec.cases.cost import specialisation
from normspec.cases.geometry import is_valid, plainest
from normspec.checks import giant
from normspec.checks.catalogue import CHECKS
from normspec.results.records import Cell, Settings

_QUICK_CASES, _QUICK_ELEMENTS = 4, 2**14


def pinned_cases(cell: Cell, settings: Settings, *, compiles: bool) -> list[Case]:
    """The cases of one check, each with a seed of its own."""
    check, plain = CHECKS[cell.clause], plainest(cell.op, cell.dtype)
    cases = list(dict.fromkeys(check.pinned(plain)))
    if settings.profile == "thorough" or (settings.giant and cell.clause == giant.CLAUSE):
        cases += check.thorough(plain)
    elif compiles:
        # Only here are invalid and empty calls made, and they take next to nothing to compile.
        shared = _compiled(plain)
        cases = [c for c in cases if not (c.size and is_valid(c)) or specialisation(c) in shared]
    if settings.profile == "quick" and cell.clause != giant.CLAUSE:
        cases[1:] = [case for case in cases[1:_QUICK_CASES] if case.size <= _QUICK_ELEMENTS]
    seed = crc32(f"{settings.seed} {cell}".encode()) % 10**6
    return [case.but(seed=seed + 10 * i) for i, case in enumerate(cases)]


@lru_cache(maxsize=4)
def _compiled(plain: Case) -> set[object]:
    """A backend that compiles gets the first case of each check, and any others that share one."""
    checks = (c for c in CHECKS.values() if c.applies(plain))
    return {specialisation(case) for check in checks for case in [*check.pinned(plain)][:1]}
