import gzip

import pytest

from tests.support.runs import sha

GO = b"pkg: example/parse\nBenchmarkParse-8 \t 1000\t 1500 ns/op\nBenchmarkBroken-8 \t 1000\t NaN ns/op\n"
WHERE = {"commit": sha(1), "branch": "main", "testbed": "ci"}


@pytest.fixture
def project(sqlite_server):
    return sqlite_server.project()


def test_another_tools_file_is_stored_as_it_is_and_once(project):
    query = WHERE | {"parent": sha(0), "pull": 4, "base": sha(0), "shard": "1/2"}
    first = project.request("POST", "/files", params=query, content=GO)
    again = project.request("POST", "/files", params=query, content=gzip.compress(GO))
    assert (first.status_code, again.status_code, first.json()["format"]) == (201, 200, "go")
    assert any("BenchmarkBroken" in note for note in first.json()["notes"])
    run = project.get(f"/runs/{first.json()['id']}")
    assert run["results"][0]["samples"] == [1.5e-6]
    assert (run["commit"]["parents"], run["pull"]["number"], run["shard"]["count"]) == ([sha(0)], 4, 2)


@pytest.mark.parametrize(
    ("query", "body", "field"),
    [
        (WHERE, b"", "body"),
        (WHERE, b'{"benchmarks": [', "body"),
        (WHERE | {"pull": 4}, GO, "base"),
        (WHERE | {"pul": 4}, GO, "pul"),
        (WHERE | {"shard": "3/2"}, GO, "shard.index"),
        ({"branch": "main", "testbed": "ci"}, GO, "commit"),
    ],
)
def test_what_cannot_be_a_run_is_refused_by_field(project, query, body, field):
    response = project.request("POST", "/files", params=query, content=body)
    assert (response.status_code, response.json()["errors"][0]["field"]) == (422, field)
    assert project.get("/runs")["items"] == []


def test_a_pull_only_token_cannot_reach_trunk_with_a_file(project):
    assert project.holding("upload-pulls").request("POST", "/files", params=WHERE, content=GO).status_code == 403
