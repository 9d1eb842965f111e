"""The suite as pytest tests."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import pytest

from normspec.results.expected import Entry, ExpectedFailures, load_expected
from normspec.results.records import Cell
from normspec.results.report import Report
from normspec.results.summary import describe, plain_text
from normspec.runner.plan import Unit, cells, make_settings, units
from normspec.runner.run import run_here
from normspec.runner.worker import Worker
from normspec.text import printable

_JUDGED = "something-is-judged"


def suite(
    target: Any,
    *,
    ops: Iterable[str] = (),
    dtypes: Iterable[str] = (),
    clauses: Iterable[str] = (),
    arrays: str | None = None,
    conventions: Mapping[str, str] | None = None,
    shapes: Iterable[Sequence[int]] = (),
    profile: str = "standard",
    seed: int = 0,
    expect: str | Path | None = None,
    strict: bool = False,
) -> Callable[..., None]:
    """Make a pytest test, with a case for each clause, operator and dtype.

    Assign it to a name that starts with ``test_``. The arguments are those of `check`; with
    `strict`, a SHOULD that is not met fails instead of being an xfail. What the backend does not
    support is skipped.
    """
    settings = make_settings(
        profile=profile, seed=seed, ops=ops, dtypes=dtypes, clauses=clauses, shapes=shapes
    )
    worker = Worker(target, settings, arrays, conventions)
    tests = _Tests(worker, load_expected(expect), strict)
    cases: dict[str, Cell | Entry | None] = {
        "-".join(cell): cell for unit in tests.units for cell in cells(settings, unit)
    }
    cases |= {
        f"still-fails-{n}-{entry.clause}": entry
        for n, entry in enumerate(tests.expected.failure, 1)
    }
    cases[_JUDGED] = None

    @pytest.mark.parametrize("case", cases.values(), ids=cases.keys())
    def test(case: Cell | Entry | None, request: pytest.FixtureRequest) -> None:
        __tracebackhide__ = True
        if isinstance(case, Cell):
            tests.clause(case, request)
        elif isinstance(case, Entry):
            tests.still_fails(case, request.config)
        else:
            tests.something_is_judged(request.config)

    return staticmethod(test)  # so that it works inside a test class too


class _Tests:
    """The tests of one backend. Those of a unit share one run, which gives the CLI's verdicts."""

    def __init__(self, worker: Worker, expected: ExpectedFailures, strict: bool) -> None:
        self.worker, self.expected, self.strict = worker, expected, strict
        self.settings = worker.settings
        self.units = [u for u in units(self.settings) if u.op in worker.session.adapter.ops]
        self.report, self.selected = cache(self._report), cache(self._selected)

    def clause(self, cell: Cell, request: pytest.FixtureRequest) -> None:
        __tracebackhide__ = True
        unit = Unit(cell.op, cell.dtype)
        selected = self.selected(request.session, request.node.function)[unit]
        report = self.report(request.config, unit, selected)
        result = next(result for result in report.results if result.cell == cell)
        # What these cases showed of clauses that -k left out has no test of its own to fail.
        strays = [each for each in report.blocking() if each.clause not in selected]
        if strays and cell.clause == selected[0] and result not in report.blocking():
            result, cell = strays[0], strays[0].cell
        if result.status == "pass":
            return
        if not result.failed:
            pytest.skip(f"{result.status}: {result.note}")
        failure = next(failure for failure in report.failures if cell in failure.cells)
        if result.expected:
            pytest.xfail(printable(result.expected))
        if result.level == "SHOULD" and not (self.strict or _option(request.config, "strict")):
            pytest.xfail(f"a SHOULD is not met: {failure.message}")
        pytest.fail(plain_text(describe(failure, report)), pytrace=False)

    def still_fails(self, entry: Entry, config: pytest.Config) -> None:
        """An expected failure that has been mended must leave the file."""
        __tracebackhide__ = True
        covered = [u for u in self.units if entry.covers(Cell(entry.clause, *u))]
        reports = [self.report(config, unit, self._all(unit)) for unit in covered]
        if not reports:
            pytest.skip("none of it is run")
        results = [result for report in reports for result in report.results]
        present = tuple(dict.fromkeys(unit.op for unit in self.units))
        whole = msgspec.structs.replace(reports[0], results=results, settings=self.settings)
        narrowed = msgspec.structs.replace(
            entry, ops=[op for op in entry.ops or present if op in present]
        )
        if ExpectedFailures(failure=[narrowed]).apply(whole).stale:
            pytest.fail(f"Stale expected failure: {printable(str(entry))}", pytrace=False)

    def something_is_judged(self, config: pytest.Config) -> None:
        """Otherwise a backend that declines everything would be all skips, and look green."""
        __tracebackhide__ = True
        runs = ((unit, (clause,)) for unit in self.units for clause in self._all(unit))
        if all(self.report(config, *run).exit_status() == 2 for run in runs):
            pytest.fail("The backend declined every case.", pytrace=False)

    def _all(self, unit: Unit) -> tuple[str, ...]:
        return tuple(cell.clause for cell in cells(self.settings, unit))

    def _selected(self, session: pytest.Session, test: object) -> dict[Unit, tuple[str, ...]]:
        """The clauses of each unit that ``-k`` has left."""
        selected: dict[Unit, tuple[str, ...]] = {}
        for item in session.items:
            if isinstance(item, pytest.Function) and item.function is test:
                cell = item.callspec.params["case"]
                if isinstance(cell, Cell):
                    unit = Unit(cell.op, cell.dtype)
                    selected[unit] = (*selected.get(unit, ()), cell.clause)
        return selected

    def _report(self, config: pytest.Config, unit: Unit, clauses: tuple[str, ...]) -> Report:
        seed = _option(config, "seed")
        self.worker.settings = make_settings(
            profile=_option(config, "profile") or self.settings.profile,
            seed=self.settings.seed if seed is None else seed,
            ops=[unit.op],
            dtypes=[unit.dtype],
            clauses=clauses,
            shapes=self.settings.shapes,
        )
        return self.expected.apply(run_here(self.worker))


def _option(config: pytest.Config, name: str) -> Any:
    return config.getoption(f"normspec_{name}", None)
