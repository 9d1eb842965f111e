"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from normspec_adapters.errors import SetupError

if TYPE_CHECKING:
    from normspec.results.records import Settings


def _report_path(path: Path | None) -> Path | None:
    if path and path.suffix.lower() in (".py", ".toml"):
        raise SetupError(
            f"--json would write over {path}. Give the report a name such as report.json."
        )
    return path


Ops = Annotated[list[str] | None, Option("--op", metavar="NAME", help="Only this operator.")]
Dtypes = Annotated[list[str] | None, Option("--dtype", metavar="NAME", help="Only this dtype.")]
Clauses = Annotated[
    list[str] | None, Option("--clause", metavar="PREFIX", help="Only clauses that start so.")
]
Arrays = Annotated[
    str | None,
    Option(
        metavar="LIBRARY[:DEVICE]",
        help="The arrays that the functions take. torch:interpreted runs Triton kernels without a "
        "GPU. [default: numpy]",
    ),
]
Conventions = Annotated[
    list[str] | None,
    Option("--convention", metavar="NAME=VALUE", help="Declare one, such as momentum=old."),
]
Shapes = Annotated[
    list[str] | None, Option("--shape", metavar="D,D,...", help="Also try this shape of x.")
]
Profile = Annotated[str, Option(metavar="quick|standard|thorough", help="How hard to look.")]
Seed = Annotated[int, Option(metavar="N", help="The same seed gives the same cases.")]
Json = Annotated[
    Path | None,
    Option("--json", metavar="FILE", help="Write the report here.", callback=_report_path),
]
Strict = Annotated[bool, Option("--strict", help="Count a SHOULD that is not met as a failure.")]
FailOn = Annotated[
    str | None,
    Option(
        metavar="crash|wrong|fragile|imprecise",
        help="Only failures of this rank or worse set the exit status. [default: any]",
    ),
]
Verbose = Annotated[
    bool, Option("--verbose", "-v", help="Show each area by operator, and every fault in full.")
]
Expect = Annotated[Path | None, Option(metavar="FILE", help="A TOML file of expected failures.")]


def parse_conventions(pairs: list[str] | None) -> dict[str, str]:
    """``NAME=VALUE`` pairs, checked."""
    from normspec_adapters.conventions import Conventions

    declared = {name: value for name, _, value in (pair.partition("=") for pair in pairs or [])}
    Conventions().declare(declared)
    return declared


def parse_shape(text: str) -> tuple[int, ...]:
    """``D,D,...``, also as Python prints it or with x for the commas."""
    sizes = text.lower().strip("()[] ").replace("x", " ").replace(",", " ").split()
    if not sizes or not all(size.isdecimal() and len(size) < 20 for size in sizes):
        raise SetupError(f"A shape is whole numbers and commas, such as 8,4096, not {text!r}.")
    return tuple(map(int, sizes))


def settings(
    profile: str,
    seed: int,
    ops: list[str] | None,
    dtypes: list[str] | None,
    clauses: list[str] | None,
    shapes: list[str] | None,
    shard: str | None = None,
    budget: str | None = None,
    giant: bool = False,
) -> "Settings":
    """The options that say what to run, checked."""
    from normspec.runner.plan import make_settings

    return make_settings(
        profile=profile,
        seed=seed,
        ops=ops or (),
        dtypes=dtypes or (),
        clauses=clauses or (),
        shapes=map(parse_shape, shapes or ()),
        shard=None if shard is None else _parse_shard(shard),
        budget=0 if budget is None else budget,
        giant=giant,
    )


def _parse_shard(text: str) -> tuple[int, int]:
    try:
        number, of = map(int, text.split("/"))
    except ValueError:
        raise SetupError(f"--shard takes I/N, such as 1/4, not {text!r}.") from None
    return number, of
