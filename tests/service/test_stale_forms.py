"""A form, or a request that says what it saw, acts on nothing else, and says what it did."""

import pytest

from tests.support.runs import pull_run, steady_trunk, trunk_run
from tests.support.visitors import browsing, form_on, member, notice, problems

STALE = "urn:paceline:problem:stale"


@pytest.fixture
def admin(sqlite_server):
    return sqlite_server.project().holding("admin")


def refusal(response):
    problem = response.json()
    return response.status_code, problem["type"], [tuple(each.values()) for each in problem["differences"]]


def test_a_setting_that_both_edited_is_refused_with_the_difference_and_then_shown_as_it_is_now(admin):
    admin.call("PATCH", "/settings", json={"public": True, "policy": {"resolution": 0.123456789}})
    browser = browsing(admin)
    older = form_on(browser, "/settings", "/settings")
    admin.call("PATCH", "/settings", json={"public": False, "policy": {"floor": 0.07, "ignore": ["theirs"]}})
    mistyped = older.send(floor="5", ignore="mine", repository_url="example.org")
    assert mistyped.status_code == 409
    assert notice(mistyped).endswith("You saw Now Smallest change that matters, in percent 2 7")
    mistyped = form_on(browser, mistyped, "/settings").send()
    assert problems(mistyped) == ["Give a web address, such as https://github.com/OWNER/NAME."]
    saved = form_on(browser, mistyped, "/settings").send(repository_url="")
    assert (
        notice(saved)
        == "Saved “Smallest change that matters, in percent”, “Ignored series”. No series matches mine yet."
    )
    settings = admin.get("/settings")
    policy = [settings["policy"][key] for key in ("floor", "ignore", "resolution")]
    assert (settings["public"], policy) == (False, [0.05, ["mine", "theirs"], 0.123456789])
    assert notice(form_on(browser, saved, "/settings").send()).startswith("Nothing was changed.")


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ({"floor": "-1"}, "Give a percentage from 0 to 10,000."),
        ({"floor": "nan"}, "Give a percentage from 0 to 10,000."),
        ({"resolution": "0"}, "Give more than 0."),
        ({"floors": "10%"}, "“10%” needs a percentage and then a pattern, as in “10% io_*”."),
        ({"required": ", ops"}, "This cannot be blank."),
        ({"gate_patterns": "a\0"}, "This is not something that can be used here."),
        ({"trunk": "m" * 300}, "Use at most 255 characters."),
    ],
)
def test_a_mistake_in_a_setting_stands_beside_its_field(admin, typed, message):
    page = form_on(browsing(admin), "/settings", "/settings").send(**typed)
    assert (page.status_code, problems(page)) == (422, [message])
    assert f'name="{next(iter(typed))}" aria-invalid' in page.text


def test_saving_names_the_new_patterns_and_requirements_that_match_nothing(admin):
    admin.upload(trunk_run(0, {"add": 1.0}))
    admin.call("PATCH", "/settings", json={"policy": {"ignore": ["earlier"]}})
    typed = {"ignore": "earlier\nzz", "floors": "10% a*\n5% io", "gate_patterns": "ad", "required": "cpu\ncpu, ops"}
    said = notice(form_on(browsing(admin), "/settings", "/settings").send(**typed))
    assert said.endswith(". No series matches io , zz , ad yet. No run has come from cpu/ops yet.")


def test_the_first_releases_form_leaves_alone_the_settings_that_it_lacks(admin):
    later = {"repository_kind": "gitlab", "public_badge": True, "policy": {"resolution": 0.3}}
    admin.call("PATCH", "/settings", json=later)
    browsing(admin).post("/settings", data={"floor": "3"})
    now = admin.get("/settings")
    kept = now["repository_kind"], now["public_badge"], now["policy"]["resolution"]
    assert (now["policy"]["floor"], kept) == (0.03, ("gitlab", True, 0.3))


def test_a_patch_may_say_which_settings_it_saw(admin):
    seen = admin.get("/settings")
    admin.call("PATCH", "/settings", json={"public": True, "seen": seen})
    stale = admin.request("PATCH", "/settings", json={"trunk": "master", "seen": seen})
    assert refusal(stale) == (409, STALE, [("public", "false", "true")])
    assert admin.get("/settings")["trunk"] == "main"
    assert [admin.request("PATCH", "/settings", json={"seen": bad}).status_code for bad in (3, {"x": 1})] == [422, 422]


