"""How a function's optional keywords and named outputs are read, and what is said of mistakes."""

from collections import namedtuple

import numpy as np
import pytest

import normspec
import normspec_reference
from normspec.backend.session import Session
from normspec.cases.case import Case
from normspec.checks.procedures import values
from normspec_adapters import Adapter, Conventions, SetupError, Unsupported
from normspec_adapters.kernels import read_kernel
from normspec_adapters.operators import SAVED
from normspec_reference import fused

CASE = Case("rms_norm", "float32", (4, 16))


def right(x, weight, **keywords):
    return fused.forward("rms_norm", x, weight, **keywords)


def session(forward, backward=None, arrays="numpy", **conventions):
    functions = {"rms_norm": forward} | ({"rms_norm_backward": backward} if backward else {})
    return Session(Adapter(name="", functions=functions, arrays=arrays, conventions=conventions))


def messages(session, case=CASE, **changes):
    outcome = values(session, case.but(**changes))
    assert outcome.problems or outcome.ratios
    return [problem.message for problem in outcome.problems]


def test_a_keyword_without_a_default_is_always_given_and_one_with_none_is_tried_both_ways():
    seen = set()

    def rms_norm(x, weight, *, eps, residual, gate=None):
        seen.add((residual is None, gate is None))
        return right(x, weight, eps=eps, residual=residual, gate=gate)

    assert normspec.check(rms_norm, dtypes="float32", profile="quick")
    assert seen == {(False, False), (False, True)}


@pytest.mark.parametrize(
    "function",
    [
        lambda x, scale, *, eps: x,
        lambda x, weight, *, eps, scale=1.0: x,
        lambda x, weight, *, eps, out_dtype=np.float32, activation="swish": x,
    ],
)
def test_a_name_with_a_meaning_of_its_own_is_no_feature(function):
    assert read_kernel("rms_norm", function).keywords == {"eps"}


@pytest.mark.parametrize(
    ("function", "hint"),
    [
        (lambda x, w, *, eps, dropout=0.0: x, "`dropout` of `rms_norm` is not tested."),
        (lambda x, w, *, eps, residuals=None: x, "not tested. Did you mean `residual`?"),
        (lambda x, w, *, eps, act=None: x, "not tested. Did you mean `activation`?"),
        (lambda x, w, *, eps, scale=1.0: x, "If it is normspec's, make that None."),
    ],
)
def test_an_unknown_keyword_is_named_as_untested(function, hint):
    (said,) = Adapter(name="", functions={"rms_norm": function}).hints
    assert said.endswith(hint)


@pytest.mark.parametrize(
    ("functions", "advice"),
    [
        ({"rms_norm": lambda x, w, *, eps, res: x}, "Did you mean `residual` for `res`"),
        ({"rms_norm": lambda x, w, *, eps, y_scale: x}, "give it `out_dtype` too"),
        ({"rms_norm_backward": lambda dy, x, w, *, eps, dsum: x}, "give it `residual` or `sum`"),
        ({"rms_norm_backward": lambda dy, x, w, *, eps, rstd: x}, "add `rms_norm` to give it"),
        ({"rms_norm_backward": lambda dy, x, w, *, eps, mean: x}, "'mean'.* It may add: bias"),
        (
            {"instance_norm": lambda x, w, b, *, eps, running_mean, running_var: x},
            "all of running_mean, running_var, training, momentum",
        ),
        (
            {
                "rms_norm": lambda x, w, *, eps, gate: x,
                "rms_norm_backward": lambda dy, x, w, *, eps, y: x,
            },
            "give it `gate` too",
        ),
    ],
)
def test_keywords_with_no_meaning_are_told_what_to_write(functions, advice):
    with pytest.raises(SetupError, match=advice):
        Adapter(name="", functions=functions)


