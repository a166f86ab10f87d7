"""A step between two nightly runs, traced by a worker."""

import random

from tests.support.runs import pull_run, sha, trunk_run
from tests.support.scripted_worker import ScriptedWorker
from tests.support.showcase import visit

OLD, NEW = 9, 42  # The measured commits on either side of the 32 that are not.
NUMBERS = {sha(number): number for number in range(100)}


def with_step(server, names=("add",), **workers):
    project, noise = server.project(workers=workers), random.Random(1)
    for number in [*range(OLD + 1), *range(NEW, NEW + 6)]:
        values = {
            name: (1.2 if number >= NEW and name in names else 1) * noise.gauss(1, 0.003) for name in ("add", "mul")
        }
        project.upload(trunk_run(number, values, commit={"ancestors": [sha(n) for n in reversed(range(number))]}))
    return project


def slow_from(broken=(), **culprits):
    def level(commit, name):
        number = NUMBERS.get(commit, 0)
        return None if number in broken else 1.2 if number >= culprits.get(name, 1000) else 1.0

    return level


def changes(project):
    return {change["name"]: change for change in project.get("/changes", fresh="true")["items"]}


def test_a_step_is_traced_past_a_broken_commit_and_stays_pinned(server):
    project = with_step(server)
    done = ScriptedWorker(project).work_until_idle(slow_from(broken=[25, 26], add=31))
    change, [event] = changes(project)["add"], project.get("/events")["items"]
    assert (change["previous"], change["commit"], change["first_measured"]) == (sha(30), sha(31), sha(NEW))
    assert (event["commit"], event["is_range"], event["bisection"]["outcome"]) == (sha(31), False, "found")
    assert event["bisection"]["interval"][0] < 0.2 < event["bisection"]["interval"][1]
    assert event["bisection"]["skipped"]
    assert event["bisection"]["measurements"] == len(done) < 12
    assert [each["name"] for each in done[0]["benchmarks"]] == ["add"]

    project.upload(trunk_run(NEW + 6, {"add": 1.21, "mul": 1.0}), trunk_run(36, {"add": 1.2, "mul": 1.0}))
    project.holding("admin").call("PATCH", "/settings", json={"policy": {"floor": 0.03}})
    change = changes(project)["add"]
    assert (change["commit"], change["first_measured"]) == (sha(31), sha(36))
    assert ScriptedWorker(project).lease() is None

    restored = project.restored_copy()
    assert changes(restored)["add"]["bisection"] == change["bisection"]


def test_two_series_that_stepped_in_one_night_each_get_their_culprit(sqlite_server):
    project = with_step(sqlite_server, names=("add", "mul"))
    ScriptedWorker(project).work_until_idle(slow_from(add=12, mul=40))
    assert {name: change["commit"] for name, change in changes(project).items()} == {"add": sha(12), "mul": sha(40)}
    assert project.get("/events")["items"][0]["is_range"]


def test_a_culprit_that_does_not_build_leaves_a_range(sqlite_server):
    project = with_step(sqlite_server)
    ScriptedWorker(project).work_until_idle(slow_from(broken=[20], add=20))
    change = changes(project)["add"]
    assert (change["previous"], change["commit"], change["bisection"]["outcome"]) == (sha(19), sha(21), "range")


def test_a_step_that_does_not_reproduce_is_marked_so(sqlite_server):
    project = with_step(sqlite_server)
    assert changes(project)["add"]["regression"]
    assert 'class="worse"' in visit(project, "/trend?name=add").text
    assert len(ScriptedWorker(project).work_until_idle(slow_from())) <= 2
    [event] = project.get("/events")["items"]
    assert (event["commit"], event["bisection"]["outcome"]) == (sha(NEW), "not-reproduced")
    assert 'class="worse"' not in visit(project, "/trend?name=add").text


def test_pull_requests_go_first_and_triage_ends_a_bisection(sqlite_server):
    project = with_step(sqlite_server)
    worker = ScriptedWorker(project)
    worker.answer(worker.lease(), slow_from(add=31))
    worker.ask(ready=False)
    project.upload(pull_run(1, NEW + 5, {"add": 1.2, "mul": 1.5}))
    job = worker.lease()
    assert job["task"]["kind"] == "confirm"
    worker.answer(job, slow_from())
    [event] = project.get("/events")["items"]
    project.holding("admin").call("PATCH", f"/events/{event['id']}", json={"state": "expected"})
    assert worker.lease() is None
