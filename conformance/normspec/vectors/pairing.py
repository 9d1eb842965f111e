"""Telling the outputs of another export from those of a program that is wrong.

An id that the program echoed settles it. Otherwise the files must show something that a wrong
kernel does not: being far out is never enough.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from math import prod
from pathlib import Path
from typing import NamedTuple, NoReturn

import msgspec
import numpy as np

from normspec.backend.session import fill_under
from normspec.cases.case import Case
from normspec.cases.matrix import Array
from normspec.checks.catalogue import CHECKS
from normspec.oracle.compare import expectations
from normspec.results.records import Cell
from normspec.runner.pinned import pinned_cases
from normspec.vectors.manifest import ID, Header, Manifest, Vector, read_header, read_tensors
from normspec_adapters import Conventions, SetupError
from normspec_adapters.operators import DTYPES, OPS

_SEEDS_TRIED, _SEVERAL = range(256), 3
# Fewer values than these are correlated by chance, and more take long.
_TELLING_SIZES = range(32, 2**14 + 1)
_SAME, _UNRELATED = 0.99, 0.6


class _Answer(NamedTuple):
    """An output file without an id."""

    vector: Vector
    header: Header
    older: bool
    """Whether it was written before its input."""

    @property
    def shape(self) -> tuple[int, ...] | None:
        """That of y or dx."""
        return self.header.shapes.get(self.vector.recipe.outputs[0])

    @property
    def resized(self) -> bool:
        """Whether it has another number of elements than is due."""
        return self.shape is not None and prod(self.shape) != self.vector.recipe.size

    @property
    def alien(self) -> bool:
        """Whether it is resized, and no reduction or slice of what is due either."""
        due, shape = self.vector.recipe.shape, self.shape or ()
        new_sizes = {*due, prod(due[:-1])}.isdisjoint(shape)
        more_axes = sum(size > 1 for size in shape) > len(due)
        return self.resized and len(shape) > 1 and (new_sizes or more_axes)


class Pairing:
    """A folder of vectors, and one of outputs that should answer them."""

    def __init__(self, manifest: Manifest, inputs: Path, outputs: Path, conventions: Conventions):
        """Refuse outputs that carry the id of another case."""
        self._manifest, self._conventions = manifest, conventions
        self._inputs, self._outputs = inputs, outputs
        self._answers: list[_Answer] = []
        others = []
        for vector in manifest.cases:
            question, answer = inputs / vector.file, outputs / vector.file
            try:
                asked, answered = read_header(question), read_header(answer)
            except SetupError:
                continue  # Judging says what is wrong with it.
            if not answered.notes.get(ID):
                older = answer.stat().st_mtime < question.stat().st_mtime
                self._answers.append(_Answer(vector, answered, older))
            elif answered.notes[ID] != asked.notes.get(ID):
                others.append(vector.file)
        if others:
            self._refuse(f"the {ID} in {_listed(others)} is that of another case")

    def refuse_if_foreign(self) -> None:
        """Given that some outputs are wrong, refuse those that seem to answer other inputs."""
        for sign in self._signs():
            certainty = f"If it did write them for these, have it copy each input's {ID} metadata."
            self._refuse(sign, certainty)

    def _signs(self) -> Iterator[str]:
        listed = {vector.file for vector in self._manifest.cases}
        present = {path.name for path in self._outputs.glob("[0-9]" * 6 + ".safetensors")}
        extra = sorted(present - listed)
        if misfits := self._misfits(extra=bool(extra), missing=bool(listed - present)):
            yield f"the outputs in {_listed([e.vector.file for e in misfits])} fit other calls"

        if self._all_unrelated([answer for answer in self._answers if answer.older]):
            older = _listed([answer.vector.file for answer in self._answers if answer.older])
            yield f"the values in {older} are older than their inputs, and unrelated to them"
        if extra and self._all_unrelated(self._answers):
            yield f"the values are unrelated to the inputs, and the manifest lacks {_listed(extra)}"

        unrelated = (e.vector for e in self._answers if self._likeness.get(e.vector.file) == 0)
        vector = next(unrelated, None)
        if vector and (options := self._export_answered(vector)):
            yield f"{vector.file} holds the right answer for an export with {options}"

    def _misfits(self, *, extra: bool, missing: bool) -> list[_Answer]:
        """The outputs whose names or shapes no mistake about shapes accounts for."""
        resized = [each for each in self._answers if each.resized]
        aliens = [each for each in resized if each.alien]
        # Padding makes an output larger than it should be, and never smaller.
        smaller = any(prod(each.shape or ()) < each.vector.recipe.size for each in aliens)
        if aliens and (missing or (smaller and len({each.shape for each in aliens}) >= _SEVERAL)):
            return aliens
        # Even a wrong kernel gives like calls outputs of one shape.
        shapes = defaultdict(set)
        for each in resized:
            if each.vector.recipe.mask == "none":
                shapes[_form(each.vector.recipe)].add(each.shape)
        if any(len(found) >= _SEVERAL for found in shapes.values()):
            return resized
        gradients = [e for e in self._answers if e.shape is None and "dx" in e.header.shapes]
        return gradients or [each for each in resized if extra or each.older]

    def _all_unrelated(self, answers: list[_Answer]) -> bool:
        """Whether none is right, and most have nothing to do with their inputs."""
        found = [self._likeness[f] for e in answers if (f := e.vector.file) in self._likeness]
        return max(found, default=1) < _SAME and 2 * found.count(0) > len(found)

    @cached_property
    def _likeness(self) -> dict[str, float]:
        """For the files that can tell: 1 for the truth in any order or scale, 0 if unrelated."""
        found = {}
        for answer in self._answers:
            case = answer.vector.recipe
            ordinary = (case.data, case.mask) == ("normal", "none") and case.size in _TELLING_SIZES
            # Under a scale of the program's own, y alone says nothing.
            ordinary &= "y_scale" not in case.outputs
            if ordinary and answer.shape and not answer.resized:
                with suppress(SetupError):
                    found[answer.vector.file] = _likeness(
                        self._got(answer.vector), self._want(case)
                    )
        return found

    def _export_answered(self, vector: Vector) -> str | None:
        """The options of an export like this one, but for which the file is right."""
        own, settings, got = vector.recipe, self._manifest.settings, self._got(vector)
        if own.fused:
            return None  # Its values also depend on the features that were offered.

        def pinned(op: str, dtype: str, seed: int) -> list[Case]:
            chosen = msgspec.structs.replace(settings, seed=seed)
            return pinned_cases(Cell(vector.clause, op, dtype), chosen, compiles=False)

        seeds = [case.seed for case in pinned(own.op, own.dtype, settings.seed)]
        if own.seed not in seeds:
            return None  # A case of the search, which other exports do not have.
        ops = filter(CHECKS[vector.clause].concerns, OPS)
        exports = [(op, dtype, settings.seed) for op in ops for dtype in DTYPES]
        for op, dtype, seed in exports + [(own.op, own.dtype, seed) for seed in _SEEDS_TRIED]:
            for case in pinned(op, dtype, seed)[seeds.index(own.seed) :][:1]:
                if case.size == own.size and _correlation(got, self._want(case)) > _SAME:
                    return f"--op {op} --dtype {dtype} --seed {seed}"
        return None

    def _got(self, vector: Vector) -> Array:
        tensors, _ = read_tensors(self._outputs / vector.file, vector.recipe)
        return tensors[vector.recipe.outputs[0]].real.astype(np.float64).ravel()

    def _want(self, case: Case) -> Array:
        call, name = fill_under(self._conventions, case), case.outputs[0]
        return expectations(call, [name], self._conventions)[name].want.ravel()

    def _refuse(self, why: str, *more: str) -> NoReturn:
        apart = f"{self._inputs} and {self._outputs} do not belong together: {why}."
        mend = "The outputs are of another export: empty their folder and run the program again."
        raise SetupError(" ".join([apart, mend, *more]))


def _form(case: Case) -> object:
    return case.function, case.shape, case.axes, case.channel_axis, case.num_groups


def _likeness(got: Array, want: Array) -> float:
    correlation = _correlation(got, want)
    # Zeros, NaN and the right values in the wrong places are a kernel's own doing.
    if np.isnan(correlation) or np.allclose(np.sort(got), np.sort(want), 0.02, 0.02 * want.std()):
        return 1.0
    return correlation if correlation > _UNRELATED else 0.0


def _correlation(got: Array, want: Array) -> float:
    with np.errstate(all="ignore"):
        return abs(float(np.corrcoef(got, want)[0, 1]))


def _listed(files: list[str]) -> str:
    return files[0] + (f" and {len(files) - 1:,} more" if files[1:] else "")
