"""The command line. Commands import what they need when they run, so that it starts quickly."""

import io
import sys
from typing import TYPE_CHECKING

from normspec.cli.watching import stop_on_signals
from normspec.text import printable

if TYPE_CHECKING:
    from typer import Typer


def main() -> None:
    """Run the command line. A run that cannot be made ends with one line and status 2."""
    if sys.argv[1:2] == ["run"]:
        stop_on_signals()  # Before the imports, so that a Ctrl-C among them leaves a report too.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # not every encoding has ε
    try:
        _dispatch()
    except KeyboardInterrupt:
        sys.exit(130)


def _dispatch() -> None:
    from normspec_adapters.errors import SetupError

    try:
        _app()(prog_name="normspec")
    except SetupError as error:
        print(f"normspec: {printable(str(error), 2000)}", file=sys.stderr)
        sys.exit(2)


def _app() -> "Typer":
    from typer import Typer

    from normspec.cli import backend, identify, models, publishing, run, vectors
    from normspec.cli.command import Command, checking_paths

    app = Typer(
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
        models.audit,
        models.compare,
        vectors.export,
        vectors.judge,
        publishing.table,
        publishing.badge,
        publishing.diff,
        publishing.merge,
        publishing.expect,
    ):
        app.command(cls=Command)(checking_paths(command))
    return app
