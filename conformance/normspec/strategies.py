"""Hypothesis strategies for calls of the ten public functions."""

# Every draw is a small integer. Hypothesis mixes larger constants from the user's own modules into
# its draws, which would make the cases depend on what happens to be imported.

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from hypothesis import strategies as st

from normspec.backend.offer import Described, Offer, stand_in
from normspec.cases.case import Case
from normspec.cases.factor import CHOICES, Factor
from normspec.cases.factors import sizes
from normspec.cases.fill import fill
from normspec.cases.geometry import plainest
from normspec.cases.memory import Buffer
from normspec.cases.space import MOST_FACTORS, Choices, Space
from normspec_adapters.arrays import load_library
from normspec_adapters.errors import SetupError, choose
from normspec_adapters.kernels import read_kernel
from normspec_adapters.operators import DTYPES, SAVED, SIGNATURES

__all__ = ["Arguments", "calls"]

_CHOICE = st.integers(0, CHOICES - 1)
_SEED = st.integers(0, 99)
_OPTIONAL = ("axes", "channel_axis", "mask", "strides", "none", "non-finite")


class Arguments(NamedTuple):
    """One call, to be made as ``function(*arrays, **keywords)``."""

    arrays: tuple[Any, ...]
    """The positional arguments. An absent one is None."""
    keywords: dict[str, Any]


def calls(
    function: str | Callable[..., Any],
    *,
    dtypes: Iterable[str] = DTYPES,
    arrays: str = "numpy",
    features: Iterable[str] = (),
    without: Iterable[str] = (),
    max_elements: int = 2**14,
) -> st.SearchStrategy[Arguments]:
    """Valid calls of a function, over all the factors that the suite itself varies.

    They shrink towards a small contiguous x of ordinary values.

    Parameters
    ----------
    function
        One of the ten public names, for calls with its plain keywords; or a function so named, for
        calls with the keywords that it takes, those of a fused kernel included. A backward is not
        given the forward's outputs, so ``mean``, ``rstd``, ``sum`` and ``y`` must default to None.
    dtypes
        The dtypes of x.
    arrays
        ``LIBRARY[:DEVICE]``, the arrays to make.
    features
        Features of a fused kernel to draw too, as in ``["residual", "out_dtype=int8"]``. Beside a
        function they only narrow the values of its ``activation`` and ``out_dtype``, or add
        ``"heads"``.
    without
        Any of ``"axes"``, ``"channel_axis"`` and ``"mask"``, to leave out that keyword;
        ``"strides"``, for contiguous arrays; ``"none"``, for every parameter to be given; and
        ``"non-finite"``, for no NaN or infinity.
    max_elements
        The most elements of x, from 4 to 2**27.
    """
    name = choose("function", function, SIGNATURES)
    offer = Offer.parse(_listed(features))
    suited, keywords = _described(name, function, offer)
    lacking = {choose("feature", each, _OPTIONAL) for each in _listed(without)}
    chosen = [choose("dtype", dtype, DTYPES) for dtype in _listed(dtypes)]
    if not chosen:
        raise SetupError(f"dtypes is empty. Choose from: {', '.join(DTYPES)}.")
    if type(max_elements) is not int or not 4 <= max_elements <= 2**27:
        raise SetupError(f"max_elements must be an integer from 4 to 2**27, not {max_elements!r}.")
    library, taken = load_library(arrays), keywords - lacking
    lacking |= {
        "state",
        "out" * (not library.mutable),
        "strides" * (not library.has_strides),
        "negative strides" * (not library.negative_strides),
    }
    fixed = ["weight", "bias", "running"] * ("none" in lacking)
    fixed += ["non_finite", "padding"] * ("non-finite" in lacking)

    def cases_in(dtype: str) -> st.SearchStrategy[Case]:
        plain = plainest(name.removesuffix("_backward"), dtype)
        base = suited.base(plain.but(dy="random" if name.endswith("_backward") else "none"))
        if base is None:
            return st.nothing()
        space, declined = Space(base, suited.has(base) - lacking), suited.declined
        levels = {
            factor: [at for at in space.levels(factor) if (factor, at) not in declined]
            for factor in space.features
            if factor.name not in fixed
        }
        return cases(space, levels, max_elements).map(suited.suit).filter(bool)  # type: ignore[return-value]

    def made(case: Case) -> Arguments:
        with library.scope(case.dtype), np.errstate(all="ignore"):
            given = {
                slot: Buffer(values, case.layout(slot), library).put()[1]
                for slot, values in fill(case).arrays.items()
            }
        every = case.options | given
        return Arguments(
            tuple(map(given.get, case.signature.arrays)),
            {keyword: every.get(keyword) for keyword in sorted(taken)},
        )

    return st.one_of([*map(cases_in, chosen)]).map(made)


def _described(
    name: str, function: str | Callable[..., Any], offer: Offer
) -> tuple[Described, frozenset[str]]:
    """What suits cases to the function, and the keywords that it gets."""
    if not callable(function):
        offer.require_sense()
    kernel = read_kernel(name, function if callable(function) else offer.function(name))
    for saved in filter(kernel.required.__contains__, SAVED):
        raise SetupError(
            f"`{name}` needs the forward's `{saved}`, which cannot be drawn. Draw for a function "
            "that calls the forward and then the backward."
        )
    keywords = kernel.keywords.difference(SAVED)
    keywords -= set() if "residual" in keywords else {"dsum"}
    return Described(offer, {name: stand_in(name, keywords, kernel.required)}), keywords


@st.composite
def cases(
    draw: st.DrawFn, space: Space, levels: Mapping[Factor, Collection[int]], largest: int
) -> Case:
    """Cases of up to `largest` elements, at any of these levels and otherwise at the base's."""

    def one_of[T](options: Sequence[T]) -> T:
        # `sampled_from` draws nothing from one option, and fewer draws would count as simpler.
        return options[draw(st.integers(0, len(options) - 1))]

    # A width is at least 2. Where it is fixed, a few rows are needed however wide they are.
    row, room = dict(space.base), max(largest // space.width, 8) if space.width else largest // 2
    first = draw(st.integers(0, max(len(space.dimensions) - 1, 0)))
    # Any size may be the large one, and the others then have what room is left.
    for dimension in (*space.dimensions[first:], *space.dimensions[:first]):
        least = dimension.band.levels[0].values[0].start
        fitting = {at: s[0] for at, s in sizes.options(dimension).items() if s[0] <= room * least}
        band = one_of(sorted({at[-1] for at in fitting}))
        at = one_of([at for at in fitting if at[-1] == band])
        row |= zip(dimension.factors, at, strict=True)
        room //= -(-int(fitting[at]) // least)
    row |= {f: draw(st.sampled_from([*allowed])) for f, allowed in levels.items() if allowed}
    bands = [dimension.band for dimension in space.dimensions]
    picks = [draw(_CHOICE) if f in levels or f in bands else 0 for f in space.factors]
    return space.case(space.compatible(row), picks, largest).but(seed=draw(_SEED))


def choices() -> st.SearchStrategy[Choices]:
    """The values within the levels of one row of a covering array."""
    return st.tuples(*[_CHOICE] * MOST_FACTORS)


def _listed(names: Iterable[str]) -> Iterable[str]:
    return [names] if isinstance(names, str) else names
