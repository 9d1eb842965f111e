"""What a run found. These types are also the stored format."""

from typing import Any, Literal, NamedTuple

import msgspec

from normspec.cases.case import Case

Status = Literal["pass", "fail", "error", "unsupported", "not applicable"]
Level = Literal["MUST", "SHOULD"]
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
    """The clause whose failure spoilt every case, and so made this one not applicable."""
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

    @property
    def filtered(self) -> bool:
        return bool(self.ops or self.dtypes or self.clauses or self.shard)


class Report(msgspec.Struct, kw_only=True):
    """The verdicts on one backend. It prints as a summary, in a terminal or a notebook."""

    spec_version: str
    suite_version: str
    backend: Backend
    settings: Settings
    complete: bool
    """False if the run was interrupted."""
    seconds: float
    results: list[Result]
    failures: list[Failure]
    stale: list[str] = []
    """Expected failures that did not happen; in a shard, that did not happen there."""

    def blocking(self, *, strict: bool = False) -> list[Result]:
        """The unexpected failures and errors on a MUST, and if `strict` on a SHOULD."""
        return [
            result
            for result in self.results
            if result.failed and not result.expected and (strict or result.level == "MUST")
        ]

    def exit_status(self, *, strict: bool = False) -> int:
        """1 if a MUST failed; 2 if the run was cut short or judged nothing; otherwise 0."""
        # Whether a run has stale entries, or judged nothing, shows only when its shards are merged.
        shard = self.settings.shard is not None
        if self.blocking(strict=strict) or (self.stale and not shard):
            return 1
        judged = any(result.status == "pass" or result.failed for result in self.results)
        return 0 if (judged or shard) and self.complete else 2

    @property
    def passed(self) -> bool:
        """Whether the run was complete, judged something, and failed no MUST."""
        return self.exit_status() == 0

    def __bool__(self) -> bool:
        # So that `assert normspec.check(...)` cannot pass by accident.
        return self.passed

    def __repr__(self) -> str:
        from normspec.reports.summary import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from normspec.reports.summary import as_html

        return as_html(self)

    def __rich__(self) -> Any:
        from normspec.reports.summary import summarise

        return summarise(self)
