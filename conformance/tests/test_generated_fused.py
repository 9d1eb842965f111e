"""The generated fused kernels are repeatable, wrong on their paths, and of every feature."""

import numpy as np
import pytest

from zoo.fused import honest
from zoo.fused.faults import KINDS
from zoo.fused.features import FEATURES
from zoo.fused.generated import draw, draw_of_kind
from zoo.fused.norm import Fused


@pytest.fixture(scope="module")
def kernels():
    """One of each kind."""
    return [
        draw_of_kind(np.random.default_rng(turn), kind, kind.functions[turn % 2 - 1], 1)
        for turn, kind in enumerate(KINDS.values())
    ]


def test_a_seed_decides_the_kernels():
    assert str(draw(0, 0)) == str(draw(0, 0)) != str(draw(1, 0))


def test_every_feature_has_faults():
    assert {feature for kind in KINDS.values() for feature in kind.features} == set(FEATURES)


def test_every_kind_has_a_witness_that_honest_arithmetic_passes(kernels):
    assert [kind for kind, kernel in zip(KINDS, kernels, strict=True) if not kernel] == []
    for kernel in (each for each in kernels if each.witness.outline.x.size < 2**12):
        assert kernel.witness.shows(kernel.functions()[kernel.function]), kernel
        rounds_once = kernel.offer.declares("rounding", "once")
        for style in (Fused, honest.RoughHigh, honest.RoundedSum if rounds_once else honest.Eager):
            (function,) = kernel.offer.functions(style, [kernel.function]).values()
            assert not kernel.witness.shows(function), (style, kernel)
