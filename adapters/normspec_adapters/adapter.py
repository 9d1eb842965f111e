"""The description of one backend."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from normspec_adapters.autodiff import differentiate
from normspec_adapters.conventions import Conventions
from normspec_adapters.errors import SetupError, choose
from normspec_adapters.kernels import Kernel, read_kernel, require_forward
from normspec_adapters.limits import Limits
from normspec_adapters.names import hint, meant_by
from normspec_adapters.operators import DTYPES, OPS, SIGNATURES

if TYPE_CHECKING:
    from normspec_adapters.arrays import Library

Function = Callable[..., Any]


@dataclass(frozen=True, kw_only=True)
class Adapter:
    """A backend's functions, and what they cannot say about themselves.

    Parameters
    ----------
    name
        What reports and tables call the backend.
    functions
        Any of the ten public functions: a list of functions so named, or a dict by name.
    arrays
        ``LIBRARY[:DEVICE]``, the arrays that the functions take and return.
    versions
        Package versions to record, beside the array library's.
    dtypes
        The dtypes that the backend supports.
    conventions
        Those that differ from the reference's, such as ``{"momentum": "old"}``.
    parameters
        False if there is no weight or bias. The functions then always get None.
    running
        False if BatchNorm has no running statistics. It then always gets None.
    limits
        The ranks, axes, parameters and widths that it takes, if not all.
    compiles
        Whether each new shape is costly, so that few should be tried. By default, only for JAX.
    jit
        Whether to run the functions and their gradients under the array library's compiler.
    defaults
        For each operator, a function that applies the framework's layer with its default
        settings to a float32 x of shape (1, 1, 2), so that its default ε can be observed.
    note
        A sentence for tables to print beside the name.
    ignored
        The names of functions beside these that seem meant to be tested. Loading a target fills it.
    """

    name: str
    functions: Sequence[Function] | Mapping[str, Function]
    arrays: str = "numpy"
    versions: Mapping[str, str] = field(default_factory=dict)
    dtypes: Sequence[str] = DTYPES
    conventions: Mapping[str, str] = field(default_factory=dict)
    parameters: bool = True
    running: bool = True
    limits: Limits = field(default_factory=Limits)
    compiles: bool | None = None
    jit: bool = False
    defaults: Mapping[str, Function] = field(default_factory=dict)
    note: str = ""
    ignored: Sequence[str] = ()

    def __post_init__(self) -> None:
        dtypes = [self.dtypes] if isinstance(self.dtypes, str) else self.dtypes
        functions: Any = [self.functions] if callable(self.functions) else self.functions
        if not isinstance(functions, Iterable):
            raise SetupError(f"functions must be a list or a dict of functions, not {functions!r}.")
        if not isinstance(self.limits, Limits):
            raise SetupError(f"limits must be such as Limits(ranks=[4]), not {self.limits!r}.")
        tidied = {
            "functions": functions if isinstance(functions, Mapping) else list(functions),
            "arrays": getattr(self.arrays, "__name__", self.arrays),
            "dtypes": tuple(choose("dtype", dtype, DTYPES) for dtype in dtypes),
            "conventions": Conventions().declare(self.conventions).as_dict(),
        }
        for name, value in tidied.items():
            object.__setattr__(self, name, value)
        if not self.given:
            raise SetupError(f"{self.name} has no functions. Give any of: {', '.join(SIGNATURES)}.")

    @property
    def ops(self) -> set[str]:
        """The operators of which the backend has a forward or a backward."""
        return {name.removesuffix("_backward") for name in self.given}

    @property
    def hints(self) -> list[str]:
        """A sentence about each of the `ignored` functions, and each keyword that is not ours."""
        ignored = [hint(name, derived=meant_by(name) in self.kernels) for name in self.ignored]
        return [*ignored, *(each for kernel in self.given.values() for each in kernel.hints)]

    @cached_property
    def declared(self) -> Conventions:
        """The conventions that the backend is judged by."""
        return Conventions().declare(self.conventions)

    @cached_property
    def library(self) -> "Library":
        """The array library, imported on first use."""
        from normspec_adapters.arrays import load_library

        return load_library(self.arrays)

    @cached_property
    def kernels(self) -> dict[str, Kernel]:
        """The functions given, and by autodiff the backward of each that has none."""
        kernels = dict(self.given)
        for op in OPS:
            # A forward that can only fill a buffer, or only quantise, has no gradient.
            has_gradient = op in kernels and not kernels[op].required & {"out", "y_scale"}
            if self.library.differentiates and has_gradient:
                derived = differentiate(kernels[op], self.library, self.declared.writable)
                kernels.setdefault(derived.name, derived)
        if self.jit:
            return {
                name: kernel._replace(function=self.library.jit(kernel.function))
                for name, kernel in kernels.items()
            }
        return kernels

    @cached_property
    def given(self) -> dict[str, Kernel]:
        functions = self.functions
        if not isinstance(functions, Mapping):
            functions = {getattr(each, "__name__", repr(each)): each for each in functions}
        named = {_public_name(name): each for name, each in functions.items()}
        kernels = {name: read_kernel(name, function) for name, function in named.items()}
        for kernel in kernels.values():
            require_forward(kernel, kernels.get(kernel.op))
        return kernels


def _public_name(name: str) -> str:
    spelt = str(name).strip().lower()
    if spelt not in SIGNATURES and (meant := meant_by(spelt)):
        choices = f"Choose from: {', '.join(SIGNATURES)}."
        raise SetupError(f"Unknown function {name!r}. Did you mean `{meant}`? {choices}")
    return choose("function", name, SIGNATURES)
