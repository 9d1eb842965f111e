"""What a reader does with the results and the findings."""

import re
import sys
from html import unescape
from itertools import product
from pathlib import Path

import pytest
from playwright.sync_api import expect
from test_site import page

from made_reports import failure
from normspec.cases.case import Case
from normspec.results.faults import Fault
from normspec.results.records import RANKS, Failure, Result, worst_rank
from normspec.results.replay import encode
from normspec.results.storage import load_reports
from normspec.spec import AREAS
from normspec_adapters.operators import DTYPES, OPS

DOCS = Path(__file__).parents[1]
PHONE = {"width": 390, "height": 800}

sys.path.insert(0, str(DOCS / "_ext"))

import got_and_wanted  # noqa: E402
import shared_ranks  # noqa: E402


def recorded(name):
    return load_reports(DOCS / f"results/{name}.json")[0]


def test_picking_an_operator_and_a_dtype(tab):
    tab.goto("results.html")
    row = tab.locator("tr:has(th a[href$='/torch.html'])")
    rank, error = row.locator("td").first, row.locator("td").nth(1)
    expect(rank).to_contain_text("crash")
    for name in ("RMSNorm", "bfloat16"):
        tab.locator(".picker").get_by_text(name).click()
    expect(tab.locator(".picker [aria-current]")).to_have_text(["RMSNorm", "bfloat16"])
    its = [r for r in recorded("torch").results if r.cell[1:] == ("rms_norm", "bfloat16")]
    musts = [result for result in its if result.level == "MUST"]
    expect(rank).to_contain_text(worst_rank(result.rank for result in musts) or "none")
    expect(error).to_contain_text(f"{max(result.worst or 0 for result in musts):.3g} × the bound")


def test_following_a_failing_cell_of_the_clause_table_on_a_phone(tab):
    tab.set_viewport_size(PHONE)
    tab.goto("verdicts.html")
    table, cues = tab.locator(".by-clause"), tab.locator("#by-clause .cue:visible")
    table.evaluate("frame => frame.scrollIntoView({block: 'end', behavior: 'instant'})")
    expect(cues).to_have_text([re.compile("more columns"), re.compile("more rows")])
    table.evaluate("frame => frame.scrollTo(frame.scrollWidth, frame.scrollHeight)")
    expect(cues).to_have_count(0)
    for headings in ("thead th", "tbody th"):
        expect(table.locator(headings).last).to_be_in_viewport()
    table.locator("td a[href*='/torch.html#batch.single-value']").click()
    example = tab.locator("#batch\\.single-value details:target")
    expect(example.locator("summary")).to_contain_text("group_norm")
    expect(example.locator("p").first).to_be_in_viewport()
    expect(example).to_contain_text("op=group_norm")
    assert tab.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


def test_a_fault_leads_to_an_example_in_the_operator_and_dtype_that_were_picked(site):
    found = 0
    for op, dtype in product(OPS, DTYPES):
        html = (site / f"compare/{op}-{dtype}.html").read_text("utf-8")
        for anchor in re.findall(r'backends/[\w-]+\.html#([^"]+)', html):
            assert anchor.endswith(f"-{op}-{dtype}")
            found += 1
    assert found


def test_each_failing_cell_leads_to_an_example_of_its_own(site):
    # By patterns, since parsing fifty long pages would take many seconds.
    table = (site / "verdicts.html").read_text("utf-8").partition("results by-clause")[2]
    linked = set()
    for row in table.split("<tr>")[2:]:
        clause = re.search(r">([^<]+)</a>", row)[1]
        for name, anchor in re.findall(r'href="backends/([\w-]+)\.html#([^"]+)"', row):
            assert anchor.startswith(f"{clause}-")
            linked.add((name, clause))
    failing = set()
    for name in (file.stem for file in DOCS.glob("results/*.json")):
        html = (site / f"backends/{name}.html").read_text("utf-8")
        shown = dict(re.findall(r'<details class="example" id="(.+?)">(.+?)</details>', html, re.S))
        for result in (result for result in recorded(name).results if result.failed):
            failing.add((name, result.clause))
            text = shown.pop("-".join(result.cell))
            assert "normspec replay" in text
            if own := result.example:
                assert (own.case.op, own.case.dtype) == (result.op, result.dtype)
                assert encode(own.check, own.case) in text
        assert not shown
    assert linked == failing != set()


