"""Faults reported against real fused kernels: the right values, and the zoo's wrong ones.

test_checks.py shows that the suite catches each of these four kernels.
"""

import numpy as np
import pytest

from normspec.cases.call import Call
from normspec.cases.case import Case
from normspec.oracle.judge import judge
from normspec.oracle.outcome import Outcome
from normspec_adapters import Conventions
from normspec_reference import fused
from zoo import FAULTY_FUSED

ONES = np.ones((1, 2), np.float32)


def faulty(name, function):
    return FAULTY_FUSED[name].functions[function]


def test_the_gradient_of_the_sum_does_not_go_through_the_norm():
    """quack 53."""
    arrays, keywords = (0 * ONES, ONES / 4, None), {"residual": ONES * 3 / 4, "dsum": ONES}
    right = fused.backward("rms_norm", *arrays, axes=(-1,), eps=0, **keywords)
    wrong = faulty("dsum-through-norm", "rms_norm_backward")(*arrays, eps=0, **keywords)
    assert (right["dx"].tolist(), wrong["dx"].tolist()) == ([[1, 1]], [[0, 0]])


@pytest.mark.parametrize(
    ("rounding", "admitted"),
    [("before-weight", [4.1875]), ("once", [4.15625]), ("any", [4.15625, 4.1875])],
)
def test_a_declared_order_of_rounding_admits_only_its_own_value(rounding, admitted):
    """vLLM 42325."""
    x, weight = np.array([[1, 5]], "bfloat16"), np.array([3, 3], "bfloat16")
    call = Call(Case("rms_norm", "bfloat16", x.shape, eps=1e-6), {"x": x, "weight": weight})
    conventions = Conventions().declare({"rounding": rounding})

    def passes(value):
        y = np.array([[0.83203125, value]], "bfloat16")
        return not judge(Outcome(call, {"y": y}), conventions).problems

    assert [value for value in (4.15625, 4.1875) if passes(value)] == admitted
    assert faulty("rounds-only-once", "rms_norm")(x, weight, eps=1e-6)["y"][0, 1] == 4.15625


def test_each_head_has_its_own_weight():
    """llama.cpp 27798."""
    arrays = np.ones((2, 2, 1), np.float32), np.float32([[2], [3]])
    right = fused.forward("rms_norm", *arrays, axes=(-1,), eps=0)
    wrong = faulty("heads-overrun", "rms_norm")(*arrays, eps=0)
    assert (right["y"].ravel().tolist(), wrong["y"].ravel().tolist()) == (
        [2, 3, 2, 3],
        [2, 3, 0, 0],
    )


def test_the_running_variance_of_instance_norm_holds_no_eps():
    """FlagGems 4885."""
    arrays, ones = (np.zeros((1, 1, 2), np.float32), None, None), np.ones(1, np.float32)
    keywords = {"running_mean": ones, "running_var": ones, "training": True, "momentum": 1.0}
    right = fused.forward("instance_norm", *arrays, eps=1e-5, **keywords)
    wrong = faulty("running-var-gains-eps", "instance_norm")(*arrays, eps=1e-5, **keywords)
    assert right["running_var"] == 0 < wrong["running_var"]
