"""What a reader does with the specification and the manual, in a browser."""

from playwright.sync_api import expect


def test_a_mention_of_a_clause_leads_to_it(tab):
    tab.goto("index.html")
    tab.get_by_role("link", name="eps.inside-sqrt").first.click()
    expect(tab.locator(".clause:target")).to_be_in_viewport()
    expect(tab.locator(".clause:target")).to_have_id("eps.inside-sqrt")
