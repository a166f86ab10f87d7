"""`paceline worker`, with a real repository, service and torch, and no person involved."""

import json
import os
import subprocess
import sys

import psutil
import pytest
from click.testing import CliRunner

from paceline_worker.commands.worker import command
from tests.support.busy_library import PYTEST_SUITE, SUITE_PATH, WOUND_SUITE, BusyLibrary, library
from tests.support.scripted_worker import ScriptedWorker
from tests.support.waiting import eventually

LONG = 600  # Seconds. Nothing waits this long unless it is broken.


def comment(project, number):
    return project.request("GET", f"/pulls/{number}/comment").text


def live_workers(project):
    return [worker["name"] for worker in project.get("/workers")["items"] if worker["live"]]


def let_leases_lapse(project):
    """Leases are short only meanwhile, so that no live worker can lose its job on a busy machine."""
    admin, bystander = project.holding("admin"), ScriptedWorker(project, suite="another")
    admin.call("PATCH", "/settings", json={"workers": {"lease_seconds": 1}})
    eventually(lambda: bystander.lease() or not project.get("/jobs", state="running")["items"])
    admin.call("PATCH", "/settings", json={"workers": {"lease_seconds": LONG}})


def test_two_workers_settle_a_real_slowdown_and_a_noise_spike_and_show_no_secret(sqlite_server, tmp_path):
    project = sqlite_server.project(policy={"floor": 0.2})
    busy, seen = BusyLibrary(tmp_path, project), tmp_path / "environment.json"
    spy = f"import json, os, pathlib\npathlib.Path('{seen}').write_text(json.dumps(dict(os.environ)))"
    busy.start(8, spy + WOUND_SUITE)
    gate = tmp_path / "go"
    flags = [f"--build=until [ -e {gate} ]; do sleep 0.2; done", "--pass-env=HF_TOKEN"]
    variables = {"AWS_SECRET_ACCESS_KEY": "withheld", "HF_TOKEN": "passed"}
    address = busy.repository.folder.as_uri()
    with busy.worker("one", *flags, **variables), busy.worker("two", *flags, repo=address, **variables):
        eventually(lambda: live_workers(project) == ["one", "two"], LONG)
        busy.propose(1, library(4000), reported=2)
        busy.propose(2, {"README": "Only words."}, reported=2)
        for number in (1, 2):
            assert project.get(f"/pulls/{number}")["status"] == "pending"
            assert "1 suspect" in comment(project, number)
        eventually(lambda: len(project.get("/jobs", state="running")["items"]) == 2, LONG)
        gate.touch()
        eventually(lambda: not project.get("/jobs", state=["queued", "running"])["items"], LONG)
        eventually(lambda: all(project.get(f"/pulls/{number}")["status"] != "pending" for number in (1, 2)), LONG)

    [slower], [spike] = (project.get(f"/pulls/{number}")["rows"] for number in (1, 2))
    assert [(row["verdict"], row["paired"]) for row in (slower, spike)] == [("regression", True), ("unchanged", True)]
    assert "1 new regression" in comment(project, 1)
    assert "No new regressions" in comment(project, 2)
    assert {job["worker"] for job in project.get("/jobs")["items"]} == {"one", "two"}
    assert live_workers(project) == []
    environment = json.loads(seen.read_text())
    assert environment["HF_TOKEN"] == "passed"
    assert [value for value in environment.values() if "pcl_" in value or value == "withheld"] == []


