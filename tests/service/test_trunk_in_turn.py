"""Trunk's commits measured in turn with their parents: what that proves, and what it rules out."""

import itertools
import math
import random
from datetime import UTC, datetime, timedelta

import pytest

from paceline_app import actions
from paceline_app.maintenance.retention import Retention, prune
from paceline_app.store import projects
from tests.promises.release import PROJECT, TOKEN
from tests.support.first_release import as_first_release_left_it
from tests.support.runs import hour, pull_run, sha, trunk_run
from tests.support.scripted_worker import ScriptedWorker
from tests.support.service import RemoteProject
from tests.support.showcase import visit
from tests.support.wound import WoundServer

KEYS = map(str, itertools.count())
NUMBERS = {sha(number): number for number in range(400)}


@pytest.fixture
def admin(server):
    return server.project().holding("admin")


@pytest.fixture
def plain(sqlite_server):
    """Where the engine makes no difference."""
    return sqlite_server.project().holding("admin")


def points(numbers, steps=None, name="add"):
    """Runs of a series that is 1 until its steps: `{10: 1.3}` is 1.3 from commit 10."""

    def value(number):
        level = next((level for at, level in sorted((steps or {}).items(), reverse=True) if at <= number), 1)
        return level * random.Random(number).gauss(1, 0.002)

    return [trunk_run(n, {name: value(n)}, commit={"ancestors": [sha(m) for m in range(n)][:-9:-1]}) for n in numbers]


def in_turn(number, ratio, pairs=8, noise=0.002, name="add", **fields):
    """As `ab` uploads it, from a host that is quicker than trunk's."""
    processes = [pair for pair in range(pairs) for _ in range(3)]
    heads = [0.7 * ratio * math.exp(noise * (-1) ** pair) for pair in processes]
    baseline = {"samples": [0.7] * len(processes), "processes": processes}
    result = {"name": name, "samples": heads, "processes": processes, "baseline": baseline}
    return trunk_run(
        number, [result], **({"purpose": "confirm", "paired_with": sha(number - 1)} | fields), key=next(KEYS)
    )


def changes(project):
    return project.get("/changes", fresh=True)["items"][::-1]


def steps(project):
    """Each change's commit, and whether it was proven in turn."""
    return [(NUMBERS[change["commit"]], bool(change["in_turn"])) for change in changes(project)]


def events(project):
    return project.get("/events", fresh=True)["items"][::-1]


def triage(project):
    for event in events(project):
        project.call("PATCH", f"/events/{event['id']}", json={"state": "expected", "note": "Meant"})
    return [(event["id"], "expected") for event in events(project)]


def states(project):
    return [(event["id"], event["state"]) for event in events(project)]


def exclude(project, run_id, excluded=True):
    project.call("PATCH", f"/runs/{run_id}", json={"excluded": excluded})


def test_a_proven_step_is_an_event_with_no_history_until_its_run_is_excluded(admin):
    [run_id] = admin.upload(in_turn(5, 1.1))
    [event] = events(admin)
    [change] = event["changes"]
    assert (event["previous"], event["commit"], event["is_range"], event["proven_count"]) == (sha(4), sha(5), False, 1)
    assert (change["change"], change["regression"], change["in_turn"]["pairs"]) == (pytest.approx(0.1), True, 8)
    assert admin.get("/history", name="add")["series"] == []
    [series] = admin.get("/history", name="add", in_turn=True)["series"]
    [ratio] = series["ratios"]
    assert (series["points"], ratio["commit"], ratio["proven"], ratio["run"]) == ([], sha(5), True, run_id)
    exclude(admin, run_id)
    assert events(admin) == admin.get("/history", name="add", in_turn=True)["series"] == []
    exclude(admin, run_id, False)
    assert states(admin) == [(event["id"], "new")]


def test_steps_in_a_row_are_events_of_their_own_and_a_proven_return_fixes_one(plain):
    plain.upload(in_turn(5, 1.1))
    first = triage(plain)
    plain.upload(in_turn(3, 1.1), in_turn(6, 1.1), in_turn(7, 1.0), in_turn(8, 1 / 1.1))
    assert steps(plain) == [(3, True), (5, True), (6, True), (8, True)]
    assert [state for _, state in states(plain)] == ["new", "expected", "fixed", "new"]
    assert states(plain)[1:2] == first
    assert not changes(plain)[-1]["regression"]


@pytest.mark.parametrize("seen_at", [18, 20, 23])
def test_the_points_do_not_double_a_proven_step_nor_undo_its_triage(plain, seen_at):
    plain.upload(*points(range(18)), in_turn(20, 1.1))
    triaged = triage(plain)
    plain.upload(*points(range(18, 35), {seen_at: 1.12}))
    assert (steps(plain), states(plain)) == ([(20, True)], triaged)
    [series] = plain.get("/history", name="add")["series"]
    assert (len(series["points"]), len(series["ratios"])) == (35, 1)
    assert min(point["value"] for point in series["points"]) > 0.9


