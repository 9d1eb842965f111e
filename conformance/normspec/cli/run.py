"""`normspec run`."""

import signal
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from normspec.cli import options
from normspec_adapters.errors import SetupError

if TYPE_CHECKING:
    from normspec.results.report import Report


def run(
    targets: Annotated[
        list[str] | None,
        Argument(
            metavar="[TARGET]...",
            help="A built-in name such as torch, an entry point, MODULE:ADAPTER or FILE.py. "
            "[default: every installed backend]",
        ),
    ] = None,
    ops: options.Ops = None,
    dtypes: options.Dtypes = None,
    clauses: options.Clauses = None,
    arrays: options.Arrays = None,
    conventions: options.Conventions = None,
    shapes: options.Shapes = None,
    profile: options.Profile = "standard",
    seed: options.Seed = 0,
    budget: Annotated[
        str | None, Option(metavar="TIME", help="Go on searching for this long, such as 10m.")
    ] = None,
    jobs: Annotated[
        int | None, Option(min=1, metavar="N", help="Worker processes. [default: one a core]")
    ] = None,
    shard: Annotated[str | None, Option(metavar="I/N", help="Run the I-th of N parts.")] = None,
    timeout: Annotated[
        float, Option(min=0.1, metavar="SECONDS", help="When a small call counts as hung.")
    ] = 20,
    expect: options.Expect = None,
    json: options.Json = None,
    strict: options.Strict = False,
) -> None:
    """Judge backends against the spec.

    Exit status: 0 if no MUST failed, 1 if one did, 2 if the run could not be made or judged
    nothing.
    """
    from normspec.runner.processes import prepare_context
    from normspec_adapters.targets import installed_targets, library_of

    names = list(dict.fromkeys(targets or installed_targets()))
    declared = options.parse_conventions(conventions)
    context = prepare_context([library_of(name, arrays) for name in names])

    from rich.console import Console
    from rich.progress import Progress

    from normspec.files import require_writable
    from normspec.results.expected import load_expected
    from normspec.runner.isolated import Target
    from normspec.runner.parallel import run_in_workers
    from normspec.runner.plan import cells, units
    from normspec.runner.remembered import Remembered
    from normspec.runner.run import SEARCH_STEPS
    from normspec.text import printable

    settings = options.settings(profile, seed, ops, dtypes, clauses, shapes, shard, budget)
    expected = load_expected(expect)
    if json:
        require_writable(json)
    # A cancelled CI job keeps its partial report too.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, _interrupt_once)
    errors, reports, unmade = Console(stderr=True, markup=False, highlight=False), [], False
    total = sum(len(cells(settings, unit)) + SEARCH_STEPS for unit in units(settings))
    for name in names:
        remembered = Remembered(name, settings)
        try:
            with Progress(console=errors, transient=True, disable=not errors.is_terminal) as bar:
                task = bar.add_task(printable(name).replace("[", r"\["), total=total)
                report = run_in_workers(
                    context,
                    Target(name, arrays, declared),
                    settings,
                    jobs=jobs,
                    timeout=timeout,
                    advance=partial(bar.advance, task),
                    earlier=remembered,
                )
        except SetupError as error:
            errors.print(f"normspec: {printable(str(error), 2000)}", soft_wrap=True, emoji=False)
            unmade = True
            continue
        reports.append(expected.apply(report))
        publish(reports, json)
        remembered.update(report)
        if not report.complete:
            raise Exit(130)
    if not targets:
        # Among all that is installed, some may well lack the chosen operator.
        reports = [report for report in reports if report.exit_status() != 2] or reports
    raise Exit(2 if unmade else exit_status(reports, strict))


def _interrupt_once(*_: object) -> None:
    """A second Ctrl-C must not cost the report that the first is about to write."""
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_IGN)
    raise KeyboardInterrupt


def publish(reports: "list[Report]", json: Path | None) -> None:
    """Store the reports so far, and print the latest."""
    from rich.console import Console

    from normspec.results.storage import save_reports
    from normspec.runner.processes import discard_output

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
