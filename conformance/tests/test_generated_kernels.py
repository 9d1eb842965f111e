"""The generated kernels are repeatable, varied, wrong on their paths and right off them."""

from collections import Counter
from dataclasses import replace

import pytest

from zoo.generated import FUNCTIONS, KINDS, draw, generate
from zoo.generated.judge import breaks
from zoo.generated.paths import takes
from zoo.generated.witness import LARGEST
from zoo.kernel import public
from zoo.norm import Norm


@pytest.fixture(scope="module")
def kernels():
    return generate(0, 300)


@pytest.fixture(scope="module")
def small(kernels):
    return [kernel for kernel in kernels if kernel.witness.outline.x.size < 2**16]


def faulty(kernel):
    return kernel.functions()[kernel.function]


def test_a_seed_decides_the_kernels(kernels):
    first = list(map(str, kernels[:6]))
    assert list(map(str, generate(0, 6))) == first
    assert str(draw(1, 0)) != first[0]


def test_every_function_length_and_kind_occurs(kernels):
    assert Counter(kernel.function for kernel in kernels) == dict.fromkeys(FUNCTIONS, 30)
    assert Counter(len(kernel.path) for kernel in kernels) == {1: 100, 2: 100, 3: 100}
    assert {kernel.kind for kernel in kernels} == {kind.name for kind in KINDS}
    assert all(kernel.witness.outline.x.size <= LARGEST for kernel in kernels)


def test_a_witness_breaks_its_kernel_and_not_a_correct_one(small):
    for kernel in small:
        assert takes(kernel.path, next(kernel.witness.calls())), kernel
        assert breaks(faulty(kernel), kernel.witness.calls()), kernel
        assert not breaks(public(kernel.function, Norm), kernel.witness.calls()), kernel


def test_a_kernel_is_right_off_its_path(small):
    tried = 0
    for kernel in small:
        others = (other.witness for other in small if other.function == kernel.function)
        outside = (each for each in others if not takes(kernel.path, next(each.calls())))
        if witness := next(outside, None):
            assert not breaks(faulty(kernel), witness.calls()), kernel
            tried += 1
    assert tried > 200


def test_a_cached_weight_goes_stale_only_when_updated_in_place(small):
    kernel = next(kernel for kernel in small if kernel.kind == "stale weight")
    # Each weight is freed before the next is made, so their addresses could well repeat.
    function = faulty(kernel)
    for seed in range(20):
        assert not breaks(function, [next(replace(kernel.witness, seed=seed).calls())])
