"""What every form of the dashboard shares: messages, refusals, and mistakes in the address."""

import html
import re

import pytest

from paceline_app.web.rendering import templates
from paceline_report.wording import with_code
from tests.support.runs import pull_run, trunk_run
from tests.support.visitors import browsing, form_on, notice


@pytest.fixture(scope="module")
def admin(sqlite_server):
    admin = sqlite_server.project().holding("admin")
    admin.upload(trunk_run(0, {"add": 1.0}), pull_run(1, 0, {"add": 1.0}))
    return admin


@pytest.fixture
def browser(admin):
    return browsing(admin)


def test_what_a_form_did_is_said_once_and_only_on_the_page_that_it_led_to(browser):
    form = form_on(browser, "/members?page=1", "/members")
    led_to = form.send(handle="ada@example.org", follow=False).headers["location"]
    assert led_to.endswith("/members?page=1")
    assert notice(browser.get("/events")) == ""
    assert "ada@example.org" in notice(browser.get("/members"))
    assert notice(browser.get("/members")) == ""


def test_a_mistake_shows_the_page_again_with_what_was_typed_and_a_message_beside_it(browser):
    refused = form_on(browser, "/members", "/members").send(handle='"><b>ada', role="maintainer")
    assert (refused.status_code, notice(refused)) == (422, "Nothing was changed. See the marked field.")
    field = re.search(
        r'name="handle" aria-invalid="true" autofocus value="(.*?)".*?class="problem">(.*?)<', refused.text
    )
    assert (html.unescape(field[1]), field[2][:21]) == ('"><b>ada', "Use an e-mail address")
    assert '<option value="maintainer" selected>' in refused.text


@pytest.mark.parametrize("named", ["https://other.example/", "//other.example", "/signin", "/p/other", "/p/{}/nowhere"])
def test_a_form_leads_only_to_a_page_of_its_own_project(admin, browser, named):
    sent = form_on(browser, "/members", "/members").send(
        handle=f"@{len(named)}.example.org", _page=named.format(admin.name), follow=False
    )
    assert sent.headers["location"] == f"/p/{admin.name}/members"


def test_a_refused_form_that_names_no_page_gets_the_one_above_it(browser):
    refused = browser.post("/settings/part", data={"key": "first"})
    assert (refused.status_code, "<h1>Settings</h1>" in refused.text) == (422, True)
    assert notice(refused) == "Nothing was changed. Key: this is not something that can be used here."


def test_the_address_of_a_refused_form_opens_the_page_above_it(browser):
    assert browser.get("/settings/mute").url.path.endswith("/settings")


def test_a_mistake_in_the_address_shows_the_page_without_it(browser):
    page = browser.get("/events?page=two&state=any")
    assert (page.status_code, notice(page)) == (422, "Part of the address was left out. Page: give a whole number.")
    assert '<option value="any" selected>' in page.text
    assert browser.get("/events?page=two&format=csv").headers["content-type"].startswith("text/html")


def test_every_form_of_a_project_is_written_by_the_shared_macro():
    sources = {name: templates.loader.get_source(templates, name)[0] for name in templates.list_templates()}
    assert {name for name, source in sources.items() if 'method="post"' in source} == {"forms.html", "signin.html"}


def test_only_what_stands_between_two_backticks_is_code():
    assert with_code("`<a>` on the testbed a`b") == "<code>&lt;a&gt;</code> on the testbed a`b"
