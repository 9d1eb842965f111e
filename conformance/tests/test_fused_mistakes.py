"""A first attempt at a fused kernel gets one card, which says what to write."""

import ml_dtypes
import numpy as np
import pytest

import normspec
from normspec.backend.session import Session
from normspec.cases.case import Case
from normspec.checks.catalogue import CHECKS
from normspec.checks.procedures import values
from normspec.diagnosis.blame import DEFINITION, blame
from normspec.diagnosis.explain import explain
from normspec_adapters.targets import load_target

RMS = Case("rms_norm", "float32", (3, 4, 16), seed=1)
INT8 = RMS.but(out_dtype="int8", y_scale="fitting")
FLOAT8 = ml_dtypes.float8_e4m3fn
quickly = pytest.mark.usefixtures("without_conditions")


def norm(x, weight, eps):
    z = x.astype(np.float64)
    a = z / np.sqrt((z * z).mean(-1, keepdims=True) + eps)
    return a if weight is None else a * weight.astype(np.float64)


def card(function, *cases, check=DEFINITION):
    """The one failure that all the problems of some cases come to. Each must have a problem."""
    session, findings = Session(load_target({"rms_norm": function})), []
    for case in cases:
        problems = values(session, case).problems
        assert problems
        findings += (blame(session, CHECKS[check], case, problem) for problem in problems)
    (failure,) = explain(session, findings)
    return failure


def storing(store, dtype="int8"):
    def rms_norm(x, weight, *, eps, out_dtype, y_scale):
        if out_dtype != dtype:
            raise normspec.Unsupported
        return store(norm(x, weight, eps) / y_scale)

    return rms_norm


@quickly
def test_eight_bits_without_out_dtype():
    failure = card(lambda x, weight, *, eps: (40 * norm(x, weight, eps)).astype(np.int8), RMS)
    assert failure.cause.text.startswith("y is int8 unasked: take the keyword `out_dtype`")


def test_out_dtype_taken_for_a_dtype():
    def rms_norm(x, weight, *, eps, out_dtype):
        return norm(x, weight, eps).astype(out_dtype.type)

    def comparing(x, weight, *, eps, out_dtype):
        raise normspec.Unsupported("only int8")

    assert card(rms_norm, RMS).cause.text.startswith("`out_dtype` is a string")
    refusal = Session(load_target({"rms_norm": comparing})).refusal(RMS)
    assert refusal == 'only int8; `out_dtype` is a string, such as "int8"'


def test_mambas_name_for_the_gate():
    with pytest.raises(normspec.SetupError, match="Did you mean `gate` for `z`"):
        load_target({"rms_norm": lambda x, weight, *, eps, z: x})


@pytest.mark.parametrize(("function", "count"), [("rms_norm", 2), ("rms_norm_backward", 3)])
def test_a_tuple_of_more_than_the_plain_outputs(function, count):
    x = np.ones((1, 2), np.float32)
    with pytest.raises(normspec.SetupError, match=f"a tuple of {count}.*Use a dict"):
        normspec.assert_correct(function, (x,) * count, *[x] * (count - 1), x[0], eps=1e-5)


def test_the_call_is_shown_with_the_keywords_that_it_had():
    failure = card(lambda x, weight, *, eps, residual: None, RMS)
    assert "called as rms_norm(x, weight, eps=…, residual=…) on" in failure.cause.text


@quickly
def test_undeclared_work_in_place():
    def rms_norm(x, weight, *, eps, residual):
        residual[...] = x + residual
        x[...] = norm(residual, weight, eps)
        return {"y": x, "sum": residual}

    added = RMS.but(residual="random")
    shared = added.but(x_layout="broadcast"), added.but(residual_layout="broadcast")
    failure = card(rms_norm, *shared, added)
    assert failure.clause == "memory.inputs-unchanged"
    assert failure.cause.text.endswith("pass `--convention overwrites=x,residual`")
    assert len(failure.cells) > 1


@quickly
def test_out_written_as_if_contiguous():
    def rms_norm(x, weight, *, eps, out):
        flat = np.lib.stride_tricks.as_strided(out, (x.size,), (x.itemsize,))
        flat[:] = norm(x, weight, eps).ravel()

    failure = card(
        rms_norm, *(RMS.but(out="given", out_layout=n) for n in ("transposed", "padded"))
    )
    assert (failure.clause, failure.cause.kind, failure.rank) == (
        "fused.strides",
        "out-strides",
        "crash",
    )


@quickly
@pytest.mark.parametrize(
    ("store", "cause"),
    [
        (lambda q: q.clip(-127, 127).astype(np.int8), "rounds y towards zero, not to nearest"),
        (
            lambda q: q.astype(int).astype(np.int8),
            "casts y to int8, which neither rounds nor saturates",
        ),
        (
            lambda q: np.rint(q).clip(0, 255).astype(np.uint8).view(np.int8),
            "saturates at 0 and 255, as for uint8",
        ),
        (
            lambda q: (np.rint(q).clip(-128, 127) + 128).astype(np.uint8).view(np.int8),
            "adds 128, as for uint8",
        ),
        (
            lambda q: (q.clip(-128, 127) + 128).astype(np.uint8),
            "an output is not cast to its dtype",
        ),
    ],
)
def test_a_wrong_store_to_int8(store, cause):
    assert card(storing(store), INT8.but(y_scale="clipping"), INT8).cause.text == cause


@quickly
def test_a_slight_fault_of_a_required_stage_is_not_put_down_to_16_bits():
    truncating = storing(lambda q: q.clip(-127, 127).astype(np.int8))
    failure = card(truncating, INT8.but(dtype="bfloat16"), check="fused.quantise")
    assert failure.clause == "fused.quantise"


@quickly
def test_a_gate_of_an_unknown_curve():
    def rms_norm(x, weight, *, eps, gate):
        return (norm(x, weight, eps) * gate / (1 + np.exp2(-gate))).astype(x.dtype)

    assert card(rms_norm, RMS, RMS.but(gate="random")).cause.text == (
        "the gate's curve is not SiLU: at -3 it is -0.33, and should be -0.14"
    )


def test_values_that_hide_a_cause_make_no_condition():
    def rms_norm(x, weight, *, eps, out_dtype):
        if out_dtype != "float8_e4m3fn":
            raise normspec.Unsupported
        a = norm(x, weight, eps)
        scale = (np.abs(a).max(-1, keepdims=True).clip(1e-12) / 448).astype(np.float32)
        q = (a / scale).clip(-448, 448)
        return {"y": np.where(np.abs(q) < 2**-6, 0, q).astype(FLOAT8), "y_scale": scale}

    failure = card(rms_norm, RMS.but(weight="wild"))
    assert (failure.cause.kind, failure.condition) == ("flushes-subnormals", "")


def test_a_scale_along_the_wrong_axis_is_not_said_to_need_three_axes():
    def rms_norm(x, weight, *, eps, scale):
        spread = scale.ravel().repeat(x.size // scale.size).reshape(x.shape)
        return (norm(x, weight, eps) * (1 + spread)).astype(x.dtype)

    failure = card(rms_norm, RMS.but(adaptive_scale="random"))
    assert failure.condition == "a scale or shift is broadcast and the scale is not 0"
