"""Commits that leave trunk leave its history, and no others do. bot/test_trunk_sync.py has this with a forge."""

import random

import pytest

from tests.support.runs import hour, measured_on_trunk, pull_run, sha, steady_trunk, trunk_run
from tests.support.wound import WoundServer


def run_of(name, parents, hours, value=1.0, ancestors=(), **fields):
    commit = {"sha": sha(name), "parents": list(map(sha, parents)), "time": None if hours is None else hour(hours)}
    commit |= {"ancestors": list(map(sha, ancestors))} | fields.pop("commit", {})
    return trunk_run(0, {"add": value}, commit=commit, **fields)


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    with WoundServer(f"sqlite:///{tmp_path_factory.mktemp('dropped')}/paceline.db") as server:
        yield server


def test_a_force_pushed_commit_is_in_no_history_and_excuses_nothing_until_trunk_returns_to_it(project):
    *_, slow = project.upload(*steady_trunk({"add": 1.0}, 15), *steady_trunk({"add": 3.0}, 6, 15))
    assert [change["commit"] for change in project.get("/changes", fresh=True)["items"]] == [sha(15)]
    project.upload(run_of("new", [14], 21, suite="other"), pull_run(1, 14, {"add": 3.0}, commit={"sha": sha(15)}))

    assert measured_on_trunk(project, suite="default") == list(map(sha, range(15)))
    assert project.get("/changes", fresh=True)["items"] == []
    assert project.get("/pulls/1")["status"] == "regression"
    assert project.get(f"/runs/{slow}")["commit"]["sha"] == sha(20)
    assert project.get("/compare", base=sha(14), head=sha(20))["status"] == "regression"
    project.upload(pull_run(2, "new", {"add": 1.0}))
    assert project.get("/pulls/2")["baselines"][0]["commit"] == sha(14)

    copy = project.restored_copy()
    assert measured_on_trunk(copy, suite="default") == list(map(sha, range(15)))
    copy.upload(trunk_run(22, {"add": 3.0}, commit={"parents": [sha(20)]}))
    assert measured_on_trunk(copy, suite="default") == list(map(sha, [*range(21), 22]))
    assert [change["commit"] for change in copy.get("/changes", fresh=True)["items"]] == [sha(15)]


NEW = run_of("new", [1], 9)
PULL = {"number": 1, "base": sha(1)}
# What follows trunk's commits 0 to 3, and the history that results.
SEQUELS = {
    "a force-push": ([NEW], [0, 1, "new"]),
    "of several commits": ([run_of("new", ["a"], 9, ancestors=["a", 1, 0])], [0, 1, "new"]),
    "without a date": ([run_of("new", [1], None)], [0, 1, "new"]),
    "dated like what it replaces": ([run_of("new", [1], 2)], [0, 1, "new"]),
    "dated in the future": (
        [run_of("new", [1], 10**6), run_of("next", [1], 9)],
        [0, 1, "next"],
    ),
    "that a later upload reveals": ([run_of("new", ["a"], 9), run_of("a", [1], 8)], [0, 1, "a", "new"]),
    "of a merged pull request": ([run_of("new", [1, "head"], 9)], [0, 1, "new"]),
    "and then merges": ([NEW, run_of("m", ["a", "head"], 10, ancestors=["a", "new"])], [0, 1, "new", "m"]),
    "and a re-run of the dropped tip": ([NEW, run_of(3, [2], 3, value=1.1)], [0, 1, "new"]),
    "and a late upload of a dropped commit": ([NEW, run_of(4, [3], 4)], [0, 1, "new"]),
    "and a return": ([NEW, run_of(4, [3], 10)], [0, 1, 2, 3, 4]),
    "a late upload of an old fork": ([run_of("old", [1], 1.5)], [0, 1, 2, 3]),
    "one that began early": ([run_of("old", [1], None, started=hour(1.5))], [0, 1, 2, 3]),
    "a re-run of an old commit": ([run_of(1, [0], 1, value=1.1)], [0, 1, 2, 3]),
    "a shallow clone after a gap": ([run_of(5, [4], 5)], [0, 1, 2, 3, 5]),
    "a merge with trunk as its second parent": ([run_of("m", ["a", 3], 9, ancestors=["a", 1])], [0, 1, 2, 3, "m"]),
    "or its third": ([run_of("m", [1, "a", 3], 9)], [0, 1, 2, 3, "m"]),
    "or perhaps behind it": (
        [run_of("m", ["a", 4], 9, ancestors=["a", 1]), run_of("next", ["m"], 10)],
        [0, 1, 2, 3, "m", "next"],
    ),
    "an import": ([run_of("new", [1], 9, key="import-1")], [0, 1, 2, 3, "new"]),
    "a pull request": ([run_of("new", [1], 9, pull=PULL)], [0, 1, 2, 3]),
    "a branch": ([run_of("new", [1], 9, branch="topic")], [0, 1, 2, 3]),
    "a bisection": ([run_of("new", [1], 9, purpose="bisect")], [0, 1, 2, 3]),
    "a pull request on what was dropped": ([NEW, run_of(4, [3], 10, pull=PULL)], [0, 1, "new"]),
}


