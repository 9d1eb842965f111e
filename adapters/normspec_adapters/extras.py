"""Frameworks are extras: saying so when one is missing."""

from importlib.util import find_spec

from normspec_adapters.errors import SetupError


def require(*modules: str, extra: str) -> None:
    """Raise a one-line error unless all of `modules` are installed."""
    for module in modules:
        if find_spec(module) is None:
            advice = f'run pip install ".[{extra}]" in normspec\'s folder'
            other = ', or ".[cupy-cuda13]" for CUDA 13' if extra == "cupy" else ""
            raise SetupError(f"{module} is not installed: {advice}{other}.")
