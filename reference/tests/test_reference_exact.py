"""The reference against exact arithmetic, and its gradients against a numerical derivative."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from exact_norms import derivative, exact, forward, locate
from ml_dtypes import bfloat16
from reference_calls import FORMS, MAIN_FORMS, assert_close, make_call

DTYPES = [np.float16, bfloat16, np.float32, np.float64]

pytestmark = pytest.mark.filterwarnings("error")
with_and_without_mask = pytest.mark.parametrize("masked", [False, True], ids=["plain", "masked"])


def exact_forward(call, **moved):
    arrays = {name: exact(getattr(call, name)) for name in ("x", "weight", "bias")} | moved
    running = [exact(statistic) for statistic in call.running if statistic is not None]
    return forward(call.op, **arrays, running=running, mask=call.mask, options=call.options)


def check_forward(call):
    likes = [call.x, *call.running]
    for got, wanted, like in zip(call.forward(), exact_forward(call), likes, strict=True):
        assert_close(got, wanted, like)


def check_backward(call):
    dy = exact(call.dy)
    real = np.ones(dy.shape, bool) if call.mask is None else call.mask

    def loss(name, array):
        return sum(dy[real] * exact_forward(call, **{name: array})[0][real])

    names = ["x", "weight"] if call.op == "rms_norm" else ["x", "weight", "bias"]
    for name, got in zip(names, call.backward(), strict=True):
        like = getattr(call, name)
        if name == "x" or call.weight is not None:
            assert_close(got, derivative(partial(loss, name), exact(like)), like)
        else:
            assert got is None


@with_and_without_mask
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("form", FORMS)
def test_forward(form, dtype, masked):
    check_forward(make_call(form, dtype, masked=masked))


@with_and_without_mask
@pytest.mark.parametrize("form", FORMS)
def test_backward(form, masked):
    check_backward(make_call(form, masked=masked))


@pytest.mark.parametrize("dtype", DTYPES[:3])
@pytest.mark.parametrize("form", MAIN_FORMS)
def test_backward_in_narrower_dtypes(form, dtype):
    check_backward(make_call(form, dtype, masked=True))


@pytest.mark.parametrize("dtype", DTYPES[:2])
@pytest.mark.parametrize("form", MAIN_FORMS)
def test_float32_parameters_beside_16_bit_x(form, dtype):
    call = make_call(form, dtype, parameter_dtype=np.float32)
    check_forward(call)
    check_backward(call)


@pytest.mark.parametrize("absent", [["weight"], ["bias"], ["weight", "bias"]], ids="-".join)
@pytest.mark.parametrize("form", MAIN_FORMS)
def test_parameters_are_optional(form, absent):
    check_forward(replace(make_call(form), **dict.fromkeys(absent)))


@pytest.mark.parametrize("form", MAIN_FORMS)
def test_backward_without_weight_gives_dx_alone(form):
    check_backward(replace(make_call(form), weight=None))


@pytest.mark.parametrize("kept", [0, 1], ids=["empty-group", "one-value"])
@pytest.mark.parametrize("form", MAIN_FORMS)
def test_group_emptied_by_the_mask(form, kept):
    call = make_call(form)
    shape = call.x.shape
    groups = {index: locate(call.op, index, shape, call.options)[0] for index in np.ndindex(shape)}
    first_group = [index for index in groups if groups[index] == groups[(0,) * len(shape)]]
    mask = np.ones(shape, bool)
    for index in first_group[kept:]:
        mask[index] = False
    call = replace(call, x=np.where(mask, call.x, np.nan), mask=mask)
    check_forward(call)
    check_backward(call)
    y, dx = call.forward()[0], call.backward()[0]
    assert not y[~mask].any()
    assert not dx[~mask].any()


@pytest.mark.parametrize("form", MAIN_FORMS)
def test_constant_groups(form):
    call = make_call(form)
    call = replace(call, x=np.full_like(call.x, 1.5))
    check_forward(call)
    check_backward(call)


@pytest.mark.parametrize("form", MAIN_FORMS)
def test_zero_eps(form):
    call = make_call(form)
    check_forward(replace(call, options=call.options | {"eps": 0.0}))


@pytest.mark.parametrize("momentum", [0.0, 0.9, 1.0])
def test_running_statistics_over_several_steps(momentum):
    call = make_call("batch", masked=True)
    call = replace(call, options=call.options | {"momentum": momentum})
    for _ in range(3):
        check_forward(call)
        _, mean, var = call.forward()
        call = replace(call, x=1 - call.x, running_mean=mean, running_var=var)


def test_training_without_running_statistics():
    call = replace(make_call("batch"), running_mean=None, running_var=None)
    y, *running = call.forward()
    assert_close(y, exact_forward(call)[0], call.x)
    assert running == [None, None]
    check_backward(call)


@pytest.mark.parametrize("form", MAIN_FORMS)
def test_mask_broadcasts(form):
    call = make_call(form)
    mask = np.arange(call.x.shape[-1]) > 0
    wanted = exact_forward(replace(call, mask=np.broadcast_to(mask, call.x.shape)))
    assert_close(replace(call, mask=mask).forward()[0], wanted[0], call.x)


@pytest.mark.parametrize("form", MAIN_FORMS)
def test_nan_fills_its_group_and_no_other(form):
    call = make_call(form)
    call.x.flat[0] = np.nan
    y, wanted = call.forward()[0], exact_forward(call)[0].astype(float)
    spoilt = np.isnan(wanted)
    assert 0 < spoilt.sum() < spoilt.size
    np.testing.assert_array_equal(np.isnan(y), spoilt)
    assert_close(y[~spoilt], wanted[~spoilt], call.x[~spoilt])
