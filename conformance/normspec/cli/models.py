"""`normspec audit` and `normspec compare`."""

import sys
from collections.abc import Mapping
from operator import attrgetter
from typing import Annotated, Any

from typer import Argument, Exit, Option, echo

from normspec_adapters.errors import SetupError

_TARGET = "FILE.py:NAME or MODULE:NAME. FILE.py alone means FILE.py:model."
_INPUTS = "The variable beside it that has its inputs: an array, a tuple, or a dict of keywords."


def audit(
    target: Annotated[str, Argument(metavar="MODEL", help=_TARGET)],
    inputs: Annotated[str, Option(metavar="NAME", help=_INPUTS)] = "inputs",
) -> None:
    """Find every norm layer of a model, and judge it on the model's own activations.

    Exit status: 0 if all pass, 1 if one is at fault, 2 if there is none or one was not judged.
    """
    from normspec import models

    model, home = _Files().model(target)
    args, keywords = _inputs(home, inputs, target)
    result = models.audit(model, *args, **keywords)
    echo(str(result))
    raise Exit(0 if result else 1 if result.faults else 2)


def compare(
    source: Annotated[str, Argument(metavar="SOURCE", help=_TARGET)],
    port: Annotated[str, Argument(metavar="PORT", help="The same, for the port.")],
    inputs: Annotated[str, Option(metavar="NAME", help=_INPUTS)] = "inputs",
    port_inputs: Annotated[
        str | None,
        Option(metavar="NAME", help="That beside the port, if it takes other inputs."),
    ] = None,
) -> None:
    """Say how the norm layers of two models differ, and what would mend the port.

    Exit status: 0 if they agree, 1 if they differ or a layer is at fault, 2 if there is no layer
    or one was not judged.
    """
    from normspec import models

    files = _Files()
    (ours, home), (theirs, port_home) = files.model(source), files.model(port)
    args, keywords = _inputs(home, inputs, source)
    own = _inputs(port_home, port_inputs, port) if port_inputs else (None, None)
    result = models.compare(
        ours, theirs, *args, port_inputs=own[0], port_keywords=own[1], **keywords
    )
    echo(str(result))
    raise Exit(0 if result else 1 if result.differences or result.unpaired or result.faults else 2)


class _Files:
    """Imports each file once, since a second import would draw other random weights."""

    def __init__(self) -> None:
        self._modules: dict[str, Any] = {}

    def model(self, target: str) -> tuple[Any, Any]:
        """The model, and the module that has it."""
        from normspec_adapters.targets import import_target, is_path

        home, _, name = (target, "", "model") if is_path(target) else target.rpartition(":")
        if not home:
            raise SetupError(f"{target!r} names no model. Write {_TARGET}")
        if home not in self._modules and is_path(home):
            self._modules[home] = import_target(home)
        elif home not in self._modules:
            self._modules[home] = sys.modules[import_target(f"{home}:__name__")]
        return _variable(self._modules[home], name, home), self._modules[home]


def _inputs(module: Any, name: str, target: str) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The arguments by position, and the keywords: those of a dict, or of `NAME_keywords`."""
    value = _variable(module, name, target.rpartition(":")[0] or target)
    keywords = getattr(module, f"{name}_keywords", {})
    if not isinstance(keywords, Mapping):
        raise SetupError(f"`{name}_keywords` must be a dict.")
    args, keywords = (
        ((), {**value, **keywords}) if isinstance(value, Mapping) else (value, keywords)
    )
    if not all(isinstance(key, str) for key in keywords):
        raise SetupError(f"A dict of inputs has keywords. To pass it whole: {name} = (the_dict,)")
    return args if isinstance(args, tuple) else (args,), dict(keywords)


def _variable(module: Any, name: str, home: str) -> Any:
    try:
        return attrgetter(name)(module)
    except AttributeError:
        raise SetupError(
            f"{home} has no `{name}`. Define it there, or give another name."
        ) from None
