"""The parts of a report. These types are also the stored format."""

from typing import Literal, NamedTuple

import msgspec

from normspec.cases.case import Case
from normspec.spec import Level

Status = Literal["pass", "fail", "error", "unsupported", "not applicable"]
Profile = Literal["quick", "standard", "thorough"]


class Cell(NamedTuple):
    """What one result is about."""

    clause: str
    op: str
    dtype: str


class Result(msgspec.Struct, frozen=True, omit_defaults=True):
    """The verdict on one clause, for one operator and dtype."""

    clause: str
    op: str
    dtype: str
    level: Level
    status: Status
    cases: int = 0
    """How many cases were judged."""
    declined: int = 0
    """How many more the backend does not support."""
    worst: float | None = None
    """The largest error over bound, or None where there is no finite one."""
    note: str = ""
    """Why it is unsupported or not applicable."""
    hidden_by: str = ""
    """The clause whose failure showed in every case, and so made this one not applicable."""
    expected: str = ""
    """The reason that an expected-failures file gives for this failure."""

    @property
    def cell(self) -> Cell:
        return Cell(self.clause, self.op, self.dtype)

    @property
    def area(self) -> str:
        return self.clause.partition(".")[0]

    @property
    def failed(self) -> bool:
        return self.status in ("fail", "error")


class Cause(msgspec.Struct, frozen=True):
    """An explanation that was tested against the backend's outputs, and fits them."""

    kind: str
    """A stable slug, such as ``eps-outside-sqrt``."""
    text: str


class Failure(msgspec.Struct, omit_defaults=True):
    """One distinct failure, with its smallest case and the results that it accounts for."""

    clause: str
    check: str
    """The clause whose procedure replays `case`; not always the clause that is charged."""
    case: Case
    message: str
    cells: list[Cell]
    inputs: dict[str, str] = {}
    """Each argument as text, with long arrays abridged."""
    got: str = ""
    want: str = ""
    cause: Cause | None = None


class Coverage(msgspec.Struct, frozen=True, omit_defaults=True):
    """How much of the calls of one function, in one dtype, the search covered."""

    function: str
    dtype: str
    calls: int
    largest: int
    """The most elements of x."""
    left_out: list[str] = []
    """What was not tried, and why."""
    pairs: float = 0.0
    """The share that was met of the pairs of levels by which kernels choose their code."""
    triples: float | None = None
    """The same for the triples that have a size in them, if the profile aims at those."""


class Backend(msgspec.Struct, frozen=True, omit_defaults=True):
    """What was tested."""

    name: str
    target: str
    """How the command line names it, or "" if it was given as Python objects."""
    arrays: str
    device: str
    versions: dict[str, str]
    conventions: dict[str, str]
    default_eps: dict[str, float] = {}
    """Each operator's default ε, as observed from outputs."""
    note: str = ""
    declared: dict[str, str] = {}
    """Those of the conventions that the user gave, rather than the target itself."""


class Settings(msgspec.Struct, frozen=True):
    """What was asked for. An empty filter selects everything."""

    profile: Profile = "standard"
    seed: int = 0
    ops: tuple[str, ...] = ()
    dtypes: tuple[str, ...] = ()
    clauses: tuple[str, ...] = ()
    shapes: tuple[tuple[int, ...], ...] = ()
    shard: tuple[int, int] | None = None
    """(I, N): the I-th of N parts, counting from 1."""
    budget: float = 0.0
    """The seconds for which to go on searching."""

    @property
    def filtered(self) -> bool:
        return bool(self.ops or self.dtypes or self.clauses or self.shard)
