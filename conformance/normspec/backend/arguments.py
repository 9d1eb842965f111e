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
        self._library, self._before = library, Buffer(values, layout, library)
        self._memory, self.array = self._before.put()
        if values.dtype != bool and library.dtype_name(self._memory) != values.dtype.type.__name__:
            raise NotApplicable(f"{library.name} cannot hold {values.dtype} here")

    def overwrite(self, values: Array) -> None:
        """Give it other values in place, as an optimiser does."""
        self._before = Buffer(values, self._before.layout, self._library)
        self._memory[...] = self._library.put(self._before.filled())

    def written(self) -> list[Subject]:
        """Which of the input and its surroundings have changed."""
        inside, around = self._before.changes(self._library.get(self._memory))
        subjects: list[Subject] = ["inputs"] if inside else []
        return [*subjects, "surroundings"] if around else subjects


class Saved:
    """An output of the forward that its backward is given, and that a model may still need."""

    def __init__(self, library: Library, array: Any) -> None:
        self._library, self._array, self._before = library, array, library.get(array).copy()

    def written(self) -> list[Subject]:
        is_same = np.array_equal(bits(self._library.get(self._array)), bits(self._before))
        return [] if is_same else ["inputs"]


class History:
    """What is left of the earlier calls of a sequence."""

    def __init__(self) -> None:
        self.arguments: dict[str, Argument] = {}
        """The next call gets these very arrays again, where they can be changed in place."""
        self.outputs: list[tuple[str, Any]] = []
        """The backend's own outputs, which no later call may change."""
        self.state: Any = None
        """What else the last call said that it keeps."""

    def snapshot(self, library: Library) -> list[Array]:
        return [np.array(library.get(array)) for _, array in self.outputs]

    def changed(self, library: Library, snapshot: list[Array]) -> list[str]:
        """The names of the outputs that are no longer as in the snapshot."""
        return [
            name
            for (name, array), before in zip(self.outputs, snapshot, strict=False)
            if not np.array_equal(bits(library.get(array)), bits(before))
        ]
