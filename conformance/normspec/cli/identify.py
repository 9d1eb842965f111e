"""`normspec identify`."""

import sys
from operator import attrgetter
from types import ModuleType
from typing import Annotated, Any

from typer import Argument, Exit, Option, echo

from normspec.cli.options import parse_shape
from normspec_adapters.errors import SetupError


def identify(
    target: Annotated[
        str,
        Argument(metavar="TARGET", help="FILE.py:NAME, MODULE:NAME, or a FILE.py with one layer."),
    ],
    shape: Annotated[
        str | None,
        Option(metavar="D,D,...", help="A shape of x. [default: from the layer's parameters]"),
    ] = None,
    arrays: Annotated[
        str | None,
        Option(metavar="LIBRARY[:DEVICE]", help="The arrays it takes. [default: its framework's]"),
    ] = None,
    dtype: Annotated[
        str | None, Option(metavar="NAME", help="The dtype of x. [default: its parameters']")
    ] = None,
) -> None:
    """Work out from its outputs which normalisation a layer computes.

    Exit status: 0 if an operator fits, 1 if none does or the layer fails on large x, 2 if the
    layer could not be called.
    """
    from normspec import layers

    sizes = None if shape is None else parse_shape(shape)
    identity = layers.identify(_load(target), shape=sizes, arrays=arrays, dtype=dtype)
    echo(str(identity))
    raise Exit(0 if identity else 1)


def _load(target: str) -> Any:
    from normspec_adapters.targets import import_target

    if target.lower().endswith(".py"):
        return _only_layer(import_target(target), target)
    source, _, name = target.rpartition(":")
    if not source:
        raise SetupError(f"{target!r} names no layer. Write FILE.py, FILE.py:NAME or MODULE:NAME.")
    first, _, rest = name.partition(".")
    found = import_target(f"{source}:{first}")
    try:
        return attrgetter(rest)(found) if rest else found
    except AttributeError as error:
        raise SetupError(f"There is no {target}: {error}") from None


def _only_layer(module: ModuleType, target: str) -> Any:
    """The one function or callable object that the file makes public."""

    def imported(name: str, value: Any) -> bool:
        home = sys.modules.get(getattr(value, "__module__", ""))
        return home is not module and getattr(home, name, None) is value

    own = {
        name: value
        for name, value in vars(module).items()
        if callable(value)
        and not (isinstance(value, type) or name.startswith("_") or imported(name, value))
    }
    if len(own) == 1:
        return own.popitem()[1]
    if not own:
        raise SetupError(f"{target} has no layer. Add one, such as: layer = MyNorm(64)")
    raise SetupError(f"Which layer? Write {target}:NAME, with one of: {', '.join(own)}.")
