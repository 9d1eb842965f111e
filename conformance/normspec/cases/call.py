"""A case with its values."""

from dataclasses import dataclass
from typing import Any, Self, TypeAlias

from numpy.typing import NDArray

from normspec.cases.case import Case
from normspec_adapters.layouts import LAYOUTS, Layout
from normspec_adapters.operators import SIGNATURES

Array: TypeAlias = NDArray[Any]


@dataclass(frozen=True)
class Call:
    """The arguments of one call. An array that is left out is passed as None."""

    case: Case
    arrays: dict[str, Array]

    def but(self, case: Case | None = None, /, **arrays: Array) -> Self:
        """This call with another case, or with some arrays replaced."""
        return type(self)(case or self.case, self.arrays | arrays)

    def layout(self, name: str) -> Layout:
        """How the named array is to be laid out."""
        layout: Layout = self.recipe_layout(name)
        return layout if layout in LAYOUTS else "contiguous"

    def recipe_layout(self, name: str) -> Any:
        """The layout that its values are made for."""
        return getattr(self.case, f"{name}_layout", self.case.parameter_layout)


def options(case: Case) -> dict[str, Any]:
    """The keywords of the case's function, other than the mask."""
    keywords = SIGNATURES[case.function].keywords
    return {name: getattr(case, name) for name in keywords if name != "mask"}
