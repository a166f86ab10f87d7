import html
import re

import pytest

from tests.support.runs import pull_run, sha, sizes, steady_trunk, trunk_run
from tests.support.visitors import form_on, member, notice, words

ACCEPT = "/pull/7/accept"


@pytest.fixture
def slower(sqlite_server):
    """A project whose pull request 7 makes `a` and `b` larger by a tenth."""
    project = sqlite_server.project()
    project.upload(trunk_run(0, sizes(100, b=100, c=100)), pull_run(7, 0, sizes(110, b=110, c=100)))
    return project.holding("admin", name="release")


def page_of(project, path=""):
    return f"/p/{project.name}/pull/7{path}"


def accepted(project):
    return {each["name"]: each["note"] for each in project.get("/pulls/7/acceptances")["items"]}


def accept(project, **asked):
    return project.request("POST", "/pulls/7/accept", json={"note": "Safer"} | asked)


def test_a_push_since_the_form_was_opened_is_refused_with_the_difference(slower):
    maintainer = member(slower, "maintainer")
    form = form_on(maintainer, page_of(slower, "/accept"), ACCEPT)
    slower.upload(pull_run(7, 0, sizes(300, b=501, c=200), push=1))
    refused = form.send(note="A tenth is fine")
    assert (refused.status_code, accepted(slower)) == (409, {})
    assert re.search(r"a on cpu/default.{0,20}\+10%.{0,20}3.0× higher", words(refused))
    # What has been shown may be accepted. The row that is new was not ticked.
    assert notice(form_on(maintainer, refused, ACCEPT).send()) == "Accepted 2 results."
    assert accepted(slower) == {"a": "A tenth is fine", "b": "A tenth is fine"}


def test_only_the_rows_of_the_search_are_offered_and_taken(slower):
    maintainer = member(slower, "maintainer")
    link = re.search(r'href="([^"]*/accept[^"]*)"', maintainer.get(page_of(slower), params={"q": "cpu b"}).text)[1]
    offer = maintainer.get(html.unescape(link))
    assert "leaves out 1 more change" in words(offer)
    form = form_on(maintainer, offer, ACCEPT)
    assert [form.send(note="   ").status_code, form.send(note="Fine", row=None).status_code] == [422, 422]
    assert notice(form.send(note="Fine")) == "Accepted 1 result."
    assert "accepted already" in notice(form.send(note="Again"))
    assert accepted(slower) == {"b": "Fine"}


def test_more_rows_than_have_a_checkbox_are_taken_only_if_asked(sqlite_server):
    project, names = sqlite_server.project(), [f"n{number}" for number in range(249)]
    project.upload(trunk_run(0, sizes(100, **dict.fromkeys(names, 100))))
    project.upload(pull_run(7, 0, sizes(150, **dict.fromkeys(names, 150))))
    form = form_on(member(project, "maintainer"), page_of(project, "/accept"), ACCEPT)
    assert notice(form.send(note="Fine", rest=None)) == "Accepted 200 results."
    assert notice(form.send(note="Fine")) == "Accepted 50 results."


def test_an_acceptance_is_shown_is_no_alarm_and_can_be_withdrawn(slower):
    slower.upload(trunk_run(0, sizes(100), suite="z"), pull_run(7, 0, sizes(110), suite="z"))
    accept(slower, note="<b>Safer</b>")
    viewer, maintainer = member(slower, "viewer"), member(slower, "maintainer")
    page = viewer.get(page_of(slower))
    assert re.search(r"release accepted 3 results just now : <b>Safer</b> a .{0,20} at \+10%", words(page))
    assert "3 regressions (accepted)" in words(page)
    assert ('class="regression"' in page.text, "tag regression" in page.text, "Withdraw" in page.text) == (False,) * 3

    key = re.search(r'name="created" value="(.*?)"', maintainer.get(page_of(slower)).text)[1]
    form = form_on(maintainer, page_of(slower), "/pull/7/withdraw", key)
    assert notice(form.send()) == "Withdrew the acceptance of 3 results."
    assert slower.get("/pulls/7")["status"] == "regression"
    accept(slower, note="Thought again")
    assert "withdrawn or replaced already" in notice(form.send())
    assert slower.get("/pulls/7")["status"] == "clean"


def test_an_outgrown_acceptance_is_shown_before_it_is_replaced(slower):
    accept(slower)
    slower.upload(pull_run(7, 0, sizes(300, b=110, c=100), push=1))
    maintainer = member(slower, "maintainer")
    offer = maintainer.get(page_of(slower, "/accept"))
    assert re.search(r"a cpu Accepted at \+10% by release: Safer .{0,40} 3.0× higher", words(offer))
    assert notice(form_on(maintainer, offer, ACCEPT).send(note="Safer still")) == "Accepted 1 result."
    assert accepted(slower) == {"a": "Safer still", "b": "Safer"}


@pytest.mark.parametrize(("old", "new"), ["ab", "ba"])
def test_of_a_joined_series_two_acceptances_the_newer_counts(project, old, new):
    def only(name, size):
        return [{"name": name, "unit": "B", "samples": [size]}]

    admin = project.holding("admin")
    admin.upload(trunk_run(0, sizes(100, b=100)), trunk_run(1, only(old, 100)), pull_run(7, 1, only(old, 150)))
    accept(admin, note="Earlier")
    admin.upload(pull_run(7, 1, only(new, 400), push=1))
    admin.call("POST", "/joins", json={"old": old, "new": new, "confirmed": True})
    maintainer = member(admin, "maintainer")
    assert notice(form_on(maintainer, page_of(admin, "/accept"), ACCEPT).send(note="Later")) == "Accepted 1 result."
    [row] = admin.get("/pulls/7")["rows"]
    assert (row["name"], row["excused"], row["acceptance"]["note"]) == (new, "accepted", "Later")