@pytest.mark.parametrize(
    ("outputs", "advice"),
    [
        (lambda x: {"y": x, "inv_rms": x}, "'inv_rms'. Did you mean `rstd`"),
        (lambda x: namedtuple("Result", "out sum")(x, x), "'out'. Did you mean `y`"),
        (lambda x: {"y": x, "mean": x}, "subtracts none"),
    ],
)
def test_an_unknown_output_ends_the_run_with_advice(outputs, advice):
    with pytest.raises(SetupError, match=advice):
        normspec.check({"rms_norm": lambda x, weight, *, eps: outputs(x)}, profile="quick")


def test_a_named_tuple_of_the_plain_outputs_may_call_them_anything():
    kernel = read_kernel("batch_norm", normspec_reference.batch_norm)
    result = namedtuple("Result", "y mean var")(1, 2, 3)
    assert kernel.outputs(result) == {"y": 1, "running_mean": 2, "running_var": 3}


def test_a_bare_tuple_is_told_to_use_names():
    (said,) = messages(session(lambda x, weight, *, eps, residual: (x, x)))
    assert "Return several outputs by name" in said


def test_a_backward_is_given_the_very_arrays_of_the_forward():
    made = []

    def forward(x, weight, *, eps, residual=None):
        made.append(right(x, weight, eps=eps, residual=residual))
        return made[-1]

    def backward(dy, x, weight, *, eps, sum, rstd):
        assert rstd is made[-1]["rstd"]
        assert sum is made[-1]["sum"]
        return fused.backward("rms_norm", dy, sum, weight, eps=eps)

    for residual in ("none", "exact"):
        assert not messages(session(forward, backward), dy="random", residual=residual)


def test_a_backward_may_write_to_a_saved_output_only_if_it_says_so():
    def forward(x, weight, *, eps):
        return right(x, weight, eps=eps)

    def backward(dy, x, weight, *, eps, y):
        gradients = fused.backward("rms_norm", dy, x, weight, eps=eps)
        y[...] = gradients["dx"]
        return y, gradients["dweight"]

    assert messages(session(forward, backward), dy="random") == ["y was written to"]
    assert not messages(session(forward, backward, overwrites="y"), dy="random")


def test_a_backward_that_asks_for_what_the_forward_keeps_is_told_so():
    def forward(x, weight, *, eps):
        return right(x, weight, eps=eps)["y"]

    with pytest.raises(SetupError, match="must return it by name"):
        messages(session(forward, lambda dy, x, w, *, eps, rstd: x), dy="random", saved=SAVED)


def test_an_output_that_one_code_path_leaves_out_is_missed():
    def rms_norm(x, weight, *, eps, residual=None):
        outputs = right(x, weight, eps=eps, residual=residual)
        return outputs | ({"sum": None} if x.shape[-1] > 100 else {})

    said = messages(session(rms_norm), shape=(2, 128), residual="exact")
    assert said == ["sum is missing, though other calls return it"]


def in_place(x, weight, *, eps, residual):
    outputs = right(x, weight, eps=eps, residual=residual)
    x[...], residual[...] = outputs["y"], outputs["sum"]
    return {"y": x, "sum": residual}


def test_only_the_inputs_that_are_declared_may_be_overwritten():
    steps = ("overwrite", "overwrite-parameters")
    declared = session(in_place, overwrites="Residual, x")
    assert not messages(declared, residual="exact", steps=steps, x_layout="broadcast")
    assert messages(session(in_place, overwrites="x"), residual="exact") == [
        "residual was written to"
    ]


def test_what_cannot_be_overwritten_is_refused():
    assert Conventions().declare({"overwrites": ["dy", "x"]}).overwrites == "x,dy"
    with pytest.raises(SetupError, match="Choose from: none, x, residual"):
        Conventions().declare({"overwrites": "x,weight"})


def longer(array):
    return np.lib.stride_tricks.as_strided(array, (array.size + 1,), (array.itemsize,))


def test_reading_past_the_last_row_shows():
    def rms_norm(x, weight, *, eps):
        return right(x + 0 * longer(x)[-1], weight, eps=eps)["y"]

    assert "is nan" in messages(session(rms_norm))[0]


def test_writing_back_what_was_read_past_the_end_shows():
    def rms_norm(x, weight, *, eps):
        longer(x)[-1] *= 1
        return right(x, weight, eps=eps)["y"]

    assert messages(session(rms_norm)) == ["the memory around x was written to"]


