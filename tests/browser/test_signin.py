from playwright.sync_api import expect


def test_an_admin_signs_in_with_a_token_adds_a_member_and_signs_out(page, sqlite_server):
    project = sqlite_server.project().holding("admin")
    page.goto(f"{sqlite_server.url}/p/{project.name}/members")
    page.get_by_label("Token").fill(project.token)
    page.get_by_role("button", name="Sign in").click()
    page.get_by_label("Who").fill("name@example.org")
    page.get_by_role("button", name="Add").click()
    expect(page.get_by_label("Role of name@example.org", exact=True)).to_have_value("viewer")
    assert page.evaluate("document.cookie") == ""

    page.get_by_role("link", name="Account").click()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("banner").get_by_role("link", name="Sign in")).to_be_visible()
    expect(page.get_by_text(project.name)).to_have_count(0)
