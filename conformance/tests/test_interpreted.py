"""An interpreted run is small, and says what it is. Plain PyTorch stands in for a kernel here."""

import pytest
import torch

import normspec
from normspec.render.tables.badge import as_svg
from normspec.render.tables.runs import Run
from normspec_adapters import NotApplicable
from normspec_adapters.arrays import interpreted, load_library

MANY = (400, 4)
NOT_JUDGED = {"not applicable", "unsupported"}


@pytest.fixture(autouse=True)
def _without_triton(monkeypatch):
    monkeypatch.setattr(interpreted, "_triton", lambda: load_library("torch"))


def check(fault=lambda x: False, **options):
    seen = []

    def rms_norm(x, weight, *, eps):
        seen.append(x.shape)
        y = torch.nn.functional.rms_norm(x.double(), x.shape[-1:], eps=eps)
        return ((y if weight is None else y * weight) * (1 + fault(x))).to(x.dtype)

    adapter = normspec.Adapter(name="kernel", functions=[rms_norm], compiles=True)
    options |= {"dtypes": ["float32"], "clauses": ["size"], "profile": "quick"}
    return normspec.check(adapter, arrays="torch:interpreted", **options), seen


def test_it_is_small_and_labelled():
    report, seen = check()
    assert report.passed
    assert 8 < max(shape[:-1].numel() for shape in seen) <= 256
    assert 2**14 < max(shape.numel() for shape in seen) <= 2**18
    assert len({shape[-1] for shape in seen}) > 20  # Nothing is compiled, so widths are cheap.
    assert {r.status for r in report.results if r.clause == "size.many-groups"} <= NOT_JUDGED
    assert "no x of over 256 rows" in str(report)
    assert "kernel: interpreted, no MUST failed" in str(report)
    assert "interpreted" in Run.of(report).heading.detail
    assert "(interpreted" in as_svg(report)


def test_a_shape_that_is_asked_for_is_tried_and_shrunk():
    report, _ = check(lambda x: x.shape[:-1].numel() > 300, shapes=[MANY])
    assert not report.passed
    assert 300 < report.failures[0].case.shape[0] < MANY[0]


def test_only_two_libraries_have_an_interpreter():
    with pytest.raises(normspec.SetupError, match="torch:interpreted"):
        load_library("numpy:interpreted")


def test_pallas_is_not_charged_with_an_empty_batch():
    def rms_norm(x, weight, *, eps):
        assert x.size
        return x

    options = {"dtypes": ["float32"], "clauses": ["batch.empty"], "profile": "quick"}
    report = normspec.check(rms_norm, arrays="jax:interpreted", **options)
    assert {result.status for result in report.results if result.op == "rms_norm"} == {
        "not applicable"
    }


def test_what_the_interpreter_cannot_run_is_no_failure_and_no_pass():
    def lacking(x):
        raise NotApplicable("Triton's interpreter cannot run inline assembly")

    report, _ = check(lacking)
    assert report.exit_status() == 2
    assert {result.status for result in report.results} <= NOT_JUDGED
    assert "rms_norm was not judged in float32" in str(report)
