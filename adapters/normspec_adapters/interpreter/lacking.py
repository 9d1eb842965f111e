"""What the interpreter lacks is no fault of a kernel's."""

from types import SimpleNamespace
from typing import NoReturn

from normspec_adapters.errors import NotApplicable


class _Lacking(NotApplicable, AttributeError):
    """Also an AttributeError, so that code which asks with `hasattr` can do without."""


def lack(_: object, name: str) -> NoReturn:
    """A `__getattr__` for a stand-in."""
    raise _Lacking(f"Triton's interpreter lacks {name}")


class StandIn(SimpleNamespace):
    """A part of something that only a GPU has in full."""

    __getattr__ = lack

    def __getitem__(self, _: object) -> NoReturn:
        lack(self, "compiled kernels")