def test_a_maintainer_sets_thresholds_and_nothing_else_and_a_viewer_only_reads(admin):
    maintainer = browsing(admin, "maintainer")
    form = form_on(maintainer, "/settings", "/settings")
    assert set(form.fields) == {"_form", "_page", "shown", "floor", "resolution", "floors"}
    form.send(floor="4", public="true")
    assert form.send(shown="", public="true").status_code == 403
    api = f"{admin.server.url}/api/v1/projects/{admin.name}/settings"
    patches = [{"policy": {"resolution": 0.2}}, {"public": True}, {"policy": None}, {"policy": {"ignore": ["*"]}}]
    assert [maintainer.patch(api, json=patch).status_code for patch in patches] == [200, 403, 403, 403]
    settings = admin.get("/settings")
    assert (settings["public"], settings["policy"]["floor"], settings["policy"]["resolution"]) == (False, 0.04, 0.2)

    viewer = browsing(admin.holding("read"))
    page, command = viewer.get("/settings"), f"<code>paceline token create {admin.name} --scope admin</code>"
    assert (page.status_code, "<dd>4</dd>" in page.text, command in page.text) == (200, True, True)
    assert ("<form" in page.text, "pcl_" in page.text) == (False, False)
    assert command in viewer.get("/members").text


@pytest.fixture
def event(admin):
    """The path of an event in which `add` stepped on the testbed cpu."""
    admin.upload(*steady_trunk({"add": 1.0}, 12), *steady_trunk({"add": 1.5}, 8, start=12))
    [found] = admin.get("/events", fresh=True)["items"]
    return f"/event/{found['id']}"


def triage_of(admin):
    [found] = admin.get("/events")["items"]
    return found["state"], found["note"]


def test_a_note_outlasts_its_event(admin, event):
    form = form_on(browsing(admin), event, event)
    for run in admin.get("/runs", limit=8)["items"]:
        admin.call("PATCH", f"/runs/{run['id']}", json={"excluded": True})
    assert admin.get("/events", fresh=True)["items"] == []
    assert notice(form.send(note="The new kernel")).endswith("Your note was not saved: The new kernel")


def test_an_older_triage_form_erases_no_newer_note(admin, event):
    browser = browsing(admin, "maintainer")
    older = form_on(browser, event, event)
    form_on(browsing(admin), event, event).send(note="Caused by\r\nthe new kernel")
    assert notice(older.send(state="acknowledged")).endswith("is “acknowledged”.")
    assert triage_of(admin) == ("acknowledged", "Caused by\nthe new kernel")
    refused = older.send(note="Noise")
    assert (refused.status_code, notice(refused).endswith("– Caused by the new kernel")) == (409, True)
    form_on(browser, refused, event).send()
    assert triage_of(admin) == ("acknowledged", "Noise")
    assert notice(form_on(browser, event, event).send(note=" Noise ")).startswith("Nothing was changed.")


def test_a_triage_covers_no_change_that_was_not_seen(admin, event):
    browser, api = browsing(admin), event.replace("event", "events")
    older, seen = form_on(browser, event, event), admin.get(api)
    gpu = {"testbed": {"name": "gpu"}}
    admin.upload(*steady_trunk({"mul": 1.0}, 12, **gpu), *steady_trunk({"mul": 3.0}, 8, start=12, **gpu))
    admin.get("/events", fresh=True)
    refused = older.send(state="expected")
    assert (refused.status_code, "mul on gpu not in this event" in notice(refused)) == (409, True)
    seen["changes"][0]["after"] = seen["changes"][0]["before"] * 1.05
    status, kind, differences = refusal(admin.request("PATCH", api, json={"state": "expected", "seen": seen}))
    assert (status, kind) == (409, STALE)
    assert [each[:2] for each in differences] == [("mul on gpu", "not in this event"), ("add on cpu", "5.0% slower")]
    assert triage_of(admin) == ("new", None)
    form_on(browser, refused, event).send()
    assert triage_of(admin) == ("expected", None)


def roles(admin):
    return [each["role"] for each in admin.get("/members")["items"]]


def test_adding_a_member_again_or_from_an_older_page_changes_no_role(admin):
    browser = browsing(admin)
    added = admin.call("PUT", "/members/ada@example.org", json={"role": "maintainer", "seen": "none"})
    page = browser.get("/members")
    again = form_on(browser, page, "/members").send(handle="Ada@example.org")
    assert problems(again) == [
        "There is a member ada@example.org already, with the role maintainer. Change it in the list."
    ]
    changed = admin.call("PUT", "/members/ada@example.org", json={"role": "admin"})
    assert (added["before"], changed["before"]) == (None, "maintainer")
    for path in ("/members", "/members/remove"):
        assert notice(form_on(browser, page, path, added["id"]).send(role="viewer")).endswith("maintainer admin")
    assert notice(form_on(browser, page, "/members", added["id"]).send()).startswith("Nothing was changed.")
    assert admin.request("DELETE", "/members/ada@example.org?seen=viewer").status_code == 409
    assert roles(admin) == ["admin"]


def test_the_last_admin_cannot_step_down_until_there_is_another(admin):
    browser = browsing(admin, "admin")
    [own] = admin.get("/members")["items"]
    leave, demote = (form_on(browser, "/members", path, own["id"]) for path in ("/members/remove", "/members"))
    assert {notice(leave.send()), notice(demote.send(role="viewer"))} == {
        "Nothing was changed. You are the project's last admin; make someone else one first."
    }
    member(admin, "admin")
    assert notice(demote.send(role="viewer")).endswith("from admin to viewer.")
    assert roles(admin) == ["viewer", "admin"]


