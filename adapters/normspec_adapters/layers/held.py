"""What the glue makes of a layer."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

Arrays = dict[str, Any]

MODES = {"training": True, "train": True, "is_training": True} | dict.fromkeys(
    ("use_running_average", "inference", "deterministic"), False
)
"""What layers call their mode, and the value of each name in training."""


class Held(NamedTuple):
    """A layer that can be called with other arrays, and that no call changes."""

    call: Callable[[Any, Arrays, bool], tuple[Any, Arrays]]
    """Takes x, some arrays and whether to train. Returns y, and every array after the call."""
    arrays: Arrays
    """Its own parameters and state, by name."""
    module: Any
    """Where its settings can be read."""
    library: str
    """``LIBRARY[:DEVICE]``."""
    dtype: str | None = None
    """That of x, if it states one."""
    training: bool = True
    """Its mode, if it has one of its own."""


Hold = Callable[[Any, tuple[int, ...] | None, str | None, str], Held]
"""Takes a layer, a shape of x to build it for, a dtype to cast it to, and a device or ""."""


def mode_keywords(function: Callable[..., Any], training: bool) -> dict[str, bool]:
    """The keywords that put a call in a mode."""
    names = inspect.signature(function).parameters
    return {name: value == training for name, value in MODES.items() if name in names}
