"""array-api-strict arrays, which allow nothing outside the Array API standard."""

from typing import Any

import array_api_strict as xp
import numpy as np
from numpy.typing import NDArray

from normspec_adapters.arrays.library import Library
from normspec_adapters.errors import NotApplicable, choose


class Arrays(Library):
    name = "array_api_strict"
    version = xp.__version__

    def __init__(self, device: str) -> None:
        choose("device for array_api_strict", device or "cpu", ["cpu"])

    def put(self, host: NDArray[Any]) -> Any:
        if host.itemsize == 2:
            raise NotApplicable(f"the Array API has no {host.dtype}")
        return xp.asarray(host)

    def get(self, array: Any) -> NDArray[Any]:
        return np.from_dlpack(array)

    def owns(self, array: object) -> bool:
        return hasattr(array, "__array_namespace__") and array.__array_namespace__() is xp