def test_each_column_of_areas_is_explained():
    explained = re.findall(r"^\| ([a-z]+) \|", (DOCS / "verdicts.md").read_text("utf-8"), re.M)
    assert tuple(explained) == AREAS


def test_findings_come_worst_first_with_what_they_printed(site):
    order, of_a_default = [], False
    for section in (site / "findings.html").read_text("utf-8").split("<h3>")[1:]:
        script = re.search(r"docs/findings/([\w-]+)\.py</span>", section)[1]
        stored = (DOCS / f"findings/printed/{script}.txt").read_text("utf-8")
        printed = re.search(r'"printed">(.*?)</pre>', section, re.S)[1]
        assert unescape(printed).split() == stored.split()
        level, rank = re.search(
            r'>(MUST|SHOULD)</span> (?:<span class="rank (\w+))?', section
        ).groups()
        order.append((of_a_default, level, [*RANKS, None].index(rank)))
        of_a_default |= "<h2>Defaults that" in section  # Those that follow it come last.
    assert len(order) == len([*DOCS.glob("findings/*.py")])
    assert order == sorted(order)


def test_a_finding_does_not_take_the_rank_of_another_that_shares_a_result():
    ranks = ("crash", "crash", "wrong", "wrong", "fragile", "wrong")
    a, b, c, d, e, f = (
        Result(f"clause{i}", "rms_norm", "float32", "MUST", "fail", rank=rank)
        for i, rank in enumerate(ranks)
    )
    explained = {"dies": [a, b], "hid": [b], "far": [c, d], "rare": [d, e], "x": [f], "y": [f]}
    faults = [Fault(failure(rank="crash"), [a, b]), Fault(failure(rank="imprecise"), [b])]
    found = shared_ranks.ranks(explained, faults)
    assert [*found.values()] == ["crash", "imprecise", "wrong", "fragile", "wrong", "wrong"]


@pytest.mark.parametrize(
    ("got", "want", "rows"),
    [
        ("y = [[nan], [2]]", "y = [[1e-05], [2]]", ["y[0, 0] nan 1e-05", "y[1, 0] 2 2"]),
        ("dx[3, 9:11] = [0, 1]", "dx[3, 9:11] = [0, -1]", ["dx[3, 9] 0 0", "dx[3, 10] 1 -1"]),
        ("dbias[4:5] = [-inf]", "dbias[4:5] = [7]", ["dbias[4] -inf 7"]),
        ("amax = 3", "amax = 4", ["amax 3 4"]),
        ("y = [1, …, 2]", "y = [1, …, 3]", ["got y = [1, …, 2] wanted y = [1, …, 3]"]),
        ("y_scale = 9", "y_scale from 1 to 2", ["got y_scale = 9 wanted y_scale from 1 to 2"]),
        ("", "", []),
    ],
)
def test_got_stands_beside_wanted(got, want, rows, tmp_path):
    failure = Failure("", "", Case("rms_norm", "float32", ()), "", [], got=got, want=want)
    (path := tmp_path / "values.html").write_text(got_and_wanted.table(failure), "utf-8")
    assert [
        " ".join(row.get_text(" ").split()) for row in page(path).select("tbody tr, pre")
    ] == rows


def test_a_long_output_is_shown_round_the_element_at_fault():
    values = f"y = {[*range(30)]}"
    case = Case("rms_norm", "float32", ())
    shown = got_and_wanted.table(Failure("", "", case, "y[20] is 20", [], got=values, want=values))
    assert '<tr class="at-fault"><th>y[20]</th>' in shown
    assert "8 of 30" in shown
