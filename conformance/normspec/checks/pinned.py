"""Pinned cases that take more than a change or two to the plainest one."""

from collections.abc import Iterator
from typing import Any

from normspec.cases.case import NEUTRAL, Case
from normspec.cases.factors.data import hard
from normspec.cases.factors.structure import AXES, CHANNEL_AXIS, DEGENERACY, RANK
from normspec.cases.geometry import forms, is_valid, lined, plain
from normspec.cases.positions import visible_terms
from normspec_adapters.layouts import UNIT_STRIDES

_GRID = 65_539
"""A prime just past what 16 bits can count."""


def near(eps: float, ratio: float = 1.0) -> dict[str, Any]:
    """Fields for a variance of about `ratio` times ε, where a misplaced ε matters most."""
    return {"eps": eps, "scale": (eps * ratio) ** 0.5}


def pairs(case: Case) -> Case:
    """Many groups of two: the bound is at its tightest, and n and n − 1 differ most."""
    return plain(case, 256, 2)


def leaning(case: Case) -> list[Case]:
    """Means that are large beside the deviation, up to the edge of the bound's domain."""
    offsets = [hard(case, "offset", hardness) for hardness in (0.75, 0.4, 1)]
    return [*offsets, hard(case, "almost-constant", 1), hard(case, "constant", 1)]


def ranging(case: Case) -> list[Case]:
    """Values from just past what float16 can square to the ends of the bound's domain."""
    return [hard(case, kind, hardness) for kind in ("extremes", "tiny") for hardness in (0, 1)]


def hardest(case: Case) -> list[Case]:
    """Both, and with float32 parameters too, whose own rounding hides less."""
    cases = [case, *leaning(case), *ranging(case)]
    return cases + [each.but(wide_parameters=True) for each in cases if case.narrow]


def tight_pairs(case: Case) -> Iterator[Case]:
    yield from (each.but(**NEUTRAL) for each in (pairs(case), case))
    yield from (case.but(data=data) for data in ("normal", "spiky", "mixed"))


def offsets(case: Case) -> Iterator[Case]:
    yield from leaning(case.but(**NEUTRAL))
    yield from leaning(pairs(case))


def long_sums(case: Case) -> Iterator[Case]:
    # With a mean of a few deviations, a narrow sum stops growing long before the group ends.
    for width in (100_003, 4100):
        yield plain(case, 2, width).but(data="offset", offset=3.0, **NEUTRAL)


def rounding(case: Case) -> Iterator[Case]:
    if case.narrow:
        yield pairs(case).but(**NEUTRAL)
        yield pairs(case).but(weight="wild", bias="wild")
        # Enough elements, in groups wide enough, for their errors to be independent.
        yield from (plain(case, 32, 64).but(dy=dy) for dy in ("none", "random"))


def gradients(*frozen: tuple[str, ...], training: bool = True) -> Any:
    """A plain backward, then three harder ones, in which these inputs need no gradient."""

    def pinned(case: Case) -> Iterator[Case]:
        yield (case := case.but(dy="random", training=training))
        harder = (case.but(dy="aligned"), case.but(**near(1e-3)), case.but(weight="wild"))
        yield from (each.but(frozen=names) for each, names in zip(harder, frozen, strict=True))

    return pinned


def hard_gradients(case: Case) -> Iterator[Case]:
    case = case.but(dy="random")
    yield from (case, case.but(data="mixed"), *leaning(case), *ranging(case)[:1])
    yield ranging(case)[0].but(dy="large")
    # Long sums along a group, for dx, and across groups, for the parameters.
    for count, width in ((2, 4100), (2050, 4)):
        yield plain(case, count, width).but(dy="aligned", weight="neutral")


def tight(case: Case) -> Iterator[Case]:
    for each in (case, plain(case, 2, 4100), plain(case, 2, 100_003)):
        yield from (each, hard(each, "offset", 0.5), each.but(data="constant", scale=0.1))


def huge(case: Case) -> list[Case]:
    scales = {"float16": (), "float64": (1e160, 1e300)}.get(case.dtype, (3e19, 1e30))
    return [case.but(data="extremes", scale=scale) for scale in scales]


def constant_groups(case: Case) -> Iterator[Case]:
    # The mean of 2ᵏ equal values is exact in any arithmetic, and that of 6 is not.
    for each in (plain(case, 4, 6), case):
        for scale in (1.0, 1000.0):
            yield from (each.but(data="constant", scale=scale, **kinds) for kinds in (NEUTRAL, {}))


def mixed_dtypes(case: Case) -> Iterator[Case]:
    if case.narrow:
        case = case.but(wide_parameters=True)
        # Where the bias outweighs the rest, rounding it to 16 bits first would show.
        yield from (case, pairs(case).but(weight="wild", bias="wild"), case.but(dy="random"))
        # Parameter gradients beyond the range of float16.
        yield from (plain(case, *size).but(dy="large") for size in ((2050, 4), (4, 2050)))


def absences(case: Case) -> Iterator[Case]:
    yield case.but(weight="none", bias="none")
    if case.operator.takes("bias"):
        yield from (case.but(weight="none"), case.but(bias="none"))
    yield case.but(weight="none", dy="aligned")


def cubes(case: Case, ranks: tuple[int, ...] = (3, 4, 5)) -> list[Case]:
    """Axes of one size, so that taking one for another raises no error."""
    return [case.but(shape=(4,) * rank, num_groups=2 if case.divided else 1) for rank in ranks]


def ranks(case: Case) -> list[Case]:
    return [*cubes(case), *filter(is_valid, cubes(case, (2, 1)))]


