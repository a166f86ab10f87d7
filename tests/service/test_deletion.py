"""Deleting leaves a project as if the deleted series had never been uploaded."""

import dataclasses
import re

import pytest
from click.testing import CliRunner
from sqlalchemy import func, select

from paceline.cli import cli
from paceline_app.store import schema
from tests.support.runs import pull_run, sizes, steady_trunk, trunk_run
from tests.support.scripted_worker import ScriptedWorker
from tests.support.showcase import visit


def delete(admin, **selection):
    planned = admin.call("POST", "/deletions", json=selection)
    done = admin.call("POST", "/deletions", json=selection | {"confirm": planned["confirm"]})
    assert (planned["done"], done) == (False, planned | {"done": True})
    return done


def uploads():
    """`a` and `z` step at commit 6 and grow in pull request 1. `a` also fails once, and has a run to itself."""
    detailed = {"samples": [3.0, 1.0, 2.0], "definition": "d1", "attachments": {"histogram": {"counts": [3]}}}
    others = [{"name": "a", "metric": "latency"} | detailed, {"name": "kept"} | detailed]
    runs = [trunk_run(number, sizes(size, z=size) + others) for number, size in enumerate([100] * 6 + [200] * 6)]
    runs += [trunk_run(11, {"a": "broken", "z": "broken"}), trunk_run(11, sizes(200))]
    return [*runs, pull_run(1, 11, sizes(400, z=400) + others)]


def filled(server, without=None):
    admin = server.project().holding("admin")
    named = admin.call("POST", "/tokens", json={"scopes": ["admin"], "name": "ada"})  # Rows name who accepted them.
    admin = dataclasses.replace(admin, token=named["secret"])
    runs = (run | {"results": [each for each in run["results"] if each["name"] != without]} for run in uploads())
    admin.upload(*(run for run in runs if run["results"]))
    admin.call("POST", "/pulls/1/accept", json={"note": "Intended"})
    return admin


def contents(admin):
    def without(items, *names):
        return [{name: value for name, value in item.items() if name not in names} for item in items]

    runs = [admin.get(f"/runs/{run['id']}") for run in admin.get("/runs")["items"]]
    return {
        "runs": without(runs, "id", "url", "started", "received"),
        "changes": without(admin.get("/changes", fresh=True)["items"], "event"),
        "benchmarks": without(admin.get("/benchmarks")["items"], "key"),
        "history": len(admin.get("/history", name="a")["series"]),
        "pull": admin.get("/pulls/1"),
    }


def test_a_deleted_series_leaves_no_trace_and_its_name_inherits_nothing(server):
    admin, never, copy = filled(server), filled(server, without="a"), server.project().holding("admin")
    before, key = contents(admin), admin.get("/benchmarks", q="default/a")["items"][0]["key"]
    [planned] = admin.call("POST", "/deletions", json={"series": "a"})["streams"]
    assert planned == {"testbed": "cpu", "suite": "default", "whole": False, "examples": ["a", "a (latency)"]} | {
        "series": 2, "results": 28, "runs": 1, "changes": 1, "acceptances": 1
    }  # fmt: skip
    assert contents(admin) == before
    delete(admin, series="a")
    copy.call("POST", "/restore", content=admin.request("GET", "/export").content)
    assert contents(admin) == contents(never) == contents(copy)
    for project in (admin, never):
        project.upload(trunk_run(11, {"a": 1.0}), pull_run(1, 11, {"a": 3.0}))
    assert contents(admin) == contents(never)
    assert visit(admin, f"/trend?series={key}").status_code == 404


def places(admin):
    return [f"{each['testbed']}/{each['suite']}" for each in admin.get("/suites")["items"]]


def in_four_streams(server, **settings):
    admin = server.project(**settings).holding("admin")
    for testbed in ("cpu", "gpu"):
        admin.upload(*(trunk_run(0, sizes(1), testbed={"name": testbed}, suite=suite) for suite in ("io", "ops")))
    return admin


def test_a_suite_or_a_testbed_goes_whole_and_its_address_leads_nowhere(server):
    admin = in_four_streams(server, policy={"required": [{"testbed": "gpu"}]})
    key = admin.get("/benchmarks", testbed="gpu", suite="ops")["items"][0]["key"]
    assert (delete(admin, suite="io")["notes"], places(admin)) == ([], ["cpu/ops", "gpu/ops"])
    [note] = delete(admin, testbed="gpu")["notes"]
    assert ("policy.required" in note, places(admin), len(admin.get("/runs")["items"])) == (True, ["cpu/ops"], 1)
    admin.upload(trunk_run(1, sizes(1), testbed={"name": "gpu"}, suite="ops"))
    assert visit(admin, f"/trend?series={key}").status_code == 404


