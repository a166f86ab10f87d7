"""What a pull request says of a series binds nobody else, and its throw-away series cost nobody else."""

import itertools

import pytest
from sqlalchemy import event

from paceline_app.store import catalog, series_limits, streams
from tests.support.runs import pull_run, sha, sizes, trunk_run
from tests.support.wound import WoundServer

CLAIMS = {
    "direction": {"better": "higher"},
    "exactness": {"exact": False},
    "unit": {"unit": "ops/s"},
    "error": {"unit": "ops/s", "samples": None, "error": "no", "baseline": None},
}


def doubled(number, **claims):
    """A pull request that measures itself against its base, in a suite that trunk need not have."""
    result = {"name": "a", "unit": "B", "samples": [200], "baseline": {"samples": [100]}} | claims
    return pull_run(number, 0, [result])


def reading(project, number):
    [run] = project.get("/runs", pull=number)["items"]
    return project.get(f"/pulls/{number}")["rows"], project.get(f"/runs/{run['id']}")["results"]


def page(project, path, **params):
    headers = {"Authorization": f"Bearer {project.token}"}
    response = project.server.http.get(f"/p/{project.name}{path}", params=params, headers=headers)
    assert response.status_code == 200
    return response.text


@pytest.mark.parametrize("claim", CLAIMS.values(), ids=CLAIMS)
def test_a_pull_request_changes_no_others_series_whichever_comes_first(sqlite_server, claim):
    alone = sqlite_server.project()
    alone.upload(doubled(1))
    assert [row["verdict"] for row in reading(alone, 1)[0]] == ["regression"]
    for order in itertools.permutations([doubled(1), doubled(2, **claim)]):
        project = sqlite_server.project()
        project.upload(*order)
        assert reading(project, 1) == reading(alone, 1)
        assert reading(project, 2)[1][0].items() >= claim.items()


@pytest.mark.parametrize("claim", CLAIMS.values(), ids=CLAIMS)
def test_trunk_is_read_as_if_no_pull_request_had_come_before_it(sqlite_server, claim):
    def trunk_after(*earlier):
        project = sqlite_server.project()
        ids = project.upload(
            *earlier, trunk_run(0, {"a": "broken"}), trunk_run(1, sizes(100)), trunk_run(2, sizes(200))
        )
        [history] = project.get("/history", name="a")["series"]
        return (
            [project.get(f"/runs/{run}")["results"] for run in ids[-3:]],
            project.get("/compare", base=sha(1), head=sha(2))["rows"],
            [[each["commit"] for each in history[kind]] for kind in ("failures", "points")],
        )

    assert trunk_after(doubled(1, **claim)) == trunk_after()
    assert trunk_after()[2] == [[sha(0)], [sha(1), sha(2)]]


def test_proposals_survive_an_export_and_give_way_to_trunk(server):
    project, copy = (server.project().holding("admin") for _ in range(2))
    project.upload(doubled(1), doubled(2, better="higher"))
    copy.call("POST", "/restore", content=project.request("GET", "/export").content)
    assert [reading(copy, number)[0][0]["verdict"] for number in (1, 2)] == ["regression", "improvement"]
    copy.upload(trunk_run(0, sizes(100)))
    assert [reading(copy, number)[0][0]["verdict"] for number in (1, 2)] == ["regression", "regression"]
    assert "Part</button>" not in page(copy, "/settings")


def junk(count, prefix="at"):
    return {f"{prefix} {index:#x}": 1.0 for index in range(count)}


def test_only_what_a_trusted_run_has_held_is_listed(server):
    project, copy = (server.project().holding("admin") for _ in range(2))
    project.upload(trunk_run(0, {"a": 1.0}), pull_run(2, 0, {"b": 1.0}))
    fork = project.holding("upload-pulls")
    fork.upload(pull_run(1, 0, junk(2)), pull_run(1, 0, {"a": 1.0}, suite="spam", testbed={"name": "spam"}))
    copy.call("POST", "/restore", content=project.request("GET", "/export").content)
    for each in (project, copy):
        assert [(one["testbed"], one["suite"]) for one in each.get("/suites")["items"]] == [("cpu", "default")]
        assert [one["name"] for one in each.get("/benchmarks")["items"]] == ["a", "b"]
    for path, query in (("/testbeds", {}), ("/benchmarks", {"view": "heat"}), ("/trend", {"name": "a"})):
        assert "spam" not in page(project, path, **query)
    assert {row["testbed"] for row in project.get("/pulls/1")["rows"]} >= {"cpu"}
    project.upload(trunk_run(1, {"a": 1.0}, suite="spam", testbed={"name": "spam"}))
    assert len(project.get("/suites")["items"]) == 2


