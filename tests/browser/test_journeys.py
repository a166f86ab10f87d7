from playwright.sync_api import expect

from tests.support.showcase import wait_for_status


def test_from_the_project_list_to_a_pull_request_and_a_trend(page, shown):
    wait_for_status(shown, 7)
    page.goto(shown.server.url)
    page.get_by_role("link", name=shown.name).click()
    expect(page.get_by_role("row").filter(has_text="Vectorise add")).to_contain_text("failure")
    page.get_by_role("link", name="#7 Vectorise add").click()
    expect(page.get_by_role("region", name="Verdict")).to_contain_text("failure")
    expect(page.locator("tr.regression").first).to_contain_text("size=1024")
    page.goto(f"{shown.server.url}/p/{shown.name}/trend?name=matmul")
    expect(page.locator(".chart[data-drawn] .legendtext")).to_have_text(["cpu", "gpu"])
