"""A release manager on the compare page."""

import pytest
from playwright.sync_api import expect

from tests.support.runs import sha
from tests.support.showcase import address


@pytest.fixture
def page(browser):
    """Unlike the usual one, it bears a page that answers 404."""
    with browser.new_context() as context:
        yield context.new_page()


def test_a_mistyped_tag_is_corrected_and_the_report_is_read_and_taken_as_markdown(page, shown):
    shown.call("POST", "/tags", json={"tags": [{"name": "v1.0", "lineage": [sha("release"), sha(20)]}]})
    page.goto(address(shown, "/compare"))
    page.get_by_label("Base").fill("v1.O")
    page.get_by_role("button", name="Compare").click()
    expect(page.locator(".problem")).to_contain_text("paceline report")
    expect(page.get_by_label("Base")).to_have_value("v1.O")
    expect(page.get_by_label("Base")).to_be_focused()
    page.get_by_label("Base").fill("v1.0")
    page.keyboard.press("Enter")

    report = page.locator("#release")
    expect(report).to_contain_text(f"nearest measured ancestor, {sha(20)[:7]}")
    expect(report.get_by_role("heading", level=4)).to_have_text(
        f"2 series worse at {sha(25)[:7]} Use the new kernel (#5)"
    )
    expect(page.locator("tr.regression").first).to_contain_text("matmul")
    page.get_by_text("As Markdown").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert download.value.path().read_text() == page.get_by_label("The report as Markdown").input_value()
    report.get_by_role("link", name="Open the event").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("2 series stepped")
