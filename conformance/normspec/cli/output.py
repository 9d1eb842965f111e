"""Storing and printing reports, and the exit status that follows from them."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from normspec.text import printable
from normspec_adapters.errors import SetupError

if TYPE_CHECKING:
    from normspec.results.report import Report


class Output:
    """Where the reports of one command go."""

    def __init__(
        self,
        json: Path | None,
        strict: bool,
        fail_on: str | None,
        verbose: bool,
        inputs: Iterable[Path | None] = (),
    ) -> None:
        """Refuse now what would lose the report later, or one of the files or folders read."""
        from normspec.files import require_writable
        from normspec.results.faults import rank_named

        self._json, self._strict, self._verbose = json, strict, verbose
        self._fail_on = rank_named(fail_on)
        self._reports: list[Report] = []
        self._lost = False
        if json:
            require_writable(json)
            # An earlier report has been removed by now, so this is some other file.
            taken = json.exists() and json.stat().st_size
            if taken and any(json.resolve().is_relative_to(i.resolve()) for i in inputs if i):
                raise SetupError(f"--json would write over {json}, which is among the inputs.")

    def publish(self, reports: "Sequence[Report]", missing: Sequence[str] = ()) -> None:
        """Store these with the earlier ones, and print them even if that fails.

        `missing` has the targets that have no report so far.
        """
        from msgspec.structs import replace

        from normspec.results.storage import ReportFile, save_file

        printed, failure = len(self._reports), None
        self._reports += [replace(report, fail_on=self._fail_on) for report in reports]
        try:
            if self._json:
                save_file(ReportFile(reports=self._reports, missing=missing), self._json)
        except SetupError as error:
            failure = error
        for number, report in enumerate(self._reports[printed:], printed):
            self._print(report, first=not number)
        self._lost = failure is not None
        if failure:
            complain(failure)

    def exit_status(self, *, each_must_judge: bool = True) -> int:
        statuses = {report.exit_status(strict=self._strict) for report in self._reports}
        if not each_must_judge:
            statuses = statuses - {2} or statuses
        return 1 if 1 in statuses else 2 if self._lost or 2 in statuses else 0

    def _print(self, report: "Report", *, first: bool) -> None:
        from rich.console import Console

        from normspec.results.cards import WIDTH
        from normspec.results.summary import summarise
        from normspec.runner.console import discard_output

        class Unbreakable(Console):
            def on_broken_pipe(self) -> None:
                """A reader such as `head` has left, which changes neither run nor status."""
                discard_output()

        console = Unbreakable()
        console.width = min(console.width, WIDTH) if console.is_terminal else WIDTH
        console.print(*[""] * (not first), summarise(report, verbose=self._verbose), crop=False)


def complain(error: SetupError) -> None:
    """Say what went wrong, where the command goes on."""
    print(f"normspec: {printable(str(error), 2000)}", file=sys.stderr)
