"""Checking a caller's arrays, and moving them into and out of the view that groups are seen in."""

from numbers import Real
from typing import Any

from array_api_compat import array_namespace

from normspec_reference.definition import Array
from normspec_reference.groups import Groups, Shape


class View:
    """The grouped, widened view of one call's x."""

    def __init__(self, x: Array, groups: Groups, eps: float, mask: Array | None) -> None:
        # An ε that a compiler is tracing has no value to check.
        if isinstance(eps, Real) and not eps >= 0:
            raise ValueError(f"eps must be zero or positive, such as 1e-5, not {eps}")
        self.xp: Any = array_namespace(x)
        self.groups = groups
        self.eps = float(eps) if isinstance(eps, Real) else eps
        self.shape: Shape = tuple(x.shape)
        # 16-bit input is widened before any arithmetic.
        self.dtype = x.dtype if x.dtype == self.xp.float64 else self.xp.float32
        self.x = self.elements(x, "x")
        self.mask = None if mask is None else self._mask(mask)

    def elements(self, array: Array, name: str) -> Array:
        """Bring in an array of x's shape."""
        return self.xp.reshape(self._widen(array, name, self.shape), self.groups.shape)

    def parameter(self, array: Array | None, name: str) -> Array | None:
        """Bring in a parameter, shaped so that it broadcasts along its own axes."""
        if array is None:
            return None
        return spread(self.xp, self._widen(array, name, self.groups.parameter_shape), self.groups)

    def modulation(self, array: Array, name: str) -> Array:
        """Bring in an array that broadcasts to x."""
        shape = (1,) * (len(self.shape) - array.ndim) + tuple(array.shape)
        self._require_broadcast(array, name)
        wide = self._widen(array, name, tuple(array.shape))
        return self.xp.reshape(wide, self.groups.view_of(shape))

    def running(
        self, mean: Array | None, var: Array | None, *, training: bool
    ) -> tuple[Array, Array] | None:
        """Bring in the running statistics, if there are any."""
        if mean is not None and var is not None:
            return self.parameter(mean, "running_mean"), self.parameter(var, "running_var")
        if not training:
            raise ValueError("inference needs running_mean and running_var; pass both")
        if mean is not None or var is not None:
            raise ValueError("pass both running_mean and running_var, or None for both")
        return None

    def as_elements(self, values: Array, like: Array) -> Array:
        """Hand back an array with the shape and dtype of `like`."""
        return self.xp.astype(self.xp.reshape(values, self.shape), like.dtype, copy=False)

    def as_parameter(self, values: Array, like: Array) -> Array:
        """Hand back a parameter with the shape and dtype of `like`."""
        return self.xp.astype(gather(self.xp, values, self.groups), like.dtype, copy=False)

    def _widen(self, array: Array, name: str, shape: Shape) -> Array:
        if tuple(array.shape) != shape:
            raise ValueError(f"{name} must have shape {shape}, not {tuple(array.shape)}")
        # By name, since the Array API has no 16-bit dtypes to compare with.
        wide = array.dtype in (self.xp.float32, self.xp.float64)
        if not wide and not str(array.dtype).endswith("float16"):
            raise TypeError(f"{name} has dtype {array.dtype}; convert it to a real floating dtype")
        return self.xp.astype(array, self.dtype, copy=False)

    def _mask(self, mask: Array) -> Array:
        if mask.dtype != self.xp.bool:
            raise TypeError(f"mask must be boolean, True for a real element, not {mask.dtype}")
        self._require_broadcast(mask, "mask")
        return self.xp.reshape(self.xp.broadcast_to(mask, self.shape), self.groups.shape)

    def _require_broadcast(self, array: Array, name: str) -> None:
        sizes = zip(reversed(array.shape), reversed(self.shape), strict=False)
        if array.ndim > len(self.shape) or any(size not in (1, full) for size, full in sizes):
            raise ValueError(
                f"{name} {tuple(array.shape)} does not broadcast to x {self.shape}; "
                "give it an axis of size 1 wherever it does not vary"
            )


def spread(xp: Any, parameter: Array, groups: Groups) -> Array:
    """Lay a parameter along its axes of the view, with size 1 on all others."""
    shared = groups.shared_axes
    order = groups.parameter_axes + shared
    listed = xp.reshape(parameter, tuple(1 if a in shared else groups.shape[a] for a in order))
    return xp.permute_dims(listed, tuple(order.index(axis) for axis in range(len(order))))


def gather(xp: Any, values: Array, groups: Groups) -> Array:
    """The inverse of `spread`."""
    listed = xp.permute_dims(values, groups.parameter_axes + groups.shared_axes)
    return xp.reshape(listed, groups.parameter_shape)
