from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.runs import sizes, trunk_run
from tests.support.showcase import address


def test_a_maintainer_overlays_benchmarks_and_pins_them_for_a_visitor(page, sqlite_server):
    project = sqlite_server.project(public=True).holding("admin")
    timed = [{"name": name, "samples": [1.0]} for name in ("parse", "render")]
    project.upload(*(trunk_run(number, timed + sizes(100)) for number in range(3)))
    page.goto(f"{sqlite_server.url}/signin?next=/p/{project.name}/trend%3Fname%3Dparse")
    page.locator("input[name=token]").fill(project.token)
    page.keyboard.press("Enter")
    page.get_by_label("Title").fill("Front end")
    for query, name, legend in (("rend", "render", ["parse", "render"]), ("default/a", "a", ["parse", "render", "a"])):
        page.get_by_role("searchbox").fill(query)
        box = page.get_by_role("checkbox", name=f"{name} cpu", exact=True)
        box.check()
        expect(page.locator(".chart[data-drawn] .legendtext")).to_have_text(legend)
        expect(box).to_be_focused()
    page.get_by_role("button", name="Pin to the overview").click()
    expect(page.locator("#outcome")).to_contain_text("Pinned “Front end”")

    page.context.clear_cookies()
    page.goto(address(project))
    view = page.get_by_role("region", name="Front end")
    expect(view.locator(".chart[data-drawn]")).to_have_count(2)
    expect(view.locator(".legendtext")).to_have_text(["parse", "render", "a"])
    expect(view.get_by_text("Rename or unpin")).to_have_count(0)
    assert [
        each["id"] for each in Axe().run(page).response["violations"] if each["impact"] in ("serious", "critical")
    ] == []
