import re

import pytest

from paceline_app import actions
from paceline_app.store import projects
from tests.support.forges.operator import forge_command
from tests.support.runs import pull_run, sha, steady_trunk, trunk_run
from tests.support.showcase import visit
from tests.support.visitors import browsing, form_on


@pytest.fixture
def admin(project):
    return project.holding("admin")


def post(project, path, **data):
    response = visit(project, path, "POST", data=data)
    assert response.status_code == 303, response.text
    return response.headers["location"]


def verdicts(project):
    return [(row["verdict"], row["excused"]) for row in visit(project, "/pull/1?format=json").json()["items"]]


def test_a_pull_requests_page_follows_each_change_at_once(admin):
    admin.upload(*steady_trunk({"add": 1.0}, 20), pull_run(1, 19, {"add": 1.0}))
    assert verdicts(admin) == [("unchanged", None)]
    (slow,) = admin.upload(pull_run(1, 19, {"add": 1.5}, push=1))
    assert verdicts(admin) == [("regression", None)]
    post(admin, f"/run/{slow}", excluded=True)
    assert verdicts(admin) == [("unchanged", None)]
    post(admin, f"/run/{slow}", excluded=False)
    post(admin, "/settings/mute", pattern="cpu/default/add")
    assert verdicts(admin) == [("regression", "muted")]
    post(admin, "/settings/mute", pattern="cpu/default/add", muted=False)
    assert verdicts(admin) == [("regression", None)]
    post(admin, "/pull/1/accept", note="Needed for accuracy")
    assert verdicts(admin) == [("regression", "accepted")]


def test_triage_leads_to_the_next_event_and_clears_the_badge(admin):
    for stretch, level in enumerate((1.0, 1.5, 2.5)):
        admin.upload(*steady_trunk({"add": level}, 15, start=15 * stretch))
    newer, older = (event["id"] for event in admin.get("/events", fresh=True)["items"])
    assert "2 regressions" in visit(admin, "/badge.svg").text
    assert post(admin, f"/event/{newer}", state="expected", note="On purpose", then="next").endswith(f"/event/{older}")
    assert post(admin, f"/event/{older}", state="not-real", then="next").endswith("/events")
    assert "steady" in visit(admin, "/badge.svg").text
    assert "On purpose" in visit(admin, "/trend?name=add").text


def test_settings_are_saved_and_a_refused_form_keeps_what_was_typed(admin):
    form = {"floor": "5", "floors": "10% io *\r\n", "required": "cpu, ops\r\ngpu", "gate_verdicts": ["failure"]}
    post(admin, "/settings", **form)
    policy = admin.get("/settings")["policy"]
    assert (policy["floor"], policy["floors"]) == (0.05, [{"pattern": "io *", "floor": 0.1}])
    assert policy["gate"] == {"verdicts": ["failure"], "patterns": ["*"]}
    assert policy["required"] == [{"testbed": "cpu", "suite": "ops"}, {"testbed": "gpu", "suite": None}]
    refused = visit(admin, "/settings", "POST", data=form | {"floor": "lots", "ignore": "typed_*"})
    assert refused.status_code == 422
    assert "is not a percentage" in refused.text
    assert "typed_*" in refused.text
    assert admin.get("/settings")["policy"] == policy


def test_a_token_is_shown_once_and_can_be_revoked(admin):
    browser = browsing(admin)
    page = form_on(browser, "/settings", "/settings/tokens").send(name="ci")
    secret = re.search(r'id="secret">(.*?)<', page.text)[1]
    holder = type(admin)(admin.server, admin.id, admin.name, secret)
    assert visit(holder).status_code == 200
    assert secret not in browser.get(page.url).text
    post(admin, f"/settings/tokens/{admin.get('/tokens')['items'][-1]['id']}/revoke")
    assert holder.request("GET", "/runs").status_code == 401


def test_a_renamed_benchmark_continues_its_history_until_it_is_parted(admin):
    for number, name in enumerate(["old", "old", "new"]):
        admin.upload(trunk_run(number, [{"name": name, "params": {"n": n}, "samples": [n]} for n in (1, 2)]))

    def history():
        points = visit(admin, "/trend?name=new&format=json").json()["items"]
        return [(point["commit"], point["value"]) for point in points]

    old_key = admin.get("/benchmarks", q="old n=1")["items"][0]["key"]
    assert visit(admin, "/settings/join", "POST", data={"old": "old", "new": "typo"}).status_code == 422
    post(admin, "/settings/join", old="old", new="new")
    assert history() == [(sha(number), n) for n in (1, 2) for number in range(3)]
    assert {each["name"] for each in admin.get("/benchmarks")["items"]} == {"new"}
    post(admin, "/settings/part", key=old_key)
    assert history() == [(sha(2), 1), *((sha(number), 2) for number in range(3))]


def test_of_two_mutes_whose_requests_began_together_neither_is_lost(admin):
    database = admin.server.database
    with database.read() as connection:
        as_both_requests_read_it = projects.get(connection, admin.id)
    for pattern in ("add", "mul"):
        actions.set_muted(database, as_both_requests_read_it, pattern, True)
    assert admin.get("/settings")["policy"]["mute"] == ["add", "mul"]


@pytest.mark.parametrize(
    ("address", "kind", "link"),
    [
        ("https://git.example.org/acme/web", "gitlab", "/-/merge_requests/7"),
        ("https://gitlab.example.org/acme/web", "github", "/pull/7"),
        ("https://gitlab.com/acme/web", None, "/-/merge_requests/7"),
        ("https://github.com/acme/web", None, "/pull/7"),
    ],
)
def test_links_follow_the_connected_forges_kind_and_only_without_one_the_hosts_name(server, address, kind, link):
    project = server.project(repository_url=address)
    if kind:
        flags = ("--kind", kind, "--from-ci")
        assert forge_command(server.env["PACELINE_DB"], "connect", project.name, address, *flags).exit_code == 0
    project.upload(trunk_run(0, {"add": 1.0}), pull_run(7, 0, {"add": 1.0}))
    assert f'href="{address}{link}"' in visit(project, "/pull/7").text


def test_a_forge_that_is_not_connected_can_be_named_on_the_settings_page(sqlite_server):
    admin = sqlite_server.project(repository_url="https://git.example.org/acme/web").holding("admin")
    admin.upload(trunk_run(0, {"add": 1.0}), pull_run(7, 0, {"add": 1.0}))
    form_on(browsing(admin), "/settings", "/settings").send(repository_kind="gitea")
    assert 'href="https://git.example.org/acme/web/pulls/7"' in visit(admin, "/pull/7").text


def test_a_private_projects_badge_shows_to_outsiders_only_once_its_owner_says_so(sqlite_server):
    admin = sqlite_server.project().holding("admin")
    admin.upload(trunk_run(0, {"add": 1.0}))
    outsider = admin.holding()
    hidden = visit(outsider, "/badge.svg")
    assert (hidden.headers["content-type"], "benchmarks: private" in hidden.text) == ("image/svg+xml", True)
    admin.call("PATCH", "/settings", json={"public_badge": True})
    assert "benchmarks: steady" in visit(outsider, "/badge.svg").text
    assert (visit(outsider).status_code, outsider.request("GET", "/events").status_code) == (303, 401)
