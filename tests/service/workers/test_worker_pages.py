from tests.support.runs import pull_run, sha, steady_trunk, trunk_run
from tests.support.scripted_worker import ScriptedWorker

HEAD = sha("pull 1 push 0")


def page(project, path, **form):
    headers = {"Authorization": f"Bearer {project.token}"}
    response = project.server.http.request(
        "POST" if form else "GET", f"/p/{project.name}{path}", data=form or None, headers=headers, follow_redirects=True
    )
    assert response.is_success, response.text
    return response.text


def test_a_maintainer_approves_watches_retries_and_asks_again_on_the_pages(sqlite_server):
    project = sqlite_server.project()
    maintainer = project.holding("admin")
    assert "paceline worker SUITE" in page(project, "/workers")
    run_id = project.upload(*steady_trunk({"add": 1.0}, 8))[-1]
    project.holding("upload-pulls").upload(pull_run(1, 7, {"add": 1.5}))
    assert "Measure again" not in page(maintainer, "/pull/1") + page(maintainer, f"/run/{run_id}")

    worker = ScriptedWorker(project)
    worker.offer["name"] = "<b>host</b>"
    worker.lease()
    assert ["Approve this commit" in page(who, "/pull/1") for who in (project, maintainer)] == [False, True]
    assert "Not everything has reported yet" in page(maintainer, "/pull/1/approve", commit=HEAD)

    job = worker.lease()
    worker.send(job, "heartbeat", {"log": "<script>output</script>"})
    assert "&lt;b&gt;host" in page(project, "/workers")
    assert "&lt;script&gt;output" in page(project, f"/job/{job['id']}")
    assert "Try again" in page(maintainer, f"/job/{job['id']}/stop", any="")
    assert "Something got worse" in page(project, "/pull/1")
    assert "Stop this job" in page(maintainer, f"/job/{job['id']}/retry", any="")
    worker.work_until_idle(lambda commit, name: 1.0)

    assert "Not everything has reported yet" in page(maintainer, "/pull/1/measure", pattern="")
    assert "Measure again" in page(maintainer, f"/run/{run_id}")
    assert "Measure trunk" in page(maintainer, "/workers/measure", commit=sha(7), testbed="")


def test_an_events_page_gives_the_culprit_and_the_evidence(sqlite_server):
    project = sqlite_server.project()
    project.upload(*steady_trunk({"add": 1.0}, 10), *steady_trunk({"add": 1.2}, 5, start=13))
    project.upload(trunk_run(13, {"add": 1.2}, commit={"ancestors": [sha(n) for n in (12, 11, 10, 9)]}))
    ScriptedWorker(project).work_until_idle(lambda commit, name: 1.0 if commit in (sha(9), sha(10)) else 1.2)
    text = page(project, f"/event/{project.get('/events')['items'][0]['id']}")
    assert f"stepped at {sha(11)[:7]}" in text
    assert "slower in 8 pairs of processes" in text
    assert "bisected" in page(project, "/events")
