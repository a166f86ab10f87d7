import re

from playwright.sync_api import expect

from tests.support.runs import sha
from tests.support.showcase import AWKWARD, STEP_AT, address, showcase, wait_for_status


def centre_of(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def hover_on_commit(page, number):
    page.wait_for_selector(".chart[data-drawn]")
    point = page.locator(".scatterlayer .trace:has(.point)").first.locator(".point").nth(number)
    page.mouse.move(*centre_of(point))


def test_from_the_project_list_to_a_pull_request_and_a_trend(page, shown):
    wait_for_status(shown, 7)
    page.goto(shown.server.url)
    page.get_by_role("link", name=shown.name).click()
    expect(page.get_by_role("row").filter(has_text="Vectorise add")).to_contain_text("failure")
    page.get_by_role("link", name="#7 Vectorise add").click()
    expect(page.get_by_role("region", name="Verdict")).to_contain_text("failure")
    page.locator("tr.regression a.opens").first.press("Enter")
    opened = page.locator("tr.opened")
    expect(opened.get_by_role("row").filter(has_text="at::add")).to_contain_text("+300")
    opened.get_by_role("link", name="Trend").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("size=1024")
    page.wait_for_selector(".chart[data-drawn]")


def test_the_guilty_commit_is_one_click_from_the_project(page, shown):
    page.goto(address(shown))
    page.get_by_role("link", name="Use the new kernel").click()
    forge = "https://github.com/example/kernels"
    expect(page.get_by_role("link", name="Diff on the forge")).to_have_attribute(
        "href", f"{forge}/compare/{sha(STEP_AT - 1)}...{sha(STEP_AT)}"
    )
    expect(page.get_by_role("link", name="pull request", exact=True)).to_have_attribute("href", f"{forge}/pull/5")


def test_a_search_narrows_as_it_is_typed_and_stays_in_the_address(page, shown):
    page.goto(address(shown, "/benchmarks"))
    page.keyboard.press("/")
    page.keyboard.type("GPU cmd")
    expect(page.locator("tbody .name")).to_have_text([AWKWARD])
    expect(page.get_by_role("searchbox")).to_be_focused()
    page.reload()
    expect(page.locator("tbody .name")).to_have_text([AWKWARD])


def test_filters_carry_over_to_another_layout(page, shown):
    page.goto(address(shown, "/pull/7"))
    page.get_by_label("4 regressions").check()
    expect(page.locator("#results tbody tr")).to_have_count(4)
    page.get_by_role("link", name="Pivot").click()
    expect(page.locator("td.cell")).to_have_count(4)


def test_a_trends_point_tells_its_commit_and_leads_to_its_run(page, shown):
    page.goto(address(shown, "/trend?name=sort&testbed=cpu"))
    hover_on_commit(page, 3)
    expect(page.locator(".hovertext")).to_contain_text(re.compile(f"µs{sha(3)[:7]}.*Commit 3 <b>"))
    page.mouse.down()
    page.mouse.up()
    expect(page.locator("dd").first).to_contain_text("Commit 3 <b>")


def test_dragging_across_a_trend_compares_the_ends(page, shown):
    for axis in ("commit", "date"):
        page.goto(address(shown, f"/trend?name=matmul&testbed=cpu&axis={axis}"))
        page.wait_for_selector(".chart[data-drawn]")
        points = page.locator(".scatterlayer .trace:has(.point)").first.locator(".point")
        (start, height), (end, _) = centre_of(points.nth(20)), centre_of(points.nth(30))
        page.mouse.move(start - 4, height - 40)
        page.mouse.down()
        page.mouse.move(end + 4, height - 40, steps=5)
        page.mouse.up()
        expect(page).to_have_url(address(shown, f"/compare?base={sha(20)}&head={sha(30)}"))
        expect(page.locator("tr.regression").first).to_contain_text("matmul")


def test_another_testbed_can_be_laid_over_a_trend_and_the_theme_follows(page, shown):
    page.goto(address(shown, "/trend?name=matmul&testbed=cpu"))
    page.get_by_label("gpu").check()
    expect(page.locator(".chart[data-drawn] .legendtext")).to_have_text(["cpu", "gpu"])
    page.get_by_label("Switch between light and dark").click()
    expect(page.locator(".main-svg").first).to_have_css("background-color", "rgb(24, 28, 35)")
    page.reload()
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")


def test_a_maintainer_signs_in_triages_an_event_and_accepts_a_regression(page, sqlite_server):
    private = showcase(sqlite_server).holding("admin")
    page.goto(f"{sqlite_server.url}/signin?next=/p/{private.name}")
    page.locator("input[name=token]").fill(private.token)
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Use the new kernel").click()
    page.get_by_label("expected").check()
    page.get_by_label("Note").fill("More accurate")
    page.get_by_role("button", name="Save and open the next").click()
    expect(page.get_by_text("There is no such event.")).to_be_visible()
    assert private.get("/events")["items"][0]["note"] == "More accurate"

    page.goto(address(private, "/pull/7"))
    page.get_by_text("Accept these changes").click()
    page.get_by_label("Why they are intended").fill("Safer")
    page.get_by_role("button", name="Accept").click()
    expect(page.locator("tr.excused").filter(has_text="Safer")).to_have_count(4)
