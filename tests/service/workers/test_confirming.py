"""What a pull request's comparison does while workers measure."""

import pytest

from tests.support.runs import pull_run, sha, steady_trunk, trunk_run
from tests.support.scripted_worker import ScriptedWorker
from tests.support.waiting import eventually

LEVELS = {"add": 1.0, "mul": 2.0}
SLOW_ADD = {"add": 1.3, "mul": 2.0}
TIP, HEAD = 11, sha("pull 1 push 0")


def unchanged(commit, name):
    return LEVELS[name]


def slower_at_head(commit, name):
    return (SLOW_ADD if commit == HEAD else LEVELS)[name]


def with_trunk(server, **workers):
    project = server.project(workers=workers)
    project.upload(*steady_trunk(LEVELS, TIP + 1))
    return project


def outcome(project, number=1):
    comparison = project.get(f"/pulls/{number}")
    return comparison["status"], next(row["verdict"] for row in comparison["rows"] if row["name"] == "add")


@pytest.fixture
def project(sqlite_server):
    return with_trunk(sqlite_server)


@pytest.fixture
def worker(project):
    worker = ScriptedWorker(project)
    assert worker.lease() is None
    return worker


@pytest.mark.parametrize(
    ("truth", "settled"), [(slower_at_head, ("regression", "regression")), (unchanged, ("clean", "unchanged"))]
)
def test_a_move_is_pending_from_its_upload_until_a_worker_settles_it(server, truth, settled):
    project = with_trunk(server)
    worker = ScriptedWorker(project)
    worker.lease()
    project.upload(pull_run(1, TIP, SLOW_ADD))
    assert outcome(project) == ("pending", "suspect")
    [task] = worker.work_until_idle(truth)
    assert (task["kind"], task["base"], task["head"]) == ("confirm", sha(TIP), HEAD)
    assert task["benchmarks"] == [{"name": "add", "params": {}, "metric": "time"}]
    assert outcome(project) == settled


def test_a_worker_that_comes_after_the_upload_finds_its_work_at_once(project):
    project.upload(pull_run(1, TIP, SLOW_ADD))
    eventually(lambda: project.get("/pulls")["items"][0]["status"])
    assert (outcome(project), project.get("/jobs")["items"]) == (("regression", "regression"), [])
    assert len(ScriptedWorker(project).work_until_idle(unchanged)) == 1
    assert outcome(project) == ("clean", "unchanged")


def test_with_no_live_worker_nothing_waits_and_the_job_stays_queued(project, worker):
    worker.leave()
    project.upload(pull_run(1, TIP, SLOW_ADD))
    assert outcome(project) == ("regression", "regression")
    eventually(lambda: project.get("/jobs", state="queued")["items"])


def test_a_worker_of_another_testbed_or_suite_holds_nothing_up(project):
    others = [ScriptedWorker(project, testbed="gpu"), ScriptedWorker(project, suite="models")]
    project.upload(pull_run(1, TIP, SLOW_ADD))
    assert [other.lease() for other in others] == [None, None]
    assert outcome(project) == ("regression", "regression")


def test_a_failure_fails_at_once(project, worker):
    project.upload(pull_run(1, TIP, {"add": 1.3, "mul": "Boom"}))
    assert outcome(project) == ("failure", "suspect")


def test_a_row_that_stays_a_suspect_is_tried_a_fixed_number_of_times(project, worker):
    project.upload(pull_run(1, TIP, SLOW_ADD))
    attempts = 0
    while job := worker.lease():
        run = worker.run_for(job, unchanged, noise=0)
        run["results"][0]["samples"] = [1.27, 0.97, 1.22, 1.02, 1.32, 0.92]
        assert worker.send(job, "run", run).status_code == 201
        attempts += 1
    assert (attempts, outcome(project)) == (2, ("inconclusive", "suspect"))


def test_a_worker_on_which_everything_fails_cannot_clear_a_regression(project, worker):
    project.upload(pull_run(1, TIP, SLOW_ADD))
    job = worker.lease()
    failed = {"name": "add", "error": "No module named x", "baseline": {"error": "No module named x"}}
    refusal = worker.send(job, "run", worker.run_for(job, unchanged) | {"results": [failed]})
    assert (refusal.status_code, "No module named x" in refusal.text) == (422, True)
    worker.send(job, "failure", {"problem": "It cannot run here.", "final": True})
    assert (worker.lease(), outcome(project)) == (None, ("regression", "regression"))
    assert "It cannot run here." in project.get("/pulls/1")["notes"][-1]


def test_a_new_push_cancels_the_job_of_the_one_before(project, worker):
    project.upload(pull_run(1, TIP, SLOW_ADD))
    stale = worker.lease()
    project.upload(pull_run(1, TIP, SLOW_ADD, push=1))
    assert ScriptedWorker(project).lease()["task"]["head"] == sha("pull 1 push 1")
    assert worker.send(stale, "heartbeat", {}).status_code == 409
    assert project.get(f"/jobs/{stale['id']}")["state"] == "cancelled"
    assert project.get("/pulls/1", head=HEAD)["status"] == "regression"


def test_a_merge_base_that_was_never_measured_gets_measured_once_for_all_who_share_it(project, worker):
    ancestry = {"base_ancestors": [sha(TIP)]}
    project.upload(*(pull_run(number, TIP + 1, LEVELS, pull=ancestry) for number in (1, 2)))
    assert project.get("/pulls/1")["status"] == "clean"
    [task] = worker.work_until_idle(unchanged)
    assert (task["kind"], task["head"], task["vouched"]) == ("baseline", sha(TIP + 1), [])
    assert [project.get(f"/pulls/{number}")["baselines"][0]["exact"] for number in (1, 2)] == [True, True]