def test_a_project_goes_with_every_row_that_it_had(wound):
    def rows():
        with wound.database.read() as connection:
            return {
                table.name: connection.scalar(select(func.count()).select_from(table))
                for table in schema.metadata.sorted_tables
            }

    in_four_streams(wound)
    before = rows()
    admin = filled(wound)
    wound.after(seconds=5)
    delete(admin, project=True)
    assert rows() | {"jobs": 0} == before | {"jobs": 0}
    assert wound.project(admin.name).id != admin.id
    assert admin.request("GET", "/runs").status_code == 401


def test_dead_series_are_those_that_nothing_has_measured_for_long(wound):
    admin = wound.project().holding("admin")
    admin.upload(trunk_run(0, {"dropped": 1.0, "old name": 1.0, "kept": 1.0}), pull_run(1, 0, {"abandoned": 1.0}))
    wound.clock.wind(days=91)
    admin.upload(trunk_run(1, {"new name": 1.0, "kept": 1.0}), pull_run(2, 1, {"coming": 1.0}))
    visit(admin, "/settings/join", "POST", data={"old": "old name", "new": "new name"})
    assert delete(admin, dead=True)["streams"][0]["examples"] == ["dropped", "abandoned"]
    assert delete(admin, series="new name")["streams"][0]["examples"] == ["old name", "new name"]


def test_a_worker_cannot_bring_a_deleted_series_back(sqlite_server):
    admin = sqlite_server.project().holding("admin")
    worker = ScriptedWorker(admin)
    worker.ask()
    admin.upload(*steady_trunk({"add": 1.0, "mul": 1.0}, 2), pull_run(1, 1, {"add": 1.3, "mul": 1.0}))
    job = worker.lease()
    assert [each["name"] for each in job["task"]["benchmarks"]] == ["add"]
    delete(admin, series="add")
    assert worker.send(job, "run", worker.run_for(job, lambda *_: 1.0)).status_code == 404
    assert (worker.lease(), admin.get("/history", name="add")["series"]) == (None, [])


@pytest.mark.parametrize(
    ("asked", "status"),
    [
        ({}, 422),
        ({"project": True, "suite": "io"}, 422),
        ({"testbed": "cpu", "suit": "io"}, 422),
        ({"series": "absent"}, 404),
        ({"suite": "io", "confirm": "guessed"}, 409),
    ],
)
def test_an_unclear_request_deletes_nothing(sqlite_server, asked, status):
    admin = in_four_streams(sqlite_server)
    assert (admin.request("POST", "/deletions", json=asked).status_code, len(places(admin))) == (status, 4)


def test_only_what_the_dry_run_listed_is_deleted(sqlite_server):
    admin = in_four_streams(sqlite_server)
    asked = {"series": "a*", "confirm": admin.call("POST", "/deletions", json={"series": "a*"})["confirm"]}
    admin.upload(trunk_run(1, {"another": 1.0}, suite="io"))
    assert (admin.request("POST", "/deletions", json=asked).status_code, len(places(admin))) == (409, 4)


def test_the_command_lists_and_asks_before_it_deletes(sqlite_server):
    admin = in_four_streams(sqlite_server)

    def run(*flags, answer=None):
        done = CliRunner().invoke(cli, ["delete", admin.name, *flags], input=answer, env=sqlite_server.env)
        return done.exit_code, len(places(admin)), done.stdout

    listed = "gpu/io: all 1 series, with 1 result, 1 run, 0 changes, 0 acceptances\n  a\nNothing was deleted.\n"
    assert run("--testbed", "gpu", "--suite", "io", "--dry-run", "--yes") == (0, 4, listed)
    assert run()[:2] == (2, 4)
    assert run("--testbed", "gpu", answer="n\n")[:2] == (0, 4)
    assert run("--testbed", "gpu", answer="y\n")[:2] == (0, 2)
    assert run("--suite", "io", "--yes")[:2] == (0, 1)


def test_the_page_deletes_what_it_showed_and_a_project_only_by_name(sqlite_server):
    admin = in_four_streams(sqlite_server)

    def submit(query, **typed):
        fields = re.findall(
            r'type="hidden" name="(\w+)" value="([^"]*)"', visit(admin, f"/settings/delete?{query}").text
        )
        return visit(admin, "/settings/delete", "POST", data=dict(fields) | typed).status_code

    assert "Nothing matches" in visit(admin, "/settings/delete?series=absent").text
    assert (submit("testbed=gpu&suite=&series="), places(admin)) == (303, ["cpu/io", "cpu/ops"])
    assert [submit("whole=true", name=name) for name in ("another", admin.name)] == [422, 303]
    assert admin.request("GET", "/runs").status_code == 401
