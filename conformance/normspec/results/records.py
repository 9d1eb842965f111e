"""The parts of a report. These types are also the stored format."""

from collections.abc import Iterable
from typing import Literal, NamedTuple, get_args

import msgspec

from normspec.cases.case import Case
from normspec.spec import Level

Status = Literal["pass", "fail", "error", "unsupported", "not applicable"]
Profile = Literal["quick", "standard", "thorough"]
Rank = Literal[
    "crash",  # raises, hangs, kills the process, or writes where it must not
    "wrong",  # a value is far out, or not finite, on inputs that real models have
    "fragile",  # the same, but only on extreme or degenerate inputs
    "imprecise",  # outside the bound, and near the right value
]
RANKS: tuple[Rank, ...] = get_args(Rank)
"""The worst first."""
Symptom = Literal[
    "output",  # an output is wrong or missing
    "write",  # to memory that is not the backend's to write
    "exception",
    "death",  # the process crashed, exited or hung
]


def worst_rank(ranks: Iterable[Rank | None]) -> Rank | None:
    return min(filter(None, ranks), key=RANKS.index, default=None)


class Cell(NamedTuple):
    """What one result is about."""

    clause: str
    op: str
    dtype: str


class Example(msgspec.Struct, frozen=True):
    """A failing case, and what is wrong in it."""

    check: str
    case: Case
    message: str
    error: float | None = None
    """How far out it is, as a share of a typical right value; None if that is not finite."""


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
    """The reason that an expected-failures file gives, if it excuses every fault here."""
    rank: Rank | None = None
    """That of its worst failing case. Reports of release 1.0.0 have no ranks."""
    example: Example | None = None
    """That case."""

    @property
    def cell(self) -> Cell:
        return Cell(self.clause, self.op, self.dtype)

    @property
    def area(self) -> str:
        return self.clause.partition(".")[0]

    @property
    def failed(self) -> bool:
        return self.status in ("fail", "error")


class Cause(msgspec.Struct, frozen=True, omit_defaults=True):
    """An explanation that was tested against the backend's outputs, and fits them."""

    kind: str
    """A stable slug, such as ``eps-outside-sqrt``."""
    text: str
    is_condition: bool = False
    """Whether it only says which calls fail, as the failure's condition does."""


class Failure(msgspec.Struct, omit_defaults=True):
    """One fault, with its smallest case and the results that it accounts for.

    A result that has several faults is among the cells of each.
    """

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
    condition: str = ""
    """The calls that fail, as words that complete "fails when"; "" if all do, or it is unknown."""
    lead: str = "fails when"
    """What is claimed for the condition: "fails only when", "fails when" or "seen when"."""
    pattern: Cause | None = None
    """What the error looks like, beside a cause that is only a condition."""
    rank: Rank | None = None
    symptom: Symptom | None = None
    worst: Example | None = None
    """The case that gave it its rank."""
    excused: list[Cell] = []
    """Those of its cells in which an expected-failures file excuses it."""
    expected: str = ""
    """The reason that the file gives."""
    misfit: str = ""
    """Why an entry for one of its other cells does not excuse it there."""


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


class Support(msgspec.Struct, frozen=True, omit_defaults=True):
    """Whether one of the backend's functions could be judged in one dtype."""

    function: str
    dtype: str
    declined: str = ""
    """Why no ordinary call was judged, if none was."""
    shapes: list[tuple[int, ...]] = []
    """Those of the user's shapes that were."""
    rounding: str = ""
    """Where it was seen to round to 16 bits: "once", "before-weight" or "other"."""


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
    hints: list[str] = []
    """Sentences about the target's functions that were ignored, or a layer's oddities."""
    shape: tuple[int, ...] = ()
    """The shape of x that was given for a layer to be identified on."""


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
    giant: bool = False
    """Whether to try more than 2³¹ elements, which the thorough profile does anyway."""

    @property
    def filtered(self) -> bool:
        return bool(self.ops or self.dtypes or self.clauses or self.shard)
