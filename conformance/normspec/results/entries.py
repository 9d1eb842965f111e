"""One entry of an expected-failures file, and the faults that it can excuse."""

from typing import get_args

import msgspec

from normspec.results.faults import WRITE_CLAUSES, Fault, rank_named, reaches
from normspec.results.records import Backend, Cell, Result, Symptom
from normspec.spec import AREAS, clauses
from normspec_adapters.errors import SetupError, choose
from normspec_adapters.operators import DTYPES, OPS

# Each is about one kind of call, so to expect its failure is to expect that such a call may raise.
_ONE_KIND_OF_CALL = (
    "affine.optional", "affine.mixed-dtype", "axes.", "eps.value", "eps.precision", "eps.zero",
    "eps.negative", "mask.", "batch.size-one", "batch.single-value", "batch.empty",
    "batch.non-finite", "running.inference", "running.optional", "gradient.degenerate",
    "gradient.mask", "gradient.inference", "memory.strides", "memory.parameter-strides",
    "memory.mask-strides", "memory.gradient-strides",
)  # fmt: skip


class Entry(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A fault that is known. An empty list means all, and None means any."""

    reason: str
    clause: str | list[str] = []
    """Clauses or areas."""
    ops: list[str] = []
    dtypes: list[str] = []
    backends: list[str] = []
    cause: str | None = None
    """The kind of its cause; "" if it has no known cause."""
    condition: str | None = None
    rank: str | None = None
    """The worst that it may be."""
    symptom: str | None = None

    @property
    def clauses(self) -> list[str]:
        return [self.clause] if isinstance(self.clause, str) else self.clause

    @property
    def names_fault(self) -> bool:
        return any(it is not None for it in (self.cause, self.condition, self.rank, self.symptom))

    def is_for(self, backend: Backend) -> bool:
        """A file of kernels is the same backend whether it is run or imported."""
        names = {_stem(backend.name), _stem(backend.target)}
        return not self.backends or bool(names & set(map(_stem, self.backends)))

    def covers(self, cell: Cell) -> bool:
        return (
            bool({cell.clause, cell.clause.partition(".")[0]} & set(self.clauses or AREAS))
            and cell.op in (self.ops or OPS)
            and cell.dtype in (self.dtypes or DTYPES)
        )

    def difference(self, fault: Fault) -> str:
        """How the fault is not the one that this entry names; "" if it may be."""
        if self.cause not in (None, fault.kind):
            return f"is for the cause {self.cause!r}, and this one's is {fault.kind!r}"
        if self.condition not in (None, fault.failure.condition):
            return f"is for the condition {self.condition!r}, which is not this one's"
        return ""

    def objection(self, fault: Fault, result: Result) -> str:
        """Why this entry, which covers the result, does not excuse the fault there; or ""."""
        rank = fault.rank_in(result)
        if difference := self.difference(fault):
            return difference
        if fault.symptom != self.symptom and not self._implies(fault.symptom, result.clause):
            return f"does not name the symptom {fault.symptom!r}"
        if self.rank and not (rank and reaches(rank_named(self.rank), rank)):
            return f"allows the rank {self.rank!r} at worst, and this is {rank or 'unranked'}"
        return ""

    def checked(self) -> "Entry":
        """With each name in its own spelling, or an error that says what is wrong."""
        if not self.reason.strip():
            raise SetupError(f"The entry for {' '.join(self.clauses) or 'a fault'} needs a reason.")
        if not (self.clause or self.cause or self.condition):
            raise SetupError(f"The entry {self.reason!r} needs a clause, a cause or a condition.")
        symptom = self.symptom
        return msgspec.structs.replace(
            self,
            clause=[choose("clause", each, [*AREAS, *clauses()]) for each in self.clauses],
            ops=[choose("operator", op, OPS) for op in self.ops],
            dtypes=[choose("dtype", dtype, DTYPES) for dtype in self.dtypes],
            cause=self.cause and self.cause.strip().lower(),
            rank=rank_named(self.rank),
            symptom=None if symptom is None else choose("symptom", symptom, get_args(Symptom)),
        )

    def __str__(self) -> str:
        words = [*self.clauses, *self.ops, *self.dtypes, self.cause]
        when = f" when {self.condition}" if self.condition else ""
        return f"{' '.join(filter(None, words))}{when} ({self.reason})".strip()

    def _implies(self, symptom: Symptom, clause: str) -> bool:
        """Whether the symptom goes without saying, for a failure of this clause."""
        if self.symptom or symptom == "death":
            return False
        if symptom == "exception":
            return clause.startswith(_ONE_KIND_OF_CALL)
        return symptom == "output" or (clause in WRITE_CLAUSES and clause in self.clauses)


def _stem(name: str) -> str:
    return name.strip().lower().removesuffix(".py")
