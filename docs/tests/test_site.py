import re
import subprocess
import sys
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import yaml
from bs4 import BeautifulSoup

from normspec.results.storage import load_reports
from normspec.spec import clauses, spec_version

DOCS = Path(__file__).parents[1]
SINGLE_PAGE = f"normspec-{spec_version()}.html"


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, encoding="utf-8")


@cache
def page(path):
    return BeautifulSoup(path.read_text("utf-8"), "html.parser")


@cache
def ids(path):
    # Whatever looks at every page goes by patterns, since parsing them all takes many seconds.
    return re.findall(r' id="([^"]+)"', path.read_text("utf-8"))


def follow(path, address):
    link = urlsplit(address)
    return (path.parent / link.path).resolve() if link.path else path, link.fragment


def test_every_link_leads_somewhere(site):
    for path in site.rglob("*.html"):
        article = path.read_text("utf-8").partition("<article")[2].partition("</article>")[0]
        for link in set(re.findall(r'<a [^>]*?href="(?!\w+://)([^"]*)"', article)):
            target, fragment = follow(path, link)
            assert target.is_file(), (path, link)
            assert not fragment or fragment in ids(target), (path, link)


def test_nothing_is_fetched_from_the_network(site):
    for path in site.rglob("*.html"):
        assert not re.search(r'( src|<link [^>]*href)="[^"]*//', path.read_text("utf-8")), path


def test_each_clause_has_its_id_as_anchor_and_permalink(site):
    for paths, link in (
        (site.glob("spec/*.html"), f"../{SINGLE_PAGE}"),
        ([site / SINGLE_PAGE], ""),
    ):
        boxes = [box for path in paths for box in page(path).select(".clause")]
        assert sorted(box["id"] for box in boxes) == sorted(clauses())
        for box in boxes:
            assert box.select_one(".permalink")["href"] == f"{link}#{box['id']}"
            assert box.select_one(".level").text == clauses()[box["id"]].level


def test_version_1_0_is_linked_and_keeps_to_its_own_clauses(site):
    assert page(site / "spec/index.html").select("article a[href='1.0/index.html']")
    paths = [*site.glob("spec/1.0/*.html")]
    boxes = {box["id"] for path in paths for box in page(path).select(".clause")}
    assert boxes == {id for id in clauses() if not id.startswith("fused.")}
    for path in paths:
        links = page(path).select("article a[href]:not([href*='://'], .permalink)")
        assert [link["href"] for link in links if "/" in link["href"]] == ["../index.html"]
        for link in page(path).select(".permalink"):
            assert link["href"] == f"../../normspec-1.0.html#{link.text}"
    assert {box["id"] for box in page(site / "normspec-1.0.html").select(".clause")} == boxes


def test_the_reference_and_the_date_agree_with_the_citation_file(site):
    cff = yaml.safe_load((DOCS.parent / "CITATION.cff").read_text("utf-8"))
    day, section = cff["date-released"], page(site / "spec/index.html").find(id="how-to-cite")
    dates = dict([cell.text for cell in row("td")] for row in section.select("tbody tr"))
    assert dates[cff["version"].rpartition(".")[0]] == f"{day.day} {day:%B %Y}"
    for field in ("author = {{the normspec maintainers}}", f"year = {{{day.year}}}", cff["title"]):
        assert field in section.pre.text


def test_the_grids_show_the_chapters_input_and_both_results(site):
    grids = page(site / "spec/batchnorm-vs-layernorm.html").select(".grids table")
    assert [(*grid["class"], grid.tr.get_text(" ")) for grid in grids] == [
        ("by-column", "2 40 1 9"),
        ("by-column", "−1.34 −0.45 −1.34 1.34"),
        ("by-row", "2 40 1 9"),
        ("by-row", "−0.69 1.70 −0.76 −0.25"),
    ]


def test_the_single_page_stands_alone(site):
    path = site / SINGLE_PAGE
    assert f"Version {spec_version()}" in page(path).text
    assert page(path).select("math mfrac")
    assert page(path).select("svg .member")
    assert not page(path).select("script, link, [src], a:not([href^='#'], [href*='://'])")
    assert len(ids(path)) == len(set(ids(path)))
    assert (site / "normspec-spec.html").read_bytes() == path.read_bytes()  # Its first address.


def test_the_picture_shades_the_right_faces(site):
    # For (N, C, L) = (4, 6, 5), by hand: a group's cells on the faces N = 0, C = 0 and L = 0.
    faces = [(6, 1, 6), (30, 5, 6), (5, 20, 4), (15, 5, 3), (5, 5, 1)]
    shaded = [
        tuple(len(panel.select(f".{face}.member")) for face in ("left", "right", "top"))
        for panel in page(site / "spec/operators.html").select(".groups svg")
    ]
    assert shaded == faces


def test_a_gpu_target_has_results_only_from_a_gpu(site):
    not_run = page(site / "results.html").select_one(".normspec-note").text.partition("Not run:")[2]
    for target in ("cupy", "torch:cuda", "jax:cuda", "flax:cuda"):
        file = DOCS / "results" / f"{target.replace(':', '-')}.json"
        if file.exists():
            assert load_reports(file)[0].backend.device != "cpu"
        else:
            assert target in not_run


def test_the_table_in_the_readme_is_fresh():
    done = python(DOCS / "record.py", "--check")
    assert done.returncode == 0, done.stdout + done.stderr
