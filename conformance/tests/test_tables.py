import csv
import io
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from bs4 import BeautifulSoup
from docutils.core import publish_parts
from markdown_it import MarkdownIt

from made_reports import HIDDEN, backend, command, report, result, saved
from normspec.render.tables.badge import as_svg
from normspec.render.tables.kinds import KINDS
from normspec.render.tables.render import FORMATS
from normspec.render.tables.runs import Run
from normspec.results.records import Settings
from normspec_adapters.errors import SetupError


def as_page(text, format):
    """What a reader sees, by way of each format's own parser."""
    if format == "markdown":
        text = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text)
    elif format == "rst":
        strict = {"halt_level": 2, "report_level": 2}
        text = publish_parts(text, writer="html5", settings_overrides=strict)["body"]
    return BeautifulSoup(text, "html.parser")


def grid(*reports, kind="overview", format="csv"):
    text = FORMATS[format](KINDS[kind]([Run.of(each) for each in reports]))
    if format == "csv":
        return list(csv.reader(io.StringIO(text)))
    rows = as_page(text, format).select("tr")
    return [[cell.get_text(" ", strip=True) for cell in row.select("th, td")] for row in rows]


def cell(one_report, column="eps", **options):
    head, row = grid(one_report, **options)
    return row[head.index(column)]


SITUATIONS = {
    "pass": [result(), result("not applicable", "eps.zero")],
    "partial": [result(), result("unsupported", dtype="float16")],
    "SHOULD unmet": [result(), result("fail", "eps.negative")],
    "partial, SHOULD unmet": [result(declined=1), result("error", "eps.negative")],
    "fail 1": [result(), result("fail", dtype="float16"), result("fail", "eps.negative")],
    "fail 2": [result("fail"), result("error", "eps.precision")],
    "error 1": [result("error"), result("fail", "eps.negative")],
    "unsupported": [result("unsupported"), result("not applicable", "eps.zero")],
    "not applicable": [result("not applicable")],
    "not run": [result(clause="mask.output")],
}


@pytest.mark.parametrize("word", SITUATIONS)
def test_verdicts(word):
    assert cell(report(*SITUATIONS[word])) == word


@pytest.mark.parametrize("format", FORMATS)
def test_verdicts_differ_without_colour(format):
    shown = {cell(report(*results), format=format) for results in SITUATIONS.values()}
    assert len(shown) == len(SITUATIONS)


def test_the_key_explains_the_marks_in_use():
    key = KINDS["overview"]([Run.of(report(*SITUATIONS["partial, SHOULD unmet"]))]).legend
    assert "◐ partial" in key
    assert "△ SHOULD unmet" in key
    assert "✗" not in key


def test_a_result_hidden_by_another_failure_leaves_no_full_pass():
    assert cell(report(result(dtype="float16"), HIDDEN)) == "partial"


def test_an_expected_failure_is_a_failure():
    known = report(result("fail", expected="known"))
    assert cell(known) == "fail 1"
    assert "1 MUST failed" in as_svg(known)


@pytest.mark.parametrize(
    ("fields", "mark", "verdict"),
    [
        ({}, "standard)", "pass"),
        ({"settings": Settings(ops=("layer_norm",))}, "filtered; only layer_norm", "pass"),
        ({"settings": Settings(clauses=("eps.value",))}, "filtered; only eps.value", "partial"),
        ({"settings": Settings(shard=(2, 3))}, "shard 2/3", "partial"),
        ({"complete": False}, "incomplete", "partial"),
    ],
)
def test_a_lesser_run_is_marked(fields, mark, verdict):
    run = report(result(), **fields)
    heading = grid(run)[1][0]
    assert heading.startswith("kernel (1.2, cpu, standard")
    assert mark in heading
    assert cell(run) == verdict


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("kind", KINDS)
def test_every_table_names_the_run(kind, format):
    run = Run.of(report(result(), backend=backend(note="the reference")))
    text = FORMATS[format](KINDS[kind]([run, Run("gpu")]))
    for fact in ("normspec 1.1", "1.2, cpu, standard", "the reference", "not run"):
        assert fact in text