@pytest.mark.parametrize(
    ("store", "said"),
    [
        (lambda out, y: np.copyto(out, y), []),
        (lambda out, y: np.copyto(out[:3], y[:3]), ["out[3, 0] was not written"]),
        (lambda out, y: np.copyto(out, y) or 2 * y, ["the y that is returned is not"]),
        (lambda out, y: np.copyto(longer(out), np.append(y, 0)), ["the memory around out"]),
    ],
)
def test_a_buffer_is_written_in_full_and_nowhere_else(store, said):
    def rms_norm(x, weight, *, eps, out):
        return store(out, right(x, weight, eps=eps)["y"])

    found = messages(session(rms_norm))
    assert [each[: len(start)] for each, start in zip(found, said, strict=True)] == said


@pytest.mark.parametrize("scales", ["call", "group", 128, 100, 32])
def test_the_shape_of_a_scale_says_what_shares_it(scales):
    def rms_norm(x, weight, *, eps, out_dtype):
        if out_dtype != "int8":
            raise Unsupported(out_dtype)
        outputs = right(x, weight, eps=eps, out_dtype=out_dtype, scales=scales)
        return {"y": outputs["y"], "y_scale": outputs["y_scale"].ravel()}

    case = CASE.but(shape=(300, 200), data="spiky", repeats=True)
    assert values(session(rms_norm), case).ratios.keys() >= {"y", "y_scale"}
    assert not messages(session(rms_norm), case)


@pytest.mark.parametrize("arrays", ["torch", "jax", "mlx"])
@pytest.mark.parametrize("stopped", [False, True])
def test_autodiff_sends_dsum_to_the_sum(arrays, stopped):
    def rms_norm(x, weight, *, eps, residual, gate):
        z = x + residual
        y = z * ((z * z).mean(-1)[:, None] + eps) ** -0.5 * weight * gate / (1 + np.e**-gate)
        return {"y": y, "sum": constant(z) if stopped else z}

    library = pytest.importorskip({"mlx": "mlx.core", "jax": "jax.lax"}.get(arrays, arrays))
    constant = library.detach if arrays == "torch" else library.stop_gradient
    case = CASE.but(dy="random", dsum="random", residual="random", gate="random")
    outcome = values(session(rms_norm, arrays=arrays), case)
    assert outcome.outputs.keys() == {"y", "dx", "dweight", "dresidual", "dgate"}
    assert {p.output for p in outcome.problems} == ({"dx", "dresidual"} if stopped else set())


@pytest.mark.parametrize("order", ["once", "before-weight", "other"])
def test_the_report_states_the_order_of_rounding(order):
    def rms_norm(x, weight, *, eps):
        outputs = right(x, weight, eps=eps)
        if order == "once" or weight is None:
            return outputs["y"]
        if order == "before-weight":
            return right(x, None, eps=eps)["y"] * weight
        return ((x * weight) * outputs["rstd"].reshape(*x.shape[:-1], 1)).astype(x.dtype)

    report = normspec.check(rms_norm, dtypes="bfloat16", clauses="eps.value", profile="quick")
    assert report.support[0].rounding == order


def test_a_nan_with_all_bits_set_is_not_taken_for_poison():
    def rms_norm(x, weight, *, eps, out):
        out[...] = right(x, weight, eps=eps)["y"]
        out.view("int32")[np.isnan(out)] = -1  # as PyTorch does in bfloat16

    assert not messages(session(rms_norm), data="non-finite")


def test_autodiff_may_add_each_use_of_the_sum_to_dsum_in_turn():
    def rms_norm(x, weight, *, eps, residual):
        z = x + residual
        return {"y": z / ((z * z).mean(-1, keepdim=True) + eps).sqrt() * weight, "sum": z}

    case = CASE.but(data="offset", offset=1e4, dy="random", dsum="random", residual="exact")
    assert not messages(session(rms_norm, arrays="torch"), case, shape=(64, 4))
