"""A call's inputs as the backend's own arrays, watched for writes."""

from typing import Any

import numpy as np

from normspec.cases.matrix import Array, bits
from normspec.cases.memory import Buffer
from normspec.oracle.outcome import Subject
from normspec_adapters import NotApplicable
from normspec_adapters.arrays import Library
from normspec_adapters.layouts import Layout


class Argument:
    """An input, laid out in the backend's own array, that can tell if it was written to."""

    def __init__(self, library: Library, values: Array, layout: Layout) -> None:
        self._library, self._before = library, Buffer(values, layout)
        self._buffer, self.array = self._before.on(library)
        if values.dtype != bool and library.dtype_name(self._buffer) != values.dtype.type.__name__:
            raise NotApplicable(f"{library.name} cannot hold {values.dtype} here")

    def overwrite(self, values: Array) -> None:
        """Give it other values in place, as an optimiser does."""
        self._before = Buffer(values, self._before.layout)
        self._buffer[...] = self._library.put(self._before.host)

    def written(self) -> list[Subject]:
        """Which of the input and its surroundings have changed."""
        before, after = self._before.host, self._library.get(self._buffer)
        if after.shape != before.shape or after.dtype != before.dtype:
            return ["inputs"]
        changed = bits(after) != bits(before)
        if not changed.any():
            return []
        inside = self._before.view(changed)
        written: list[Subject] = ["inputs"] if inside.any() else []
        inside[...] = False
        return [*written, "surroundings"] if changed.any() else written


class History:
    """What is left of the earlier calls of a sequence."""

    def __init__(self) -> None:
        self.arguments: dict[str, Argument] = {}
        """The next call gets these very arrays again, where they can be changed in place."""
        self.outputs: list[tuple[str, Any]] = []
        """The backend's own outputs, which no later call may change."""

    def snapshot(self, library: Library) -> list[Array]:
        return [np.array(library.get(array)) for _, array in self.outputs]

    def changed(self, library: Library, snapshot: list[Array]) -> list[str]:
        """The names of the outputs that are no longer as in the snapshot."""
        return [
            name
            for (name, array), before in zip(self.outputs, snapshot, strict=False)
            if not np.array_equal(bits(library.get(array)), bits(before))
        ]
