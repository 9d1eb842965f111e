"""Expected failures: known ones, each with a reason, that should not turn a build red."""

import tomllib
from collections.abc import Sequence
from pathlib import Path

import msgspec

from normspec.files import Stored, read_stored
from normspec.results.records import Cell
from normspec.results.report import Report
from normspec.spec import AREAS, clauses
from normspec_adapters.errors import SetupError, choose
from normspec_adapters.operators import DTYPES, OPS


class Entry(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A clause or an area that is known to fail. An empty list means all."""

    clause: str
    reason: str
    ops: list[str] = []
    dtypes: list[str] = []
    backends: list[str] = []

    def covers(self, cell: Cell) -> bool:
        return (
            self.clause in (cell.clause, cell.clause.partition(".")[0])
            and cell.op in (self.ops or OPS)
            and cell.dtype in (self.dtypes or DTYPES)
        )

    def __str__(self) -> str:
        return f"{' '.join([self.clause, *self.ops, *self.dtypes])} ({self.reason})"


class ExpectedFailures(Stored, kw_only=True, forbid_unknown_fields=True):
    """The content of an expected-failures file."""

    format: str = "normspec-expected-failures"
    format_version: int = 1
    failure: Sequence[Entry] = ()

    def apply(self, report: Report) -> Report:
        """Mark the failures that are expected, and list the entries that no longer fail."""
        names = {report.backend.name.lower(), report.backend.target.lower()}
        entries = [e for e in self.failure if not e.backends or names & set(e.backends)]
        results = []
        for result in report.results:
            reason = next(
                (e.reason for e in entries if result.failed and e.covers(result.cell)), ""
            )
            results.append(msgspec.structs.replace(result, expected=reason))
        stale = [str(entry) for entry in entries if _is_stale(entry, report)]
        return msgspec.structs.replace(report, results=results, stale=stale)


def load_expected(path: str | Path | None) -> ExpectedFailures:
    """Read and check an expected-failures file, if there is one."""
    if path is None:
        return ExpectedFailures()
    noun = "expected-failures file"
    content = read_stored(Path(path), ExpectedFailures, noun, parse=tomllib.loads, limit=2**20)
    try:
        return ExpectedFailures(failure=[_checked(entry) for entry in content.failure])
    except SetupError as error:
        raise SetupError(f"{path}: {error}") from None


def _checked(entry: Entry) -> Entry:
    if not entry.reason.strip():
        raise SetupError(f"The entry for {entry.clause} needs a reason.")
    return Entry(
        choose("clause", entry.clause, [*AREAS, *clauses()]),
        entry.reason,
        [choose("operator", op, OPS) for op in entry.ops],
        [choose("dtype", dtype, DTYPES) for dtype in entry.dtypes],
        [backend.strip().lower() for backend in entry.backends],
    )


def _is_stale(entry: Entry, report: Report) -> bool:
    """Whether all that the entry covers was run, and none of it failed.

    A shard sees only a part. What it lists counts once `merge` finds it in every shard.
    """
    settings = report.settings
    covered = [result for result in report.results if entry.covers(result.cell)]
    whole = (
        report.complete
        and set(entry.ops or OPS) <= set(settings.ops or OPS)
        and set(entry.dtypes or DTYPES) <= set(settings.dtypes or DTYPES)
        and f"{entry.clause}.".startswith(settings.clauses or "")
    )
    return whole and bool(covered or settings.shard) and not any(r.failed for r in covered)
