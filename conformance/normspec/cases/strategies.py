"""Drawing the structure of cases with Hypothesis.

Every choice is a small integer. Hypothesis mixes larger constants from the user's own modules
into its draws, which would make the cases depend on what happens to be imported.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from math import prod
from typing import Any

import hypothesis
from hypothesis import HealthCheck, Phase, Verbosity, configuration, given, settings
from hypothesis import strategies as st

from normspec.cases.case import Case

_MOST_ELEMENTS = 8192
_SIZES = (3, 2, 4, 5, 1, 8, 6, 7, 2, 3, 12, 16, 9, 24, 33, 40, 64, 1)
_LAYOUTS = (
    "transposed",
    "channels-last",
    "swapped",
    "stepped",
    "padded",
    "narrowed",
    "sliced",
    "offset",
)
_LEAST_RANK = {"batch_norm": 2, "group_norm": 2, "instance_norm": 3}


def _often(usual: object, times: int, *others: object) -> st.SearchStrategy[Any]:
    return st.sampled_from([usual] * times + list(others))


_FEATURES = st.fixed_dictionaries(
    {
        "eps": _often(1e-5, 3, 1e-6, 1e-3, 1e-8),
        "mask": _often("none", 9, "random", "lengths", "leading"),
        "x_layout": _often("contiguous", 14, *_LAYOUTS),
        "parameter_layout": _often("contiguous", 10, "stepped", "offset"),
        "wide_parameters": _often(False, 3, True),
    }
)
_BATCH_FEATURES = st.fixed_dictionaries(
    {"training": _often(True, 2, False), "momentum": _often(0.25, 1, 0.1, 0.9, 0.01)}
)
_SIZE = st.sampled_from(_SIZES)


@st.composite
def structures(draw: st.DrawFn, op: str) -> Case:
    """Any valid case of `op` on ordinary data. Its dtype is for the caller to set."""
    rank = draw(st.sampled_from([r for r in (3, 4, 2, 3, 4, 5, 1) if r >= _LEAST_RANK.get(op, 1)]))
    shape = [draw(_SIZE) for _ in range(rank)]
    shape[draw(st.integers(0, rank - 1))] *= draw(_often(1, 3, 4, 13, 32))
    while prod(shape) > _MOST_ELEMENTS:
        shape[shape.index(max(shape))] //= 3
    case = Case(op, "float32", tuple(shape), **draw(_FEATURES))
    if case.over_axes:
        axes = draw(st.permutations(range(rank)) if draw(st.booleans()) else st.just(range(rank)))
        spanned = axes[-draw(st.integers(1, min(rank, 3))) :]
        return case.but(axes=tuple(axis - rank * draw(st.booleans()) for axis in spanned))
    channel = draw(_often(1, 2, rank - 1, *range(op != "batch_norm", rank)))
    case = case.but(channel_axis=channel - rank * draw(_often(0, 2, 1)))
    if op == "batch_norm":
        return case.but(**draw(_BATCH_FEATURES))
    if op == "group_norm":
        divisors = [d for d in range(shape[channel], 0, -1) if shape[channel] % d == 0]
        return case.but(num_groups=draw(st.sampled_from(divisors[1:] + divisors[:1])))
    return case


@cache
def draw_structures(op: str, number: int, seed: int) -> tuple[Case, ...]:
    """`number` structures of `op`, the same for the same seed."""
    drawn: list[Case] = []

    # The first example is always the simplest, which the fixed cases cover.
    @hypothesis.seed(f"{op} {seed}")
    @settings(
        settings.get_profile("default"),
        max_examples=number + 1,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    @given(structures(op))
    def collect(case: Case) -> None:
        drawn.append(case)

    with _leaving_no_files():
        collect()
    return tuple(drawn[1:])


@contextmanager
def _leaving_no_files() -> Iterator[None]:
    configuration.set_hypothesis_home_dir(os.devnull)
    try:
        yield
    finally:
        configuration.set_hypothesis_home_dir(None)
