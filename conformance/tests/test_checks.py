"""Spec and suite are one thing, and every check can fail."""

from dataclasses import replace

import pytest

import normspec
import normspec_reference
from normspec.backend.session import Session
from normspec.cases.case import Case
from normspec.cases.geometry import extent, is_valid, plainest
from normspec.checks import giant
from normspec.checks.catalogue import CHECKS
from normspec.checks.procedures import values
from normspec.results.records import Cell, Settings
from normspec.runner.pinned import pinned_cases
from normspec.runner.plan import make_settings
from normspec.runner.tally import tally
from normspec.spec import clauses
from normspec_adapters import NotApplicable
from normspec_adapters.operators import DTYPES, OPS
from normspec_adapters.targets import load_target
from score import one_dtype, run
from shortcuts import quick_first
from zoo import FAULTY, FAULTY_FUSED, HONEST, MISS_A_SHOULD

KERNELS = [*FAULTY.values(), *FAULTY_FUSED.values(), *MISS_A_SHOULD.values()]
BREAKS = {kernel.clause: kernel for kernel in reversed(KERNELS)} | {
    "size.any": FAULTY["sum-of-squares"],
    "size.gradient": FAULTY["tail-skipped-in-backward"],
}


def test_every_clause_has_a_check_and_every_check_a_clause():
    assert set(CHECKS) == set(clauses())


def test_no_clause_id_starts_another():
    assert not [(a, b) for a in clauses() for b in clauses() if a != b and b.startswith(a)]


@pytest.mark.parametrize("clause", sorted(set(clauses()) - {"size.index-range"}))
@pytest.mark.usefixtures("without_diagnosis")
def test_the_check_fails_on_a_kernel_that_breaks_its_clause(clause):
    kernel = BREAKS[clause]
    options = {"clauses": [clause], "dtypes": [one_dtype(kernel)]}
    reports = quick_first(run, kernel, **options)
    failing = ({r.op for r in each.results if r.failed and r.clause == clause} for each in reports)
    (op,) = next(filter(None, failing))
    right = replace(kernel, functions=kernel.mended) if kernel.mended else HONEST["careful"]
    careful = run(right, ops=[op], profile="quick", **options)
    assert [result.status for result in careful.results] == ["pass"]


def cases(clause, op, dtype="float32", profile="standard"):
    return pinned_cases(Cell(clause, op, dtype), make_settings(profile=profile), compiles=False)


def test_even_a_quick_run_tries_a_number_of_groups_that_does_not_divide_the_channels():
    invalid = cases("axes.invalid", "group_norm", profile="quick")
    assert any(case.shape[1] % case.num_groups for case in invalid)


@pytest.mark.parametrize("op", OPS)
def test_only_the_clauses_about_them_make_invalid_calls_or_leave_out_arguments(op):
    for clause in (each for each in CHECKS if CHECKS[each].concerns(op)):
        for case in cases(clause, op, "bfloat16"):
            assert is_valid(case) != (clause == "axes.invalid")
            assert (case.eps > 0) != (clause in ("eps.zero", "eps.negative"))
            assert "none" not in (case.weight, case.running) or "optional" in clause
            # The order of rounding shows best without a bias.
            assert case.bias != "none" or "optional" in clause or clause == "fused.rounding"


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_the_sizes_that_the_spec_names_are_pinned(op, dtype):
    widths = {extent(case)[1] for case in cases("size.widths", op, dtype)}
    assert {31, 32, 33, 768, 4096, 5120} <= widths
    assert max(extent(case)[1] for case in cases("size.wide-groups", op, dtype)) > 100_000
    assert max(extent(case)[0] for case in cases("size.many-groups", op, dtype)) > 65_535


def test_a_backend_with_channels_last_only_is_judged_in_that_form():
    def instance_norm(x, weight, bias, *, eps, channel_axis):
        if channel_axis % x.ndim != x.ndim - 1:
            raise normspec.Unsupported("channels last only")
        return normspec_reference.instance_norm(x, weight, bias, eps=1e-5, channel_axis=-1)

    report = normspec.check(
        instance_norm, dtypes="float32", clauses=["formula.def", "eps.value"], profile="quick"
    )
    assert {r.clause: r.status for r in report.results if r.op == "instance_norm"}.items() >= {
        "formula.definition": "pass",
        "eps.value": "fail",
    }.items()


