"""What a check has to build its cases from."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any, TypeVar

from normspec.cases.case import Case
from normspec.cases.geometry import forms, plain, plainest, with_default_axes
from normspec.reports.report import Profile

T = TypeVar("T")

# By reach. Reach 0 is for backends that compile each shape.
DRAWN = (1, 6, 32, 200)
"""How many structures Hypothesis draws for each operator."""
_DEALT = ((1, 0), (1, 1), (5, 5), (14, 50))
"""How many fixed structures, and how many drawn ones, each check gets."""


def reach_of(profile: Profile, *, compiles: bool) -> int:
    """How far a run reaches, from 0 to 3."""
    if compiles:
        return {"quick": 0, "standard": 0, "thorough": 1}[profile]
    return {"quick": 1, "standard": 2, "thorough": 3}[profile]


@dataclass(frozen=True)
class Scope:
    """One operator and dtype, and the structures and effort that one check may spend on them."""

    op: str
    dtype: str
    profile: Profile
    reach: int
    drawn: Sequence[Case]
    features: frozenset[str]
    """The keywords that the backend's function takes."""
    shapes: Sequence[tuple[int, ...]]
    """The user's own shapes."""
    salt: int
    """Differs from check to check, and with the run's seed."""

    @property
    def plain(self) -> Case:
        """The simplest case."""
        return plainest(self.op, self.dtype)

    def shaped(self, *shape: int, **changes: Any) -> Case:
        """A plain case of this shape. GroupNorm gets a usual number of groups."""
        case = Case(self.op, self.dtype, shape, **changes)
        if self.op == "group_norm" and "num_groups" not in changes:
            channels = shape[case.channel_axis]
            usual = (32, 2, 3, 1) if channels > 32 else (2, 3, 1)
            return case.but(num_groups=next(g for g in usual if channels % g == 0))
        return case

    def upto(self, *tiers: Iterable[T]) -> list[T]:
        """The items of each tier that the run reaches: compiling, quick, standard, thorough."""
        return [item for tier in tiers[: self.reach + 1] for item in tier]

    def by_dtype(self, float16: T, bfloat16: T, float32: T, float64: T) -> T:
        """The choice for this dtype."""
        choices = {"float16": float16, "bfloat16": bfloat16, "float32": float32}
        return choices.get(self.dtype, float64)

    def fit(self, case: Case) -> Case:
        """Drop what the backend or dtype lacks, from a case that is not about that."""
        if "mask" not in self.features:
            case = case.but(mask="none", mask_layout="contiguous")
        if not self.features & {"axes", "channel_axis"}:
            case = with_default_axes(case)
        return case if case.narrow else case.but(wide_parameters=False)

    def paths(self) -> list[Case]:
        """Fixed structures, one for each thing by which kernels choose a code path."""
        image, case = self.shaped(3, 6, 2, 5), self.plain
        other_axes = self.shaped(
            3, 5, 6, **({"axes": (1,)} if case.over_axes else {"channel_axis": -1})
        )
        paths = self.upto(
            [image],
            [
                image.but(x_layout="channels-last"),
                other_axes,
                case.but(mask="lengths"),
                self.shaped(1, 4, 24),
                plain(case, 4, 67),
                forms(case, 6, 12)[-1].but(wide_parameters=True),
            ],
            [
                self.shaped(2, 4, 3, 2, 4),
                self.shaped(
                    2, 4, 4, 8, **({"axes": (2, 3)} if case.over_axes else {"channel_axis": 3})
                ),
                case.but(x_layout="stepped"),
                case.but(shape=(1, *case.shape[1:])),
                plain(case, 4, 128),
                plain(case, 2, 1536),
                plain(case, 130, 8),
            ],
        )
        return [self.fit(path) for path in paths]

    def structures(self) -> list[Case]:
        """This check's share of the fixed structures and of the drawn ones."""
        fixed, drawn = _DEALT[self.reach]
        shares = [
            pool[(self.salt + i) % len(pool)]
            for pool, number in ((self.paths(), fixed), (self.drawn, drawn))
            for i in range(number)
        ]
        return [self.fit(case.but(dtype=self.dtype)) for case in shares]

    def on_every_path(self, **changes: Any) -> Iterator[Case]:
        """One telling variation on each fixed structure, for faults that lie on just one path."""
        return (path.but(**changes) for path in self.paths())

    def cross(self, *variations: dict[str, Any], **always: Any) -> Iterator[Case]:
        """The plain case in every variation, then each structure in the next variation."""
        changes = [always | variation for variation in variations or [{}]]
        for change in changes:
            yield self.plain.but(**change)
        turn = self.salt % len(changes)
        for structure, change in zip(self.structures(), cycle(changes[turn:] + changes[:turn])):
            yield structure.but(**change)

    def modes(self, cases: Iterable[Case]) -> Iterator[Case]:
        """Each case, and for BatchNorm each in the other mode too."""
        for case in cases:
            yield case
            if self.op == "batch_norm":
                yield case.but(training=not case.training)