def test_a_landed_pull_requests_event_follows_its_acceptance(project):
    def triage():
        [event] = project.get("/events", fresh=True)["items"]
        return event["state"], event["note"]

    admin, landed = project.holding("admin"), steady_trunk({"add": 1.5}, 8, start=12)
    landed[0]["commit"]["title"] = "Check bounds (#7)"
    admin.upload(*steady_trunk({"add": 1.0}, 12), pull_run(7, 11, {"add": 1.5}), *landed)
    for note in ("Safer", "Safer after all"):
        accept(admin, note=note)
        assert triage() == ("expected", f"Accepted on pull request 7: {note}")
        admin.call("POST", "/pulls/7/withdraw", json={})
        assert triage() == ("new", "Its acceptance was withdrawn on pull request 7")


def test_a_reason_outlasts_the_form_that_it_was_typed_in(slower):
    form = form_on(member(slower, "maintainer"), page_of(slower, "/accept"), ACCEPT)
    assert "Your note" not in notice(form.send(note="Fine", row=None))
    slower.upload(pull_run(7, 0, sizes(100, b=100, c=100), push=1))
    assert notice(form.send(note="<i>Fine")).endswith("Your note was not saved: <i>Fine")


def test_the_api_takes_what_its_caller_saw(project):
    project.upload(trunk_run(0, sizes(100, b=100)), pull_run(7, 0, sizes(110, b=110)))
    admin, seen = project.holding("admin"), project.get("/pulls/7")
    answer = accept(admin, head=seen["head"], rows=seen["rows"][:1]).json()
    assert (answer["accepted"], answer["rows"][0]["acceptance"]["note"]) == (1, "Safer")
    assert accept(admin, note="Also fine").json()["accepted"] == 1
    assert accepted(admin) == {"a": "Safer", "b": "Also fine"}

    project.upload(pull_run(7, 0, sizes(110, b=130), push=1))
    assert accept(admin, head=seen["head"]).status_code == 409
    assert accept(admin, rows=seen["rows"]).json()["differences"] == [
        {"what": "b on cpu/default", "seen": "+10%", "now": "+30%"}
    ]
    assert accept(admin, note=" ").status_code == 422
    assert admin.call("POST", "/pulls/7/withdraw", json={}) == {"withdrawn": 2}
    assert admin.call("POST", "/pulls/7/withdraw", json={}) == {"withdrawn": 0}


def test_the_api_takes_a_comparisons_rows_as_they_were_read(slower):
    seen = slower.get("/pulls/7")
    assert accept(slower, head=seen["head"], rows=seen["rows"]).json()["accepted"] == 2


def test_what_cannot_be_accepted_says_why(slower):
    assert "no benchmark of pull request 7 matches 'z*'" in accept(slower, pattern="z*").json()["detail"]
    assert "among those that match 'c'" in accept(slower, pattern="c").json()["detail"]
    failing = [*sizes(100, b=100), {"name": "c", "unit": "B", "error": "boom"}]
    slower.upload(*(pull_run(7, 0, each, push=1) for each in (failing, sizes(100, b=100, c=100))))
    assert "Failed in 1 of 2 runs" in {row["reason"][:21] for row in slower.get("/pulls/7")["rows"]}
    assert "an error cannot be accepted" in accept(slower).json()["detail"]
    for said in (slower.request("GET", "/pulls/7/comment"), member(slower, "viewer").get(page_of(slower))):
        assert ("Possibly broken" in said.text, "Possibly slower" in said.text) == (True, False)


def test_a_row_opens_as_the_table_showed_it(slower):
    viewer = member(slower, "viewer")
    link = html.unescape(re.search(r'class="opens" href="(.*?)"', viewer.get(page_of(slower)).text)[1])
    slower.upload(pull_run(7, 0, sizes(150, b=150, c=100)))
    assert "read +10% when the table was loaded" in words(viewer.get(link))
    slower.upload(pull_run(7, 0, sizes(900, b=900, c=100), push=1))
    opened = words(viewer.get(link))
    assert ("of an earlier push" in opened, "900" in opened) == (True, False)


def test_a_shared_filter_that_matches_nothing_can_be_cleared(slower):
    page = member(slower, "viewer").get(page_of(slower), params={"verdict": "failure"})
    assert 'value="failure" checked' in page.text
    assert f'href="{page_of(slower)}">Show all 3 rows' in page.text


def test_with_no_baseline_nothing_is_called_added_or_newly_failing(sqlite_server):
    project = sqlite_server.project()
    project.upload(pull_run(7, 0, {"a": 1.0, "b": 1.0, "c": "boom"}))
    said = words(member(project, "viewer").get(page_of(project)))
    assert "2 without a baseline" in said
    assert f"For a baseline on cpu/default, run the same benchmarks at {sha(0)[:7]} on trunk" in said
    assert ("added" in said, "newly" in said) == (False, False)
    assert project.request("GET", "/pulls/7/comment").text.splitlines()[1] == "### ❌ 1 failure"


def test_a_pull_request_whose_only_run_is_excluded_leads_to_that_run(sqlite_server):
    project = sqlite_server.project().holding("admin", "upload")
    [run] = project.upload(pull_run(7, 0, sizes(1)))
    project.call("PATCH", f"/runs/{run}", json={"excluded": True})
    assert "is excluded" in project.request("GET", "/pulls/7").json()["detail"]
    assert f"Include run {run} again" in words(member(project, "viewer").get(page_of(project)))
    assert "runs excluded #7" in words(member(project, "viewer").get(f"/p/{project.name}/pulls"))
