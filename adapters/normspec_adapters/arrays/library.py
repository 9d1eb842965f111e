"""What the suite asks of an array library."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, ClassVar

import ml_dtypes  # noqa: F401  (teaches NumPy the name "bfloat16")
from numpy.typing import NDArray

from normspec_adapters.errors import NotApplicable, SetupError

Shape = tuple[int, ...]


class Library(ABC):
    """An array library on one device. The constructor takes the device's name, or ""."""

    name: ClassVar[str]
    differentiates: ClassVar[bool] = False
    """Whether it has `vjp` and `copy`."""
    compiles: ClassVar[bool] = False
    """Whether each new shape costs a compilation."""
    has_strides: ClassVar[bool] = False
    """Whether it has `strided`."""
    negative_strides: ClassVar[bool] = True
    mutable: ClassVar[bool] = False
    """Whether writing to an array changes the views of it."""
    gpu = False
    device = "cpu"
    """The device, as reports name it."""
    version: str

    @abstractmethod
    def put(self, host: NDArray[Any]) -> Any:
        """Move a contiguous array to the device. The result may share its memory."""

    @abstractmethod
    def get(self, array: Any) -> NDArray[Any]:
        """Move an array to NumPy, keeping its dtype. The result may share its memory."""

    @abstractmethod
    def owns(self, array: object) -> bool:
        """Whether this is one of the library's arrays, on the device."""

    def dtype_name(self, array: Any) -> str:
        """The array's dtype as NumPy names it."""
        return str(array.dtype).rpartition(".")[2]

    def strided(self, flat: Any, shape: Shape, strides: Shape, offset: int) -> Any:
        """View a 1-D array with exactly these strides and offset, counted in elements."""
        raise NotApplicable(f"{self.name} arrays have no strides")

    def scope(self, dtype: str) -> AbstractContextManager[Any]:
        """The settings under which arrays of `dtype` are built and used."""
        return nullcontext()

    def vjp(self, function: Callable[..., Any], primals: tuple[Any, ...], dy: Any) -> Any:
        """The gradient of ``sum(function(*primals) * dy)`` with respect to each primal."""
        raise NotImplementedError

    def copy(self, array: Any) -> Any:
        """An array with the same values, that may be written to."""
        raise NotImplementedError

    def forget(self) -> None:  # noqa: B027  (most libraries keep nothing)
        """Free what has been compiled, since the shapes of one search do not come again."""

    def jit(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Compile a function that has one of the public signatures."""
        raise SetupError(f"jit=True is for JAX arrays, not {self.name}; compile the function.")
