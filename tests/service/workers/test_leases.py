"""A job is held by one worker at a time, answered once, and bounded in attempts and time."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.runs import pull_run, sha, steady_trunk
from tests.support.scripted_worker import ScriptedWorker


def level(commit, name):
    return 1.0


def with_suspects(server, pulls=1, **workers):
    project = server.project(workers=workers)
    project.upload(*steady_trunk({"add": 1.0}, 8), *(pull_run(n + 1, 7, {"add": 1.5}) for n in range(pulls)))
    return project


def test_workers_that_ask_together_get_different_jobs(server):
    project = with_suspects(server, pulls=3)
    with ThreadPoolExecutor() as pool:
        jobs = list(pool.map(ScriptedWorker.lease, [ScriptedWorker(project) for _ in range(5)]))
    assert sorted(job["task"]["pull_number"] for job in jobs if job) == [1, 2, 3]


def test_a_silent_worker_loses_its_job_and_its_late_result_is_refused(wound):
    project = with_suspects(wound)
    first, second = ScriptedWorker(project), ScriptedWorker(project)
    lost = first.lease()
    wound.clock.wind(seconds=29)
    assert second.lease() is None
    wound.clock.wind(seconds=2)
    taken = second.lease()
    assert taken["id"] == lost["id"]
    assert first.send(lost, "run", first.run_for(lost, level)).status_code == 409
    run = second.run_for(taken, level)
    assert [second.send(taken, "run", run).status_code for _ in range(2)] == [201, 200]
    assert first.send(lost, "run", first.run_for(lost, level)).status_code == 409
    assert [each["purpose"] for each in project.get("/runs", pull=1)["items"]] == ["confirm", "regular"]
    assert "fell silent" in project.get(f"/jobs/{lost['id']}")["log"]


def test_an_idle_worker_is_told_to_stay_until_the_holder_of_a_job_shows_life(sqlite_server):
    project = with_suspects(sqlite_server)
    holder, idle = ScriptedWorker(project), ScriptedWorker(project)
    assert holder.ask(ready=False) == {"assignment": None, "ask_again": True, "note": None}
    holder.lease()
    assert [idle.ask(idle_seconds=seconds)["ask_again"] for seconds in (0, 600)] == [True, False]


def test_a_pull_request_stops_waiting_when_the_last_worker_dies(wound):
    project = with_suspects(wound)
    ScriptedWorker(project).lease()

    def listed_status_after(seconds):
        wound.after(seconds=seconds)
        return project.get("/pulls")["items"][0]["status"]

    assert [listed_status_after(seconds) for seconds in (5, 20, 20)] == ["pending"] * 2 + ["regression"]
    assert [each["live"] for each in project.get("/workers")["items"]] == [False]


def test_heartbeats_keep_a_job_only_up_to_the_projects_limit(wound):
    project = with_suspects(wound, job_minutes=1)
    worker = ScriptedWorker(project)
    job = worker.lease()
    statuses = []
    for _ in range(5):
        wound.after(seconds=20)
        statuses.append(worker.send(job, "heartbeat", {}).status_code)
    assert statuses == [204, 204, 204, 204, 409]
    report = project.get(f"/jobs/{job['id']}")
    assert (report["state"], round(report["seconds"])) == ("queued", 80)
    assert "workers.job_minutes" in report["problem"]


def test_a_worker_that_is_stopped_hands_its_job_back_without_using_an_attempt(sqlite_server):
    project = with_suspects(sqlite_server, attempts=1)
    worker = ScriptedWorker(project)
    job = worker.lease()
    worker.leave()
    assert ScriptedWorker(project).lease()["id"] == job["id"]


def test_a_job_that_keeps_failing_stops_with_its_log_until_it_is_tried_again(sqlite_server):
    project = with_suspects(sqlite_server)
    worker, attempts = ScriptedWorker(project), 0
    while job := worker.lease():
        attempts += 1
        worker.send(job, "heartbeat", {"log": f"output {attempts}\x00"})
        worker.send(job, "failure", {"problem": "The disk is full."})
    [stopped] = project.get("/jobs")["items"]
    log = project.get(f"/jobs/{stopped['id']}")["log"]
    assert (attempts, stopped["state"], stopped["problem"]) == (3, "failed", "The disk is full.")
    assert all(f"output {attempt}" in log for attempt in (1, 2, 3))
    assert project.get("/pulls/1")["status"] == "regression"
    project.holding("admin").call("POST", f"/jobs/{stopped['id']}/retry")
    assert worker.lease()["id"] == stopped["id"]


def test_a_job_that_a_maintainer_stops_is_not_planned_again(sqlite_server):
    project = with_suspects(sqlite_server)
    worker = ScriptedWorker(project)
    job = worker.lease()
    project.holding("admin").call("POST", f"/jobs/{job['id']}/stop")
    assert (worker.send(job, "heartbeat", {}).status_code, worker.lease()) == (409, None)


def test_once_the_days_time_is_spent_nothing_is_leased_and_nothing_waits_until_the_next_day(wound):
    project = with_suspects(wound, pulls=2, daily_minutes=0.25)
    worker = ScriptedWorker(project)
    job = worker.lease()
    wound.clock.wind(seconds=20)
    worker.answer(job, level)
    assert "daily_minutes" in worker.ask()["note"]
    assert project.get("/pulls/2")["status"] == "regression"
    wound.clock.wind(days=1)
    assert worker.lease()["task"]["pull_number"] == 2


@pytest.fixture(scope="module")
def leased(sqlite_server):
    worker = ScriptedWorker(with_suspects(sqlite_server, lease_seconds=600))
    return worker, worker.lease()


@pytest.mark.parametrize(
    ("field", "change"),
    [
        ("commit.sha", {"commit": {"sha": sha("other")}}),
        ("paired_with", {"paired_with": sha("other")}),
        ("testbed.name", {"testbed": {"name": "gpu"}}),
        ("suite", {"suite": "other"}),
        ("purpose", {"purpose": "regular"}),
        ("results[0]", {"results": [{"name": "mul", "samples": [1], "baseline": {"samples": [1]}}]}),
        ("results[0].baseline", {"results": [{"name": "add", "samples": [1]}]}),
    ],
)
def test_a_run_must_be_what_its_job_asked_for(leased, field, change):
    worker, job = leased
    response = worker.send(job, "run", worker.run_for(job, level) | change)
    assert (response.status_code, response.json()["errors"][0]["field"]) == (422, field)


def test_a_worker_token_can_do_nothing_but_answer_its_own_job(sqlite_server, leased):
    worker, job = leased
    assert worker.send(job | {"lease": "guess"}, "run", worker.run_for(job, level)).status_code == 409
    assert ScriptedWorker(sqlite_server.project()).send(job, "heartbeat", {}).status_code == 404
    own = {"/leases", "/jobs/{id}/heartbeat", "/jobs/{id}/run", "/jobs/{id}/failure", "/workers/{id}"}
    prefix = "/api/v1/projects/{project}"
    for path, methods in sqlite_server.http.get("/openapi.json").json()["paths"].items():
        if path.startswith(prefix) and (path := path.removeprefix(prefix)) not in own:
            for method in methods:
                status = worker.project.request(
                    method, path.format(id=1, number=1, handle="a", key="a", viewer="speedscope")
                ).status_code
                assert status in (401, 403), path


def test_the_job_and_not_the_worker_says_where_a_run_is_filed(sqlite_server):
    project = with_suspects(sqlite_server)
    worker = ScriptedWorker(project)
    job = worker.lease()
    stored = worker.send(job, "run", worker.run_for(job, level) | {"pull": {"number": 9, "base": sha(7)}}).json()
    run = project.get(f"/runs/{stored['id']}")
    assert (run["pull"]["number"], run["branch"]) == (1, "topic-1")
