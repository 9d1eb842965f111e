"""Frameworks are extras: saying so when one is missing."""

from importlib.util import find_spec

from normspec_adapters.errors import SetupError


def require(*modules: str, extra: str) -> None:
    """Raise a one-line error unless all of `modules` are installed."""
    for module in modules:
        if find_spec(module) is None:
            raise SetupError(
                f'{module} is not installed: run pip install ".[{extra}]" in normspec\'s folder.'
            )