def test_a_token_is_made_once_however_often_its_form_is_sent_and_the_last_admins_stays(admin):
    browser, before = browsing(admin), admin.get("/tokens")["items"]
    form = form_on(browser, "/settings", "/settings/tokens")
    assert problems(form.send(name="ci", scopes=None)) == ["Choose what the token may do."]
    assert [form.send(name="ci").status_code for _ in range(2)] == [200, 409]
    asked = {"name": "ci", "scopes": ["read"], "newest_seen": before[-1]["id"]}
    assert admin.request("POST", "/tokens", json=asked).json()["type"] == STALE
    assert len(admin.get("/tokens")["items"]) == len(before) + 1
    assert "last admin" in notice(form_on(browser, "/settings", f"/settings/tokens/{before[-1]['id']}/revoke").send())


def test_a_deletion_takes_no_series_that_came_after_its_list(admin):
    admin.upload(trunk_run(0, {"a1": 1.0, "b": 1.0}))
    browser = browsing(admin)
    older = form_on(browser, "/settings/delete?series=a*", "/settings/delete")
    admin.upload(trunk_run(1, {"a2": 1.0}))
    refused = older.send()
    assert (notice(refused).endswith("Series that would go 1 2"), "a1, a2" in refused.text) == (True, True)
    assert notice(form_on(browser, refused, "/settings/delete").send()) == "Deleted 2 series with 2 results."


def test_muting_says_how_many_series_it_muted_or_that_the_pattern_matches_none(admin):
    sizes = [{"name": "add", "params": {"size": size, "dim": "1"}, "samples": [1]} for size in ("16", "32", "64")]
    admin.upload(trunk_run(0, [*sizes, {"name": "mul", "metric": "memory", "unit": "B", "samples": [1]}]))
    browser = browsing(admin, "maintainer")
    form = form_on(browser, "/settings", "/settings/mute")
    typed = ["add size=16 dim=1", "add ", "add", "mul (memory) cpu"]
    assert [notice(form.send(pattern=pattern, must_match=True)) for pattern in typed] == [
        "Muted 1 series with add [dim=1, size=16] .",
        "Muted 2 series with add . Other patterns had muted 1 more already.",
        "Nothing was changed. The pattern add is already on the list.",
        "Muted 1 series with cpu/default/mul (memory) .",
    ]
    assert problems(form.send(pattern="ad", must_match=True))[0].startswith("This matches no series.")
    assert problems(form.send(pattern="   ")) == ["This cannot be blank."]
    unmuted = form_on(browser, "/settings", "/settings/mute", 2).send()
    assert notice(unmuted) == "Unmuted 2 series of add . Other patterns keep 1 more muted."
    assert notice(form.send(pattern="sub*")) == "Added the pattern sub* , which matches no series now."
    assert admin.request("POST", "/mutes", json={"pattern": "div"}).status_code == 422
    answer = admin.call("DELETE", "/mutes", params={"pattern": "cpu/default/mul (memory)"})
    assert (answer["changed"], answer["matched"]) == (True, 1)
    assert admin.get("/settings")["policy"]["mute"] == ["add [dim=1, size=16]", "sub*"]


def test_benchmarks_that_are_both_still_measured_are_joined_only_once_that_is_confirmed(project):
    admin = project.holding("admin")
    admin.upload(
        trunk_run(1, {"new": 1.0, "add": 1.0}), trunk_run(1, {"mul": 2.0}), trunk_run(0, {"old": 1.0, "new": 1.0})
    )
    admin.upload(pull_run(1, 1, {"new": 1.0, "proposed": 1.0}))
    for old, new in (("add", "mul"), ("new", "proposed")):
        assert admin.request("POST", "/joins", json={"old": old, "new": new}).json()["type"].endswith(":unconfirmed")
    assert [admin.call("POST", "/joins", json={"old": "old ", "new": "new cpu"})["joined"] for _ in range(2)] == [1, 0]
    browser = browsing(admin)
    form = form_on(browser, "/settings", "/settings/join")
    assert problems(form.send(old="ad", new="mul")) == ["No benchmark has this name."]
    warned = form.send(old="add", new="mul")
    assert (warned.status_code, "still measured" in problems(warned)[0]) == (409, True)
    assert notice(form_on(browser, warned, "/settings/join").send(confirmed=True)).startswith("Joined 1 series")
    keys = {each["old"]["name"]: each["old"]["key"] for each in admin.get("/joins")["items"]}
    assert set(keys) == {"old", "add"}
    assert [admin.request("DELETE", f"/joins/{keys['add']}").status_code for _ in range(2)] == [204, 404]