@pytest.mark.parametrize("measured", [range(35), [*range(15), *range(22, 35)]])
def test_a_proof_moves_a_detected_step_with_its_triage_and_excluding_it_moves_that_back(admin, measured):
    admin.upload(*points(measured, {22: 1.1}))
    triaged = triage(admin)
    [run_id] = admin.upload(in_turn(20, 1.1))
    assert (steps(admin), states(admin)) == ([(20, True)], triaged)
    exclude(admin, run_id)
    assert (steps(admin), states(admin)) == ([(22, False)], triaged)


@pytest.mark.parametrize(("proven", "levels"), [(1.03, {20: 1.03, 22: 1.6}), (1.2, {20: 1.2, 24: 1.44})])
def test_a_proven_step_hides_no_other_beside_it(plain, proven, levels):
    plain.upload(*points(range(40), levels), in_turn(20, proven))
    assert steps(plain) == [(20, True), (max(levels), False)]


def test_pairs_withdraw_a_false_step_until_they_are_excluded(admin):
    admin.upload(*points(range(30), {20: 1.2}))
    [(event_id, _)] = triaged = triage(admin)
    [run_id] = admin.upload(in_turn(20, 1.0))
    assert events(admin) == []
    assert admin.get(f"/events/{event_id}")["withdrawn"]
    admin.upload(*points(range(30, 33), {20: 1.2}))
    assert events(admin) == []
    exclude(admin, run_id)
    assert states(admin) == triaged


def test_what_settles_nothing_withdraws_nothing(plain):
    failed = in_turn(20, 1.0)
    failed["results"][0] |= {"samples": None, "processes": None, "error": "It crashed"}
    plain.upload(*points(range(30), {20: 1.2}))
    for runs in (
        [in_turn(20, 1.0, pairs=3)],
        [in_turn(20, 1.0, noise=0.3)],
        [in_turn(20, 1.0), failed],
        [in_turn(21, 1.0)],
        [in_turn(20, 1.0, name="mul")],
        [in_turn(20, 1.0, testbed={"name": "gpu"})],
        [in_turn(20, 1.0, branch="topic")],
        [in_turn(20, 1.0, paired_with=sha(18))],
    ):
        run_ids = plain.upload(*runs)
        assert steps(plain) == [(20, False)]
        for run_id in run_ids:
            exclude(plain, run_id)
    claim = pull_run(1, 19, in_turn(20, 1.0)["results"], commit={"sha": sha(20)}, branch="main", paired_with=sha(19))
    plain.holding("upload-pulls").upload(claim)
    plain.upload(*points([30], {20: 1.2}))
    assert steps(plain) == [(20, False)]


@pytest.mark.parametrize(("each", "left"), [(1.0, []), (1.018, [(22, False)])])
def test_a_range_is_withdrawn_once_all_of_it_is_ruled_out_and_does_not_add_up(plain, each, left):
    plain.upload(*points([*range(19), *range(22, 30)], {22: 1.08}), *(in_turn(n, each) for n in (19, 20, 22)))
    assert steps(plain) == [(22, False)]
    plain.upload(in_turn(21, each))
    assert steps(plain) == left


def test_the_policy_applies_to_stored_ratios(plain):
    plain.upload(in_turn(5, 1.1))
    for policy, regressions in (
        ({"mute": ["add"]}, [False]),
        ({"floor": 0.2}, []),
        ({"ignore": ["add"]}, []),
        ({}, [True]),
    ):
        plain.call("PATCH", "/settings", json={"policy": {"mute": None, "floor": None, "ignore": None} | policy})
        assert [change["regression"] for change in changes(plain)] == regressions


def test_a_commit_that_was_amended_takes_its_step_with_it(plain):
    amended = {"sha": sha("amended"), "time": hour(5.5)}
    plain.upload(*points(range(5)), in_turn(5, 1.1))
    assert steps(plain) == [(5, True)]
    plain.upload(in_turn(5, 1.0, commit=amended))
    assert steps(plain) == []


def test_old_proofs_stand_when_only_the_newest_window_is_analysed(plain):
    levels = {20: 1.2, 40: 1.44, 60: 1.7, 64: 2}
    plain.upload(*points(range(280), levels), in_turn(19, 1.2), in_turn(40, 1.0), in_turn(60, 1.18))
    before = changes(plain)
    assert steps(plain) == [(19, True), (60, True), (64, False)]
    plain.upload(*points([280], levels))
    assert changes(plain) == before


