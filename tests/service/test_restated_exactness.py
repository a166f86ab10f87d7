"""The first release took Go's rounded counts for exact."""

from tests.support.formats import results
from tests.support.runs import sha, trunk_run


def test_a_series_that_was_exact_continues_when_a_reader_says_it_is_not(sqlite_server):
    project = sqlite_server.project()
    stored = {"name": "BenchmarkA", "metric": "allocs/op", "unit": "allocs/op", "samples": [2]}
    read = results("BenchmarkA 100 3 allocs/op\n")["BenchmarkA (allocs/op)"].model_dump(exclude_none=True)
    project.upload(trunk_run(0, [stored]), trunk_run(1, [read]))
    [series] = project.get("/history", name="BenchmarkA")["series"]
    assert [point["value"] for point in series["points"]] == [2, 3]
    [row] = project.get("/compare", base=sha(0), head=sha(1))["rows"]
    assert (row["verdict"], row["unresolved"]) == ("unchanged", True)