def over(*kinds: str) -> Any:
    """Cubes, and shapes of unequal sizes, with these kinds of axes or of channel axis."""

    def pinned(case: Case) -> Iterator[Case]:
        factor = AXES if case.over_axes else CHANNEL_AXIS
        for each in (*cubes(case, (4,)), RANK.at(plain(case, 6, 30), 4)):
            yield from (factor.at(each, kind, 1) for kind in kinds)

    return pinned


def invalid_axes(case: Case) -> Iterator[Case]:
    if case.divided:  # First, since the quick profile makes only a few and any backend takes this.
        yield case.but(num_groups=3)
    # Those that would wrap around to the right axis, and those out of range at any rank.
    rank = len(case.shape)
    right = (-1 if case.over_axes else case.channel_axis) % rank
    outside = (right - 2 * rank, right + rank, 5, -6)
    if case.over_axes:
        yield from (case.but(axes=axes) for axes in ((1, 1), *zip(outside), (-1, -1)))
    else:
        yield from (case.but(channel_axis=axis) for axis in outside)


def narrow_eps(case: Case) -> Iterator[Case]:
    yield case.but(data="zeros", eps=1e-12)
    # float16 reaches a deviation of 1e-6 only with subnormals, which are accuracy's concern.
    for eps in (1e-8, 2e-8) if case.dtype == "float16" else (1e-12, 1e-24):
        yield case.but(**near(eps))
    # ε dwarfs the variance and lies midway between two bfloat16 numbers, so rounding it shows.
    yield pairs(case).but(**NEUTRAL, **near(2.0**-10 * (1 + 2.0**-8 - 2.0**-14), 0.01))


def single_values(case: Case) -> list[Case]:
    # The last form of GroupNorm and the first of BatchNorm have only two axes.
    return forms(case, 3, 1)[:: -1 if case.divided else 1]


def degenerate(kind: str) -> Any:
    return lambda case: [DEGENERACY.at(case, kind)]


def degenerate_gradients(case: Case) -> Iterator[Case]:
    case = case.but(dy="random")
    yield from (case.but(data="zeros"), case.but(data="constant", scale=1.0))
    yield from (DEGENERACY.at(case, kind) for kind in ("one-value", "empty"))


def batch_sizes(case: Case) -> Iterator[Case]:
    case = case.but(training=not case.operator.pools_batch)
    # Kernels divide their work anew as the batch grows.
    yield case.but(shape=(70, 1000) if case.over_axes else (70, 4, 250))
    yield case


def views(array: str) -> Any:
    """Each kind of stride, on x of enough axes for them all to differ; then on axes of size 1."""
    # A backward has its own code for the strides of x and the weight.
    fields = [
        f"{each}_layout" for each in ((array, "x", "parameter") if array == "dy" else [array])
    ]

    def pinned(case: Case) -> Iterator[Case]:
        case = case.but(dy="random" if array == "dy" else "none")
        case = case.but(mask="random" if array == "mask" else "none")
        for layout in ("stepped", "channels-last", "offset"):
            yield RANK.at(plain(case, 6, 20), 4).but(**{fields[0]: layout})
        for each in _with_unit_axes(case, parameters=array == "parameter"):
            yield from (each.but(**dict.fromkeys(fields, layout)) for layout in UNIT_STRIDES)
            # With axes of size 1, one set of strides can pass for several layouts.
            yield each.but(**{fields[0]: "transposed"})

    return pinned


def _with_unit_axes(case: Case, *, parameters: bool) -> list[Case]:
    """A single row or example, and then axes of size 1 further in; or else in the parameters."""
    if parameters and case.over_axes:
        return [case.but(shape=(4, 1)), case.but(shape=(4, 1, 16), axes=(-2, -1))]
    if parameters:
        return [case.but(shape=(4, 1, 16), num_groups=1)]
    single = DEGENERACY.at(case, "batch-of-one")
    inner = single.but(shape=(*single.shape[:-1], 1, single.shape[-1]))
    return [single, inner, *[case.but(shape=(*case.shape, 1))] * (not case.over_axes)]


def surrounded(case: Case) -> Iterator[Case]:
    inset = {f"{array}_layout": "inset" for array in ("x", "dy", "parameter")}
    # An odd size leaves a tail to be padded.
    yield from (plain(case, 6, 13).but(dy=dy, **inset) for dy in ("none", "random"))


def every_position(case: Case, width: int, elements: int) -> Case:
    """Groups enough, within `elements`, for each position in one to count in another."""
    needed = -(-width // visible_terms(case.dtype, width, 2))
    return lined(case, max(2, min(needed, elements // width)), width).but(data="sparse", **NEUTRAL)


def widths(case: Case) -> Iterator[Case]:
    for width in (33, 31, 32, 768, 4096, 5120):
        yield plain(case, 4, width).but(data="uneven")
    yield every_position(case, 12_007, 2**19)


def many_groups(case: Case) -> list[Case]:
    """As rows or examples, and as channels."""
    examples = case.but(shape=(_GRID, *(1,) * (case.operator.least_rank > 2), 3), num_groups=1)
    both = dict.fromkeys([examples, lined(case, _GRID, 3)])
    return [each.but(data="uneven", repeats=True) for each in both]


def long_gradients(case: Case, parameters: int = 12) -> Iterator[Case]:
    yield from (each.but(dy="sparse") for each in (plain(case, 2, 100_003), *many_groups(case)))
    shape = (45_007, parameters) if case.over_axes else (11, parameters, 4099)
    yield case.but(shape=shape, dy="spread")