@pytest.mark.slow
def test_a_trunk_job_measures_its_commit_and_not_an_editable_install_of_the_clone(sqlite_server, tmp_path):
    project = sqlite_server.project()
    busy = BusyLibrary(tmp_path, project)
    suite = "import paceline, version\ndef bench_version():\n    return paceline.Metric('n', version.N, better='lower')"
    old, _ = (busy.commit("Release", {SUITE_PATH: suite, "python/version.py": f"N = {n}"}) for n in (1, 2))
    ScriptedWorker(project, suite="sums").lease()
    project.holding("admin").call("POST", "/jobs", json={"commit": old})
    installed = os.pathsep.join(filter(None, [f"{busy.repository.folder}/python", os.environ.get("PYTHONPATH")]))
    with busy.worker("one", "--until-idle", "--fact=blas=mkl", PYTHONPATH=installed) as worker:
        assert worker.wait(LONG) == 0
    [series] = project.get("/history", name="version")["series"]
    assert [(point["commit"], point["value"]) for point in series["points"]] == [(old, 1)]
    [run] = project.get("/runs")["items"]
    assert project.get(f"/runs/{run['id']}")["testbed"]["facts"]["blas"] == "mkl"


def test_a_passed_secret_is_hidden_in_the_log_and_in_errors(sqlite_server, tmp_path):
    project = sqlite_server.project(workers={"confirmations": 1})
    busy = BusyLibrary(tmp_path, project)
    busy.start(8)
    leaking = "import os\n\n\ndef total():\n    raise ValueError(os.environ['HF_TOKEN'])\n"
    busy.propose(1, {"library.py": leaking}, reported=2)
    with busy.worker("one", "--until-idle", "--pass-env=HF_TOKEN", HF_TOKEN="hf_not_for_readers") as worker:
        assert worker.wait(LONG) == 0
    [job], [row] = project.get("/jobs")["items"], project.get("/pulls/1")["rows"]
    assert "ValueError: [secret]" in row["error"]
    assert "ValueError: [secret]" in project.get(f"/jobs/{job['id']}")["log"]


def test_the_job_of_a_killed_worker_is_finished_once_by_the_other(sqlite_server, tmp_path):
    project = sqlite_server.project(workers={"lease_seconds": LONG})
    busy, building = BusyLibrary(tmp_path, project), tmp_path / "building"
    busy.start(8, PYTEST_SUITE)
    busy.propose(1, library(4000), reported=2)
    with busy.worker("doomed", f"--build=echo $$ > {building}; exec sleep {LONG}") as doomed:
        build = psutil.Process(int(eventually(lambda: building.exists() and building.read_text(), LONG)))
        doomed.kill()
    let_leases_lapse(project)
    with busy.worker("survivor", "--until-idle") as survivor:
        assert survivor.wait(LONG) == 0

    [job] = project.get("/jobs")["items"]
    assert (job["state"], job["worker"], job["attempts"]) == ("done", "survivor", 2)
    assert [run["purpose"] for run in project.get("/runs", pull=1)["items"]] == ["confirm", "regular"]
    assert project.get("/pulls/1")["status"] == "regression"
    eventually(lambda: not build.is_running() and not list((tmp_path / "doomed").glob("paceline-job-*")))


def test_a_job_that_outlasts_the_projects_limit_is_ended_and_stops(sqlite_server, tmp_path):
    project = sqlite_server.project(workers={"job_minutes": 0.02, "attempts": 1})
    busy = BusyLibrary(tmp_path, project)
    busy.start(8)
    busy.propose(1, library(4000), reported=2)
    with busy.worker("slow", "--until-idle", f"--build=sleep {LONG}") as worker:
        assert worker.wait(LONG) == 0
    [job] = project.get("/jobs")["items"]
    assert (job["state"], "limit of 1.2 s" in job["problem"]) == ("failed", True)


@pytest.mark.slow
def test_a_slowdown_is_traced_to_the_unmeasured_commit_that_made_it(sqlite_server, tmp_path):
    project = sqlite_server.project()
    busy = BusyLibrary(tmp_path, project)
    busy.start(8, PYTEST_SUITE)
    culprit = busy.commit("Unmeasured", library(3000))  # The step first shows at the next commit.
    for number in range(4):
        busy.report(busy.commit(f"Night {number}"), 1.5)
    with busy.worker("one", "--until-idle") as worker:
        assert worker.wait(LONG) == 0

    [event] = project.get("/events", fresh="true")["items"]
    assert (event["commit"], event["bisection"]["outcome"]) == (culprit, "found")
    assert event["bisection"]["change"] == pytest.approx(0.5, abs=0.001)


