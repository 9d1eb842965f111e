"""A case with its values."""

from dataclasses import dataclass

from normspec.cases.case import Case
from normspec.cases.matrix import Array
from normspec.cases.repeats import Repeats


@dataclass(frozen=True)
class Call:
    """The arguments of one call. An array that is left out is passed as None."""

    case: Case
    arrays: dict[str, Array]
    repeats: Repeats | None = None
    """How it is made of a few distinct groups, if it is."""
    distinct: "Call | None" = None
    """The call that has those groups alone."""
    ragged: bool = False
    """Whether the blocks of a returned scale have a power of two for length, and not equal ones."""

    def but(self, case: Case | None = None, /, **arrays: Array) -> "Call":
        """This call with another case, or with some arrays replaced."""
        if self.repeats and self.distinct and not case:
            folded = self.repeats.fold(arrays)
            if folded is not None:
                distinct = self.distinct.but(**folded)
                return Call(self.case, self.arrays | arrays, self.repeats, distinct)
        return Call(case or self.case, self.arrays | arrays)
