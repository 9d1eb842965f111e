"""A run: every unit's checks, then an explanation of each operator's failures."""

import time
import warnings
from collections.abc import Callable, Collection, Sequence
from importlib.metadata import version
from threading import Lock
from typing import Protocol

from normspec.cases.case import Case
from normspec.clauses.scope import DRAWN, reach_of
from normspec.clauses.spec import spec_version
from normspec.diagnosis.blame import Finding
from normspec.diagnosis.explain import unexplained
from normspec.reports.grouping import distinct, in_order
from normspec.reports.report import Backend, Cell, Failure, Report, Result, Settings
from normspec.running.plan import Unit, cells, units
from normspec.running.results import settle
from normspec.running.tally import Tally
from normspec.running.worker import Worker
from normspec_adapters.operators import OPS

_GIANT_CASES = Lock()


class Runs(Protocol):
    """A `Worker`, or something that stands in for one."""

    def tally(self, cell: Cell, drawn: Sequence[Case]) -> Tally: ...
    def explain(self, findings: list[Finding]) -> list[Failure]: ...


def drawn_structures(settings: Settings, op: str) -> tuple[Case, ...]:
    """The structures that Hypothesis draws for one operator of a run."""
    from normspec.cases.strategies import draw_structures

    return draw_structures(op, DRAWN[reach_of(settings.profile, compiles=False)], settings.seed)


class Run:
    """The state of one run, which several threads may advance, each with its own worker."""

    def __init__(self, settings: Settings, advance: Callable[[], object] = lambda: None) -> None:
        self.settings, self._advance = settings, advance
        self.units = units(settings)
        self.drawn: dict[str, Sequence[Case]] = {}
        self._tallies: dict[Unit, dict[Cell, Tally]] = {unit: {} for unit in self.units}
        self._finished: set[Unit] = set()
        self.interrupted = False
        self._failures: dict[str, list[Failure]] = {}
        self._lock, self._started = Lock(), time.monotonic()

    def draw(self, ops: Collection[str] = OPS) -> None:
        """Draw the structures that the checks share, for the operators that there may be."""
        self.drawn = {op: drawn_structures(self.settings, op) for op, _ in self.units if op in ops}

    def run_unit(self, worker: Runs, unit: Unit) -> None:
        """Run a unit's checks, and if it is its operator's last, explain what failed."""
        for cell in cells(self.settings, unit):
            giant = cell.clause == "size.index-range" and self.settings.profile == "thorough"
            # One giant case at a time, since each may take most of the memory.
            with _GIANT_CASES if giant else Lock():
                self._tallies[unit][cell] = worker.tally(cell, self.drawn.get(unit.op, ()))
            self._advance()
        with self._lock:
            self._finished.add(unit)
            last = all(each in self._finished for each in self.units if each.op == unit.op)
        if last:
            findings = self._findings(unit.op)
            try:
                self._failures[unit.op] = worker.explain(findings) if findings else []
            except (ArithmeticError, LookupError, ValueError) as error:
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
            results=in_order([result for unit in self.units for result, _ in self._settled(unit)]),
            failures=distinct(failures),
        )

    def _settled(self, unit: Unit) -> list[tuple[Result, Finding | None]]:
        return settle(dict(self._tallies[unit]))

    def _findings(self, op: str) -> list[Finding]:
        settled = (pair for unit in self.units if unit.op == op for pair in self._settled(unit))
        return [finding for _, finding in settled if finding]


def run_here(worker: Worker) -> Report:
    """A whole run, in this process."""
    run = Run(worker.settings)
    run.draw(worker.session.adapter.ops)
    for unit in run.units:
        run.run_unit(worker, unit)
    return run.report(worker.describe())