@pytest.mark.slow
def test_a_slowdown_among_32_unmeasured_commits_is_traced_past_broken_ones(sqlite_server, tmp_path):
    project = sqlite_server.project()
    busy = BusyLibrary(tmp_path, project)
    busy.start(8, WOUND_SUITE)
    # Both middle commits are broken, so that the search cannot miss them.
    edits = {15: {"library.py": "def total(:\n"}, 17: library(2000), 22: library(3000)}
    unmeasured = [busy.commit(f"Change {number} (#{100 + number})", edits.get(number)) for number in range(32)]
    for number in range(4):
        busy.report(busy.commit(f"Night {number}"), 1.5)
    flags = ["--until-idle", "--build=python -m py_compile library.py"]
    with busy.worker("one", *flags) as one, busy.worker("two", *flags) as two:
        assert (one.wait(2 * LONG), two.wait(2 * LONG)) == (0, 0)

    [change], [event] = project.get("/changes", fresh="true")["items"], project.get("/events")["items"]
    assert (change["commit"], event["commit"], event["pull_number"]) == (unmeasured[22], unmeasured[22], 122)
    assert event["bisection"]["skipped"]
    assert set(event["bisection"]["skipped"]) <= set(unmeasured[15:17])
    assert event["bisection"]["change"] == pytest.approx(0.5, abs=0.001)


@pytest.mark.slow
def test_a_run_with_no_baseline_gets_one_and_then_its_verdict(sqlite_server, tmp_path):
    project = sqlite_server.project(policy={"floor": 0.2})
    busy = BusyLibrary(tmp_path, project)
    base = busy.commit("Start", {SUITE_PATH: WOUND_SUITE, **library(2000)})
    busy.repository.git("checkout", "-b", "topic")
    busy.commit("Do more", library(8000))
    run = [sys.executable, "-m", "paceline", "run", SUITE_PATH, "--testbed=cpu", "--pull=1", "--processes=3"]
    flags = [f"--url={sqlite_server.url}", f"--project={project.name}", f"--token={project.token}"]
    subprocess.run([*run, *flags], cwd=busy.repository.folder, check=True)
    with busy.worker("one", "--until-idle") as worker:
        assert worker.wait(LONG) == 0

    comparison = project.get("/pulls/1")
    assert [job["kind"] for job in project.get("/jobs")["items"]] == ["confirm", "baseline"]
    assert (comparison["status"], comparison["baselines"][0]["commit"]) == ("regression", base)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.py", "--testbed=cpu"], "absent.py: the repository has no such file"),
        ([SUITE_PATH], "which testbed"),
        ([SUITE_PATH, "--testbed=cpu", "--repo=nowhere"], "neither a folder nor a repository's address"),
        ([SUITE_PATH, "sums=library.py", "--testbed=cpu"], "would both be the suite sums"),
        ([SUITE_PATH, "--testbed=cpu", "--token=pcl_unknown"], "401"),
    ],
)
def test_a_slip_in_the_command_is_named_at_once(sqlite_server, tmp_path, monkeypatch, arguments, message):
    for name in ("hide_own_memory", "interrupt_on_termination"):  # They would last in pytest.
        monkeypatch.setattr(f"paceline_worker.commands.worker.{name}", lambda: None)
    busy = BusyLibrary(tmp_path, sqlite_server.project())
    busy.start(1)
    shared = [f"--repo={busy.repository.folder}", f"--lock-dir={tmp_path}", "--until-idle"]
    assert message in str(CliRunner().invoke(command, [*shared, *arguments], env=busy.project.env).exception)
