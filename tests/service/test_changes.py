import random

import pytest

from tests.support.runs import pull_run, sha, steady_trunk, trunk_run
from tests.support.waiting import eventually

LEVELS = {"add": 1.0, "mul": 2.0, "sub": 3.0, "div": 4.0, "exp": 5.0}
SLOWER = LEVELS | {"add": 1.3, "mul": 2.4}


def stepped(after=SLOWER, **fields):
    """Thirty commits, with a step at commit 20."""
    return steady_trunk(LEVELS, 20) + steady_trunk(after, 10, start=20, **fields)


def steps(project):
    return sorted((item["name"], item["commit"]) for item in project.get("/changes", fresh=True)["items"])


def regressions(project):
    return project.get("/events", fresh=True, regressions=True)["items"]


def test_the_steps_of_one_commit_form_one_event(project):
    project.upload(*stepped())
    assert steps(project) == [("add", sha(20)), ("mul", sha(20))]
    [event] = regressions(project)
    assert (event["commit"], event["previous"], event["is_range"], event["state"]) == (sha(20), sha(19), False, "new")
    assert [change["change"] for change in event["changes"]] == pytest.approx([0.3, 0.2], abs=0.02)
    first = project.get("/changes", limit=1)
    second = project.get("/changes", limit=1, cursor=first["next"])
    assert (first["items"][0]["name"], second["items"][0]["name"], second["next"]) == ("add", "mul", None)


def test_changes_and_pull_requests_are_analysed_without_being_asked_for(project):
    project.upload(*stepped(), pull_run(1, 19, LEVELS))
    eventually(lambda: project.get("/changes")["items"] and project.get("/pulls")["items"][0]["status"])
    assert project.get("/pulls")["items"][0]["counts"] == {"unchanged": 5}


def test_neither_the_order_of_uploads_nor_the_moments_of_analysis_matter(sqlite_server):
    history = steady_trunk(LEVELS, 200) + steady_trunk(SLOWER, 70, 200) + steady_trunk(SLOWER | {"exp": 4.0}, 20, 270)
    shuffled = history[:240] + random.Random(0).sample(history[240:], 50)
    project = sqlite_server.project()
    for start, end in [(0, 203), (203, 255), (255, 280), (280, 290)]:
        project.upload(*shuffled[start:end])
        found = steps(project)
    assert found == [("add", sha(200)), ("exp", sha(270)), ("mul", sha(200))]


def test_skipped_commits_make_a_range_until_a_late_run_moves_the_event_with_its_triage(project):
    history = stepped()
    project.upload(*history[:20], *history[22:])
    [event] = regressions(project)
    assert (event["previous"], event["commit"], event["is_range"]) == (sha(19), sha(22), True)
    project.holding("admin").call("PATCH", f"/events/{event['id']}", json={"state": "acknowledged", "note": "On it"})

    project.upload(*history[20:22])
    [moved] = regressions(project)
    assert (moved["id"], moved["commit"], moved["is_range"]) == (event["id"], sha(20), False)
    assert (moved["state"], moved["note"]) == ("acknowledged", "On it")


def test_a_change_that_moves_out_of_a_triaged_event_takes_the_triage_along(project):
    history = stepped()
    project.upload(*history[:20], *history[21:])
    project.holding("admin").call("PATCH", f"/events/{regressions(project)[0]['id']}", json={"state": "expected"})
    project.upload(trunk_run(20, LEVELS | {"add": 1.3}))
    assert [(event["commit"], event["state"]) for event in regressions(project)] == [
        (sha(21), "expected"),
        (sha(20), "expected"),
    ]


def test_an_event_is_fixed_once_every_level_has_returned(project):
    project.upload(*stepped(), *steady_trunk(SLOWER | {"add": 1.0}, 10, start=30))
    assert regressions(project)[0]["state"] == "new"
    project.upload(*steady_trunk(LEVELS, 10, start=40))
    [event] = regressions(project)
    assert (event["state"], [change["recovered"] for change in event["changes"]]) == ("fixed", [sha(30), sha(40)])
    assert project.get("/events", state="fixed")["items"] == [event]


def test_an_event_is_marked_with_the_facts_that_changed_with_it(project):
    history = stepped()
    for number, run in enumerate(history):
        run["testbed"]["facts"] = {"torch": "2.12" if number < 20 else "2.13", "load": number, "os": "Linux"}
    project.upload(*history)
    assert regressions(project)[0]["facts_changed"] == {"torch": ["2.12", "2.13"]}


def test_editing_a_benchmark_is_a_change_but_no_regression(project):
    history = stepped()
    for number, run in enumerate(history):
        for result in run["results"]:
            result["definition"] = str(number < 20)
    project.upload(*history)
    assert (len(steps(project)), regressions(project)) == (2, [])


def test_ignored_series_have_no_changes_and_muted_ones_no_regressions(project):
    project.upload(*stepped())
    assert len(regressions(project)) == 1
    project.holding("admin").call("PATCH", "/settings", json={"policy": {"ignore": ["add"], "mute": ["mul"]}})
    assert (steps(project), regressions(project)) == ([("mul", sha(20))], [])


@pytest.mark.parametrize(
    ("title", "landed", "state"),
    [
        ("Check bounds (#1)", SLOWER, "expected"),
        ("Check bounds (#1)", SLOWER | {"add": 2.0}, "new"),
        ("Check bounds (#1)", SLOWER | {"exp": 7.0}, "new"),
        ("Something else (#2)", SLOWER, "new"),
    ],
    ids=["as accepted", "grown", "one more series", "another pull request"],
)
def test_an_acceptance_carries_to_the_change_that_it_causes(project, title, landed, state):
    history = stepped(landed)
    history[20]["commit"]["title"] = title
    project.upload(*history[:20], pull_run(1, 19, SLOWER))
    project.holding("admin").call("POST", "/pulls/1/accept", json={"note": "Safer"})
    project.upload(*history[20:])
    [event] = regressions(project)
    assert event["state"] == state
    assert event["note"] == ("Accepted on pull request 1: Safer" if state == "expected" else None)


def test_withdrawing_an_acceptance_reopens_the_event_that_it_made_expected(project):
    history, admin = stepped(), project.holding("admin")
    history[20]["commit"]["title"] = "Check bounds (#1)"
    project.upload(*history[:20], pull_run(1, 19, SLOWER))
    admin.call("POST", "/pulls/1/accept", json={"note": "Safer"})
    project.upload(*history[20:])
    assert [event["state"] for event in regressions(project)] == ["expected"]
    assert admin.call("POST", "/pulls/1/withdraw", json={"pattern": "add"}) == {"withdrawn": 1}
    assert [event["state"] for event in regressions(project)] == ["new"]


def test_a_suite_too_wide_to_analyse_at_once_has_its_steps_in_the_right_series(sqlite_server):
    project = sqlite_server.project()
    levels = {f"s{number}": 1.0 for number in range(2600)}
    slower = levels | {"s3": 2.0, "s2599": 2.0}
    project.upload(*steady_trunk(levels, 7), *steady_trunk(slower, 6, start=7))
    assert steps(project) == [("s2599", sha(7)), ("s3", sha(7))]
