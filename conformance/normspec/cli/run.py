"""`normspec run`."""

from typing import Annotated

from typer import Argument, Exit, Option

from normspec.cli import options
from normspec.cli.output import Output, complain
from normspec.cli.watching import interruptible, progress
from normspec_adapters.errors import SetupError


@interruptible
def run(
    targets: Annotated[
        list[str] | None,
        Argument(
            metavar="[TARGET]...",
            help="A built-in name such as torch, an entry point, MODULE:ADAPTER, FILE.py or "
            "FILE.py:LAYER. [default: every installed backend]",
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
    giant: Annotated[
        bool, Option("--giant", help="Also try x of more than 2³¹ and 2³² elements.")
    ] = False,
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
    fail_on: options.FailOn = None,
    verbose: options.Verbose = False,
) -> None:
    """Judge backends against the spec.

    Exit status: 0 if no MUST failed, 1 if one did, 2 if the run could not be made or did not
    judge what was asked.
    """
    from normspec.runner.processes import prepare_context
    from normspec_adapters.targets import installed_targets, library_of

    names = list(dict.fromkeys(targets or installed_targets()))
    declared = options.parse_conventions(conventions)
    context = prepare_context([library_of(name, arrays) for name in names])

    from normspec.results.expected import load_expected
    from normspec.runner.isolated import Target
    from normspec.runner.parallel import run_in_workers
    from normspec.runner.remembered import Remembered

    settings = options.settings(profile, seed, ops, dtypes, clauses, shapes, shard, budget, giant)
    expected = load_expected(expect)
    output = Output(json, strict, fail_on, verbose, inputs=[expect])
    missing = list(names)
    for name in names:
        remembered = Remembered(name, settings)
        try:
            with progress(name, settings) as shown:
                report = run_in_workers(
                    context,
                    Target(name, arrays, declared),
                    settings,
                    jobs=jobs,
                    timeout=timeout,
                    progress=shown,
                    earlier=remembered,
                )
        except SetupError as error:
            complain(error)
            continue
        missing.remove(name)
        output.publish([expected.apply(report)], missing)
        remembered.update(report)
        if not report.complete:
            raise Exit(130)
    # Among all that is installed, some may well lack the chosen operator.
    some_may_lack = not targets and (settings.filtered or settings.shapes)
    raise Exit(2 if missing else output.exit_status(each_must_judge=not some_may_lack))
