"""What a push is owed, and what happens while it has not come."""

import json

import pytest
from click.testing import CliRunner

from paceline.cli import cli
from tests.support.runs import hour, pull_run, sha, steady_trunk, trunk_run
from tests.support.scripted_worker import ScriptedWorker
from tests.support.showcase import visit

LEVELS = {"add": 1.0, "mul": 2.0, "sub": 3.0}
SLOWER = LEVELS | {"add": 10.0}
BASE = 7
GPU = {"testbed": {"name": "gpu"}}


def with_trunk(server, *testbeds, **settings):
    project = server.project(**settings)
    for fields in ({}, *testbeds):
        project.upload(*steady_trunk(LEVELS, BASE + 1, **fields))
    return project


def status(project, number=1):
    return project.get(f"/pulls/{number}")["status"]


def headline(project, number=1):
    return project.request("GET", f"/pulls/{number}/comment").text.splitlines()[1]


def on_next_commit(results, steps=1):
    """A run on a base that is this far ahead of what trunk has measured."""
    return pull_run(1, BASE + steps, results, commit={"ancestors": [sha(n) for n in range(BASE + steps, 0, -1)]})


def test_a_testbed_that_pull_requests_usually_have_is_named_until_it_reports(server):
    project = with_trunk(server, GPU)
    project.upload(pull_run(1, BASE, LEVELS))
    project.upload(*(pull_run(n, BASE, LEVELS, **fields) for n in (2, 3) for fields in ({}, GPU)))
    project.upload(pull_run(4, BASE, LEVELS))
    assert (status(project, 1), status(project, 4)) == ("clean", "inconclusive")
    assert headline(project, 4) == "### ⚠️ Nothing from gpu/default, which pull requests usually have: check that job"
    project.upload(pull_run(4, BASE, LEVELS, **GPU))
    assert status(project, 4) == "clean"


@pytest.mark.parametrize(
    ("usually_partial", "doubts"),
    [(False, ["No whole run from gpu/default, which pull requests usually have: check that job."]), (True, [])],
)
def test_a_selection_in_turn_does_not_stand_for_a_whole_job(sqlite_server, usually_partial, doubts):
    project, side = with_trunk(sqlite_server, GPU), {"samples": [1.0] * 8, "processes": list(range(8))}
    project.upload(
        *(pull_run(n, BASE, LEVELS, **on) for n in (1, 2) for on in ({}, GPU | {"partial": usually_partial}))
    )
    checked = pull_run(3, BASE, [{"name": "add", **side, "baseline": side}], partial=True, **GPU)
    project.upload(pull_run(3, BASE, LEVELS), checked)
    assert project.get("/pulls/3")["doubts"] == doubts


def test_the_list_says_why_a_pull_request_is_inconclusive(sqlite_server):
    project = with_trunk(sqlite_server)
    project.upload(pull_run(1, BASE, dict([*LEVELS.items()][:1])))
    [doubt] = project.get("/pulls/1")["doubts"]
    assert doubt in visit(project, "/pulls").text


def test_a_nightly_or_muted_testbed_is_not_missed(sqlite_server):
    project = with_trunk(sqlite_server, GPU, {"testbed": {"name": "nightly"}}, policy={"mute": ["gpu/*/*"]})
    project.upload(*(pull_run(n, BASE, LEVELS, **fields) for n in (1, 2) for fields in ({}, GPU)))
    project.upload(pull_run(3, BASE, LEVELS))
    assert status(project, 3) == "clean"


def test_untrusted_runs_make_a_testbed_usual_only_once_they_have_landed(wound):
    project = with_trunk(wound, GPU)
    project.holding("upload-pulls").upload(*(pull_run(n, BASE, LEVELS, **on) for n in (1, 2) for on in ({}, GPU)))
    project.upload(pull_run(3, BASE, LEVELS))
    assert status(project, 3) == "clean"
    project.upload(*(trunk_run(BASE + n, LEVELS, commit={"title": f"Land (#{n})"}) for n in (1, 2)))
    assert status(project, 3) == "inconclusive"


@pytest.mark.parametrize("renamed", [{"testbed": {"name": "gpu-2"}}, GPU | {"suite": "ops"}])
def test_a_renamed_stream_is_a_doubt_and_an_added_one_is_not(sqlite_server, renamed):
    project = with_trunk(sqlite_server, GPU)
    project.upload(pull_run(1, BASE, LEVELS), pull_run(1, BASE, SLOWER, **renamed))
    assert "have no baseline" in project.get("/pulls/1")["doubts"][0]
    project.upload(pull_run(1, BASE, LEVELS, **GPU))
    assert status(project) == "clean"


def test_a_name_in_a_doubt_stays_text(sqlite_server):
    project = with_trunk(sqlite_server)
    project.upload(*(pull_run(n, BASE, LEVELS, **on) for n in (1, 2) for on in ({}, {"suite": "<b>@all"})))
    project.upload(pull_run(3, BASE, LEVELS))
    assert "`cpu/<b>@all,`" in headline(project, 3)


def test_a_base_on_its_way_is_awaited_until_it_arrives(server):
    project = with_trunk(server)
    project.upload(on_next_commit(SLOWER))
    comparison = project.get("/pulls/1")
    assert (comparison["status"], comparison["optional"]) == ("pending", ["trunk's run of the base on cpu/default"])
    project.upload(trunk_run(BASE + 1, LEVELS))
    assert status(project) == "regression"


def test_the_wait_for_a_base_ends_as_inconclusive(wound):
    project = with_trunk(wound)
    project.upload(on_next_commit(SLOWER))
    for minutes, expected in ((9, "pending"), (2, "inconclusive")):
        wound.after(minutes=minutes)
        assert (status(project), project.get("/pulls")["items"][0]["status"]) == (expected, expected)


