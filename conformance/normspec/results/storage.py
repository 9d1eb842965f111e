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


def load_reports(path: str | Path) -> list[Report]:
    """Read the reports in a file that ``--json`` or `save_reports` wrote."""
    reports = read_stored(Path(path), ReportFile, "report").reports
    if not reports:
        raise SetupError(f"{path} holds no reports.")
    return reports


def save_reports(reports: Sequence[Report], path: str | Path) -> None:
    """Write reports to one JSON file, atomically."""
    write_atomically(Path(path), msgspec.json.encode(ReportFile(reports=list(reports))) + b"\n")
