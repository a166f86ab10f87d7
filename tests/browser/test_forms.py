"""Forms as two people meet them, each in a browser of their own."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.runs import steady_trunk
from tests.support.showcase import address


def sign_in(page, project, path):
    page.goto(f"{project.server.url}/signin?next=/p/{project.name}{path}")
    page.get_by_label("Token").fill(project.token)
    page.get_by_role("button", name="Sign in").click()
    page.wait_for_url(address(project, path))


@pytest.fixture
def other(page):
    with page.context.browser.new_context() as context:
        yield context.new_page()


def test_two_admins_edit_the_settings_and_triage_an_event_and_neither_undoes_the_other(page, other, sqlite_server):
    admin = sqlite_server.project(public=True).holding("admin")
    admin.upload(*steady_trunk({"add": 1.0}, 12), *steady_trunk({"add": 1.5}, 8, start=12))
    for each in (page, other):
        sign_in(each, admin.holding("admin"), "/settings")
    other.get_by_label("Anyone may read").uncheck()
    other.get_by_label("Smallest change").fill("7")
    other.get_by_role("button", name="Save").click()
    expect(other.locator("#outcome")).to_contain_text("Saved")

    page.get_by_label("Smallest change").fill("five")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#refusal tbody td")).to_have_text(["2", "7"])
    expect(page.get_by_label("Anyone may read")).not_to_be_checked()
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_label("is not a percentage")).to_be_focused()
    expect(page.get_by_label("Smallest change")).to_have_value("five")
    assert [
        each["id"] for each in Axe().run(page).response["violations"] if each["impact"] in ("serious", "critical")
    ] == []
    page.get_by_label("Smallest change").fill("5")
    page.keyboard.press("Enter")
    expect(page.locator("#outcome")).to_contain_text("Saved")
    settings = admin.get("/settings")
    assert (settings["public"], settings["policy"]["floor"]) == (False, 0.05)

    [event] = admin.get("/events", fresh=True)["items"]
    for each in (page, other):
        each.goto(address(admin, f"/event/{event['id']}"))
    other.get_by_label("Note").fill("The new kernel")
    other.get_by_role("button", name="Save", exact=True).click()
    expect(other.locator("#outcome")).to_be_visible()
    page.get_by_label("acknowledged").check()
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator("#outcome")).to_contain_text("acknowledged")
    expect(page.get_by_label("Note")).to_have_value("The new kernel")


def test_reloading_makes_no_second_token_and_back_brings_neither_old_values_nor_a_private_page(page, sqlite_server):
    admin = sqlite_server.project(public=True).holding("admin")
    sign_in(page, admin, "/settings")
    page.get_by_label("Name", exact=True).fill("nightly")
    page.get_by_role("button", name="Create a token").click()
    expect(page.locator("#secret")).to_contain_text("pcl_")
    page.reload()
    expect(page.locator("#outcome")).to_have_count(0)
    expect(page.get_by_role("button", name="Revoke nightly")).to_have_count(1)
    page.get_by_label("Pattern", exact=True).fill("nothing")
    page.get_by_role("button", name="Mute").click()
    expect(page.locator("#refusal")).to_be_visible()
    page.wait_for_url(address(admin, "/settings"))
    assert page.reload().request.method == "GET"

    page.get_by_label("Anyone may read").uncheck()
    page.get_by_label("Anyone may read").check()
    page.get_by_role("link", name="Log", exact=True).click()
    expect(page.get_by_role("cell", name="(nightly)")).to_be_visible()
    admin.call("PATCH", "/settings", json={"public": False})
    page.go_back()
    expect(page.get_by_label("Anyone may read")).not_to_be_checked()

    page.get_by_role("link", name="Account").click()
    page.get_by_role("button", name="Sign out").click()
    expect(page.locator("#outcome")).to_have_text("Signed out.")
    for _ in range(2):
        page.go_back()
        expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")
