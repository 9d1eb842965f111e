"""One wrong output beside its truth, and the patterns that can be found in it."""

from collections.abc import Iterator
from functools import cached_property
from math import prod
from typing import NamedTuple

import numpy as np

from normspec.cases.matrix import Array, Matrix, to_view
from normspec.oracle import store
from normspec.oracle.bounds import Arithmetic
from normspec.oracle.compare import expectations
from normspec.oracle.fused import FusedTruth
from normspec.oracle.outcome import Outcome
from normspec.oracle.truth import Truth
from normspec_adapters.conventions import Conventions
from normspec_adapters.operators import SLOTS

CLEAR = 8
"""How many times an error must exceed what a pattern leaves unexplained. Any fits a slight one."""


class Pattern(NamedTuple):
    """Something true of one error. In its texts, {} stands for the output's name."""

    kind: str
    text: str
    detail: str = ""
    """A more exact text. One call allows several, such as "the last 3" and "from 32 on"."""
    part: range = range(0)
    """The positions that it is about, on which calls of one shape must agree."""


class Sample:
    """Its matrices have a row for each group, or one row in all for an output like dweight."""

    def __init__(self, outcome: Outcome, name: str, conventions: Conventions) -> None:
        self.outcome, self.name, self._conventions = outcome, name, conventions
        self.case, self.matrix = outcome.call.case, Matrix(outcome.call.case)
        self.per_element = SLOTS[name].per == "element"
        inputs = outcome.call.arrays
        self.inputs = {n: self._spread(n, inputs[n]) for n in inputs if n not in ("y_scale", "out")}
        call = outcome.judged_as[0] if outcome.judged_as else outcome.call
        if self.case.quantised and "y_scale" in call.arrays:
            divisor = np.broadcast_to(store.divisor(call), self.matrix.groups.shape)
            self.inputs["y_scale"] = self.matrix.from_array(divisor)
        expected = expectations(call, [name], conventions)[name]
        self.got, self.want, self.bound = map(self.arranged, (outcome.outputs[name], *expected))
        real = self.inputs.get("mask", True) if self.per_element else True
        self.judged: Array = real & np.isfinite(self.want) & ~np.isnan(self.bound)
        self.error: Array = np.where(self.judged, self.got - self.want, 0)
        self.wrong: Array = ~np.isfinite(self.error) | (np.abs(self.error) > self.bound)
        self.ratios: Array = np.nan_to_num(np.abs(self.error) / self.bound)
        self.clear = not np.isfinite(self.error).all() or self.ratios.max() >= CLEAR

    def arranged(self, array: Array) -> Array:
        """An array of the output's shape, as a matrix."""
        if self.per_element:
            return self._spread(self.name, array)
        if SLOTS[self.name].per == "parameter":
            array = to_view(self.name, array, self.matrix.groups)
        return array.reshape(1, -1).astype(np.float64)

    @cached_property
    def channels(self) -> Array:
        """The number of each element's weight."""
        shape = self.matrix.groups.parameter_shape
        return self._spread("weight", np.arange(prod(shape)).reshape(shape)).astype(int)

    def truth(self, rows: Array | slice = slice(None)) -> Truth:
        """The truth about some of the groups, as matrices."""
        arrays = {name: matrix[rows] for name, matrix in self.inputs.items()}
        groups = self.matrix.groups._replace(shape=arrays["x"].shape, axes=(1,))
        arithmetic = Arithmetic(self.case.dtype, "worst-case")
        kind = FusedTruth if self.case.keywords or self.case.saved else Truth
        return kind(self.case, groups, arrays, self._conventions, arithmetic)

    def _spread(self, name: str, array: Array) -> Array:
        groups = self.matrix.groups
        view = to_view(name, array if name == "mask" else array.astype(np.float64), groups)
        return self.matrix.from_array(np.broadcast_to(view, groups.shape))


def naming(kind: str, sentence: str, noun: str, part: range, n: int) -> Iterator[Pattern]:
    """Every way to put `part` of `n` positions into words, in place of a sentence's %s."""
    blocks = [2**power for power in range(2, n.bit_length())]  # Blocks of 2 leave the last alone.
    first, end, count = part.start, part[-1] + 1, len(part)

    def some(number: int) -> str:
        return noun if number == 1 else f"{number} {noun}s"

    def tails(at: int) -> list[str]:
        return [f"the last multiple of {block}" for block in blocks if n // block * block == at]

    ways: dict[str, list[str]] = {}
    foremost, last = f"the first of the {noun}s", f"the last of the {noun}s"
    if part.step == 2 and first < 2 and end > n - 2:
        ways[f"every second {noun}"] = []
    if part.step == 1 and end == n and first:
        ways[last] = [f"the last {some(count)}", f"the {noun}s from {first} on"]
        ways[last] += [f"the {noun}s after {tail}" for tail in tails(first)]
    if part.step == 1 and end < n and not first:
        ways[foremost] = [f"the first {some(end)}", f"all but the last {some(n - end)}"]
        ways[foremost] += [f"the {noun}s before {tail}" for tail in tails(end)]
    if count == 1:
        ways[f"one {noun}"] = [f"{noun} {first}", *[f"the middle {noun}"] * (first == n // 2)]
        ways[f"one {noun}"] += [f"the {noun} at {tail}" for tail in tails(first)]
    for loose, exact in ways.items():
        # The last way holds at this length alone, and so keeps one length from settling anything.
        for words in [*exact, f"{noun}s {first} to {end - 1} of {n}"] if exact else [loose]:
            yield Pattern(kind, sentence % loose, sentence % words, part)
