from urllib.parse import parse_qs, urlsplit

import pytest
from sqlalchemy import select

from paceline_app.auth.access import SESSION_COOKIE
from paceline_app.store.schema import sessions
from tests.support.runs import trunk_run
from tests.support.service import Server
from tests.support.visitors import member, visitor


def api(project, path="/runs"):
    return f"/api/v1/projects/{project.name}{path}"


def holder_of(server, secret):
    return visitor(server, cookies={SESSION_COOKIE: secret})


def test_a_token_signs_a_browser_in_and_it_returns_to_the_page_that_it_wanted(project):
    browser, wanted = visitor(project.server), f"/p/{project.name}/members?a=b%20c&d=1"
    sent = urlsplit(browser.get(wanted).headers["location"])
    assert (sent.path, parse_qs(sent.query)) == ("/signin", {"next": [wanted]})

    response = browser.post("/signin", data={"token": f" {project.holding('admin').token}\n", "next": wanted})
    assert response.headers["location"] == wanted
    attributes = set(response.headers["set-cookie"].split("; ")[1:])
    assert attributes == {"HttpOnly", "SameSite=lax", "Path=/", f"Max-Age={14 * 86400}"}
    assert [browser.get(path).status_code for path in (wanted, api(project))] == [200, 200]
    with project.server.database.read() as connection:
        assert browser.cookies[SESSION_COOKIE] not in str(connection.execute(select(sessions)).all())


def test_a_browser_holds_tokens_of_several_projects_and_each_sign_in_retires_its_old_id(server):
    first, second = server.project(), server.project()
    browser = visitor(server, first.token)
    old = holder_of(server, browser.cookies[SESSION_COOKIE])
    assert browser.get(api(second)).status_code == 401
    browser.post("/signin", data={"token": second.token})
    assert [browser.get(api(each)).status_code for each in (first, second)] == [200, 200]
    assert old.get(api(first)).status_code == 401

    admin = first.holding("admin")
    admin.call("DELETE", f"/tokens/{admin.get('/tokens')['items'][0]['id']}")
    assert [browser.get(api(each)).status_code for each in (first, second)] == [401, 200]


def test_signing_out_ends_the_session_on_the_server(project):
    server = project.server
    leaving, idle = visitor(server, project.token), visitor(server, project.token)
    copy = holder_of(server, leaving.cookies[SESSION_COOKIE])
    leaving.post("/signout")
    assert SESSION_COOKIE not in leaving.cookies
    assert [each.get(api(project)).status_code for each in (copy, idle)] == [401, 200]


def test_a_session_ends_after_two_weeks(wound):
    project = wound.project()
    wound.http.post("/signin", data={"token": project.token}).raise_for_status()
    wound.clock.wind(days=13, hours=23)
    assert wound.http.get(api(project)).status_code == 200
    wound.clock.wind(hours=1)
    assert wound.http.get(api(project)).status_code == 401


def test_a_token_that_is_unknown_or_cannot_read_is_refused_with_the_reason(sqlite_server):
    uploader = sqlite_server.project().holding("upload").token
    for token, reason in [("", "not known"), ("pcl_\x00é", "not known"), (uploader, "scope read or admin")]:
        response = visitor(sqlite_server).post("/signin", data={"token": token})
        assert (response.status_code, "set-cookie" in response.headers) == (403, False)
        assert reason in response.text
        assert uploader not in response.text


def test_next_never_leads_to_another_site(sqlite_server):
    token = sqlite_server.project().token
    for wanted in [
        "",
        "https://a.example",
        "//a.example",
        "/\\a.example",
        "/\t/a.example",
        "/..//a.example",
        "p",
        "/a\n",
    ]:
        response = visitor(sqlite_server).post("/signin", data={"token": token, "next": wanted})
        assert response.headers["location"] == "/", wanted


@pytest.mark.parametrize(
    ("role", "statuses"),
    [("viewer", [200, 403, 403, 403]), ("maintainer", [200, 204, 403, 403]), ("admin", [200, 204, 200, 200])],
)
def test_a_role_allows_what_it_names_until_the_member_is_removed(project, role, statuses):
    [run_id] = project.upload(trunk_run(0, {"add": 1.0}))
    browser, admin = member(project, role), project.holding("admin")
    responses = [
        browser.get(api(project)),
        browser.patch(api(project, f"/runs/{run_id}"), json={"excluded": True}),
        browser.get(api(project, "/tokens")),
        browser.get(f"/p/{project.name}/members"),
    ]
    assert [response.status_code for response in responses] == statuses
    admin.call("DELETE", f"/members/{admin.get('/members')['items'][0]['handle']}")
    assert browser.get(api(project)).status_code == 401


def test_a_change_made_with_a_cookie_must_come_from_our_own_pages(sqlite_server):
    admin = sqlite_server.project().holding("admin")
    browser = visitor(sqlite_server, admin.token)
    for headers, status in [
        ({"Sec-Fetch-Site": "same-origin"}, 200),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Origin": sqlite_server.url}, 200),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
    ]:
        assert browser.patch(api(admin, "/settings"), json={}, headers=headers).status_code == status, headers
        assert browser.get(api(admin), headers=headers).status_code == 200
        assert admin.request("PATCH", "/settings", json={}, headers=headers).status_code == 200


def test_an_admin_manages_members_on_their_page(project):
    admin, page = project.holding("admin"), f"/p/{project.name}/members"
    browser = visitor(project.server, admin.token)
    for role in ("viewer", "maintainer"):
        assert browser.post(page, data={"handle": " Name@Example.org ", "role": role}).status_code == 303
    assert [(each["handle"], each["role"]) for each in admin.get("/members")["items"]] == [
        ("name@example.org", "maintainer")
    ]
    refused = browser.post(page, data={"handle": "<b>name", "role": "viewer"})
    assert (refused.status_code, "&lt;b&gt;name" in refused.text, "github:LOGIN" in refused.text) == (422, True, True)
    browser.post(f"{page}/remove", data={"handle": "name@example.org"})
    assert admin.get("/members")["items"] == []


def test_a_replica_behind_an_https_prefix_shares_sessions_and_keeps_to_its_prefix(sqlite_server):
    project = sqlite_server.project().holding("admin")
    page = f"/p/{project.name}/members"
    with Server(sqlite_server.env["PACELINE_DB"], {"PACELINE_PUBLIC_URL": "https://ci.example/perf"}) as replica:
        for path in (page, f"/perf{page}"):  # A proxy may strip the prefix, or not.
            sent = urlsplit(visitor(replica).get(path).headers["location"])
            assert (sent.path, parse_qs(sent.query)) == ("/perf/signin", {"next": [f"/perf{page}"]})
        assert 'action="/perf/signin"' in visitor(replica).get("/signin").text
        form = {"token": project.token, "next": "/elsewhere"}
        response = visitor(replica).post("/signin", data=form, headers={"Origin": "https://ci.example"})
    assert response.headers["location"] == "/perf/"
    cookie, *attributes = response.headers["set-cookie"].split("; ")
    assert {"Secure", "Path=/perf"} <= set(attributes)
    assert holder_of(sqlite_server, cookie.partition("=")[2]).get(page).status_code == 200
