"""Expected failures: known ones, each with a reason, that should not turn a build red."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from normspec.files import Stored, read_stored
from normspec.results.entries import Entry
from normspec.results.faults import Fault, by_cell, faults, rank_named
from normspec.results.records import RANKS, Result
from normspec.results.report import Report
from normspec.spec import AREAS
from normspec_adapters.errors import SetupError
from normspec_adapters.operators import DTYPES, OPS

MOST_BYTES = 2**20
MOST_DOTS = 100
# Closing quotes are optional, so that text which is cut short is still read only once.
_STRING_OR_COMMENT = re.compile(
    r'''"""(?:\\.|[^"\\]|"(?!""))*"{0,5}|"(?:\\.|[^"\\\n])*"?'''
    r"""|'''(?:[^']|'(?!''))*'{0,5}|'[^'\n]*'?|#[^\n]*""",
    re.DOTALL,
)


class ExpectedFailures(Stored, kw_only=True, forbid_unknown_fields=True):
    """The content of an expected-failures file."""

    format: str = "normspec-expected-failures"
    format_version: int = 2
    failure: Sequence[Entry] = ()

    def apply(self, report: Report) -> Report:
        """Mark the faults that are expected, and list the entries whose fault is gone."""
        entries = [entry for entry in self.failure if entry.is_for(report.backend)]
        entries.sort(key=_breadth)
        failures = [replace(f, excused=[], expected="", misfit="") for f in report.failures]
        found = by_cell(faults(replace(report, failures=failures)))
        results = []
        for result in report.results:
            covering = [entry for entry in entries if result.failed and entry.covers(result.cell)]
            reason = _excuse(result, found.get(result.cell, []), covering)
            results.append(replace(result, expected=reason))
        marked = replace(report, results=results, failures=failures)
        return replace(marked, stale=[*map(str, stale_entries(entries, marked))])


def load_expected(path: str | Path | None) -> ExpectedFailures:
    """Read and check an expected-failures file, if there is one."""
    if path is None:
        return ExpectedFailures()
    noun = "expected-failures file"
    content = read_stored(Path(path), ExpectedFailures, noun, parse=parse_toml, limit=MOST_BYTES)
    try:
        return ExpectedFailures(failure=[entry.checked() for entry in content.failure])
    except SetupError as error:
        raise SetupError(f"{path}: {error}") from None


def parse_toml(text: str) -> dict[str, Any]:
    """tomllib's time is quadratic in the parts of a dotted key. This format has no such keys."""
    if _STRING_OR_COMMENT.sub("", text).count(".") > MOST_DOTS:
        raise ValueError(f"it has over the limit of {MOST_DOTS} dots outside strings and comments.")
    return tomllib.loads(text)


def stale_entries(entries: Sequence[Entry], report: Report) -> Iterator[Entry]:
    """Those of which all was run, and whose fault was not seen.

    A shard sees only a part. What it lists counts once `merge` finds it in every shard.
    """
    settings, found = report.settings, faults(report)
    for entry in entries:
        whole = (
            report.complete
            and set(entry.ops or OPS) <= set(settings.ops or OPS)
            and set(entry.dtypes or DTYPES) <= set(settings.dtypes or DTYPES)
            and all(f"{c}.".startswith(settings.clauses or "") for c in entry.clauses or AREAS)
        )
        seen = (r for fault in found if not entry.difference(fault) for r in fault.results)
        if (
            whole
            and not any(entry.covers(result.cell) for result in seen)
            and (settings.shard or any(entry.covers(result.cell) for result in report.results))
        ):
            yield entry


def _breadth(entry: Entry) -> tuple[int, ...]:
    """The narrowest entry chooses its fault first, since a wider one may fit another."""
    unsaid = [entry.cause, entry.condition, entry.symptom].count(None)
    return not entry.names_fault, unsaid, [*reversed(RANKS), None].index(rank_named(entry.rank))


def _excuse(result: Result, found: list[Fault], entries: list[Entry]) -> str:
    """Mark the faults of one result, and return the reasons if every one is excused.

    An entry takes the mildest fault that it fits. Those that name none take one between them.
    """
    left, reasons = sorted(found, key=lambda fault: fault.gravity), []
    for entry in entries:
        if fault := next((f for f in left if not entry.objection(f, result)), None):
            left = [other for other in left if other is not fault]
            reasons.append(entry.reason)
            fault.failure.excused.append(result.cell)
            fault.failure.expected = fault.failure.expected or entry.reason
            if not entry.names_fault:
                break
    for fault in left if entries else ():
        nearest = min(entries, key=lambda entry: bool(entry.difference(fault)))
        why = nearest.objection(fault, result) or "excuses one fault, and this is another"
        fault.failure.misfit = fault.failure.misfit or f"the entry {nearest.reason!r} {why}"
    return "" if left else "; ".join(dict.fromkeys(reasons))
