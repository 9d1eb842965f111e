"""The worked example, and inputs on which released frameworks have gone wrong."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import normspec_reference as ref

TRAINING = {"channel_axis": 1, "training": True, "eps": 1e-5}
EXAMPLE = np.array([[2.0, 40, 1, 9], [6, 44, 3, 5], [4, 36, 2, 7], [8, 48, 4, 3]])

pytestmark = pytest.mark.filterwarnings("error")


def layer(x, eps):
    return ref.layer_norm(x, None, None, axes=(-1,), eps=eps)


def batch(x, eps):
    one, zero = np.ones(1, x.dtype), np.zeros(1, x.dtype)
    options = TRAINING | {"eps": eps}
    return ref.batch_norm(x[:, None], one, zero, zero, one, momentum=0.1, **options)[0]


def group(x, eps):
    return ref.group_norm(x[None], None, None, num_groups=1, eps=eps)


def instance(x, eps):
    return ref.instance_norm(x[None, None], None, None, eps=eps)


def test_worked_example_batch_norm():
    y, _, _ = ref.batch_norm(EXAMPLE, None, None, None, None, momentum=0.1, **TRAINING)
    assert y.round(2).tolist() == [
        [-1.34, -0.45, -1.34, 1.34],
        [0.45, 0.45, 0.45, -0.45],
        [-0.45, -1.34, -0.45, 0.45],
        [1.34, 1.34, 1.34, -1.34],
    ]


def test_worked_example_layer_norm():
    assert layer(EXAMPLE, 1e-5).round(2).tolist() == [
        [-0.69, 1.70, -0.76, -0.25],
        [-0.50, 1.73, -0.67, -0.56],
        [-0.60, 1.72, -0.74, -0.38],
        [-0.41, 1.72, -0.63, -0.68],
    ]


@pytest.mark.parametrize(
    ("normalise", "x", "eps", "wanted"),
    [
        (layer, np.float32([4096, 4097]), 1e-6, [-1, 1]),
        (layer, np.float32([10000, 10001, 10002, 10003]), 1e-5, [-1.342, -0.447, 0.447, 1.342]),
        (group, np.full(6, 100.1, np.float32), 1e-5, [0] * 6),
        (batch, np.float16([300, 300.25]), 1e-5, [-1, 1]),
        (instance, np.float16([300, 300.25]), 1e-5, [-1, 1]),
        (layer, np.float16([300, -300]), 1e-5, [1, -1]),
        (layer, np.float64([1, 1 + 1e-9]), 1e-30, [-1, 1]),
        (layer, np.float64([-2e19, 2e19]), 1e-5, [-1, 1]),
        (batch, np.float32([1000.1, 1000.1]), 1e-5, [0, 0]),
        (batch, np.float16([0, 0]), 1e-12, [0, 0]),
    ],
)
def test_hard_group(normalise, x, eps, wanted):
    # Rounding to three decimals first leaves no slack beyond the digits shown.
    assert_array_equal(normalise(x, eps).astype(float).ravel().round(3), wanted)


def test_nan_under_the_mask_stays_out_of_the_gradient():
    x, dy = np.float32([[1], [2], [4], [np.nan]]), np.float32([[1], [0], [0], [0]])
    dx, _, _ = ref.batch_norm_backward(dy, x, None, None, None, mask=~np.isnan(x), **TRAINING)
    # With ε = 0, s = √14 / 3 and dx = (2, −3, 1) / (7 s).
    assert_allclose(dx.ravel(), np.array([2, -3, 1, 0]) * 3 / (7 * 14**0.5), rtol=1e-4)


@pytest.mark.parametrize(
    ("x", "mask"),
    [(np.ones((3, 2), np.float32), np.array([False, False])), (np.ones((0, 2), np.float32), None)],
    ids=["fully-masked", "empty-batch"],
)
def test_channels_without_values_keep_their_running_statistics(x, mask):
    old = np.float32([0.1, -0.7]), np.float32([0.3, 1.9])
    y, *new = ref.batch_norm(x, None, None, *old, momentum=0.1, mask=mask, **TRAINING)
    assert_array_equal(new, old)
    assert_array_equal(y, np.zeros_like(x), strict=True)


def test_one_real_value_gives_exactly_zero():
    x, mask = np.float32([[1000], [5]]), np.array([[True], [False]])
    y, _, _ = ref.batch_norm(x, None, None, None, None, momentum=0.1, mask=mask, **TRAINING)
    assert y.tolist() == [[0], [0]]


def test_group_norm_of_single_values_gives_exactly_the_bias():
    x, weight, bias = np.float32([[3, 5]]), np.float32([2, 2]), np.float32([0.1, -7])
    assert_array_equal(ref.group_norm(x, weight, bias, num_groups=2, eps=1e-5), [bias])
