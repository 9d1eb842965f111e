"""TensorFlow's eager tensors."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from normspec_adapters.arrays.library import Differentiated, Library, outside
from normspec_adapters.errors import choose


class Arrays(Library):
    name = "tensorflow"
    differentiates = True
    version = tf.__version__

    def __init__(self, device: str) -> None:
        choose("device for tensorflow", device or "cpu", ["cpu"])

    def put(self, host: NDArray[Any]) -> Any:
        with self.scope(host.dtype.name):
            return tf.constant(host)

    def get(self, array: Any) -> NDArray[Any]:
        return np.asarray(array)

    def owns(self, array: object) -> bool:
        return isinstance(array, tf.Tensor)

    def dtype_name(self, array: Any) -> str:
        return str(array.dtype.name)

    def scope(self, dtype: str) -> AbstractContextManager[Any]:
        scope: AbstractContextManager[Any] = tf.device("CPU")
        return scope

    def vjp(
        self, function: Callable[..., Any], primals: tuple[Any, ...], upstream: tuple[Any, ...]
    ) -> Differentiated:
        with tf.GradientTape() as tape:
            tape.watch(primals)
            outputs = function(*primals)
        seeds = [tf.cast(d, output.dtype) for output, d in zip(outputs, upstream, strict=True)]
        with outside("gradient registry has no entry"):
            return outputs[0], tape.gradient(outputs, primals, seeds)

    def copy(self, array: Any) -> Any:
        return array
