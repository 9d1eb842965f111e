"""Reports of one major version of the spec go side by side, and say which judged them."""

import pytest

from made_reports import report, result
from normspec.render.diff import compare, exit_status
from normspec.render.tables.kinds import KINDS
from normspec.render.tables.runs import Run


@pytest.mark.parametrize("kind", KINDS)
def test_a_table_names_those_judged_by_an_older_version(kind):
    versions = {"a": "1.0", "b": "1.10", "c": "1.2", "d": "1.0"}
    runs = [Run.of(report(result(), name=n, spec_version=v)) for n, v in versions.items()]
    assert KINDS[kind](runs).head[0].detail == "normspec 1.10; 1.0 for a, d; 1.2 for c"
    assert KINDS[kind](runs[:1]).head[0].detail == "normspec 1.0"


@pytest.mark.parametrize(("status", "code"), [("pass", 0), ("fail", 1)])
def test_diff_compares_across_minor_versions(status, code):
    old = report(result(), spec_version="1.0")
    new = report(result(status), result("fail", "fused.sum"), spec_version="1.1")
    (comparison,) = compare([old], [new])
    assert comparison.notes == ["spec: 1.0 -> 1.1"]
    assert exit_status([comparison]) == code
