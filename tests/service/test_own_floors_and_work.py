"""What results state about themselves: a floor of their own, and the work behind a rate."""

import pytest

from paceline.policy import Floor, Policy
from paceline.verdicts.files import compare_files
from paceline.wire import ResultFile
from tests.support.runs import pull_run, sha, trunk_run


def side(value, floor):
    return {"samples": [value], "floor": floor}


def accuracy(value, floor=None, name="model", **fields):
    about = {"name": name, "metric": "accuracy", "unit": "", "better": "higher", "exact": True}
    return about | side(value, floor) | fields


# By name: the base's floor, the head's, the head's accuracy where the base's is 1, and the verdict.
CASES = {
    "stricter than the policy": (0.001, 0.001, 0.99, "regression"),
    "within a strict one": (0.001, 0.001, 0.9995, "unchanged"),
    "of zero": (0, 0, 0.9999, "regression"),
    "looser than the policy": (0.1, 0.1, 0.95, "unchanged"),
    "raised by the change": (0.001, 0.5, 0.99, "regression"),
    "removed by the change": (0.001, None, 0.99, "regression"),
    "loose, and added by the change": (None, 0.5, 0.95, "regression"),
    "strict, and added by the change": (None, 0.001, 0.99, "regression"),
    "none": (None, None, 0.99, "unchanged"),
    "overruled": (0.001, 0.001, 0.99, "unchanged"),
}
POLICY = Policy(floors=[Floor(pattern="overruled", floor=0.05)])
VERDICTS = {name: verdict for name, (*_, verdict) in CASES.items()}
BASES = [accuracy(1, floor, name) for name, (floor, *_) in CASES.items()]
HEADS = [accuracy(value, floor, name) for name, (_, floor, value, _) in CASES.items()]
PAIRS = [head | {"baseline": side(1, base["floor"])} for base, head in zip(BASES, HEADS, strict=True)]


@pytest.mark.parametrize("heads", [HEADS, PAIRS], ids=["unpaired", "paired"])
def test_the_stricter_sides_floor_holds_unless_the_policy_names_the_series(server, heads):
    project = server.project(policy=POLICY)
    project.upload(trunk_run(0, BASES), pull_run(1, 0, heads))
    rows = {row["name"]: row for row in project.get("/pulls/1")["rows"]}
    assert {name: row["verdict"] for name, row in rows.items()} == VERDICTS
    assert rows["looser than the policy"]["detectable"] == pytest.approx(0.1, rel=0.12)
    assert "the base's floor of 0.1% holds" in rows["raised by the change"]["reason"]
    assert "floor" not in rows["stricter than the policy"]["reason"]
    of_files = compare_files(ResultFile(results=BASES), ResultFile(results=heads), POLICY)
    assert {row.name: row.verdict for row in of_files.rows} == VERDICTS


@pytest.mark.parametrize("in_turn", [False, True])
def test_trunks_steps_honour_the_same_floors(sqlite_server, in_turn):
    project = sqlite_server.project(policy=POLICY)
    if in_turn:
        project.upload(trunk_run(5, BASES), trunk_run(6, PAIRS, purpose="confirm", paired_with=sha(5)))
    else:
        project.upload(*(trunk_run(number, BASES if number < 6 else HEADS) for number in range(12)))
    steps = {(item["name"], item["commit"]) for item in project.get("/changes", fresh=True)["items"]}
    assert steps == {(name, sha(6)) for name, verdict in VERDICTS.items() if verdict == "regression"}


def test_a_floor_holds_for_the_commits_that_state_it(sqlite_server):
    project = sqlite_server.project()
    levels = [(1, 0.001), (0.99, 0.001), (0.99, 0.1), (0.95, 0.1)]
    project.upload(*(trunk_run(number, [accuracy(*levels[number // 5])]) for number in range(20)))
    assert [item["commit"] for item in project.get("/changes", fresh=True)["items"]] == [sha(5)]


def test_work_gives_a_time_its_rates_and_no_further_row(project):
    def timed(name, milliseconds, **work):
        return {"name": name, "unit": "ms", "samples": [milliseconds], "work": work or None}

    bases = [timed("own", 2, tokens=100), timed("newly stated", 2), timed("none", 2)]
    heads = [timed("own", 4, tokens=400, flops=8), timed("newly stated", 1, bytes=2), timed("none", 2)]
    paired = timed("paired", 1, items=3) | {"baseline": {"samples": [2], "work": {"items": 1}}}
    _, run_id = project.upload(trunk_run(0, bases), pull_run(1, 0, [*heads, paired]))
    rows = project.get("/pulls/1")["rows"]
    assert [(row["name"], [tuple(rate.values()) for rate in row["rates"]]) for row in rows] == [
        ("own", [("tokens/s", 50_000, 100_000), ("FLOP/s", None, 2000)]),
        ("newly stated", [("B/s", 1000, 2000)]),
        ("none", []),
        ("paired", [("items/s", 500, 3000)]),
    ]
    assert project.get(f"/runs/{run_id}")["results"][0]["work"] == {"tokens": 400, "flops": 8}


def test_rates_stand_beside_the_time_in_the_comment_and_the_pages(sqlite_server):
    project = sqlite_server.project(public=True)
    slower = {"name": "a", "samples": [4], "exact": True, "work": {"tokens": 100}, "baseline": {"samples": [2]}}
    [run_id] = project.upload(pull_run(1, 0, [slower]))
    assert project.request("GET", "/pulls/1/comment").text.count("50 tokens/s → 25 tokens/s") == 2
    pull, run = (sqlite_server.http.get(f"/p/{project.name}/{page}").text for page in ("pull/1", f"run/{run_id}"))
    assert ("50 tokens/s" in pull, "25 tokens/s" in pull, "25 tokens/s" in run) == (True, True, True)


@pytest.mark.parametrize("field", [{"work": {"tokens": 0}}, {"work": {"apples": 1}}, {"floor": -0.1}])
def test_a_statement_that_means_nothing_is_refused_by_name(sqlite_server, field):
    response = sqlite_server.project().request("POST", "/runs", json=trunk_run(0, [accuracy(1) | field]))
    assert response.status_code == 422
    assert f"results[0].{next(iter(field))}" in response.text
