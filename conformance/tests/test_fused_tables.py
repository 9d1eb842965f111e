"""The fused area, and the order of rounding, in tables and badges."""

from made_reports import backend, report, result
from normspec.render.tables.badge import as_svg
from normspec.results.records import Support
from test_tables import cell, grid

PLAIN = [
    result(),
    result("unsupported", "fused.gate", declined=2),
    result("not applicable", "fused.statistics"),
]


def test_a_backend_that_is_not_fused_lacks_nothing():
    assert cell(report(*PLAIN), "fused") == "unsupported"
    assert "every MUST passed" in as_svg(report(*PLAIN))


def test_a_fused_feature_is_judged_like_any_other():
    assert cell(report(*PLAIN, result(clause="fused.sum")), "fused") == "partial"
    assert "1 MUST failed" in as_svg(report(*PLAIN, result("fail", "fused.sum")))


def test_version_1_0_has_no_verdict_on_fused_kernels():
    old = report(result(), spec_version="1.0")
    assert grid(old)[0][-1] == "size"
    assert grid(old, kind="conventions")[0][-1] == "output_dtype"
    assert [row[-1] for row in grid(old, report(*PLAIN))] == ["fused", "not run", "unsupported"]
    head, *rows = grid(old, report(*PLAIN), kind="conventions")
    assert [row[head.index("gate")] for row in rows] == ["not run", "unsupported"]


def test_the_order_of_rounding_is_the_one_observed():
    seen = {"layer_norm": "once", "group_norm": "once", "rms_norm": "before-weight"}
    support = [Support(op, "bfloat16", rounding=order) for op, order in seen.items()]
    observed = report(result(), support=support)
    assert cell(observed, "rounding", kind="conventions") == "once (rms_norm before-weight)"
    declared = report(result(), backend=backend(conventions={"rounding": "once"}))
    assert cell(declared, "rounding", kind="conventions") == "not observed (declared once)"
