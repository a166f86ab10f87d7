import re

import pytest
from playwright.sync_api import expect

from tests.conftest import PATIENCE_MS
from tests.support.runs import sha
from tests.support.showcase import COMMITS, STEP_AT, address, every_page

NEWEST = COMMITS - 1


def opened(page, shown, path):
    page.goto(address(shown, path))
    page.wait_for_selector("[data-drawn]")
    return page.locator(".readout").first.get_by_role("status")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def test_every_kind_of_picture_is_read_and_opened_by_keyboard(page, shown):
    readout = opened(page, shown, "/trend?name=matmul")
    expect(page.get_by_text("Tap a point")).to_be_hidden()
    page.get_by_label("gpu").focus()
    press(page, "Tab")
    expect(readout).to_have_text(re.compile(rf"1\d\.\d\d ms · {sha(NEWEST)[:7]} .* Commit {NEWEST} <b> · cpu"))
    press(page, "ArrowLeft", "ArrowDown")
    expect(readout).to_have_text(re.compile(rf"3\.\d+ ms · {sha(NEWEST - 1)[:7]} .* gpu"))
    press(page, "PageUp")
    expect(readout).to_contain_text("Step: ")
    press(page, "Home", " ", "End", " ")
    expect(page).to_have_url(address(shown, f"/compare?base={sha(0)}&head={sha(NEWEST)}"))

    readout = opened(page, shown, "/scaling?name=add&testbed=cpu")
    page.get_by_label("Scale").focus()
    press(page, "Tab", "ArrowLeft")
    expect(readout).to_contain_text("size=128")
    press(page, "Enter")
    expect(page.get_by_role("heading", level=1)).to_contain_text("size=128")

    readout = opened(page, shown, "/benchmarks?view=heat&q=matmul")
    page.locator("tbody a").first.focus()
    press(page, "Tab", "Home", "PageDown", "ArrowDown")
    expect(readout).to_contain_text(f"at {sha(STEP_AT)[:7]}; worse since a lasting change")
    expect(page.locator(".strip").nth(1)).to_be_focused()
    press(page, "Enter")
    expect(page.locator(".chart .readout")).to_contain_text(sha(STEP_AT)[:7])


def test_a_first_tap_reads_and_a_second_opens(browser, shown):
    with browser.new_context(viewport={"width": 390, "height": 800}, has_touch=True, is_mobile=True) as phone:
        phone.set_default_timeout(PATIENCE_MS)
        page = phone.new_page()
        for path, target, text, destination in (
            ("/trend?name=sort&testbed=cpu", ".scatterlayer .point >> nth=0", sha(0)[:7], "/run/"),
            ("/scaling?name=add&testbed=cpu", ".scatterlayer .point >> nth=0", "size=16", "/trend"),
            ("/benchmarks?view=heat", ".heat rect >> nth=0", sha(0)[:7], "/trend"),
        ):
            readout = opened(page, shown, path)
            expect(page.locator(".by-touch")).to_be_visible()
            expect(page.locator(".by-mouse")).to_be_hidden()
            if "heat" in path:
                expect(page.locator("thead").get_by_text(sha(NEWEST)[:7])).to_be_visible()
            page.locator(target).tap(force=True)
            expect(readout).to_contain_text(text, timeout=PATIENCE_MS)
            assert page.url == address(shown, path)
            page.locator(target).tap(force=True)
            expect(page).to_have_url(re.compile(destination), timeout=PATIENCE_MS)


@pytest.mark.parametrize("name", ["row", "side-by-side"])
def test_no_column_of_a_comparison_is_cut_off_on_a_phone(page, shown, name):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(address(shown, every_page(shown)[name]))
    hidden = page.locator(".scroll").evaluate_all("all => all.map(each => each.scrollWidth - each.clientWidth)")
    assert set(hidden) == {0}


@pytest.mark.slow
def test_a_mistake_in_a_control_is_explained_until_it_is_mended(browser, shown):
    with browser.new_context() as context:  # Not `page`: the browser logs the refusal as an error.
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        opened(page, shown, "/trend?name=sort&testbed=cpu")
        for typed, problems in (("v9", 1), (sha(3)[:7], 0)):
            page.locator("[name=relative]").fill(typed)
            press(page, "Enter")
            expect(page.locator(".problem")).to_have_count(problems, timeout=PATIENCE_MS)
            page.wait_for_selector("[data-drawn]")
        expect(page.locator(".ytitle")).to_contain_text(f"% of time at {sha(3)[:7]}", timeout=PATIENCE_MS)
        expect(page.locator("#refusal")).to_have_count(0)


def test_a_select_keeps_the_focus_and_back_keeps_controls_and_chart_in_step(page, shown):
    opened(page, shown, "/trend?name=sort&testbed=cpu")
    page.get_by_label("Axis").focus()
    press(page, "ArrowDown")
    expect(page.locator(".chart[data-drawn] .xtick").first).to_contain_text("Jan")
    expect(page.get_by_label("Axis")).to_be_focused()
    page.go_back()
    expect(page.locator(".chart[data-drawn] .xtick").first).to_have_text(re.compile("^[0-9a-f]{7}$"))
    expect(page.get_by_label("Axis")).to_have_value("commit")
    page.get_by_label("Scale").select_option("log")
    expect(page.get_by_text("The scale is logarithmic")).to_be_visible()
    page.get_by_role("link", name="Runs", exact=True).click()
    page.go_back()
    expect(page.get_by_text("The scale is logarithmic")).to_be_visible()
    expect(page.get_by_label("Scale")).to_have_value("log")
