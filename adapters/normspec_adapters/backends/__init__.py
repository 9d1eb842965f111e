"""The built-in targets. Each module has a function that builds its `Adapter` for some arrays."""

from importlib import import_module
from typing import NamedTuple

from normspec_adapters.adapter import Adapter
from normspec_adapters.extras import require


class Builtin(NamedTuple):
    """Where a built-in target comes from, and what it needs."""

    builder: str
    """``module:function`` in this package. It is given the target's name and `arrays`."""
    arrays: str
    needs: tuple[str, ...]
    extra: str
    default: bool = True
    """Whether a run with no target includes it, when it is installed."""

    def load(self, name: str) -> Adapter:
        """Import the framework and build the adapter."""
        require(*self.needs, extra=self.extra)
        module, _, function = self.builder.partition(":")
        builder = getattr(import_module(f"{__name__}.{module}"), function)
        adapter: Adapter = builder(name, self.arrays)
        return adapter


BUILTINS = {
    "numpy": Builtin("reference:adapter", "numpy", ("numpy",), "numpy"),
    "torch": Builtin("pytorch:adapter", "torch", ("torch",), "torch"),
    "torch:cuda": Builtin("pytorch:adapter", "torch:cuda", ("torch",), "torch", default=False),
}