def test_joins_retention_restoring_and_deleting_keep_it_right(server, admin):
    admin.upload(in_turn(20, 1.1, name="old"), *points(range(40), {21: 1.1, 30: 1.4}), in_turn(30, 1.0))
    assert steps(admin) == [(20, True), (21, False)]
    with server.database.read() as connection:
        project = projects.get(connection, admin.id)
    actions.join_renamed(server.database, project, "old", "add")
    triage(admin)
    expected = [change | {"event": None} for change in changes(admin)]
    assert [(change["name"], change["commit"], change["state"]) for change in expected] == [
        ("add", sha(20), "expected")
    ]

    everything = Retention(datetime.now(UTC) + timedelta(days=1), None)
    assert sum(step.samples for step in prune(server.database, project, everything))
    restored = admin.restored_copy()
    [change] = changes(restored)
    assert (change["commit"], change["state"], change["change"]) == (sha(20), "expected", pytest.approx(0.1))
    assert len(restored.get("/history", name="add")["series"][0]["ratios"]) == 2

    admin.upload(in_turn(35, 1.5, name="mul"))
    assert steps(admin) == [(20, True), (35, True)]
    dry_run = admin.call("POST", "/deletions", json={"series": "mul"})
    admin.call("POST", "/deletions", json={"series": "mul", "confirm": dry_run["confirm"]})
    assert [change | {"event": None} for change in changes(admin)] == expected


def test_workers_that_know_the_job_measure_each_commit(server):
    project = server.project(workers={"measure_trunk_in_turn": True, "bisect_steps": False})
    project.upload(*points([0, 4]))
    first_release, worker = ScriptedWorker(project), ScriptedWorker(project)
    assert first_release.ask() == {"assignment": None, "ask_again": False, "note": None}
    worker.offer["kinds"] = ["parent", "bisect", "of a later release"]
    done = worker.work_until_idle(lambda commit, name: 1.2 if name == "add" and NUMBERS[commit] >= 3 else 1)
    assert [(task["kind"], task["base"], task["head"]) for task in done] == [
        ("parent", sha(n - 1), sha(n)) for n in range(1, 5)
    ]
    assert steps(project) == [(3, True)]
    assert len(project.get("/history", name="add")["series"][0]["points"]) == 2


def test_workers_leave_trunk_alone_unless_asked(plain):
    plain.upload(*points(range(3)))
    worker = ScriptedWorker(plain)
    worker.offer["kinds"] = ["parent"]
    assert worker.lease() is None


@pytest.mark.parametrize("measured", [0, 4, 12])
def test_the_pages_say_what_was_proven_with_or_without_points(plain, measured):
    plain.upload(*points(range(measured)), in_turn(4, 1.0), in_turn(5, 1.1), in_turn(6, 1.0, pairs=1))
    [event] = events(plain)
    for path in ("", "/events", f"/event/{event['id']}", "/trend?name=add", "/trend?name=add&axis=date&scale=log"):
        assert "proven in turn" in visit(plain, path).text
    assert '"kind": "ratios"' in visit(plain, "/trend?name=add").text
    assert visit(plain, "/trend?name=add&last=2").is_success
    assert plain.get("/compare", base=sha(4), head=sha(5))["status"] == "regression"


def test_the_first_releases_database_takes_ratios(new_database_url, tmp_path):
    with WoundServer(as_first_release_left_it(new_database_url(), tmp_path)) as server:
        project = RemoteProject(server, 0, PROJECT, TOKEN)
        before = changes(project)
        newest = project.get("/runs", branch="main")["items"][0]["commit"]["sha"]
        commit = {"parents": [newest], "time": None}
        project.upload(in_turn(399, 1.1, name="novel", commit=commit, paired_with=newest))
        *earlier, proven = changes(project)
        assert (earlier, proven["commit"], proven["in_turn"]["pairs"]) == (before, sha(399), 8)


def against(number, previous, ratio):
    ancestors = [sha(earlier) for earlier in reversed(range(number))]
    return in_turn(number, ratio, paired_with=sha(previous), commit={"ancestors": ancestors})


def test_pairs_with_the_last_measured_commit_prove_a_step_that_workers_then_narrow(plain):
    plain.upload(*points(range(3)), against(7, 2, 1.3))
    [change] = changes(plain)
    assert (change["previous"], change["is_range"], bool(change["in_turn"])) == (sha(2), True, True)
    ScriptedWorker(plain).work_until_idle(lambda commit, _: 1.3 if NUMBERS[commit] >= 5 else 1)
    plain.upload(*points([7, 8], {5: 1.3}))
    assert [(NUMBERS[one["commit"]], one["bisection"]["outcome"]) for one in changes(plain)] == [(5, "found")]


@pytest.mark.parametrize("between", [points([5]), [in_turn(5, 1.0)]], ids=["a point", "a ratio"])
def test_pairs_that_span_a_measured_commit_give_no_ratio(plain, between):
    plain.upload(*points(range(3)), against(7, 2, 1.3))
    assert steps(plain) == [(7, True)]
    plain.upload(*between)
    assert steps(plain) == []
