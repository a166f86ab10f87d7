"""A commit's results mean the same, and cost about the same, however they are dealt out to files."""

import random

import pytest

from paceline_app.analysis import comparisons, pushes, sources
from paceline_app.store import catalog, projects, results, runs, slot_sets, streams
from paceline_app.store.migrate import open_database
from tests.support.first_release import as_first_release_left_it
from tests.support.runs import pull_run, sha, trunk_run

NAMES = [f"b{index}" for index in range(12)]


def in_files(run, count):
    return [run | {"results": run["results"][index::count]} for index in range(count)]


def history_and_pull():
    """Hosts that vary by 3%, a step in b1 at commit 8, and a pull request that slows b2."""
    noise = random.Random(0)

    def values(**factors):
        host = noise.gauss(1, 0.03)
        return {name: host * factors.get(name, 1) * noise.gauss(1, 0.004) for name in NAMES}

    trunk = [trunk_run(number, values(b1=1 + (number >= 8))) for number in range(16)]
    return [*trunk, trunk_run(15, values(b1=2)), pull_run(1, 15, values(b1=2, b2=1.3))]


def evidence_of(project):
    with project.server.database.read() as connection:
        stored = projects.get(connection, project.id)
        [part] = comparisons.sources_of_push(connection, stored, pushes.find(connection, stored, 1)).values()
        return sources.evidence_of(connection, part)


def test_three_files_are_read_as_one(server):
    def readings(files):
        project = server.project()
        first, *others = history_and_pull()
        project.upload(first, *(file for run in others for file in in_files(run, files)))
        evidence = evidence_of(project)
        [history] = project.get("/history", name="b1")["series"]
        return {
            "matrices": [len(side) for side in (evidence.history, evidence.base, evidence.head)],
            "pull": project.get("/pulls/1"),
            "history": [(point["commit"], point["value"]) for point in history["points"]],
            "changes": [(each["name"], each["commit"]) for each in project.get("/changes", fresh=True)["items"]],
            "benchmarks": [(each["name"], each["values"]) for each in project.get("/benchmarks")["items"]],
        }

    whole = readings(1)
    assert readings(3) == whole
    assert whole["matrices"] == [17, 2, 1]
    assert whole["changes"] == [("b1", sha(8))]
    assert [row["name"] for row in whole["pull"]["rows"] if row["verdict"] == "regression"] == ["b2"]


def test_a_series_that_every_file_has_is_averaged_unless_it_fails(project):
    def files(number, *of_shared):
        own = [dict.fromkeys(NAMES[index::3], 1.0) for index in range(3)]
        return [pull_run(number, 0, names | {"shared": value}) for names, value in zip(own, of_shared, strict=True)]

    project.upload(trunk_run(0, {"shared": 1.0}), *files(1, 1.0, 2.0, 6.0), *files(2, 1.0, "broken", 1.0))
    shared = [next(row for row in project.get(f"/pulls/{n}")["rows"] if row["name"] == "shared") for n in (1, 2)]
    assert (len(evidence_of(project).head), shared[0]["head"], shared[1]["error"]) == (1, 3.0, "broken")


def on(cpu):
    return {"testbed": {"name": "cpu", "facts": {"cpu": cpu}}}


def shard(index):
    return {"shard": {"index": index, "count": 2}}


@pytest.mark.parametrize(
    ("files", "by_host", "rounds"),
    [
        ([("a", {}), ("b", {}), ("a", {}), ("b", {})], ["01", "23"], ["01", "23"]),
        ([("ab", {}), ("bc", {})], ["0", "1"], ["0", "1"]),
        ([("a", shard(0)), ("b", shard(0)), ("c", shard(1)), ("a", shard(0))], ["01", "2", "3"], ["012", "3"]),
        ([("a", {}), ("b", on("Xeon")), ("c", on("EPYC"))], ["01", "2"], ["01", "2"]),
    ],
    ids=["repeated files", "overlapping files", "shards of several files", "two kinds of host"],
)
def test_only_files_that_one_host_could_have_measured_in_one_go_are_grouped(sqlite_server, files, by_host, rounds):
    project = sqlite_server.project()
    ids = project.upload(*(trunk_run(0, dict.fromkeys(names, n + 1), **more) for n, (names, more) in enumerate(files)))
    with sqlite_server.database.read() as connection:
        stored = runs.at_commit(connection, project.id, sha(0))
    for grouping, expected in ((runs.by_host, by_host), (runs.rounds, rounds)):
        assert ["".join(str(ids.index(run.id)) for run in group) for group in grouping(stored)] == expected


def test_the_runs_of_the_first_release_know_their_series(new_database_url, tmp_path):
    database = open_database(as_first_release_left_it(new_database_url(), tmp_path))
    with database.read() as connection:
        stored = runs.newest(connection, 1, limit=100)
        assert len(stored) == 18
        for run in stored:
            stream = streams.get(connection, run.stream_id)
            held = results.load(connection, catalog.load(connection, stream), [run])
            assert slot_sets.members(slot_sets.unpack(run.slots)) == sorted(held)
            for slot, [result] in held.items():
                assert slot in catalog.named(connection, [stream], result.name)[stream].slots
                assert (
                    slot in catalog.with_identities(connection, stream._replace(slot_count=99), [result.identity]).slots
                )
        assert [stream.testbed for stream in streams.listed(connection, 1)] == ["cpu", "gpu"]
    database.close()
