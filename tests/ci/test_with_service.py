"""`paceline ci` with a service: its policy, its acceptances, trunk's steps, forks, and its outages."""

import json

import pytest

from tests.support.ci import DECLARED, QUICK_PROJECT, Hosted, costs, invoke, verdicts
from tests.support.forges import operator
from tests.support.forges.standin import Fault
from tests.support.postgres import free_port
from tests.support.waiting import eventually

SLOWER = costs(a=200, b=100)


def away(project):
    return project.env | {"PACELINE_URL": f"http://127.0.0.1:{free_port()}"}


def test_the_comment_is_the_services_and_a_rerun_passes_once_the_slowdown_is_accepted(hosted, project):
    hosted.push(SLOWER)
    assert hosted.on_pull(**project.env).exit_code == 1
    assert hosted.comment == project.request("GET", "/pulls/1/comment").text.strip() == hosted.summary.strip()
    project.holding("admin").call("POST", "/pulls/1/accept", json={"note": "It is meant"})
    assert hosted.on_pull(**project.env).exit_code == 0
    assert "1 accepted" in hosted.comment


def test_the_services_policy_wins_over_the_bases(hosted, sqlite_server):
    hosted.land({"paceline.toml": DECLARED + "[policy]\nfloor = 5"})
    hosted.push(SLOWER)
    assert hosted.on_pull(**sqlite_server.project().env).exit_code == 1


def test_the_service_hears_of_what_is_missing_and_of_what_was_edited(hosted, project):
    hosted.push(costs(b=100) | {"bench/run.sh": "cat ./costs.json", "paceline.toml": DECLARED + "[policy]\nfloor = 5"})
    assert verdicts(hosted.on_pull(**project.env)) == {"a": "missing", "b": "unchanged"}
    assert project.get("/pulls/1")["notes"][:2] == [
        "This edits Paceline's settings, which counts only once it has landed: policy",
        "This edits the benchmarks themselves: bench/run.sh",
    ]
    [run] = project.get("/runs")["items"]
    project.holding("admin").call("PATCH", "/settings", json={"public": True})
    for page in ("pull/1", f"run/{run['id']}"):
        assert "The base has this benchmark" in project.server.http.get(f"/p/{project.name}/{page}").text


def test_a_service_that_is_away_does_not_cost_the_verdict_and_its_stand_in_is_removed_later(hosted, project):
    hosted.push(SLOWER)
    done = hosted.on_pull(**away(project))
    assert (done.exit_code, "::warning::The results are not stored" in done.stderr) == (1, True)
    assert ("1 new regression" in hosted.comment, "The service was not heard" in hosted.comment) == (True, True)

    address = f"{hosted.forge.url}/{hosted.forge.repository}"
    operator.forge_command(project.server.env["PACELINE_DB"], "connect", project.name, address, "--kind=github")
    assert "The service posts this comment itself" in hosted.on_pull(**project.env).stderr
    assert hosted.forge.comments == []


def test_on_trunk_a_service_that_is_away_fails_the_job(hosted, project):
    assert hosted.on_trunk(**away(project)).exit_code == 2


def test_trunk_gets_its_points_and_a_step_is_proven_against_the_last_measured_commit(hosted, project):
    first = hosted.base
    assert hosted.on_trunk(**project.env).stdout == "null\n"
    hosted.land(SLOWER)
    last = hosted.land()
    done = hosted.on_trunk(**project.env)
    assert (done.exit_code, json.loads(done.stdout)["base"], verdicts(done)["a"]) == (0, first, "regression")
    [change] = eventually(lambda: project.get("/changes")["items"])
    assert (change["previous"], change["commit"], change["is_range"], bool(change["in_turn"])) == (
        first,
        last,
        True,
        True,
    )
    [series] = project.get("/history", name="a")["series"]
    assert [point["value"] for point in series["points"]] == [100, 200]
    assert [(ratio["previous"], ratio["change"]) for ratio in series["ratios"]] == [(first, 1)]


@pytest.mark.parametrize("service", ["none", "up", "away"])
def test_a_fork_gates_by_itself_and_gets_its_comment_from_the_second_workflow(hosted, project, tmp_path, service):
    variables = {"none": {}, "up": project.env, "away": away(project)}[service]
    hosted.push(SLOWER, owner="stranger")
    hosted.forge.faults.append(Fault("POST .*comments", 403, times=2))
    saved = [str(tmp_path / f"{index}.jsonl") for index in (1, 2)]
    for index, code in ((1, 0), (2, 1)):
        done = hosted.on_pull(f"--shard={index}/2", "--save", saved[index - 1], **variables | {"PACELINE_TOKEN": ""})
        assert done.exit_code == code, done.stderr
    assert hosted.forge.comments == []

    job = hosted.variables("workflow_run", hosted.forward_event(), "refs/heads/main", hosted.base) | variables
    trunk = hosted.clone(hosted.base)
    assert invoke(trunk, "forward", *saved, **job).exit_code == (2 if service == "away" else 0)
    if service == "up":
        invoke(trunk, "comment", **job)
    assert ("1 new regression" in hosted.comment, "</code> (2)" in hosted.comment) == (True, True)
    assert invoke(trunk, "ci", **job).exit_code == 2


def test_a_forks_main_is_not_taken_for_a_pull_request_that_only_shares_the_name(hosted, project, tmp_path):
    hosted.push(SLOWER, owner="stranger")
    hosted.on_pull(**project.env, GITHUB_TOKEN="")
    event = hosted.forward_event()
    event["workflow_run"]["pull_requests"] = [{"number": 77, "head": {"sha": hosted.base}, "base": {}}]
    done = invoke(tmp_path, "comment", **hosted.variables("workflow_run", event, "refs/heads/main") | project.env)
    assert "1 new regression" in hosted.comment, done.stderr


@pytest.mark.parametrize("order", [("x86", "arm"), ("arm", "x86")])
def test_a_job_that_missed_the_service_and_one_that_reached_it_keep_each_others_rows(hosted, project, order):
    hosted.push(SLOWER)
    for testbed in order:
        own = away(project) | {"PACELINE_SPOOL": hosted.folder / "lost"} if testbed == "arm" else project.env
        hosted.on_pull("--testbed", testbed, **own)
    assert [("x86</code>" in body, "arm</code>" in body) for body in hosted.forge.said()] == [
        (True, False),
        (False, True),
    ]
    hosted.on_pull("--testbed=arm", **project.env)
    assert "2 new regressions" in hosted.comment


def test_a_pull_request_cannot_bring_a_service_of_its_own(tmp_path, github, sqlite_server):
    lenient = sqlite_server.project(policy={"floor": 5})
    hosted = Hosted(tmp_path, github, {name: text for name, text in QUICK_PROJECT.items() if name != "paceline.toml"})
    hosted.push(SLOWER | {"paceline.toml": f'url = "{sqlite_server.url}"\nproject = "{lenient.name}"\n{DECLARED}'})
    assert hosted.on_pull(PACELINE_TOKEN=lenient.token).exit_code == 1