def large(op, elements, dy="none"):
    return giant.past(plainest(op, "float16").but(dy=dy), elements)


def wrapped(array):
    return array.ravel()[[at % 2**16 for at in range(array.size)]].reshape(array.shape)


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize("how", [{"profile": "thorough"}, {"profile": "quick", "giant": True}])
def test_giant_cases_go_past_32_bit_indices_in_both_directions(op, how):
    cell = Cell("size.index-range", op, "float32")
    found = pinned_cases(cell, Settings(**how), compiles=True)
    assert [case.backward for case in found] == [False, False, True, True]
    for case, limit in zip(found, [2**31, 2**32] * 2, strict=True):
        assert limit < case.size < limit * 1.001
    assert pinned_cases(cell, Settings(), compiles=False) == []


@pytest.mark.parametrize("target", ["numpy", "reference-torch", "reference-fused"])
@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize("dy", ["none", "random"])
def test_a_tiled_case_passes_a_correct_backend(target, op, dy):
    outcome = giant.tiled(Session(load_target(target)), large(op, 2**12, dy))
    assert not outcome.problems
    for subject in ["y"] if dy == "none" else ["dx", "parameters"]:
        assert 0 < outcome.ratios[subject] <= 1


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize(("dy", "argument"), [("none", 0), ("random", 0), ("random", 1)])
def test_a_tiled_case_catches_an_index_that_wraps(op, dy, argument):
    case = large(op, 2**16, dy)
    right = getattr(normspec_reference, case.function)

    def wrapping(*arrays, **keywords):
        return right(
            *arrays[:argument], wrapped(arrays[argument]), *arrays[argument + 1 :], **keywords
        )

    wrapping.__wrapped__ = right
    session = Session(load_target({case.function: wrapping}))
    findings = tally(session, CHECKS["size.index-range"], [case]).findings
    assert {finding.clause for finding in findings} == {"size.index-range"}
    assert "repeats of x" in findings[0].problem.message


def test_a_tiled_case_catches_a_sum_that_leaves_out_the_last_rows():
    def rms_norm_backward(dy, x, weight, *, axes, eps):
        options = {"axes": axes, "eps": eps}
        dx, _ = normspec_reference.rms_norm_backward(dy, x, weight, **options)
        return dx, normspec_reference.rms_norm_backward(dy[:16], x[:16], weight, **options)[1]

    outcome = giant.tiled(
        Session(load_target(rms_norm_backward)), large("rms_norm", 2**16, "random")
    )
    assert [problem.output for problem in outcome.problems] == ["dweight"]


def test_a_fault_at_every_size_is_not_charged_to_the_index_range():
    def rms_norm(x, weight, *, axes, eps):
        return normspec_reference.rms_norm(x, None, axes=axes, eps=eps)

    session = Session(load_target(rms_norm))
    (finding, *_) = tally(session, CHECKS["size.index-range"], [large("rms_norm", 2**16)]).findings
    assert finding.clause == "affine.elementwise"


def test_a_tiled_case_is_not_applicable_without_the_memory():
    with pytest.raises(NotApplicable, match="memory"):
        giant.tiled(Session(load_target("numpy")), large("rms_norm", 2**45))

    def rms_norm(x, weight, *, eps):
        if x.size > 1000:
            raise RuntimeError("CUDA out of memory")
        return x

    with pytest.raises(NotApplicable, match="memory"):
        giant.tiled(Session(load_target(rms_norm)), Case("rms_norm", "float32", (70, 100)))


def test_autodiff_may_flush_half_a_cube_at_the_edge_of_the_domain():
    jax = pytest.importorskip("jax")

    def rms_norm(x, weight, *, eps):
        return x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + eps) * weight

    session = Session(normspec.Adapter(name="", functions=[rms_norm], arrays="jax"))
    case = Case("rms_norm", "float32", (1, 4), data="extremes", dy="random", seed=760822)
    edge, inside = (values(session, case.but(scale=scale)) for scale in (4.09e12, 1e12))
    assert not edge.problems
    assert 0 < inside.ratios["dx"] < 1
