from tests.support.runs import pull_run, sha, steady_trunk, trunk_run
from tests.support.scripted_worker import ScriptedWorker
from tests.support.visitors import form_on, member, notice


def jobs(project, state="queued"):
    return project.get("/jobs", state=state)["items"]


def test_measuring_a_run_again_queues_its_own_suite_once(sqlite_server):
    project = sqlite_server.project()
    maintainer, pages = member(project, "maintainer"), f"/p/{project.name}"
    [run] = project.upload(trunk_run(0, {"add": 1.0}, suite="ops"))
    worker = ScriptedWorker(project)
    worker.offer["suites"] = ["ops", "models", "io"]
    worker.lease()

    again = form_on(maintainer, f"{pages}/run/{run}", "/workers/measure")
    assert notice(page := again.send()) == "Queued 1 job."
    [job] = jobs(project)
    assert (job["suite"], page.url.path) == ("ops", f"{pages}/job/{job['id']}")
    assert notice(again.send()) == f"Nothing was changed. Queued no job: job {job['id']} is already under way for that."

    every = form_on(maintainer, f"{pages}/workers", "/workers/measure")
    refused = every.send(commit="no such thing", suite="io")
    assert (refused.status_code, "is not the git SHA" in refused.text) == (422, True)
    kept = form_on(maintainer, refused, "/workers/measure").fields
    assert (kept["commit"], kept["suite"]) == (["no such thing"], ["io"])
    assert notice(every.send(commit=f" {sha(0)[:6]} ")).startswith(f"Queued 2 jobs: job {job['id']} is already")
    assert len(jobs(project)) == 3


def test_nobody_approves_or_measures_a_push_that_they_have_not_seen(sqlite_server):
    project = sqlite_server.project()
    maintainer, pull = member(project, "maintainer"), f"/p/{project.name}/pull/1"
    old, new = (sha(f"pull 1 push {push}") for push in (0, 1))
    project.upload(*steady_trunk({"add": 1.0}, 8))
    fork, worker = project.holding("upload-pulls"), ScriptedWorker(project)
    fork.upload(pull_run(1, 7, {"add": 1.5}))
    worker.lease()
    approval, again = (
        form_on(maintainer, pull, "/pull/1/approve", old),
        form_on(maintainer, pull, "/pull/1/measure"),
    )
    fork.upload(pull_run(1, 7, {"add": 1.6}, push=1))
    assert worker.lease() is None

    for refused in (approval.send(), again.send(pattern="add")):
        assert refused.status_code == 409
        assert f"The newest push {old[:7]} {new[:7]}" in notice(refused)
    assert project.holding("admin").request("POST", "/jobs", json={"pull": 1, "head": old}).status_code == 409
    assert [(job["requested_by"], job["awaits_approval"]) for job in jobs(project)] == [(None, new)]

    approval, again = (
        form_on(maintainer, refused, "/pull/1/approve", new),
        form_on(maintainer, refused, "/pull/1/measure"),
    )
    assert notice(approval.send()) == f"Approved {new[:7]}. 1 job waited for that."
    assert notice(approval.send()).startswith("Nothing was changed.")
    mistaken = again.send(pattern="nope")
    assert '"problem">No benchmark that a worker offers matches nope' in mistaken.text
    assert form_on(maintainer, mistaken, "/pull/1/measure").fields["pattern"] == ["nope"]
    assert notice(again.send()) == "Queued 1 job."


def test_a_job_that_was_stopped_has_not_failed(sqlite_server):
    project = sqlite_server.project()
    maintainer, pages = member(project, "maintainer"), f"/p/{project.name}"
    project.upload(*steady_trunk({"add": 1.0}, 8), pull_run(1, 7, {"add": 1.5}))
    worker = ScriptedWorker(project)
    job = worker.lease()
    path = f"/job/{job['id']}"
    stop = form_on(maintainer, pages + path, f"{path}/stop")
    assert notice(stop.send()) == f"Stopped job {job['id']}."
    assert "is stopped already" in notice(stop.send())
    assert "it is stopped" in worker.send(job, "heartbeat", {}).text
    for page in (path, "/workers", "/pull/1"):
        text = maintainer.get(pages + page).text
        assert (">stopped<" in text, "failed" in text, "could not confirm" in text) == (True, False, False), page
    [stopped] = jobs(project, "failed")
    assert stopped["stopped_by"].endswith("@example.org")

    assert notice(form_on(maintainer, pages + path, f"{path}/retry").send()) == f"Queued job {job['id']} again."
    worker.send(worker.lease(), "failure", {"problem": "No space left.", "final": True})
    assert ">failed<" in maintainer.get(pages + path).text


def test_a_queued_job_says_what_it_waits_for(sqlite_server):
    project = sqlite_server.project()
    admin, maintainer = project.holding("admin"), member(project, "maintainer")
    worker = ScriptedWorker(project, testbed="big gpu")
    worker.lease()
    *_, last = (admin.call("POST", "/jobs", json={"commit": sha(n)})["items"][0]["id"] for n in range(3))

    def waits():
        found = project.get(f"/jobs/{last}")["waits_for"]
        for page in (f"/job/{last}", "/workers"):
            text = maintainer.get(f"/p/{project.name}{page}").text
            assert all(wait["reason"] in text for wait in found)
        return {wait["cause"]: wait["command"] or wait["reason"] for wait in found}

    assert waits() == {"turn": "It waits for scripted to ask. It has 2 jobs ahead of it in the queue."}
    held = worker.lease()["id"]
    assert waits()["busy"].endswith(f"is busy: scripted with job {held}. It has 1 job ahead of it in the queue.")
    worker.leave()
    assert waits()["no-worker"].startswith("paceline worker default=SUITE --testbed 'big gpu' ")
    admin.call("PATCH", "/settings", json={"workers": {"daily_minutes": 0}})
    assert list(waits()) == ["no-worker", "budget"]
