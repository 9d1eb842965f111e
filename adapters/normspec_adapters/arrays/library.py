"""What the suite asks of an array library."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, ClassVar

import ml_dtypes  # noqa: F401  (teaches NumPy the name "bfloat16")
from numpy.typing import NDArray

from normspec_adapters.errors import NotApplicable, SetupError

Shape = tuple[int, ...]
Differentiated = tuple[Any, tuple[Any, ...]]
"""The first output, and the gradient of each primal: None where autodiff gave none."""


class NoGradient(Exception):
    """A call lies outside autodiff altogether. The message says how that showed."""


@contextmanager
def outside(signs: str, *kinds: type[Exception]) -> Iterator[None]:
    """Take an error of these kinds, or one that matches the pattern `signs`, for NoGradient."""
    try:
        yield
    except Exception as error:
        if isinstance(error, kinds) or re.search(signs, str(error)):
            raise NoGradient(str(error).partition("\n")[0]) from error
        raise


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

    def vjp(
        self, function: Callable[..., Any], primals: tuple[Any, ...], upstream: tuple[Any, ...]
    ) -> Differentiated:
        """Differentiate a function that returns an output for each gradient from `upstream`.

        Raises NoGradient.
        """
        raise NotImplementedError

    def copy(self, array: Any) -> Any:
        """An array with the same values, that may be written to."""
        raise NotImplementedError

    def forget(self) -> None:  # noqa: B027  (most libraries keep nothing)
        """Free what has been compiled, since the shapes of one search do not come again."""

    def require_kernel(self) -> None:  # noqa: B027  (only an interpreter can tell)
        """After a call. Raises NotApplicable if something stood in for the code to be judged."""

    def release(self) -> None:  # noqa: B027  (most libraries keep nothing)
        """Give back the memory that it keeps for later arrays."""

    def jit(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Compile a function that has one of the public signatures."""
        raise SetupError(f"jit=True is for JAX arrays, not {self.name}; compile the function.")
