"""What a backend has done to its processes during one unit, and what follows for its calls."""

from dataclasses import dataclass, field

from normspec.backend.errors import OutOfMemory
from normspec.cases.case import Case
from normspec.diagnosis.blame import Finding
from normspec.oracle.outcome import Problem
from normspec.runner.deaths import Death, damaged
from normspec.runner.tally import Tally
from normspec.runner.watched import Ruling

# A unit is given up after this many clauses in a row are lost, or this many hangs in all.
_LOST, _HANGS = 6, 3
_LARGE = 4096
"""From so many elements, it is believable that a call was killed for the memory that it took."""
NO_MEMORY = "there is too little memory: the process was killed"
DAMAGE = "memory.surroundings"
"""The clause for harm that a call does to the process, and that shows only in a later one."""


class Allowance:
    """The processes that a unit's checks, each of its searches, or a diagnosis may lose.

    They are counted, so that verdicts do not depend on the machine. Time is a limit only for a
    backend that takes long to load or build in each new process.
    """

    SPARES, WORKERS, SECONDS = 240, 20, 600

    def __init__(self) -> None:
        self._share, self._seconds = 0.0, 0.0

    def spend(self, seconds: float, *, dear: bool = False) -> None:
        """A worker that crashes is `dear`, since the next has to do all its work again."""
        self._share += 1 / (self.WORKERS if dear else self.SPARES)
        self._seconds += seconds

    @property
    def is_spent(self) -> bool:
        return self._share > 1 or self._seconds > self.SECONDS


@dataclass
class Trouble:
    """Each unit has its own, so that its verdicts do not depend on which worker runs it."""

    unit: tuple[str, ...] = ()
    wary: bool = False
    """Whether each call is first tried in the spare process."""
    checked: bool = False
    """Whether that has a checked heap."""
    followers: int = 0
    """The plain calls that follow it there, to bring out any harm that it did."""
    rulings: dict[Case, Ruling] = field(default_factory=dict)
    too_large: dict[str, int] = field(default_factory=dict)
    """The fewest elements on which each function ran out of memory."""
    starved: set[Case] = field(default_factory=set)
    """The cases that were killed once, perhaps for what other processes took."""
    told: set[str] = field(default_factory=set)
    """The functions of whose lack of memory the user has been told."""
    stalled: list[Case] = field(default_factory=list)
    """The cases that have seemed to hang."""
    hung: list[str] = field(default_factory=list)
    """The function of each confirmed hang."""
    allowance: Allowance = field(default_factory=Allowance)
    damaged: int = 0
    unverified: int = 0
    lost: int = 0
    last: Finding | None = None

    @property
    def hopeless(self) -> bool:
        return self.lost >= _LOST or len(self.hung) >= _HANGS

    @property
    def has_met_a_death(self) -> bool:
        return bool(self.last) or any(isinstance(each, str) for each in self.rulings.values())

    def ruling(self, case: Case) -> Ruling:
        """What is known already against making a call."""
        if case.size >= self.too_large.get(case.function, case.size + 1):
            return OutOfMemory(NO_MEMORY)
        return self.rulings.get(case)

    def learn(self, case: Case, death: Death) -> None:
        """Take note of a death that is known to be the case's own."""
        if not for_memory(case, death):
            self.rulings[case] = death.message
            return
        self.rulings[case] = OutOfMemory(NO_MEMORY)
        if case.size >= _LARGE:
            self.too_large[case.function] = case.size

    def fatal(self, clause: str, death: Death) -> Tally:
        """The tally of a clause whose cases were lost."""
        self.lost += 1
        case = death.calls[-1]
        if for_memory(case, death):
            self.last = None
            return Tally(note=NO_MEMORY)
        self.last = Finding(clause, clause, case, _fatal(death.message))
        return Tally(cases=1, findings=[self.last])


def for_memory(case: Case, death: Death) -> bool:
    """Not every killer leaves a sign, but nothing else sends SIGKILL to a large call alone."""
    return death.kind == "memory" or (death.kind == "killed" and case.size >= _LARGE)


def damage(death: Death, culprit: Case | None) -> Finding:
    """The failure that stands for a death of which the call that died is innocent."""
    message = (
        damaged(death)
        if culprit
        else "an earlier call damaged the process, or there is a race: this call survives in a "
        f"fresh process, but here it {death.message}"
    )
    return Finding(DAMAGE, DAMAGE, culprit or death.calls[-1], _fatal(message))


def _fatal(message: str) -> Problem:
    return Problem("y", message, raised=True, fatal=True)
