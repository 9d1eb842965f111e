"""A backward by autodiff is judged as a model would use it."""

import itertools
import runpy

import jax
import numpy as np
import pytest
import torch
import torch.nn.functional as F

import normspec
import normspec_reference
from normspec.backend.session import Session
from normspec.cases.case import Case
from normspec.cases.geometry import plainest
from normspec.checks.procedures import values
from normspec.render.scripts.script import write_script
from normspec.runner.rerun import Recorder, read_case, rerun
from normspec_adapters.targets import load_target

PLAIN = plainest("layer_norm", "float32").but(dy="random")


def right(x, weight, bias, eps):
    return F.layer_norm(x, x.shape[-1:], weight, bias, eps)


def check(function, clauses="gradient", arrays="torch"):
    def layer_norm(x, weight, bias, *, eps):
        return function(x, weight, bias, eps)

    options = {"ops": "layer_norm", "dtypes": "float32", "profile": "quick"}
    return normspec.check(layer_norm, arrays=arrays, clauses=clauses, **options)


def function_with(forward=lambda ctx, y: y, backward=lambda ctx, gradients: gradients):
    """A right `autograd.Function`, but for what these do to its results."""

    class Norm(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, weight, bias, eps):
            ctx.save_for_backward(x, weight, bias)
            ctx.eps = eps
            return forward(ctx, right(x, weight, bias, eps))

        @staticmethod
        def backward(ctx, dy):
            saved = [t if t is None else t.detach().requires_grad_() for t in ctx.saved_tensors]
            with torch.enable_grad():
                (right(*saved, ctx.eps) * dy).sum().backward()
            return *backward(ctx, [t if t is None else t.grad for t in saved]), None

    return Norm.apply


def messages(report):
    assert report.exit_status() == 1
    return " ".join(failure.message for failure in report.failures)


def test_a_right_function_passes():
    report = check(function_with())
    assert report.passed
    assert "pass" in {r.status for r in report.results if r.clause == "gradient.parameters"}


def test_the_y_of_the_differentiated_forward_is_judged():
    zeros = function_with(forward=lambda ctx, y: y * (not any(ctx.needs_input_grad)))
    report = check(zeros, ["formula.definition", "gradient.input"])
    assert messages(report).startswith("y[")
    assert "a gradient is taken" in f"{report.failures[0].cause} {report.failures[0].condition}"


def test_the_y_that_jax_differentiates_is_judged():
    def plain(x, weight, bias):
        return jax.nn.standardize(x, epsilon=1e-5, algorithm="stable") * weight + bias

    norm = jax.custom_vjp(plain)
    norm.defvjp(lambda *a: (0 * a[0], a), lambda a, dy: jax.vjp(plain, *a)[1](dy))
    functions = {"layer_norm": lambda x, weight, bias, *, eps: norm(x, weight, bias)}
    session = Session(normspec.Adapter(name="", functions=functions, arrays="jax", jit=True))
    assert [problem.subject for problem in values(session, PLAIN).problems] == ["y"]


@pytest.mark.parametrize("target", ["torch", "mlx"])
@pytest.mark.parametrize(
    "changes",
    [
        {"frozen": ("x", "bias"), "bias": "wild"},
        {"shape": (3000, 16), "repeats": True},
        {"dtype": "bfloat16", "wide_parameters": True},
        {"weight": "none", "frozen": ("x",)},
    ],
)
def test_that_y_is_right_in_a_framework(target, changes):
    outcome = values(Session(load_target(target)), PLAIN.but(**changes))
    assert not outcome.problem("y")
    assert not outcome.problem("dtype")
    assert outcome.ratios["y"] > 0


@pytest.mark.parametrize("needs", [*itertools.product([False, True], repeat=3)][1:])
@pytest.mark.usefixtures("without_diagnosis")
def test_each_combination_of_gradients_is_tried_in_the_quick_profile(needs):
    def backward(ctx, gradients):
        return [g if g is None else g * (ctx.needs_input_grad[:3] != needs) for g in gradients]

    report = check(function_with(backward=backward), ["gradient.input", "gradient.parameters"])
    assert "and should be" in messages(report)


def test_a_fault_with_x_frozen_says_so():
    def backward(ctx, gradients):
        return [g if g is None else g * ctx.needs_input_grad[0] for g in gradients]

    (failure,) = check(function_with(backward=backward)).failures
    assert failure.clause == "gradient.parameters"
    assert "x needs no gradient" in f"{failure.cause} {failure.condition}"


def changes_what_it_saved(x, weight, bias, eps):
    y = right(copy := x.clone(), weight, bias, eps)
    copy.zero_()
    return y


def not_implemented(ctx, gradients):
    raise NotImplementedError("this backward is not implemented")


