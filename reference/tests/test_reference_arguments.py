"""The reference leaves its arguments alone, and says how to mend an invalid one."""

import re
from dataclasses import replace

import numpy as np
import pytest
from reference_calls import MAIN_FORMS, Call, make_call

BAD_OPTIONS = [
    ("layer", {"axes": ()}, "non-empty tuple, such as (-1,)"),
    ("layer", {"axes": -1}, "non-empty tuple, such as (-1,)"),
    ("layer", {"axes": (2,)}, "use -2 to 1"),
    ("rms", {"axes": (-4,)}, "use -3 to 2"),
    ("layer", {"axes": (1, -1)}, "list each axis once"),
    ("batch", {"channel_axis": 3}, "channel_axis 3 is out of range for x (3, 3, 2); use -3 to 2"),
    ("group", {"channel_axis": 0}, "must name another axis, such as 1"),
    ("instance", {"channel_axis": -3}, "must name another axis, such as 1"),
    ("group", {"num_groups": 4}, "positive divisor of the 6 channels"),
    ("group", {"num_groups": 0}, "positive divisor of the 6 channels"),
    ("group", {"num_groups": -2}, "positive divisor of the 6 channels"),
    ("layer", {"eps": float("nan")}, "zero or positive, such as 1e-5"),
    ("layer", {"eps": np.float32(-1)}, "zero or positive, such as 1e-5"),
    *((form, {"eps": -1e-5}, "zero or positive, such as 1e-5") for form in MAIN_FORMS),
]
BAD_ARRAYS = [
    ("batch", {"x": np.ones(3)}, ValueError, "at least 2 axes, not (3,); add an axis"),
    ("group", {"x": np.ones(6)}, ValueError, "at least 2 axes, not (6,); add an axis"),
    ("instance", {"x": np.ones((2, 2))}, ValueError, "at least 3 axes, not (2, 2); add an axis"),
    ("layer", {"x": np.ones((3, 5), int)}, TypeError, "convert it to a real floating dtype"),
    ("layer", {"x": np.ones((3, 5), complex)}, TypeError, "convert it to a real floating dtype"),
    ("layer", {"weight": np.ones(5, int)}, TypeError, "weight has dtype int64; convert it"),
    ("layer", {"weight": np.ones(1)}, ValueError, "weight must have shape (5,)"),
    ("rms", {"weight": np.ones((3, 2))}, ValueError, "weight must have shape (2, 3)"),
    ("group", {"weight": np.ones(2)}, ValueError, "weight must have shape (6,)"),
    ("batch", {"running_var": np.ones(2)}, ValueError, "running_var must have shape (3,)"),
    ("batch", {"running_mean": None}, ValueError, "pass both running_mean and running_var, or"),
    ("batch-inference", {"running_var": None}, ValueError, "inference needs running_mean and"),
    ("layer", {"mask": np.ones((3, 5))}, TypeError, "mask must be boolean, True for a real"),
    ("layer", {"mask": np.ones(3, bool)}, ValueError, "give it an axis of size 1"),
    ("layer", {"mask": np.ones((1, 3, 5), bool)}, ValueError, "does not broadcast to x (3, 5)"),
]

both_directions = pytest.mark.parametrize("run", [Call.forward, Call.backward])


@both_directions
@pytest.mark.parametrize(("form", "options", "advice"), BAD_OPTIONS)
def test_invalid_option(run, form, options, advice):
    call = make_call(form)
    with pytest.raises(ValueError, match=re.escape(advice)):
        run(replace(call, options=call.options | options))


@both_directions
@pytest.mark.parametrize(("form", "arrays", "error", "advice"), BAD_ARRAYS)
def test_invalid_array(run, form, arrays, error, advice):
    with pytest.raises(error, match=re.escape(advice)):
        run(replace(make_call(form), **arrays))


@pytest.mark.parametrize("momentum", [-0.1, 1.1, float("nan")])
def test_invalid_momentum(momentum):
    call = make_call("batch")
    with pytest.raises(ValueError, match=re.escape("must lie in [0, 1]")):
        replace(call, options=call.options | {"momentum": momentum}).forward()


def test_invalid_bias():
    with pytest.raises(ValueError, match=re.escape("bias must have shape (5,)")):
        replace(make_call("layer"), bias=np.ones(3)).forward()


def test_invalid_dy():
    with pytest.raises(ValueError, match=re.escape("dy must have shape (3, 5)")):
        replace(make_call("layer"), dy=np.ones(5)).backward()


@both_directions
@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("form", MAIN_FORMS)
def test_inputs_are_not_written(run, form, masked):
    call = make_call(form, masked=masked)
    before = [array.tobytes() for array in call.arrays.values()]
    result = run(call)[0]
    assert [array.tobytes() for array in call.arrays.values()] == before
    assert not any(np.shares_memory(result, array) for array in call.arrays.values())
