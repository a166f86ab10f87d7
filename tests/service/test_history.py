import random

import pytest

from tests.support.runs import hour, pull_run, sha, trunk_run


def values(project, **query):
    [series] = project.get("/history", name="add", **query)["series"]
    return [point["value"] for point in series["points"]]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "commit_of",
    [lambda n: {"time": hour(-n)}, lambda n: {"time": hour(0)}, lambda n: {"time": None}, lambda n: {"parents": []}],
    ids=["times run backwards", "times are equal", "no times", "no ancestry"],
)
def test_trunk_order_follows_ancestry_then_time_and_never_arrival(project, commit_of, seed):
    numbers = random.Random(seed).sample(range(8), 8)
    project.upload(*(trunk_run(n, {"add": float(n)}, commit=commit_of(n)) for n in numbers))
    assert values(project) == list(range(8))


def test_ancestors_order_a_trunk_that_is_measured_only_nightly(project):
    for n in (20, 0, 10):
        commit = {"time": hour(-n), "ancestors": [sha(older) for older in reversed(range(n))]}
        project.upload(trunk_run(n, {"add": float(n)}, commit=commit))
    assert values(project) == [0, 10, 20]


def test_only_regular_trunk_runs_enter_history(project):
    project.upload(
        trunk_run(0, {"add": 1.0}),
        pull_run(1, 0, {"add": 2.0}, branch="main"),
        trunk_run(1, {"add": 3.0}, branch="topic"),
        trunk_run(2, {"add": 4.0}, purpose="bisect"),
    )
    assert values(project) == [1]


def test_a_pull_request_cannot_reorder_trunk(project):
    project.upload(pull_run(1, 1, {"add": 9.0}, commit={"sha": sha(0), "parents": [sha(1)], "time": hour(99)}))
    project.upload(trunk_run(1, {"add": 1.0}), trunk_run(0, {"add": 0.0}))
    assert values(project) == [0, 1]


def test_repeats_pool_into_one_point_and_a_failure_is_never_a_zero(project):
    project.upload(*(trunk_run(0, {"add": value}) for value in (1.0, "crashed", 2.0, 9.0)))
    [series] = project.get("/history", name="add")["series"]
    assert [(point["commit"], point["value"]) for point in series["points"]] == [(sha(0), 2)]
    assert [failure["commit"] for failure in series["failures"]] == [sha(0)]


def test_a_release_branch_inherits_trunk_up_to_its_branch_point(project):
    project.upload(*(trunk_run(n, {"add": float(n)}) for n in range(4)))
    project.upload(trunk_run(50, {"add": 50.0}, branch="release/1", commit={"parents": [sha(1)]}))
    assert values(project, branch="release/1") == [0, 1, 50]
    assert values(project, limit=2) == [2, 3]


def test_an_excluded_run_leaves_history_until_it_is_brought_back(project):
    _, bad = project.upload(trunk_run(0, {"add": 1.0}), trunk_run(1, {"add": 99.0}))
    admin = project.holding("admin")
    admin.call("PATCH", f"/runs/{bad}", json={"excluded": True})
    assert values(project) == [1]
    admin.call("PATCH", f"/runs/{bad}", json={"excluded": False})
    assert values(project) == [1, 99]


def test_testbeds_and_params_are_separate_series(project):
    results = [{"name": "add", "params": {"size": size}, "samples": [size]} for size in (1, 2)]
    project.upload(trunk_run(0, results), trunk_run(0, results, testbed={"name": "gpu"}))
    assert len(project.get("/history", name="add")["series"]) == 4
    found = project.get("/history", name="add", testbed="gpu")["series"]
    assert [(series["testbed"], series["params"]) for series in found] == [
        ("gpu", {"size": "1"}),
        ("gpu", {"size": "2"}),
    ]