def test_clauses_by_backend():
    rows = grid(report(result("error")), report(result(), name="other"), kind="clauses")
    assert ["eps.value (MUST)", "error", "pass"] in rows
    assert ["eps.zero (SHOULD)", "not run", "not run"] in rows


def test_accuracy_is_the_worst_of_the_accuracy_musts():
    run = report(
        result("pass", "accuracy.bound", worst=0.25),
        result("pass", "accuracy.offset", worst=0.5),
        result("fail", "accuracy.tight", worst=30.0),
        result("fail", "eps.value", worst=40.0),
        result("fail", "accuracy.bound", dtype="float16", worst=21000.0),
        result("pass", "accuracy.bound", dtype="bfloat16", worst=0.5),
        result("fail", "accuracy.range", dtype="bfloat16"),
    )
    assert grid(run, kind="accuracy")[1][1:] == ["fail 2.1e4", "fail inf", "pass 0.5", "not run"]


def test_conventions_are_shown_only_for_features_that_exist():
    observed = {"layer_norm": 1.0001e-5, "rms_norm": 1.19e-7, "batch_norm": 0.9999e-5}
    run = report(
        result("unsupported", "running.update"),
        backend=backend(conventions={"weight": "one-plus"}, default_eps=observed),
    )
    row = dict(zip(*grid(run, kind="conventions"), strict=True))
    assert row["default eps"] == "1e-5 (rms_norm 1.2e-7)"
    assert (row["weight"], row["momentum"]) == ("one-plus", "unsupported")


@pytest.mark.parametrize("kind", KINDS)
def test_spec_versions_are_not_mixed(kind):
    with pytest.raises(SetupError, match="different spec versions"):
        grid(report(result()), report(result(), spec_version="2.0"), kind=kind)


AWKWARD = [
    "a|b \\| c\\",
    "<script>alert(1)</script> &amp; <!-- x -->",
    "*a* **b** _c_ `d` ~~e~~ f_ g__ |h| [i]_ :j:`k`",
    "![x](y) [a](b) https://example.invalid a@example.invalid",
    ".. include:: other.rst",
    "- item",
    "1. item",
    "A. item",
    "-----",
    "ends::",
    "正规化",
]


@pytest.mark.parametrize("format", ["markdown", "rst", "html"])
@pytest.mark.parametrize("text", AWKWARD)
def test_text_stays_text(text, format):
    run = report(result(), backend=backend(text, versions={}, device=text, note=text))
    page = as_page(FORMATS[format](KINDS["overview"]([Run.of(run)])), format)
    assert grid(run, format=format)[1][0] == f"{text} {text}, standard"
    assert f"Notes. {text}: {text}." in page.get_text()
    assert not page.select("a, img, script, em, strong, s, code, cite, li")


@pytest.mark.parametrize("format", FORMATS)
def test_control_characters_are_spelt_out(format):
    rows = grid(report(result(), name="a\r\nb\x1b[2J"), format=format)
    assert len(rows) == 2
    assert rows[1][0].startswith("a b\\x1b[2J")


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", '"=1",2'])
def test_csv_holds_no_formula(name):
    assert grid(report(result(), name=name))[1][0].startswith("'")
    assert grid(report(result(), name=f"a;{name}"))[1][0].startswith("a;'")


@pytest.fixture
def recorded(tmp_path):
    return saved(tmp_path / "report.json", report(result()))


def test_output_takes_its_format_from_its_name(recorded, tmp_path):
    command("table", recorded, "--output", tmp_path / "t.CSV")
    printed = command("table", recorded, "--format", "CSV").stdout_bytes
    assert (tmp_path / "t.CSV").read_bytes() == printed
    assert printed.startswith(b"backend (normspec 1.1),formula,")


def test_a_report_is_not_overwritten(recorded):
    with pytest.raises(SetupError, match="would be overwritten"):
        command("table", recorded, "--output", recorded)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--format", "latex"], "Unknown format"),
        (["--kind", "clause"], "Did you mean `clauses`"),
        (["--check"], "needs --update"),
        (["--update", "a.md", "--output", "b.md"], "not both"),
        (["--update", "absent.md"], "cannot be read"),
        (["--update", "a.csv"], "Only Markdown, reST and HTML"),
    ],
)
def test_bad_options(recorded, options, message):
    with pytest.raises(SetupError, match=message):
        command("table", recorded, *options)