@pytest.mark.parametrize(("runs", "history"), SEQUELS.values(), ids=SEQUELS)
def test_only_a_newer_fork_of_trunk_drops_commits(local, runs, history):
    project = local.project()
    project.upload(*steady_trunk({"add": 1.0}, 4), *runs)
    assert measured_on_trunk(project) == list(map(sha, history))
    assert project.get("/compare", base=sha(0), head="main")["head"] == sha(history[-1])


def test_it_takes_two_uploads_to_undo_much_of_trunk(local):
    project = local.project()
    project.upload(*steady_trunk({"add": 1.0}, 25), run_of("late", [1], 2.5), run_of("new", [1], 30))
    assert measured_on_trunk(project) == list(map(sha, range(25)))
    project.upload(run_of("next", ["new"], 31))
    assert measured_on_trunk(project) == list(map(sha, [0, 1, "new", "next"]))


def test_excluding_a_stray_run_brings_back_what_it_dropped(local):
    project = local.project().holding("admin")
    *_, stray = project.upload(*steady_trunk({"add": 1.0}, 4), NEW)
    project.call("PATCH", f"/runs/{stray}", json={"excluded": True})
    assert measured_on_trunk(project) == list(map(sha, range(4)))


def test_another_branch_keeps_what_trunk_dropped_and_may_become_trunk(local):
    project = local.project().holding("admin")
    project.upload(*steady_trunk({"add": 1.0}, 4), *steady_trunk({"add": 1.0}, 2, 2, branch="release/1"), NEW)
    assert measured_on_trunk(project, branch="release/1") == list(map(sha, range(4)))
    project.call("PATCH", "/settings", json={"trunk": "release/1"})
    assert measured_on_trunk(project) == [sha(2), sha(3)]


def test_a_head_that_was_pushed_as_a_branch_has_not_landed(project):
    head = {"sha": sha("head")}
    project.upload(*steady_trunk({"add": 1.0}, 10), *steady_trunk({"add": 3.0}, 3, 10))
    project.upload(run_of("head", [9], 12.5, 3.0, branch="topic"), pull_run(1, 9, {"add": 3.0}, commit=head))
    project.upload(*steady_trunk({"add": 1.0}, 6, 13))
    assert project.get("/pulls/1")["status"] == "regression"


@pytest.mark.parametrize("seed", range(4))
def test_history_ends_as_the_last_push_left_trunk_however_late_the_uploads_were(local, seed):
    rng, line, runs = random.Random(seed), [0], [(0, trunk_run(0, {"add": 1.0}))]
    for n in range(1, 50):
        if rng.random() < 0.08:
            del line[max(1, len(line) - rng.randrange(1, 5)) :]
        runs.append((n + rng.choice([0, 0, 0, 1.5, 8]), run_of(n, line[-1:], n, ancestors=line[::-1])))
        line.append(n)
    project = local.project()
    project.upload(*(run for _, run in sorted(runs, key=lambda each: each[0])))
    assert measured_on_trunk(project) == list(map(sha, line))