def refusal(project, run):
    response = project.request("POST", "/runs", json=run)
    assert response.status_code == 422
    return response.text


def test_only_live_series_count_and_a_pull_requests_only_against_its_own_push(wound, monkeypatch):
    monkeypatch.setattr(series_limits, "MAX_STREAM_SERIES", 5)
    monkeypatch.setattr(series_limits, "MAX_PROPOSED_SERIES", 3)
    project = wound.project()
    fork = project.holding("upload-pulls")
    fork.upload(pull_run(1, 0, junk(3)), pull_run(2, 0, junk(3, "other")))
    assert "3 series that one push adds" in refusal(fork, pull_run(1, 0, {"more": 1.0}))
    project.upload(pull_run(1, 0, {"own": 1.0}), trunk_run(0, junk(4, "trunk")))
    fork.upload(pull_run(1, 0, {"mended": 1.0}, push=1), pull_run(3, 0, {"new": 1.0}))
    assert "5 series in one suite" in refusal(project, trunk_run(1, junk(2, "later")))
    wound.clock.wind(days=91)
    project.upload(trunk_run(1, junk(5, "later")))


def test_pull_requests_take_none_of_a_projects_room(tmp_path):
    with WoundServer(f"sqlite:///{tmp_path}/paceline.db", max_series=4) as server:
        project = server.project()
        fork = project.holding("upload-pulls")
        fork.upload(*(pull_run(number, 0, junk(2), suite=f"s{number}{part}") for number in (1, 2) for part in "ab"))
        assert "PACELINE_MAX_SERIES" in refusal(fork, pull_run(1, 0, junk(1), suite="third"))
        project.upload(pull_run(3, 0, junk(4)), trunk_run(0, junk(4, "trunk")))


def test_requests_read_no_series_that_they_are_not_about(wound, monkeypatch):
    project = wound.project().holding("admin")
    project.holding("upload-pulls").upload(pull_run(9, 0, junk(200)))
    loaded, build = [], catalog.Catalog.__init__
    monkeypatch.setattr(
        catalog.Catalog, "__init__", lambda self, *parts: (build(self, *parts), loaded.append(len(self)))[0]
    )
    levels = [50] * 6 + [100] * 6
    project.upload(*(trunk_run(number, sizes(size, b=1)) for number, size in enumerate(levels)))
    project.upload(pull_run(1, 11, sizes(200, b=1)))
    [row, _] = project.call("POST", "/pulls/1/accept", json={"note": "Intended"})["rows"]
    assert (row["name"], row["excused"]) == ("a", "accepted")
    key = project.get("/benchmarks")["items"][0]["key"]
    assert key.endswith("-200")
    assert [point["value"] for point in project.get("/history", name="a")["series"][0]["points"]] == levels
    assert key in page(project, "/pull/1")
    assert "200 B" in page(project, "/pull/1", row=key)
    assert "200" in page(project, "/trend", series=key, pull=1)
    assert project.request("GET", "/pulls/1/comment").is_success
    [change] = project.get("/changes", fresh=True, name="a")["items"]
    assert (change["name"], change["commit"], change["after"]) == ("a", sha(6), 100)
    assert key in page(project, f"/event/{change['event']}")
    assert max(loaded) == 2


def test_a_history_asks_nothing_of_the_streams_that_lack_the_benchmark(wound):
    project, statements = wound.project(), []
    event.listen(wound.database.engine, "before_cursor_execute", lambda *call: statements.append(call[2]))

    def cost():
        statements.clear()
        assert len(project.get("/history", name="a")["series"]) == 1
        return len(statements)

    project.upload(trunk_run(0, {"a": 1.0}))
    _, alone = cost(), cost()  # The first fills a cache.
    project.upload(*(trunk_run(0, {"b": 1.0}, suite=f"s{number}") for number in range(5)))
    assert cost() == alone


def test_changes_can_be_listed_among_over_a_thousand_streams(wound):
    project = wound.project()
    with wound.database.write(project.id) as connection:
        for number in range(1001):
            streams.create(connection, project.id, "cpu", f"s{number}")
    assert project.get("/changes")["items"] == []