OPEN, CLOSE = "<!-- normspec-table -->\n", "<!-- /normspec-table -->\n"


@pytest.mark.parametrize(("bom", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
@pytest.mark.parametrize(
    ("name", "format", "opening", "closing"),
    [
        ("README.md", "markdown", "<!--Normspec-Table: Accuracy--> \n", CLOSE),
        ("README.rst", "rst", ".. normspec-table: accuracy\n", ".. /normspec-table\n"),
    ],
)
def test_update_changes_the_table_alone(recorded, name, format, opening, closing, bom, newline):
    def document(table):
        marked = f"{opening}{table}{closing}".replace("\n", newline)
        return f"{bom}{marked}\nmixed\x0c\r\nendings é\n\n{marked}\nno last newline".encode()

    path = recorded.with_name(name)
    path.write_bytes(document("old\n"))
    assert command("table", recorded, "--update", path, "--check").exit_code == 1
    assert path.read_bytes() == document("old\n")
    assert command("table", recorded, "--update", path).exit_code == 0
    table = command("table", recorded, "--kind", "accuracy", "--format", format).stdout
    assert path.read_bytes() == document(f"\n{table}\n")
    assert command("table", recorded, "--update", path, "--check").exit_code == 0
    assert len(as_page(document(f"\n{table}\n").decode("utf-8-sig"), format).select("table")) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("plain\n", "has no marked table"),
        (f"````\n```\n{OPEN}{CLOSE}````\n", "has no marked table"),
        (f"x\n{OPEN}", "line 2: this marker is not closed"),
        (f"{OPEN}mine\n{OPEN}{CLOSE}", "line 1: this marker is not closed"),
        (f"{OPEN}{CLOSE}{CLOSE}", "line 3: this marker closes nothing"),
        (f"{OPEN}{CLOSE}<!-- normspec-table: speed -->\n{CLOSE}", "line 3: Unknown kind"),
    ],
)
def test_bad_markers_change_nothing(recorded, text, message):
    path = recorded.with_name("README.md")
    path.write_text(text)
    with pytest.raises(SetupError, match=message):
        command("table", recorded, "--update", path)
    assert path.read_text() == text


@pytest.mark.parametrize(
    ("run", "message"),
    [
        (report(result(), result("fail", "eps.zero"), name="<&\x00"), "every MUST passed"),
        (report(result(declined=1)), "partial support, no MUST failed"),
        (report(result(), complete=False), "no MUST failed (incomplete)"),
        (report(result(), settings=Settings(ops=("rms_norm",))), "no MUST failed (filtered)"),
        (report(result("unsupported"), result("pass", "eps.zero")), "no MUST judged"),
        (report(result("error"), result("fail", "mask.output")), "2 MUST failed"),
    ],
    ids=range(6),
)
def test_badge(run, message):
    texts = ElementTree.fromstring(as_svg(run)).findall(".//{*}text")
    assert [text.text for text in texts] == ["normspec 1.1", message]


def test_a_badge_is_for_one_backend(tmp_path):
    path = saved(tmp_path / "r.json", report(result(), name="a"), report(result("fail"), name="b"))
    assert "1 MUST failed" in command("badge", path, "--backend", "b").stdout
    with pytest.raises(SetupError, match="has: a, b"):
        command("badge", path)


def test_table_imports_nothing_heavy(recorded):
    script = (
        "import sys, pathlib; from normspec.cli.publishing import table;"
        "table([pathlib.Path(sys.argv[1])]);"
        "assert not {'numpy', 'hypothesis'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, recorded], check=True, capture_output=True)


def test_the_worst_rank_of_a_must_shows():
    run = report(
        result("fail", rank="imprecise"),
        result("fail", "eps.precision", rank="fragile"),
        result("error", "eps.zero", rank="crash"),
    )
    assert cell(run) == "fail: fragile 2"
    assert cell(run, format="markdown") == "✗ fragile 2"
    assert "fragile (far out only" in KINDS["overview"]([Run.of(run)]).legend
    assert "2 MUST failed, worst: fragile" in as_svg(run)