def test_a_gate_whose_time_is_up_fails_on_that_wait_only_if_strict(sqlite_server):
    project = with_trunk(sqlite_server)
    project.upload(on_next_commit(SLOWER))
    gate = ["gate", "--pull", "1", "--timeout", "0", "--json"]
    lenient, strict = (CliRunner().invoke(cli, [*gate, *flags], env=project.env) for flags in ([], ["--strict"]))
    assert (lenient.exit_code, strict.exit_code, json.loads(lenient.stdout)["status"]) == (0, 1, "inconclusive")


def test_no_base_is_awaited_that_would_change_nothing_or_is_not_coming(sqlite_server):
    harmless, passed, far, nightly = *(with_trunk(sqlite_server) for _ in range(3)), sqlite_server.project()
    harmless.upload(on_next_commit(LEVELS))
    passed.upload(trunk_run(BASE + 2, LEVELS), on_next_commit(SLOWER))
    far.upload(on_next_commit(SLOWER, steps=5))
    nightly.upload(*steady_trunk(LEVELS, BASE + 1)[1::2], on_next_commit(SLOWER))
    assert [status(each) for each in (harmless, passed, far, nightly)] == ["clean", *["inconclusive"] * 3]
    far.upload(trunk_run(BASE + 5, LEVELS, **GPU))
    assert status(far) == "pending"


def defined(levels, definition):
    return [{"name": name, "samples": [level], "definition": definition} for name, level in levels.items()]


def with_edits(server):
    project = server.project()
    project.upload(*(trunk_run(n, defined(LEVELS, "aa")) for n in range(BASE + 1)))
    project.upload(pull_run(1, BASE, defined(SLOWER, "bb")))
    return project


@pytest.mark.parametrize(("slowed", "outcome"), [(1.0, "clean"), (3.0, "regression")])
def test_a_live_worker_measures_in_turn_what_was_not_seen(wound, slowed, outcome):
    project = with_edits(wound)
    assert status(project) == "inconclusive"
    worker = ScriptedWorker(project)
    job = worker.lease()
    assert (status(project), len(job["task"]["benchmarks"])) == ("pending", 3)
    worker.answer(job, lambda commit, name: slowed if name == "add" and commit != sha(BASE) else 1.0, noise=0.001)
    assert status(project) == outcome


def test_the_wait_for_that_worker_ends_as_inconclusive(wound):
    project = with_edits(wound)
    project.holding("admin").call("PATCH", "/settings", json={"workers": {"lease_seconds": 3600}})
    ScriptedWorker(project).lease()
    wound.after(minutes=11)
    assert (status(project), project.get("/jobs")["items"][0]["state"]) == ("inconclusive", "running")


def test_a_removal_can_be_accepted(sqlite_server):
    project = with_trunk(sqlite_server, policy={"gate": {"verdicts": ["missing"]}})
    project.upload(pull_run(1, BASE, {"add": 1.0}))
    assert status(project) == "failure"
    assert project.holding("admin").call("POST", "/pulls/1/accept", json={"note": "Gone"})["status"] == "clean"


def test_a_testbed_that_skipped_the_head_is_judged_at_its_newest_run(server):
    project = with_trunk(server, GPU)
    project.upload(trunk_run(BASE + 1, LEVELS))
    unseen = project.get("/compare", base=sha(BASE), head="main")
    assert unseen["doubts"] == ["Nothing from gpu/default since the base: measure the head there."]
    project.upload(trunk_run(BASE + 1, SLOWER, **GPU), trunk_run(BASE + 2, LEVELS))
    comparison = project.get("/compare", base=sha(BASE), head="main")
    assert (comparison["status"], comparison["head"]) == ("regression", sha(BASE + 2))
    assert comparison["notes"][0].endswith(f"so the head is the earlier {sha(BASE + 1)[:7]}.")


def test_only_trunks_present_level_excuses_however_long_ago_the_base_was(sqlite_server):
    project = with_trunk(sqlite_server)
    project.upload(*steady_trunk(SLOWER, 30, start=BASE + 1), pull_run(1, BASE, SLOWER))
    assert project.get("/pulls/1")["counts"]["trunk"] == 1
    project.upload(trunk_run(BASE + 31, LEVELS))
    assert status(project) == "regression"


def test_trunk_does_not_excuse_a_pull_request_to_a_release_branch(sqlite_server):
    project = with_trunk(sqlite_server)
    release = trunk_run(100, LEVELS, branch="release/1", commit={"parents": [sha(BASE)], "time": hour(BASE + 0.5)})
    project.upload(release, *steady_trunk(SLOWER, 4, start=BASE + 1), pull_run(1, 100, SLOWER))
    assert status(project) == "regression"


@pytest.mark.parametrize("between", [[], [sha("unmeasured")]])
def test_ancestry_decides_between_pushes_before_time(server, between):
    project, first = with_trunk(server), sha("pull 1 push 0")
    ancestry = {"parents": [], "ancestors": [*between, first, sha(BASE)]}
    project.upload(pull_run(1, BASE, SLOWER, push=1, commit=ancestry), pull_run(1, BASE, LEVELS))
    assert status(project) == "regression"


def test_running_an_amended_push_again_does_not_make_it_the_newest(sqlite_server):
    project = with_trunk(sqlite_server)
    project.upload(pull_run(1, BASE, LEVELS), pull_run(1, BASE, SLOWER, push=1), pull_run(1, BASE, LEVELS, key="again"))
    assert status(project) == "regression"
