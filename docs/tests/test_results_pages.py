"""What a reader does with the results and the findings."""

import re
import sys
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

DOCS = Path(__file__).parents[1]
PHONE = {"width": 390, "height": 800}

sys.path.insert(0, str(DOCS / "_ext"))

import got_and_wanted  # noqa: E402
import shared_ranks  # noqa: E402


def recorded(name):
    return load_reports(DOCS / f"results/{name}.json")[0]


def row_of(tab, name):
    return tab.get_by_role("row").filter(has=tab.get_by_role("link", name=name, exact=True))


def test_picking_an_operator_and_a_dtype(tab):
    tab.goto("results.html")
    expect(row_of(tab, "torch").locator("td").first).to_contain_text("crash")
    tab.locator(".picker").get_by_text("RMSNorm").click()
    tab.locator(".picker").get_by_text("bfloat16").click()
    expect(tab.locator("h1")).to_contain_text("RMSNorm in bfloat16")
    expect(tab.locator(".picker [aria-current]")).to_have_text(["RMSNorm", "bfloat16"])
    rank, error = map(row_of(tab, "torch").locator("td").nth, (0, 1))
    its = [r for r in recorded("torch").results if r.cell[1:] == ("rms_norm", "bfloat16")]
    musts = [result for result in its if result.level == "MUST"]
    expect(rank).to_contain_text(worst_rank(result.rank for result in musts) or "none")
    expect(error).to_contain_text(f"{max(result.worst or 0 for result in musts):.3g} × the bound")
    tab.locator(".picker").get_by_text("BatchNorm").click()
    row_of(tab, "torch").get_by_text("round their statistics to 16 bits").click()
    expect(tab.locator("details:target summary")).to_contain_text("batch_norm in bfloat16")


def test_following_a_failing_cell_on_a_phone(tab):
    tab.set_viewport_size(PHONE)
    tab.goto("backends/torch.html")
    tab.locator(".by-operator tr", has_text="InstanceNorm").locator("td a").nth(2).click()
    example = tab.locator("details:target")
    expect(example.locator("summary")).to_contain_text("instance_norm in float32")
    expect(example.locator("p").first).to_be_in_viewport()
    expect(example.locator("pre").first).to_contain_text("op=instance_norm/dtype=float32")
    assert tab.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


def test_the_clause_table_keeps_its_headings_and_says_that_it_scrolls(tab):
    tab.set_viewport_size(PHONE)
    tab.goto("verdicts.html#by-clause")
    table, cue = tab.locator(".by-clause"), tab.locator("#by-clause .cue")
    expect(cue).to_be_visible()
    table.evaluate("frame => frame.scrollIntoView({block: 'end', behavior: 'instant'})")
    table.evaluate("frame => frame.scrollTo(frame.scrollWidth, frame.scrollHeight)")
    expect(cue).to_be_hidden()
    expect(table.locator("thead th").last).to_be_in_viewport()
    expect(table.locator("tbody th").last).to_be_in_viewport()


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


def test_each_column_of_areas_is_explained(site):
    explained = page(site / "verdicts.html").select("#areas tbody td:first-child")
    assert tuple(cell.text for cell in explained) == AREAS


def test_findings_come_worst_first_with_what_they_printed(site):
    order = []
    for section in page(site / "findings.html").select("section:has(> .printed)"):
        script = Path(section.select_one(".caption-text").text)
        stored = (DOCS / "findings/printed" / script.name).with_suffix(".txt").read_text("utf-8")
        assert section.select_one(".printed").text.split() == stored.split()
        rank = section.select_one(".rank")
        order.append((section.select_one(".level").text, RANKS.index(rank.text) if rank else 4))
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