def outside(x, weight, bias, eps):
    with torch.no_grad():
        return right(x, weight, bias, eps)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (function_with(backward=lambda ctx, g: (g[0], None, g[2])), "dweight is None"),
        (function_with(backward=lambda ctx, g: (None, None, None)), "dx is None"),
        (lambda x, w, b, eps: right(x, w if w is None else w.detach(), b, eps), "dweight is None"),
        (changes_what_it_saved, "modified by an inplace operation"),
        (function_with(backward=not_implemented), "NotImplementedError"),
        (function_with(backward=lambda ctx, g: g[0].sum().backward()), "not require grad"),
        (lambda x, *rest: (outside if x.shape[-1] > 64 else right)(x, *rest), "no gradient"),
        (lambda x, *rest: (outside if x.is_contiguous() else right)(x, *rest), "no gradient"),
    ],
)
def test_a_broken_backward_fails(function, message):
    assert message in messages(check(function, ["gradient.input", "size.gradient"]))


def by_callback(x, weight, bias, eps):
    return jax.pure_callback(np.asarray, jax.ShapeDtypeStruct(x.shape, x.dtype), x)


def for_inference(x, *rest):
    if x.requires_grad:
        raise ValueError("Gradients not supported.")
    return outside(x, *rest)


@pytest.mark.parametrize(
    ("arrays", "function"),
    [
        ("torch", outside),
        ("torch", for_inference),
        ("torch", lambda x, *rest: outside(x, *rest) if x.numel() else x.clone()),
        ("torch", lambda x, *rest: right(torch.from_numpy(x.numpy()), *rest)),
        ("jax", by_callback),
    ],
)
def test_a_function_with_no_gradient_at_all_is_unsupported(arrays, function):
    results = check(function, arrays=arrays).results
    assert {result.status for result in results} == {"unsupported"}
    assert "has no gradient" in results[0].note
    assert "add layer_norm_backward" in results[0].note


@pytest.mark.parametrize("text", ["broken", "it is not implemented", "x requires grad"])
def test_a_forward_that_always_raises_passes_nothing(text):
    def function(*arguments):
        raise RuntimeError(text)

    report = check(function, clauses=())
    assert text in messages(report)
    assert not [result.clause for result in report.results if result.status == "pass"]


def test_nor_does_a_backward_or_a_declared_refusal_beside_it():
    def instance_norm(x, weight, bias, *, eps):
        raise RuntimeError("broken")

    functions = [instance_norm, normspec_reference.instance_norm_backward]
    options = {"dtypes": "float32", "profile": "quick", "conventions": {"one_value": "raise"}}
    report = normspec.check(functions, **options)
    assert "broken" in messages(report)
    assert not [result.clause for result in report.results if result.status == "pass"]


KERNEL = """import torch.nn.functional as F
def layer_norm(x, weight, bias, *, eps):
    y = F.layer_norm(x, x.shape[-1:], weight, bias, eps)
    return {}
"""


@pytest.mark.parametrize(
    ("y", "error"),
    [
        ("y", ""),
        ("y + y.requires_grad", "y: got"),
        ("y if x.requires_grad else y.detach()", "no gradient"),
        ("F.layer_norm(x, x.shape[-1:], weight.detach(), bias, eps)", "dweight is None"),
    ],
)
def test_a_script_differentiates_the_same_inputs(tmp_path, y, error):
    target, script = tmp_path / "target.py", tmp_path / "bug.py"
    target.write_text(KERNEL.format(y))
    session = Recorder(load_target(target, arrays="torch"))
    word = "gradient.parameters/op=layer_norm/dtype=float32/shape=1,2/dy=random/frozen=x"
    clause, case = read_case(word)
    assert case == Case("layer_norm", "float32", (1, 2), dy="random", frozen=("x",))
    outcome, result = rerun(session, clause, case)
    script.write_text(write_script(session, str(target), clause, outcome))
    assert result.passed != bool(error)
    if error:
        with pytest.raises(AssertionError, match=error):
            runpy.run_path(script)
    else:
        assert "dx" not in runpy.run_path(script)


@pytest.mark.parametrize("absent", ["weight", "bias"])
def test_autodiff_tries_each_parameter_without_the_other(absent):
    def layer_norm(x, weight, bias, *, eps):
        alone = {"weight": bias, "bias": weight}[absent]
        if alone is not None and (weight is None or bias is None) and alone.requires_grad:
            alone.register_hook(torch.zeros_like)
        return right(x, weight, bias, eps)

    report = normspec.check(layer_norm, arrays="torch", dtypes="float32", profile="quick")
    assert "affine.optional" in {result.clause for result in report.blocking()}


@pytest.mark.usefixtures("until_caught")
def test_the_search_of_the_backward_takes_the_paths_of_the_forward_too():
    def layer_norm(x, weight, bias, *, eps):
        is_wrong = x.requires_grad and bias is None and x.shape[-1] == 768
        return right(x, weight, bias, eps) + is_wrong

    report = normspec.check(layer_norm, arrays="torch", dtypes="float32", profile="quick")
    assert "y[" in messages(report)


@pytest.mark.parametrize(
    ("change", "differentiates"), [(lambda y: y, True), (torch.Tensor.detach, False)]
)
def test_a_forward_outside_autograd_keeps_its_whole_budget(change, differentiates):
    def layer_norm(x, weight, bias, *, eps):
        return change(right(x, weight, bias, eps))

    session = Session(load_target(layer_norm, arrays="torch"))
    assert session.differentiates(PLAIN.but(dy="none")) == differentiates
    assert not session.differentiates(PLAIN)
