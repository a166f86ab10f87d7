"""The flame graph, in an opened row of the dashboard and in the file that `ab --html` writes."""

import json

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from paceline.forges.links import ForgeLinks
from paceline.policy import Policy
from paceline.verdicts.files import compare_paired
from paceline.wire import ResultFile
from paceline_report.standalone import render_report
from tests.support.profiles import AWKWARD, AWKWARD_CAUSE, COPY, explained
from tests.support.runs import pull_run, sha
from tests.support.showcase import address

REPOSITORY = "https://github.com/acme/lib"


def open_in_dashboard(page, server, result):
    project = server.project(public=True, repository_url=REPOSITORY)
    project.upload(pull_run(1, 0, [result], paired_with=sha(0)))
    page.goto(address(project, "/pull/1"))
    page.locator("a.opens").click()


def assert_accessible(page):
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.evaluate("[...document.querySelectorAll('.scroll')].every((one) => one.scrollWidth <= one.clientWidth)")
    assert [(each["id"], each["nodes"][0]["html"]) for each in Axe().run(page).response["violations"]] == []


def test_the_graph_is_walked_zoomed_and_searched_by_keyboard(page, sqlite_server):
    open_in_dashboard(page, sqlite_server, explained())
    focused, reading, status = page.locator(":focus"), page.locator(".reading"), page.locator("output")

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    def width_of(name):
        box, whole = (
            each.bounding_box() for each in (page.locator(".frames button", has_text=name), page.locator(".frames"))
        )
        return pytest.approx(box["width"] / whole["width"], abs=0.01)

    page.get_by_role("button", name="Head", exact=True).focus()
    press("Tab", "ArrowDown", "ArrowDown", "ArrowRight")
    expect(focused).to_have_text("sort")
    press("ArrowLeft", "ArrowDown")
    expect(reading).to_contain_text("0 s → 990 µs (+990 µs) · 52% of the head")
    expect(reading.get_by_role("link")).to_have_attribute(
        "href", f"{REPOSITORY}/blob/{sha('pull 1 push 0')}/lib/checks.py#L7"
    )
    assert width_of(COPY) == 600 / 1900
    press("Enter")
    assert width_of(COPY) == 600 / 990
    expect(focused).to_have_text("check +990 µs")
    press("Escape")
    assert width_of(COPY) == 600 / 1900

    press("/")
    page.keyboard.type("ATEN")
    expect(status).to_have_text("2 matches, 58% of the time")
    expect(page.locator(".frames .found")).to_have_count(2)
    assert_accessible(page)
    press("Enter")
    assert width_of(COPY) == 1
    focused.fill("load")
    expect(status).to_have_text("Only at the base")
    page.get_by_role("button", name="Base", exact=True).press("Enter")
    page.get_by_role("button", name="Reset zoom").press("Enter")
    assert width_of("load") == 0.1


def test_a_report_is_one_file_that_fits_a_phone_and_holds_its_downloads(page, tmp_path):
    file = ResultFile(results=[explained(), explained(AWKWARD, [AWKWARD_CAUSE], callee=AWKWARD)])
    report = tmp_path / "report.html"
    report.write_text(render_report(compare_paired(sha(0), sha(1), [file], Policy()), [file], ForgeLinks(REPOSITORY)))
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.set_viewport_size({"width": 375, "height": 800})
    page.emulate_media(color_scheme="dark")
    page.goto(report.as_uri())
    second = page.locator("#row-2")
    expect(second).to_be_hidden()
    page.locator("a.opens").nth(1).press("Enter")
    second.locator(".frames button", has_text="onerror").click()
    expect(second.locator(".reading code")).to_have_text(AWKWARD)
    assert page.locator("main img").count() == 0
    assert_accessible(page)
    with page.expect_download() as download:
        page.get_by_role("link", name="speedscope").first.click()
    assert download.value.suggested_filename == "fill.speedscope.json"
    assert len(json.loads(download.value.path().read_text())["profiles"]) == 2
    assert requested == [report.as_uri()]