def test_with_nothing_to_compare_with_the_gate_waits_for_the_baseline_and_then_the_confirmation(sqlite_server):
    project = sqlite_server.project()
    worker = ScriptedWorker(project)
    worker.lease()
    spread = (0.999, 1, 1.001, 1.0005, 0.9995) * 3
    project.upload(pull_run(1, 0, [{"name": "add", "samples": [1.3 * each for each in spread]}]))
    assert outcome(project) == ("pending", "added")
    assert [task["kind"] for task in worker.work_until_idle(slower_at_head)] == ["baseline", "confirm"]
    assert outcome(project) == ("regression", "regression")


@pytest.mark.parametrize(("scope", "pull"), [("upload-pulls", {}), ("upload", {"from_fork": True})])
def test_a_strangers_commit_runs_only_once_that_very_commit_is_approved(project, worker, scope, pull):
    uploader, maintainer = project.holding(scope), project.holding("admin")
    uploader.upload(pull_run(1, TIP, SLOW_ADD, pull=pull))
    reply = worker.ask()
    assert (reply["assignment"], reply["ask_again"], "approve" in reply["note"]) == (None, False, True)
    assert outcome(project) == ("regression", "regression")
    assert project.get("/jobs")["items"][0]["awaits_approval"] == HEAD
    assert project.request("POST", "/pulls/1/approve", json={"commit": HEAD}).status_code == 403
    assert maintainer.request("POST", "/pulls/1/approve", json={"commit": sha("other")}).status_code == 409
    maintainer.call("POST", "/pulls/1/approve", json={"commit": HEAD})
    assert outcome(project) == ("pending", "suspect")
    assert worker.lease()["task"]["vouched"] == [HEAD]  # Not the base, which the stranger named too.

    uploader.upload(pull_run(1, TIP, SLOW_ADD, push=1))
    assert ScriptedWorker(project).lease() is None


def test_a_maintainer_can_have_any_benchmark_measured_again(project, worker):
    project.upload(pull_run(1, TIP, LEVELS))
    maintainer = project.holding("admin")
    assert maintainer.request("POST", "/jobs", json={"pull": 1, "pattern": "nothing"}).status_code == 409
    first, second = (maintainer.call("POST", "/jobs", json={"pull": 1, "pattern": "ad"})["items"] for _ in range(2))
    assert ([job["benchmarks"] for job in first], first[0]["id"]) == ([["add"]], second[0]["id"])
    assert outcome(project) == ("pending", "unchanged")
    assert len(worker.work_until_idle(slower_at_head)) == 1
    assert outcome(project) == ("regression", "regression")


def test_a_maintainer_can_have_a_trunk_commit_measured(project, worker):
    maintainer = project.holding("admin")
    assert maintainer.request("POST", "/jobs", json={"commit": "--upload-pack=x"}).status_code == 422
    maintainer.call("POST", "/jobs", json={"commit": sha(TIP + 1)})
    assert [task["kind"] for task in worker.work_until_idle(unchanged)] == ["trunk"]
    assert project.get("/history", name="add", testbed="cpu")["series"][0]["points"][-1]["commit"] == sha(TIP + 1)


def test_every_new_trunk_commit_can_be_measured(sqlite_server):
    project = with_trunk(sqlite_server, measure_trunk=True)
    project.upload(*steady_trunk(LEVELS, 2, start=TIP + 1, testbed={"name": "gpu"}))
    done = ScriptedWorker(project).work_until_idle(unchanged)
    assert [(task["kind"], task["head"]) for task in done] == [("trunk", sha(TIP + 1)), ("trunk", sha(TIP + 2))]


def test_a_commit_that_left_trunk_is_not_measured(sqlite_server):
    project = with_trunk(sqlite_server, measure_trunk=True)
    project.upload(*steady_trunk(LEVELS, 2, start=TIP + 1, testbed={"name": "gpu"}))
    project.upload(trunk_run(TIP + 3, LEVELS, commit={"parents": [sha(TIP)]}, testbed={"name": "gpu"}))
    assert [task["head"] for task in ScriptedWorker(project).work_until_idle(unchanged)] == [sha(TIP + 3)]


def test_a_job_names_the_metric_and_takes_the_rest_of_a_stressed_benchmark(sqlite_server):
    def throughput(value):
        return {
            "name": "add",
            "params": {"stress_threads": 8},
            "metric": "throughput",
            "unit": "ops/s",
            "samples": [value],
        }

    project = sqlite_server.project()
    project.upload(*(trunk_run(number, [throughput(1000 + number % 3)]) for number in range(TIP + 1)))
    worker = ScriptedWorker(project)
    worker.lease()
    project.upload(pull_run(1, TIP, [throughput(500)]))
    assert outcome(project) == ("pending", "suspect")
    job = eventually(worker.lease)
    assert job["task"]["benchmarks"] == [{"name": "add", "params": {"stress_threads": "8"}, "metric": "throughput"}]
    run = worker.run_for(job, unchanged)
    [stressed] = run["results"]
    run["results"] = [stressed | {"unit": "ops/s"}, stressed | {"params": {}, "metric": "time"}]
    assert worker.send(job, "run", run).status_code == 201
    assert project.get("/pulls/1")["status"] == "clean"
