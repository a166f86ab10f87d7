"""A commit is named only for changes whose range is that commit."""

import random

from tests.support.runs import sha, trunk_run
from tests.support.scripted_worker import ScriptedWorker
from tests.support.showcase import visit

NUMBERS = {sha(number): number for number in range(100)}


def upload(project, numbers, level, names, testbed="cpu"):
    noise = random.Random(0)
    for number in numbers:
        values = {name: level(number, name) * noise.gauss(1, 0.003) for name in names}
        ancestors = [sha(n) for n in reversed(range(number))]
        project.upload(trunk_run(number, values, testbed={"name": testbed}, commit={"ancestors": ancestors}))


def range_of(found):
    return NUMBERS[found["previous"]], NUMBERS[found["commit"]], found["is_range"]


def ranges(project):
    return {(each["testbed"], each["name"]): range_of(each) for each in project.get("/changes", fresh=True)["items"]}


def test_a_testbed_that_skips_commits_keeps_its_range_beside_one_that_does_not(project):
    upload(project, range(44, 56), lambda n, _: 0.8 if n >= 50 else 1, ["add"])
    upload(project, range(0, 100, 10), lambda n, _: 2 if n >= 43 else 1, ["kernel"], "gpu")
    assert ranges(project) == {("cpu", "add"): (49, 50, False), ("gpu", "kernel"): (40, 50, True)}
    events = {event["regression_count"]: event for event in project.get("/events")["items"]}
    assert (range_of(events[0]), range_of(events[1])) == ((49, 50, False), (40, 50, True))

    page = visit(project, f"/event/{events[1]['id']}").text
    assert f"stepped between {sha(40)[:7]} and {sha(50)[:7]}" in page
    assert "The commit" not in page
    assert "The commit" in visit(project, f"/event/{events[0]['id']}").text
    assert f"{sha(40)[:7]}…{sha(50)[:7]}" in visit(project, "/trend?name=kernel").text


NIGHTLY = [*range(8), *range(16, 22)]


def test_a_culprit_on_one_testbed_is_not_named_for_another(sqlite_server):
    project = sqlite_server.project()
    for testbed in ("cpu", "gpu"):
        upload(project, NIGHTLY, lambda n, _: 1.3 if n >= 12 else 1, ["add"], testbed)
    ranges(project)
    ScriptedWorker(project).work_until_idle(lambda commit, _: 1.3 if NUMBERS[commit] >= 12 else 1)
    assert ranges(project) == {("cpu", "add"): (11, 12, False), ("gpu", "add"): (7, 16, True)}
    [event] = project.get("/events")["items"]
    assert (range_of(event), event["bisection"]) == ((7, 16, True), None)
    assert "Workers traced it to" in visit(project, f"/event/{event['id']}").text


def test_series_beyond_those_that_a_bisection_follows_get_its_culprit_only_if_they_step_there(sqlite_server):
    project = sqlite_server.project()
    names = ["add", *(f"large{number}" for number in range(19)), "along", "elsewhere"]

    def level(number, name):
        at, slower = {"along": (12, 1.2), "elsewhere": (14, 1.2)}.get(name, (12, 1.5))
        return slower if number >= at else 1

    upload(project, NIGHTLY, level, names)
    ranges(project)
    done = ScriptedWorker(project).work_until_idle(lambda commit, name: level(NUMBERS[commit], name))
    found = ranges(project)
    assert [found["cpu", name] for name in ("add", "along", "elsewhere")] == [(11, 12, False)] * 2 + [(7, 16, True)]
    assert sorted(each["name"] for each in done[-1]["benchmarks"]) == ["along", "elsewhere"]
    assert project.get("/events")["items"][0]["is_range"]


def test_a_culprit_that_left_trunk_is_not_named_for_the_step_that_replaced_it(sqlite_server):
    project = sqlite_server.project()
    upload(project, NIGHTLY, lambda n, _: 1.3 if n >= 12 else 1, ["add"])
    ranges(project)
    ScriptedWorker(project).work_until_idle(lambda commit, _: 1.3 if NUMBERS[commit] >= 12 else 1)
    for number in range(60, 66):
        commit = {"parents": [sha(number - 1 if number > 60 else 7)]}
        project.upload(trunk_run(number, {"add": 1.3}, commit=commit))
    assert ranges(project) == {("cpu", "add"): (7, 60, False)}
