"""A run: each unit's checks and searches, then an explanation of each operator's failures."""

import time
import warnings
from collections.abc import Callable, Collection, Iterable, Sequence
from importlib.metadata import version
from math import ceil
from threading import Lock
from typing import Protocol

from normspec.cases.case import Case
from normspec.cases.geometry import plainest
from normspec.cases.space import Choices
from normspec.checks import giant
from normspec.diagnosis.blame import Finding
from normspec.diagnosis.faults import unexplained
from normspec.results.grouping import distinct, in_order, in_run_order
from normspec.results.records import Backend, Cell, Coverage, Failure, Settings, Support
from normspec.results.report import Report
from normspec.runner.plan import Unit, cells, units
from normspec.runner.results import findings_of, settle
from normspec.runner.search import Searched
from normspec.runner.tally import Tally
from normspec.runner.worker import Worker
from normspec.spec import clauses, spec_version
from normspec_adapters.operators import DTYPES, OPS

_GIANT_CASES = Lock()
SEARCH_STEPS = 200
"""What a unit's searches count for in the progress of a run, beside one check."""


class Runs(Protocol):
    """A `Worker`, or something that stands in for one."""

    def tally(self, cell: Cell, earlier: Sequence[Case]) -> Tally: ...
    def search(
        self, plain: Case, known: Sequence[Finding], draws: Sequence[Choices], again: bool
    ) -> Searched: ...
    def explain(self, findings: list[Finding]) -> list[Failure]: ...


class Run:
    """The state of one run, which several threads may advance, each with its own worker."""

    def __init__(
        self,
        settings: Settings,
        advance: Callable[[int], object] = lambda _: None,
        earlier: Iterable[tuple[str, Case]] = (),
    ) -> None:
        """`earlier` has the check and the case of failures to try first."""
        self.settings, self._advance, self._earlier = settings, advance, list(earlier)
        self.units = units(settings)
        self.draws: Sequence[Choices] = ()
        """Values for the covering arrays, if workers are not to draw them themselves."""
        self._tallies: dict[Unit, dict[Cell, Tally]] = {unit: {} for unit in self.units}
        self._cases: dict[Cell | Case, int] = {}
        self._coverage: dict[Case, Coverage] = {}
        self._support: dict[Case, Support] = {}
        self._finished: set[Unit] = set()
        self.interrupted = False
        self._failures: dict[str, list[Failure]] = {}
        self._lock, self._started = Lock(), time.monotonic()
        self.share_budget(OPS, DTYPES, 1)

    def share_budget(self, ops: Collection[str], dtypes: Collection[str], workers: int) -> None:
        """Say which operators and dtypes the backend has, and how many units run at once."""
        self._waiting = {unit for unit in self.units if unit.op in ops and unit.dtype in dtypes}
        self._workers = workers

    def run_unit(self, worker: Runs, unit: Unit) -> None:
        """Check and search a unit, and if it is its operator's last, explain what failed."""
        deadline = self._deadline(unit)
        for cell in cells(self.settings, unit):
            earlier = [c for check, c in self._earlier if (check, c.op, c.dtype) == cell]
            # One giant case at a time, since each may take most of the memory.
            with _GIANT_CASES if cell.clause == giant.CLAUSE else Lock():
                self._tallies[unit][cell] = worker.tally(cell, earlier)
            self._cases[cell] = self._tallies[unit][cell].cases
            self._advance(1)
        functions = [plainest(*unit), plainest(*unit).but(dy="random")]
        functions = [plain for plain in functions if self._search(worker, plain, again=False)]
        while functions and time.monotonic() < deadline:
            plain = functions.pop(0)
            functions += [plain] * self._search(worker, plain, again=True)
        self._advance(SEARCH_STEPS)
        with self._lock:
            self._finished.add(unit)
            last = all(each in self._finished for each in self.units if each.op == unit.op)
        if last:
            findings = self._findings(unit.op)
            try:
                self._failures[unit.op] = worker.explain(findings) if findings else []
            except (ArithmeticError, AssertionError, LookupError, TypeError, ValueError) as error:
                # The verdicts stand without a diagnosis, and must not be lost to it.
                warnings.warn(f"The failures could not be diagnosed: {error!r}", stacklevel=1)

    def report(self, backend: Backend) -> Report:
        """What has been found so far."""
        failures: list[Failure] = []
        for op in dict.fromkeys(unit.op for unit in self.units):
            explained = self._failures.get(op)
            failures += map(unexplained, self._findings(op)) if explained is None else explained
        return Report(
            spec_version=spec_version(),
            suite_version=version("normspec"),
            backend=backend,
            settings=self.settings,
            complete=not self.interrupted,
            seconds=round(time.monotonic() - self._started, 2),
            results=in_order(r for unit in self.units for r in settle(dict(self._tallies[unit]))),
            failures=distinct(failures),
            cases=sum(list(self._cases.values())),
            coverage=in_run_order(list(self._coverage.values())),
            support=in_run_order(list(self._support.values())),
            hypothesis_version=version("hypothesis"),
        )

    def _deadline(self, unit: Unit) -> float:
        """When a unit that starts now has had its share of what is left of the budget."""
        with self._lock:
            now, turns = time.monotonic(), ceil(len(self._waiting) / self._workers)
            self._waiting.discard(unit)
        return now + (self._started + self.settings.budget - now) / max(turns, 1)

    def _search(self, worker: Runs, plain: Case, *, again: bool) -> bool:
        """One round of the search of a function. Says whether another could find more."""
        unit = Unit(plain.op, plain.dtype)
        tallies = self._tallies[unit]
        known = [finding for tally in tallies.values() for finding in tally.findings]
        musts = [finding for finding in known if clauses()[finding.clause].level == "MUST"]
        searched = worker.search(plain, musts, self.draws, again)
        for clause, tally in searched.tallies.items():
            cell = Cell(clause, *unit)
            tallies[cell] = tallies.get(cell, Tally()) + tally
        if searched.support:
            self._support[plain] = searched.support
        if searched.coverage:
            self._coverage[plain] = searched.coverage
            # Those of a recording were counted with its pinned cases.
            self._cases[plain] = searched.coverage.calls * bool(searched.tallies)
        return searched.can_go_on

    def _findings(self, op: str) -> list[Finding]:
        units = (unit for unit in self.units if unit.op == op)
        return [finding for unit in units for finding in findings_of(dict(self._tallies[unit]))]


def run_here(worker: Worker, earlier: Iterable[tuple[str, Case]] = ()) -> Report:
    """A whole run, in this process."""
    run = Run(worker.settings, earlier=earlier)
    run.share_budget(worker.ops(), worker.dtypes(), 1)
    for unit in run.units:
        run.run_unit(worker, unit)
    return run.report(worker.describe())
