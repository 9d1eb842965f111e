"""The commands that read reports. Each imports what it needs itself, so that all start quickly."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from normspec.cli import options

if TYPE_CHECKING:
    from normspec.results.report import Report
    from normspec.results.storage import ReportFile

Reports = Annotated[list[Path], Argument(metavar="REPORT", help="Files that --json wrote.")]
Output = Annotated[Path | None, Option(metavar="FILE", help="Write here, not to standard output.")]


def table(
    reports: Reports,
    format: Annotated[
        str | None,
        Option(
            metavar="markdown|rst|html|csv",
            help="By default what the file's name suggests, or else markdown.",
        ),
    ] = None,
    kind: Annotated[
        str, Option(metavar="overview|summary|clauses|conventions|accuracy", help="Which table.")
    ] = "overview",
    op: options.Ops = None,
    dtype: options.Dtypes = None,
    output: Output = None,
    update: Annotated[
        Path | None, Option(metavar="FILE", help="Refresh the marked tables in this document.")
    ] = None,
    check: Annotated[
        bool, Option("--check", help="With --update: write nothing, and exit with 1 if stale.")
    ] = False,
) -> None:
    """Turn reports into a table."""
    from normspec.render.tables.kinds import KINDS
    from normspec.render.tables.markers import refresh
    from normspec.render.tables.render import FORMATS, SUFFIXES
    from normspec.render.tables.runs import Choice, Run
    from normspec.text import printable
    from normspec_adapters.errors import SetupError, choose

    if check and not update:
        raise SetupError("--check needs --update FILE, the document to check.")
    if update and output:
        raise SetupError("Give --output for a new file or --update for a marked one, not both.")
    suffix = (update or output or Path()).suffix.lower()
    format = choose("format", format or SUFFIXES.get(suffix, "markdown"), FORMATS)
    kind = choose("kind", kind, KINDS)
    choice = Choice.named(op or (), dtype or ())
    runs = [Run.of(report).only(choice) for report in _load(reports, output)]

    def text(marked: str = "") -> str:
        return FORMATS[format](KINDS[choose("kind", marked or kind, KINDS)](runs))

    if not update:
        _emit(text(), output)
    elif not refresh(update, format, text, write=not check):
        typer.echo(printable(f"{update} is up to date."))
    elif check:
        typer.echo(printable(f"{update} is stale. Run this again without --check to refresh it."))
        raise typer.Exit(1)
    else:
        typer.echo(printable(f"Refreshed {update}."))


def badge(
    report: Annotated[Path, Argument(help="A file that --json wrote.")],
    backend: Annotated[
        str | None, Option(metavar="NAME", help="Which one, if the file has several.")
    ] = None,
    output: Output = None,
) -> None:
    """Draw one backend's verdict as an SVG badge."""
    from normspec.render.tables.badge import as_svg
    from normspec.text import printable
    from normspec_adapters.errors import SetupError

    found = _load([report], output)
    chosen = [each for each in found if backend in (None, each.backend.name)]
    if len(chosen) != 1:
        names = printable(", ".join(each.backend.name for each in found))
        raise SetupError(f"A badge is for one backend, and {report} has: {names}. Use --backend.")
    _emit(as_svg(chosen[0]), output)


def diff(
    old: Annotated[Path, Argument(help="The earlier report.")],
    new: Annotated[Path, Argument(help="The later report.")],
) -> None:
    """List what regressed and what was mended. Exits with 1 on a regression."""
    from normspec.render.diff import compare, describe, exit_status
    from normspec_adapters.errors import SetupError

    before, after = _load_files([old, new])
    comparisons = compare(before.reports, after.reports)
    _emit("".join(f"{line}\n" for each in comparisons for line in describe(each)))
    status = exit_status(comparisons)
    if after.missing and status != 1:
        lost = ", ".join(after.missing)
        raise SetupError(f"A regression cannot be ruled out: {new} has no report of {lost}.")
    if status == 2:
        raise SetupError(
            f"A regression cannot be ruled out: {new} is incomplete or shares no result with {old}."
        )
    raise typer.Exit(status)


def merge(
    reports: Reports,
    json: Annotated[Path, Option(metavar="FILE", help="Where to write the joined report.")],
    strict: options.Strict = False,
    fail_on: options.FailOn = None,
    verbose: options.Verbose = False,
) -> None:
    """Join the reports of --shard I/N runs, and exit as the whole run would."""
    from normspec.cli import output
    from normspec.results.merge import merge_reports
    from normspec_adapters.errors import SetupError

    files = _load_files(reports, json)
    shown = output.Output(json, strict, fail_on, verbose)
    missing = list(dict.fromkeys(target for file in files for target in file.missing))
    shown.publish(merge_reports(report for file in files for report in file.reports), missing)
    if missing:
        raise SetupError(f"The shards have no report of {', '.join(missing)}.")
    raise typer.Exit(shown.exit_status())


def expect(
    reports: Reports,
    output: Annotated[
        Path | None,
        Option(metavar="FILE", help="Add to this file, keeping all that it has, or make it."),
    ] = None,
    strict: Annotated[bool, Option("--strict", help="Also for SHOULDs that are not met.")] = False,
) -> None:
    """Write expected failures that excuse the faults in reports, and no others."""
    from normspec.files import read_text
    from normspec.render.expecting import appended, new_entries
    from normspec.results.expected import ExpectedFailures, load_expected
    from normspec.text import printable
    from normspec_adapters.errors import SetupError

    found = _load(reports, output)
    if cut := [report.backend.name for report in found if not report.complete]:
        raise SetupError(f"The run of {cut[0]} was cut short, so its faults are not all known.")
    text = read_text(output) if output and output.is_file() else ""
    known = load_expected(output) if text else ExpectedFailures()
    added = new_entries(found, known.failure, strict=strict)
    if added or not text:
        _emit(appended(text, added), output)
    if output:
        number = f"{len(added)} {'entry' if len(added) == 1 else 'entries'}"
        typer.echo(printable(f"Added {number} to {output}."))
    for report in (report for report in found if not report.settings.shard):
        for entry in known.apply(report).stale:
            typer.echo(f"Stale, and fails a run until you remove it: {printable(entry)}")


def _load(paths: list[Path], output: Path | None = None) -> list["Report"]:
    return [report for file in _load_files(paths, output) for report in file.reports]


def _load_files(paths: list[Path], output: Path | None = None) -> list["ReportFile"]:
    from normspec.results.storage import load_file
    from normspec_adapters.errors import SetupError

    files = [load_file(path) for path in paths]
    if output and output.exists() and any(map(output.samefile, paths)):
        raise SetupError(f"{output} is one of the reports, and would be overwritten.")
    return files


def _emit(text: str, output: Path | None = None) -> None:
    from normspec.files import write_atomically

    # As bytes, so that a redirected table is UTF-8 whatever the terminal's encoding.
    if output:
        write_atomically(output, text.encode())
    else:
        typer.echo(text.encode(), nl=False)
