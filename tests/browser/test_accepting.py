from playwright.sync_api import expect

from tests.support.runs import pull_run, sizes, trunk_run
from tests.support.showcase import address


def test_a_maintainer_accepts_what_they_saw_while_the_author_pushes(page, sqlite_server):
    author = sqlite_server.project()
    author.upload(trunk_run(0, sizes(100, b=100)), pull_run(7, 0, sizes(110, b=110)))
    page.set_extra_http_headers({"Authorization": f"Bearer {author.holding('admin', name='release').token}"})
    page.goto(address(author, "/pull/7"))
    author.upload(pull_run(7, 0, sizes(120, b=100), push=1))
    page.locator("a.opens").first.click()
    expect(page.locator("tr.opened")).to_contain_text("earlier push")
    expect(page.locator("tr.opened")).to_contain_text("110 B")

    page.get_by_role("searchbox").fill("cpu")
    page.get_by_role("link", name="Accept this change").click()
    page.get_by_label("Why they are intended").fill("Keeps a checksum")
    author.upload(pull_run(7, 0, sizes(300, b=501), push=2))
    page.get_by_role("button", name="Accept").click()
    expect(page.locator("#refusal").get_by_role("row").filter(has_text="a on cpu")).to_contain_text("3.0× higher")
    expect(page.get_by_label("Why they are intended")).to_have_value("Keeps a checksum")
    expect(page.get_by_role("checkbox", checked=True)).to_have_count(1)

    page.get_by_role("button", name="Accept").click()
    expect(page.locator("#outcome")).to_have_text("Accepted 1 result.")
    expect(page.get_by_role("region", name="Acceptance 1")).to_contain_text("at 3.0× higher")
    page.get_by_role("link", name="Pivot").click()
    page.get_by_role("button", name="Withdraw").click()
    expect(page.locator("#outcome")).to_have_text("Withdrew the acceptance of 1 result.")
    expect(page.get_by_label("2 regressions", exact=True)).to_be_visible()
