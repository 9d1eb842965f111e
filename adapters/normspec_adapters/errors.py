"""The ways in which a case, or a whole run, does not take place."""

from collections.abc import Iterable
from difflib import get_close_matches


class Unsupported(Exception):
    """Raise this from a backend's function to decline one case. It never counts as a pass."""


class NotApplicable(Exception):
    """The case cannot be built in this array library, or on this device."""


class SetupError(ValueError):
    """The run cannot be made. The message is complete, and says what to change."""


class Miswritten(SetupError):
    """A function's result cannot be read, which shows only once it has been called."""


def choose(kind: str, name: object, choices: Iterable[str]) -> str:
    """Return the choice that `name` spells, in any letter case, or list the valid ones."""
    valid = {choice.lower(): choice for choice in choices}
    name = str(getattr(name, "__name__", name))  # np.float32 names a dtype as well as a string does
    if (spelt := name.strip().lower()) in valid:
        return valid[spelt]
    close = get_close_matches(spelt, valid, n=1)
    hint = f" Did you mean `{valid[close[0]]}`?" if close else ""
    raise SetupError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(valid.values())}.")
