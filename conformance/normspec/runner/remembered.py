"""Failures that runs with a budget remember, and try first the next time."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from normspec.cases.case import Case
from normspec.results.records import Cell, Settings
from normspec.results.replay import encode
from normspec.results.report import Report
from normspec.runner.rerun import read_case
from normspec_adapters import SetupError

FOLDER = Path(".normspec")


class Remembered:
    """One backend's failures, in an example database in the working folder."""

    def __init__(self, name: str, settings: Settings) -> None:
        self._key, self._database = name.encode(errors="replace"), None
        if settings.budget:
            from hypothesis.database import DirectoryBasedExampleDatabase

            self._database = DirectoryBasedExampleDatabase(FOLDER)

    def __iter__(self) -> Iterator[tuple[str, Case]]:
        """The check and the case of each."""
        for word in sorted(self._database.fetch(self._key)) if self._database else ():
            with suppress(SetupError):  # It is only a cache.
                check, case = read_case(word.decode(errors="replace"))
                yield check.clause, case

    def update(self, report: Report) -> None:
        """Remember the report's failures, and forget those that it ran and no longer finds."""
        if self._database is None:
            return
        ran = {result.cell for result in report.results if result.cases and report.complete}
        for check, case in list(self):
            if Cell(check, case.op, case.dtype) in ran:
                self._database.delete(self._key, encode(check, case).encode())
        for failure in report.failures:
            self._database.save(self._key, encode(failure.check, failure.case).encode())
