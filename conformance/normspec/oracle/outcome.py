"""What came of one case."""

from dataclasses import dataclass, field
from math import inf
from typing import Literal, NamedTuple, cast

from normspec.cases.call import Call
from normspec.cases.matrix import Array
from normspec.oracle.bounds import Model
from normspec_adapters.operators import SLOTS

Subject = Literal[
    "y",
    "running",  # the running statistics
    "dx",
    "parameters",  # dweight and dbias
    "sum",
    "statistics",  # mean and rstd
    "y_scale",
    "amax",
    "stages",  # dscale, dshift and dgate
    "order",  # of rounding
    "out",  # was not written
    "masked",  # y or dx where it is masked out
    "dtype",
    "inputs",  # were written to
    "surroundings",  # of an input were written to
    "earlier",  # the outputs of earlier calls
]

SUBJECTS = {name: cast("Subject", slot.subject) for name, slot in SLOTS.items() if slot.subject}


class Problem(NamedTuple):
    """One thing that was wrong."""

    subject: Subject
    message: str
    output: str = ""
    """The output whose values were wrong, if that is the problem."""
    ratio: float | None = None
    """The error over the bound, if it is finite."""
    at: tuple[int, ...] = ()
    """The element of that output."""
    excess: float = inf
    """The error over the forgiving bound, which admits weak arithmetic."""
    raised: bool = False
    """Whether the backend gave no result at all."""
    fatal: bool = False
    """Whether there is no sense in running the case again, as after a crash."""
    error: float = inf
    """How far out the values are, as a share of a typical right value."""
    traceback: str = ""
    """The backend's own, if it raised."""

    @property
    def is_exception(self) -> bool:
        """Whether the backend raised, rather than crashed or hung."""
        return self.message.startswith("raised")

    @property
    def weak(self) -> bool:
        """Whether weak arithmetic would account for it."""
        return self.excess <= 1

    @property
    def marginal(self) -> bool:
        """Whether it is so nearly weak that other values might have hidden it."""
        return self.excess < 4


@dataclass
class Outcome:
    """A call, what the backend returned, and the judgement of it."""

    call: Call
    outputs: dict[str, Array] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    ratios: dict[Subject, float] = field(default_factory=dict)
    """The worst error over bound of each subject of which some value could be judged."""
    judged_as: tuple[Call, Model] | None = None
    """The call whose truth the outputs were compared with, and by which bound."""

    def problem(self, subject: Subject) -> Problem | None:
        """The gravest problem with `subject`."""
        found = [problem for problem in self.problems if problem.subject == subject]
        return min(found, key=lambda problem: (problem.weak, -problem.error), default=None)
