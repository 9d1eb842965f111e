"""The suite as pytest tests."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, cast

import pytest
from msgspec.structs import replace

from normspec.results.cards import describe
from normspec.results.entries import Entry
from normspec.results.expected import ExpectedFailures, load_expected, stale_entries
from normspec.results.extent import missing_gradients
from normspec.results.faults import by_cell, rank_named, reaches, worst_first
from normspec.results.gaps import gaps
from normspec.results.merge import joined
from normspec.results.records import Cell, Rank, Settings
from normspec.results.report import Report
from normspec.results.summary import plain_text
from normspec.runner.plan import Unit, cells, make_settings, units
from normspec.runner.run import run_here
from normspec.runner.worker import Worker
from normspec.text import printable

Subject = Cell | Entry | None
"""What one test is about. None stands for whether enough was judged."""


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
    fail_on: str | None = None,
) -> Callable[..., None]:
    """Make a pytest test, with a case for each clause, operator and dtype.

    Assign it to a name that starts with ``test_``. The arguments are those of `check`; with
    `strict`, a SHOULD that is not met fails instead of being an xfail. A failure milder than
    `fail_on` is an xfail. What the backend does not support is skipped.
    """
    settings = make_settings(
        profile=profile, seed=seed, ops=ops, dtypes=dtypes, clauses=clauses, shapes=shapes
    )
    worker = Worker(target, settings, arrays, conventions)
    expected, mildest = load_expected(expect), rank_named(fail_on)
    cases: dict[str, Subject] = {
        "-".join(cell): cell
        for unit in units(settings)
        if unit.op in worker.ops()
        if unit.dtype in worker.dtypes() or not worker.is_layer
        for cell in cells(settings, unit)
    }
    cases |= {
        "-".join(["still-fails", str(n), *entry.clauses[:1]]): entry
        for n, entry in enumerate(expected.failure, 1)
    }
    cases["something-is-judged"] = None

    @cache
    def tests(session: pytest.Session, function: object) -> _Tests:
        items = (item for item in session.items if isinstance(item, pytest.Function))
        selected = [item for item in items if item.function is function]
        return _Tests(worker, settings, expected, strict, mildest, selected)

    @pytest.mark.parametrize("case", cases.values(), ids=cases.keys())
    def test(case: Subject, request: pytest.FixtureRequest) -> None:
        __tracebackhide__ = True
        tests(request.session, request.node.function).run(case, request.node)

    return staticmethod(test)  # so that it works inside a test class too


class _Tests:
    """The selected tests of one backend. Those of a unit share one run."""

    def __init__(
        self,
        worker: Worker,
        settings: Settings,
        expected: ExpectedFailures,
        strict: bool,
        fail_on: Rank | None,
        selected: list[pytest.Function],
    ) -> None:
        def option(name: str, otherwise: Any) -> Any:
            given = selected[0].config.getoption(f"normspec_{name}", None)
            return otherwise if given is None else given

        self._worker, self._expected = worker, expected
        self._settings = replace(
            settings,
            profile=option("profile", settings.profile),
            seed=make_settings(seed=option("seed", settings.seed)).seed,
        )
        self._strict, self._fail_on = strict or option("strict", False), option("fail_on", fail_on)
        subjects = [_subject(item) for item in selected]
        self._cells = dict.fromkeys(each for each in subjects if isinstance(each, Cell))
        # A test that is marked may not run, or may fail unseen, so it can answer for no other.
        marks = ("skip", "skipif", "xfail")
        self._sure = [_subject(it) for it in selected if not any(map(it.get_closest_marker, marks))]
        self._run = cache(self._make_run)
        self._seen: dict[tuple[Cell, str], None] = {}
        """Each result that should fail a test, and its faults as text."""
        self._notes: dict[str, None] = {}
        self._hints: dict[str, None] = {}
        self._told: set[str] = set()

    def run(self, subject: Subject, item: pytest.Item) -> None:
        """One test. It also fails for what has been seen and has no test of its own."""
        __tracebackhide__ = True
        covered = self._units_of(subject) if isinstance(subject, Entry) else []
        problems = self._stale(subject, covered) if isinstance(subject, Entry) and covered else []
        report = self._report(Unit(*subject[1:])) if isinstance(subject, Cell) else None
        if self._sure and subject == (None if None in self._sure else self._sure[-1]):
            problems += map(printable, self._gaps())
        mine = [
            text
            for cell, text in self._seen
            if cell == subject or (cell not in self._cells and subject == self._stand_in(cell))
        ]
        seen, notes = self._news(text for _, text in self._seen), self._news(self._notes)
        vars(item)["normspec"] = {"seen": seen, "shown": mine, "notes": notes}  # for the plugin
        for hint in self._news(self._hints):
            warnings.warn(hint, stacklevel=1)
        if mine or problems:
            pytest.fail("\n".join(dict.fromkeys([*mine, *problems])), pytrace=False)
        if report is not None and isinstance(subject, Cell):
            _pass_or_excuse(subject, report)
        if isinstance(subject, Entry) and not covered:
            pytest.skip("none of it is run")

    def _stand_in(self, cell: Cell) -> Subject | tuple[()]:
        """The test that answers for a cell which was left out: one that runs its unit, if any."""
        near = (each for each in self._sure if isinstance(each, Cell) and each[1:] == cell[1:])
        return next(near, self._sure[-1] if self._sure else ())

    def _news(self, texts: Iterable[str]) -> list[str]:
        fresh = [text for text in dict.fromkeys(texts) if text not in self._told]
        self._told.update(fresh)
        return fresh

    def _units_of(self, entry: Entry) -> list[Unit]:
        present = (unit for unit in units(self._settings) if unit.op in self._worker.ops())
        return [unit for unit in present if any(map(entry.covers, cells(self._settings, unit)))]

    def _stale(self, entry: Entry, covered: list[Unit]) -> list[str]:
        """An expected failure that has been mended must leave the file."""
        narrowed = replace(entry, ops=[unit.op for unit in covered])

        def is_stale(report: Report) -> bool:
            return entry.is_for(report.backend) and any(stale_entries([narrowed], report))

        parts = [self._report(unit, whole=True) for unit in covered]
        stale = is_stale(joined(parts, self._settings))
        stale = stale and (not entry.names_fault or is_stale(self._run(self._settings)))
        return [f"Stale expected failure: {printable(str(entry))}"] * stale

    def _gaps(self) -> list[str]:
        """Otherwise a backend that declines everything would be all skips, and look green."""
        settings, has = self._settings, self._worker.ops()
        every = [cell for unit in units(settings) for cell in cells(settings, unit)]
        chosen = [cell for cell in every if cell in self._cells] or every
        if len(chosen) < sum(cell.op in has for cell in every):
            clauses, ops, dtypes = (tuple(sorted(set(each))) for each in zip(*chosen, strict=True))
            named = tuple(op for op in settings.ops if op in ops or op not in has)
            # A shape may be meant for the very tests that were left out.
            searched = {cell.op for cell in chosen if cell.clause == "size.any"}
            shapes = settings.shapes if searched >= has & {cell.op for cell in every} else ()
            settings = replace(settings, clauses=clauses, ops=named, dtypes=dtypes, shapes=shapes)
        run = dict.fromkeys(Unit(*c[1:]) for c in every if c in chosen or c.op not in has)
        parts: list[Report] = []
        # Under xdist this worker may have run none of them, so stop once there are enough.
        for dtype in sorted({unit.dtype for unit in run}, key=lambda d: (d != "float32", d)):
            parts += [self._report(unit) for unit in run if unit.dtype == dtype]
            report = joined(parts, settings)
            judged = {result.op for result in report.results if result.cases}
            if not gaps(report) and judged >= has & {unit.op for unit in run}:
                break
        return gaps(report)

    def _report(self, unit: Unit, *, whole: bool = False) -> Report:
        """The run of a unit's selected clauses, or of all if none is selected."""
        every = cells(self._settings, unit)
        chosen = [cell for cell in every if cell in self._cells and not whole] or every
        settings = replace(self._settings, ops=(unit.op,), dtypes=(unit.dtype,))
        if chosen != every:
            settings = replace(settings, clauses=tuple(sorted(cell.clause for cell in chosen)))
        report = self._run(settings)
        if any(failure.misfit for failure in report.failures):
            report = self._with_excuses_of_a_whole_run(report)
        found = by_cell(worst_first(report))
        for result in report.blocking(strict=self._strict):
            standing = (fault for fault in found[result.cell] if result in fault.unexpected)
            text = "".join(plain_text(describe(fault, report.backend)) for fault in standing)
            self._seen[result.cell, text] = None
        name = report.backend.name
        self._notes |= {printable(f"{name}: {it}"): None for it in missing_gradients(report)}
        if self._worker.is_layer:  # What it was taken for is part of the verdict.
            self._notes[report.backend.note] = None
        self._hints |= {printable(f"{name}: {hint}"): None for hint in report.backend.hints}
        return report

    def _with_excuses_of_a_whole_run(self, report: Report) -> Report:
        """Entries name faults as a whole run diagnoses them, which one unit alone may not."""
        whole = self._run(self._settings)
        ours, theirs = by_cell(worst_first(report)), by_cell(worst_first(whole))
        excused = {result.cell: result for result in whole.results if result.expected}
        results = [
            replace(result, expected=same.expected)
            if (same := excused.get(result.cell))
            and result.failed
            and reaches(same.rank, result.rank)
            and {f.symptom for f in ours[same.cell]} <= {f.symptom for f in theirs[same.cell]}
            else result
            for result in report.results
        ]
        return replace(report, results=results)

    def _make_run(self, settings: Settings) -> Report:
        self._worker.settings = settings
        return replace(self._expected.apply(run_here(self._worker)), fail_on=self._fail_on)


def _subject(item: pytest.Function) -> Subject:
    return cast("Subject", item.callspec.params["case"])


def _pass_or_excuse(cell: Cell, report: Report) -> None:
    """End the test of a result that does not fail it."""
    __tracebackhide__ = True
    result = next(result for result in report.results if result.cell == cell)
    if result.expected:
        pytest.xfail(printable(result.expected))
    if result.failed:
        message = by_cell(worst_first(report))[cell][0].failure.message
        why = "a SHOULD is not met" if result.level == "SHOULD" else f"milder than {report.fail_on}"
        pytest.xfail(printable(f"{why}: {message}"))
    if result.status != "pass":
        pytest.skip(f"{result.status}: {result.note}")
