"""A factor is one way in which calls differ. Searching, blame and shrinking all follow from it."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from normspec.cases.case import Case

Change = Callable[[Case], Case]
Clause = str | Callable[[Case], str]

CHOICES = 64
"""A choice is a whole number below this, and picks one of a level's values."""
SAME = "the same clause as for y"


class Level(NamedTuple):
    """Values of a factor that kernels treat alike."""

    values: Sequence[Any]
    words: str = ""
    """They complete "fails only when" and "no call where", if the factor's own will not do."""
    weight: float = 0.0
    """How much it matters to meet it on every code path. At 0 it is only tried in pairs."""
    clause: str = ""
    """Its own clause, if not the factor's."""
    cause: str = ""
    """With this slug, diagnosis may name the level as the condition of a failure."""
    instead: Any = None
    """For a factor of values: the nearest value or change of case that lacks the condition."""
    apart: bool = False
    """Whether it hides the call's other levels, as an empty batch does."""
    cost: float = 0.0
    """What it adds to the cost of a case, as a fraction."""
    needs: str = ""
    """What a backend must have, beyond what the factor needs."""


@dataclass(frozen=True, eq=False)
class Factor:
    """One way in which calls differ."""

    name: str
    """The field of `Case` that holds it, unless it has its own `read` and `put`."""
    levels: Sequence[Level] = ()
    """The simplest first. A factor with none is only ever taken away, to see if that cures."""
    clause: Clause = ""
    """What is charged for a wrong y that goes with the factor. Likewise the next two."""
    running: Clause = ""
    gradient: Clause = ""
    words: str = ""
    cause: str = ""
    """As in a level, for all levels but the first."""
    applies: Callable[[Case], bool] = lambda _: True
    needs: frozenset[str] = frozenset()
    """What a backend must have: keywords, "parameters", "running", "strides" or "state"."""
    unless: Mapping[str, Any] = field(default_factory=dict)
    """Values of other factors beside which it stays at its first level."""
    free: bool = False
    """Whether it can change without a new compilation."""
    read: Callable[[Case], Hashable] | None = None
    put: Callable[[Case, Any, float], Case] | None = None
    """Gives a case a value. The third argument, from 0 to 1, settles what that leaves open."""
    remove: Change | None = None
    """Takes it out of a case, if setting the simplest value will not do."""
    shrinks: bool = True
    """Whether shrinking tries its simplest value. It deals with the shape by itself."""
    resizes: bool = False
    """A fault may merely shrink with the size, so only the strict bound shows a cure."""
    aside: bool = False
    """Whether blame puts the case back as it was if removal does not cure it."""

    def index(self, case: Case) -> int:
        """Which of the levels a case is at."""
        return self._indices.get(self.read(case) if self.read else getattr(case, self.name), 0)

    def level(self, case: Case) -> Level:
        return self.levels[self.index(case)] if self.levels else Level(())

    def at(self, case: Case, value: Any, fraction: float = 0.0) -> Case:
        """The case with this value."""
        return self.put(case, value, fraction) if self.put else case.but(**{self.name: value})

    def removed(self, case: Case) -> Case:
        """The nearest case without whatever is unusual about this factor."""
        if not self.applies(case):
            return case
        if self.remove:
            return self.remove(case)
        return self.at(case, self.levels[0].values[0]) if self.index(case) else case

    def charge(self, case: Case, subject: str) -> str:
        """The clause that this factor of the case belongs to, or "" for the subject's own."""
        if subject in ("dx", "parameters"):
            clause = self.gradient
        else:
            clause = (
                SAME if subject in ("y", "dtype") else self.running if subject == "running" else ""
            )
        if clause == SAME:
            clause = self.level(case).clause or self.clause
        return clause if isinstance(clause, str) else clause(case)

    @cached_property
    def _indices(self) -> dict[Hashable, int]:
        return {value: i for i, level in enumerate(self.levels) for value in level.values}


def setting(**fields: object) -> Change:
    """A change of case that sets these fields."""
    return lambda case: case.but(**fields)


def taking(name: str) -> Callable[[Case], bool]:
    """Whether a case's function has this array or keyword."""
    return lambda case: name in case.signature.arrays or name in case.signature.keywords
