"""What a reader does with the specification and the manual, in a browser."""

import re

from mathml import convert
from playwright.sync_api import expect
from porting.scripts import script

from normspec.spec import clauses, spec_version

PHONE = {"width": 390, "height": 800}
SCROLLS = "all => all.map(each => each.scrollWidth > each.clientWidth)"


def copied(tab, block):
    tab.context.grant_permissions(["clipboard-read", "clipboard-write"])
    block.locator(".copybtn").click()
    return tab.evaluate("navigator.clipboard.readText()").strip()


def test_searching_for_a_clause_finds_it_first_and_leads_to_its_permanent_link(tab):
    tab.goto("search.html?q=eps.inside-sqrt")
    first = tab.locator("ul.search li a").first
    expect(first).to_have_text("eps.inside-sqrt")
    found = tab.evaluate(
        "ids => ids.map(id => Search._performSearch(...Search._parseQuery(id)).at(-1)[2])",
        [*clauses()],
    )
    assert found == [f"#{id}" for id in clauses()]
    first.click()
    tab.locator(".clause:target .permalink").click()
    expect(tab).to_have_url(f"normspec-{spec_version()}.html#eps.inside-sqrt")
    expect(tab.locator(".clause:target")).to_be_in_viewport()


def test_choosing_a_port_shows_the_script_that_is_tested(tab):
    tab.goto("porting.html?layer=group_norm")
    tab.select_option("#port-from", label="Flax linen")  # Which "To" shows, so that must move.
    shown = tab.locator("#port")
    expect(shown).to_contain_text("target = torch.nn.GroupNorm(32, 64, eps=1e-06)")
    expect(tab).to_have_url("porting.html?layer=group_norm&from=linen&to=torch")
    assert copied(tab, shown) == str(script("group_norm", "linen", "torch"))


def test_a_copied_session_holds_only_its_command(tab):
    tab.goto("guide.html")
    assert copied(tab, tab.locator(".highlight-console").first) == "normspec init"


def test_a_factor_is_set_apart_from_the_name_of_a_function():
    spaces = {r"a \operatorname{SiLU}(g)": 1, r"g - \operatorname{mean}(g)": 0}
    assert {tex: convert(tex, as_block=False).count("<mspace") for tex in spaces} == spaces


def test_the_prose_of_a_wide_table_keeps_its_width_on_a_phone(tab):
    tab.set_viewport_size(PHONE)
    tab.goto("changelog.html")
    cell = tab.locator("#changed-exit-statuses td").first
    assert cell.bounding_box()["width"] > PHONE["width"] / 2
    assert tab.locator("html").evaluate_all(SCROLLS) == [False]


def test_plots_and_formulae_can_be_read_on_a_phone(tab):
    tab.set_viewport_size(PHONE)
    tab.goto("results.html")
    sizes = tab.locator(".errors text").evaluate_all(
        "all => all.map(t => parseFloat(getComputedStyle(t).fontSize) * t.parentNode.getCTM().a)"
    )
    assert min(sizes) >= 11
    tab.goto("spec/accuracy.html")
    formulae = tab.locator("div.math")
    wide = formulae.nth(formulae.evaluate_all(SCROLLS).index(True))
    expect(wide).to_have_css("background-image", re.compile("gradient"))  # The cue to scroll.
    assert tab.locator("html").evaluate_all(SCROLLS) == [False]
