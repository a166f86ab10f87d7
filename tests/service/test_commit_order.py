"""Order comes from ancestry, whatever the clocks say and however the uploads arrive."""

import gzip
import itertools
import random
import sqlite3
from contextlib import closing
from datetime import datetime

import pytest

from paceline.wire import Run
from paceline_app import ingest
from paceline_app.store import commit_graph, commits, projects, streams, trunk
from tests.promises.release import PROJECT, RELEASES, TOKEN
from tests.support.runs import hour, measured_on_trunk, sha, steady_trunk, trunk_run
from tests.support.service import RemoteProject
from tests.support.wound import WoundServer

FUTURE, EPOCH = "2136-01-01T00:00:00Z", "1970-01-01T00:00:01Z"
MISDATED = {"future": FUTURE, "1970": EPOCH, "months ahead": hour(3000), "years behind": hour(-50_000)}


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    with WoundServer(f"sqlite:///{tmp_path_factory.mktemp('order')}/paceline.db") as server:
        yield server


def shallow(numbers, times):
    return [trunk_run(n, {"add": 1.0}, commit={"time": times.get(n, hour(n))}) for n in numbers]


def test_a_date_in_the_future_carries_no_commit_across_a_gap(project):
    numbers = [n for n in range(20) if n != 13]
    project.upload(*shallow(numbers, {10: FUTURE}))
    assert measured_on_trunk(project) == list(map(sha, numbers))
    assert project.get("/compare", base=sha(18), head="main")["head"] == sha(19)


@pytest.mark.parametrize("time", MISDATED.values(), ids=MISDATED)
@pytest.mark.parametrize("misdated", [[6], [8], [10], [11], [7, 8]], ids=str)
def test_a_wrong_date_is_not_believed_wherever_it_lies_between_gaps(local, time, misdated):
    numbers = [n for n in range(18) if n not in (5, 12)]
    for arrival in (numbers, numbers[::-1]):
        project = local.project()
        store(project, shallow(arrival, dict.fromkeys(misdated, time)))
        assert measured_on_trunk(project) == list(map(sha, numbers))


@pytest.mark.parametrize("time", [FUTURE, EPOCH])
def test_a_misdated_commit_without_measured_relatives_stands_where_it_was_measured(local, time):
    in_turn, imported = local.project(), local.project()
    in_turn.upload(*shallow([0, 1, 3, 5, 6], {3: time}))
    imported.upload(*shallow([0, 1, 5, 6], {}), shallow([3], {3: time})[0] | {"started": hour(3.5)})
    assert measured_on_trunk(in_turn) == measured_on_trunk(imported) == list(map(sha, [0, 1, 3, 5, 6]))


def test_a_date_that_was_in_the_future_is_not_believed_once_it_has_passed(local):
    project = local.project()
    ahead = datetime.fromtimestamp(local.clock.time.timestamp() + 86_400).astimezone().isoformat()
    project.upload(*shallow([0, 1], {1: ahead}))
    local.clock.wind(days=2)
    project.upload(*shallow([3], {}))
    assert measured_on_trunk(project) == list(map(sha, [0, 1, 3]))


def test_commits_of_one_date_do_not_interleave_across_a_gap(local):
    project, numbers = local.project(), [0, 1, 2, 4, 5, 7, 8]
    project.upload(*shallow(numbers, dict.fromkeys(numbers, hour(0))))
    assert measured_on_trunk(project) == list(map(sha, numbers))


def test_an_upload_that_reorders_another_streams_commits_makes_it_stale(wound):
    project = wound.project()
    slow = [run | {"commit": run["commit"] | {"time": hour(n - 50)}} for n, run in enumerate(steady(2.0, 11))]
    project.upload(*steady(1.0, 0), *slow)
    [change] = project.get("/changes", fresh=True)["items"]
    assert (change["commit"], change["regression"]) == (sha(0), False)
    project.upload(trunk_run(10, {"other": 1.0}, suite="other"))
    wound.after(seconds=5)
    [change] = project.get("/changes")["items"]
    assert (change["commit"], change["regression"]) == (sha(11), True)


def steady(level, start):
    return steady_trunk({"add": level}, 10, start)


def store(project, runs):
    with project.server.database.read() as connection:
        stored = projects.get(connection, project.id)
    with project.server.database.write(project.id) as connection:
        for run in runs:
            ingest.store_in(connection, stored, Run.model_validate(run), trusted=True, max_series=None)
    return stored


