"""Storing and printing reports, and the exit status that follows from them."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from normspec.results.report import Report


def prepare(json: Path | None) -> None:
    """Refuse now a path that would lose the report later."""
    from normspec.files import require_writable

    if json:
        require_writable(json)


def publish(reports: "list[Report]", json: Path | None) -> None:
    """Store the reports so far, and print the latest."""
    from rich.console import Console

    from normspec.results.storage import save_reports
    from normspec.runner.console import discard_output

    if json:
        save_reports(reports, json)

    class Unbreakable(Console):
        def on_broken_pipe(self) -> None:
            """A reader such as `head` has left, which changes neither the run nor its status."""
            discard_output()

    console = Unbreakable()
    if not console.is_terminal:
        console.width = max(console.width, 100)
    console.print(*[""] * (len(reports) > 1), reports[-1], crop=False)


def exit_status(reports: "list[Report]", strict: bool) -> int:
    return max(report.exit_status(strict=strict) for report in reports)
