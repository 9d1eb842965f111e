"""The command line. Commands import what they need when they run, so that it starts quickly."""

import io
import sys

import typer

from normspec.cli import backend, identify, publishing, run, vectors
from normspec.text import printable
from normspec_adapters.errors import SetupError

app = typer.Typer(
    help="Is this normalisation layer right?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    run.run,
    backend.init,
    backend.show,
    backend.replay,
    identify.identify,
    vectors.export,
    vectors.judge,
    publishing.table,
    publishing.badge,
    publishing.diff,
    publishing.merge,
):
    app.command()(command)


def main() -> None:
    """Run the command line. A run that cannot be made ends with one line and status 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # not every encoding has ε
    try:
        app(prog_name="normspec")
    except SetupError as error:
        print(f"normspec: {printable(str(error), 2000)}", file=sys.stderr)
        sys.exit(2)
