"""Reading and writing reports."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from normspec.files import Stored, read_stored, write_atomically
from normspec.results.report import Report
from normspec_adapters.errors import SetupError


class ReportFile(Stored, kw_only=True):
    """One report for each target of a run."""

    format: str = "normspec-report"
    format_version: int = 1
    reports: list[Report]
    missing: Sequence[str] = ()
    """The run's other targets, which could not be loaded or were never reached."""


def load_reports(path: str | Path) -> list[Report]:
    """Read the reports in a file that ``--json`` or `save_reports` wrote."""
    return load_file(Path(path)).reports


def save_reports(reports: Sequence[Report], path: str | Path) -> None:
    """Write reports to one JSON file, atomically."""
    save_file(ReportFile(reports=list(reports)), Path(path))


def load_file(path: Path) -> ReportFile:
    content = read_stored(path, ReportFile, "report")
    if not content.reports:
        raise SetupError(f"{path} holds no reports.")
    return content


def save_file(content: ReportFile, path: Path) -> None:
    try:
        write_atomically(path, msgspec.json.encode(content) + b"\n")
    except UnicodeEncodeError as error:
        raise SetupError(f"{path} cannot be written: {error.object!r} is not UTF-8.") from None
