"""Commands for backends in any language: `export` and `judge`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from normspec.cli import options
from normspec.cli.output import Output
from normspec.text import printable
from normspec_adapters.errors import choose


def export(
    folder: Annotated[Path, Argument(help="A new or empty folder.")],
    ops: options.Ops = None,
    dtypes: options.Dtypes = None,
    clauses: options.Clauses = None,
    without: Annotated[
        list[str] | None,
        Option(metavar="FEATURE", help="Leave out axes, channel_axis, mask, backward or forward."),
    ] = None,
    features: Annotated[
        list[str] | None,
        Option(
            "--with",
            metavar="FEATURE,...",
            help="What a fused program takes, such as residual,gate,out_dtype=int8,float8_e4m3fn.",
        ),
    ] = None,
    always: Annotated[
        list[str] | None,
        Option(metavar="FEATURE,...", help="The same, for what it must be given in every call."),
    ] = None,
    conventions: options.Conventions = None,
    shapes: options.Shapes = None,
    profile: options.Profile = "standard",
    seed: options.Seed = 0,
) -> None:
    """Write cases as safetensors files, for a backend in any language."""
    from normspec.backend.offer import Offer
    from normspec.vectors import export as exporting
    from normspec.vectors.manifest import WITHOUT
    from normspec_adapters import Conventions

    settings = options.settings(profile, seed, ops, dtypes, clauses, shapes)
    lacking = [choose("feature", each.replace("-", "_"), WITHOUT) for each in without or []]
    declared = Conventions().declare(options.parse_conventions(conventions))
    offer = Offer.parse(features or (), always or ())
    number, size = exporting.export(folder, settings, declared, lacking, offer)
    print(f"Wrote {number:,} cases ({size / 1e6:,.1f} MB) to {printable(str(folder))}.")


def judge(
    vectors: Annotated[Path, Argument(help="The folder that `export` wrote.")],
    outputs: Annotated[Path, Argument(help="The folder of the backend's outputs.")],
    name: Annotated[str | None, Option(help="What to call the backend in the report.")] = None,
    conventions: options.Conventions = None,
    expect: options.Expect = None,
    json: options.Json = None,
    strict: options.Strict = False,
    fail_on: options.FailOn = None,
    verbose: options.Verbose = False,
) -> None:
    """Judge the outputs that another program wrote for exported cases."""
    from normspec.results.expected import load_expected
    from normspec.vectors.answers import judge_outputs

    expected = load_expected(expect)
    output = Output(json, strict, fail_on, verbose, inputs=[expect, vectors, outputs])
    declared = options.parse_conventions(conventions)
    report = judge_outputs(vectors, outputs, name or outputs.resolve().name, declared)
    output.publish([expected.apply(report)])
    raise Exit(output.exit_status())