def random_uploads(rng):
    """Runs of a history with merges, under any clocks, from clones of any depth, in some order."""
    parents = {0: []}
    for n in range(1, 45):
        first = n - 1 if rng.random() < 0.9 else rng.randrange(max(0, n - 4), n)
        parents[n] = [first] if first == n - 1 else [first, n - 1]
    wrong = rng.choice([0.05, 0.3, 1])
    runs = []
    for n in rng.sample(range(45), rng.randrange(25, 45)):
        line = itertools.accumulate(range(n), lambda at, _: next(iter(parents.get(at, [])), None), initial=n)
        ancestors = [sha(each) for each in line if each is not None][1 : rng.choice([2, 2, 4, 50])]
        times = [None, hour(7), hour(rng.uniform(-99, 99)), *MISDATED.values()]
        commit = {"parents": list(map(sha, parents[n])), "ancestors": ancestors}
        commit["time"] = rng.choice(times) if rng.random() < wrong else hour(n)
        runs.append((n, trunk_run(n, {"add": 1.0}, commit=commit, suite=rng.choice("ab"))))
    delay = rng.choice([0, 3, 1000])
    return [run for _, run in sorted(runs, key=lambda each: each[0] + rng.uniform(0, delay))]


@pytest.mark.parametrize("seed", range(12))
def test_history_agrees_with_every_known_ancestry_and_whatever_is_reordered_goes_stale(local, seed):
    project, links, orders = local.project(), set(), {}
    for run in random_uploads(random.Random(seed)):
        stored, commit = store(project, [run]), run["commit"]
        links |= set(itertools.pairwise([commit["sha"], *commit["ancestors"]]))
        links |= {(commit["sha"], parent) for parent in commit["parents"]}
        with local.database.write(project.id) as connection:
            graph = commits.find_all(connection, project.id, {name for link in links for name in link})
            assert all(graph[child].position > graph[parent].position for child, parent in links if parent in graph)
            for stream in streams.of_project(connection, project.id):
                now = [each.commit for each in trunk.measured(connection, stored, stream.id)]
                settled = [each.sha for each in now if stream.stale_from is None or each.position < stream.stale_from]
                before = orders.get(stream.id, [])
                assert settled == (before if stream.stale_from is None else before[: len(settled)])
                orders[stream.id] = [each.sha for each in now]
                streams.mark_analysed(connection, stream)


def test_an_upload_on_top_of_trunk_reads_only_the_end_of_the_graph(local, monkeypatch):
    project = local.project()
    store(project, shallow([n for n in range(80) if n % 7], {}))
    sizes, positions = [], commit_graph.positions
    monkeypatch.setattr(commit_graph, "positions", lambda *a: sizes.append(len(a[0].commits)) or positions(*a))
    project.upload(*shallow([80, 82, 81, 85], {}), trunk_run(85, {"add": 1.0}, suite="other"))
    assert len(sizes) == 4
    assert max(sizes) < 20


def test_the_first_releases_database_is_put_in_order_when_it_is_upgraded(tmp_path):
    path = tmp_path / "paceline.db"
    path.write_bytes(gzip.decompress((RELEASES / "0.1.0" / "database.sqlite.gz").read_bytes()))
    with closing(sqlite3.connect(path)) as old, old:
        for n in (3, 4, 5):  # As that release stored a misdated commit 3, and a gap after commit 5.
            old.execute("UPDATE commits SET position = ? WHERE sha = ?", [2**52 + n, sha(n)])
        old.execute("UPDATE commits SET time = '2112-01-01 00:00:00.000000' WHERE sha = ?", [sha(3)])
        old.execute("UPDATE commits SET parent = NULL WHERE sha = ?", [sha(6)])
        # Commit 8 was force-pushed away. Commit 11 came back in a merge, which only the merge's run tells.
        for child, parent in ((9, 7), (12, 10)):
            old.execute("UPDATE commits SET parent = ? WHERE sha = ?", [sha(parent), sha(child)])
        merge = "UPDATE runs SET context = json_set(context, '$.commit.parents', json_array(?, ?)) WHERE sha = ?"
        old.execute(merge, [sha(10), sha(11), sha(12)])
    with WoundServer(f"sqlite:///{path}") as server:
        project = RemoteProject(server, 1, PROJECT, TOKEN)
        assert measured_on_trunk(project) == [sha(n) for n in range(15) if n != 8]
        assert len(project.get("/runs")["items"]) == 18
        assert [(each["commit"], each["note"]) for each in project.get("/events", fresh=True)["items"]] == [
            (sha(10), "On it")
        ]
