"""`upload`, `gate` and `compare` as people run them, against a real service."""

import json
import os
import subprocess
import sys

import pytest

from paceline.wire import Run
from paceline_worker.service.spool import Spool
from paceline_worker.settings import Endpoint
from tests.support.git import ScratchRepository
from tests.support.runs import pull_run, sha, steady_trunk, trunk_run
from tests.support.service import Server

ON_TRUNK = ("--commit", "aaa", "--branch", "main")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def project(sqlite_server):
    return sqlite_server.project()


@pytest.fixture
def write(tmp_path):
    def write(name, content=None, **values):
        results = [{"name": benchmark, "samples": [value]} for benchmark, value in values.items()]
        (tmp_path / name).write_text(json.dumps(content or {"results": results}))
        return name

    return write


def start(*arguments, env=None):
    command = [sys.executable, "-m", "paceline", *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, env=os.environ | (env or {}), encoding="utf-8", **pipes)


def finish(process):
    out, err = process.communicate(timeout=120)
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)


def paceline(*arguments, env=None):
    return finish(start(*arguments, env=env))


def stored(project):
    return project.get("/runs")["items"]


def test_a_file_is_stored_once_and_different_files_apart(project, write):
    files = write("a.json", add=1.0), write("b.json", add=2.0)
    first, again = (paceline("upload", *files, *ON_TRUNK, env=project.env) for _ in range(2))
    assert (first.returncode, again.returncode) == (0, 0), first.stderr
    assert first.stdout == again.stdout
    assert [url.startswith(project.server.url) for url in first.stdout.split()] == [True, True]
    assert len(stored(project)) == 2


def test_a_key_serves_several_files_but_not_other_content(project, write):
    def upload(value):
        files = write("a.json", add=value), write("b.json", mul=1.0)
        return paceline("upload", *files, "--key", "job", *ON_TRUNK, env=project.env)

    assert upload(1.0).returncode == 0
    clash = upload(2.0)
    assert clash.returncode == 2
    assert "key: " in clash.stderr
    assert len(stored(project)) == 2


def test_one_bad_file_stops_them_all(project, write):
    bad = write("bad.json", {"results": [{"name": "add"}]})
    done = paceline("upload", write("good.json", add=1.0), bad, *ON_TRUNK, env=project.env)
    assert done.returncode == 2
    assert "bad.json" in done.stderr
    assert stored(project) == []


@pytest.mark.parametrize(
    ("flags", "variables", "message"),
    [
        ((), {}, "--commit SHA"),
        ((*ON_TRUNK, "--gate"), {}, "--pull N"),
        (ON_TRUNK, {"PACELINE_TOKEN": ""}, "needs a token"),
        (ON_TRUNK, {"PACELINE_TOKEN": "not-the-token"}, "401"),
    ],
)
def test_what_is_lacking_is_named_and_nothing_is_stored_or_spooled(project, write, tmp_path, flags, variables, message):
    done = paceline("upload", write("a.json", add=1.0), *flags, env=project.env | variables)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert "not-the-token" not in done.stderr
    assert stored(project) == []
    assert not (tmp_path / "spool").exists()


def test_no_upload_prints_the_run_without_loading_heavy_libraries(write):
    file = write("a.json", add=1.0)
    done = paceline("upload", file, *ON_TRUNK, "--shard", "2/2", "--no-upload", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert Run.model_validate_json(done.stdout).shard.model_dump() == {"index": 0, "count": 2}
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "httpx2" in imported
    assert not imported & {"torch", "numpy", "scipy", "sqlalchemy"}


def test_a_pull_request_in_git_is_judged_against_its_nearest_measured_ancestor(project, write, tmp_path):
    repository = ScratchRepository.create(tmp_path)
    measured = repository.commit("Measured")
    assert paceline("upload", write("a.json", add=1.0), env=project.env).returncode == 0
    base = repository.commit("Not measured")
    repository.git("checkout", "-b", "fix")
    head = repository.commit("Fix")
    done = paceline("upload", write("a.json", add=1.0), "--pull", "7", "--gate", env=project.env)
    assert done.returncode == 0, done.stderr
    assert f"Base {base[:7]}, head {head[:7]}" in done.stdout
    assert f"its ancestor {measured[:7]} stands in" in done.stdout


def test_upload_gates_its_own_head_though_a_newer_one_is_clean(project, write):
    project.upload(*steady_trunk({"add": 1.0}), pull_run(7, 29, {"add": 1.0}, push=1, started="2025-06-02T00:00:00Z"))
    older = write("older.json", pull_run(7, 29, {"add": 2.0}, started="2025-06-01T00:00:00Z"))
    done = paceline("upload", older, "--gate", env=project.env)
    assert done.returncode == 1, done.stderr
    assert "Regression: 1 regression" in done.stdout
    assert paceline("gate", "--pull", "7", env=project.env).returncode == 0


def test_the_gate_waits_for_the_first_run_and_for_every_shard(project, write):
    project.upload(*steady_trunk({"add": 1.0, "mul": 1.0}))
    gate = start("gate", "--pull", "7", "--json", env=project.env)
    assert "first run" in gate.stderr.readline()
    project.upload(pull_run(7, 29, {"add": 1.0}, shard={"index": 0, "count": 2}))
    assert "shard" in gate.stderr.readline()

    impatient = paceline("gate", "--pull", "7", "--timeout", "0", env=project.env)
    assert impatient.returncode == 2
    assert impatient.stdout.startswith("Pending")

    paceline("upload", write("last.json", pull_run(7, 29, {"mul": 2.0})), "--shard", "1/2", env=project.env)
    done = finish(gate)
    assert (done.returncode, json.loads(done.stdout)["counts"]) == (1, {"regression": 1, "unchanged": 1})


def test_in_ci_the_gate_does_not_take_the_previous_push_for_this_one(project):
    project.upload(*steady_trunk({"add": 1.0}), pull_run(7, 29, {"add": 1.0}))
    job = {"GITLAB_CI": "true", "CI_MERGE_REQUEST_IID": "7", "CI_COMMIT_SHA": sha("a later push")}
    done = paceline("gate", "--timeout", "0", env=project.env | job)
    assert done.returncode == 2
    assert "first run" in done.stderr


def test_only_a_strict_gate_fails_without_a_baseline_and_a_public_one_needs_no_token(sqlite_server):
    project = sqlite_server.project(public=True)
    project.upload(pull_run(7, 0, {"add": 1.0}))
    anonymous = project.holding().env
    assert [paceline("gate", "--pull", "7", *flags, env=anonymous).returncode for flags in ((), ["--strict"])] == [0, 1]


def test_the_gate_does_not_wait_for_a_project_that_is_not_there(project):
    done = paceline("gate", "--pull", "7", "--project", "misspelt", env=project.env)
    assert done.returncode == 2
    assert "Waiting" not in done.stderr


def test_concurrent_senders_store_each_spooled_run_once(project):
    spool = Spool(Endpoint(project.server.url, project.name))
    for number in range(12):
        spool.add(Run.model_validate(trunk_run(number, {"add": 1.0})))
    senders = [start("upload", env=project.env) for _ in range(3)]
    assert [finish(sender).returncode for sender in senders] == [0, 0, 0]
    assert (len(stored(project)), spool.waiting()) == (12, [])


@pytest.mark.slow
def test_an_outage_loses_neither_a_run_nor_a_waiting_gate(write, tmp_path):
    with Server(f"sqlite:///{tmp_path}/paceline.db") as server:
        project = server.project()
        project.upload(*steady_trunk({"add": 1.0}))
        gate = start("gate", "--pull", "7", env=project.env)
        gate.stderr.readline()
        server.stop()
        spooled = paceline("upload", write("a.json", pull_run(7, 29, {"add": 1.0})), "--gate", env=project.env)
        assert spooled.returncode == 2
        assert "1 run waiting" in spooled.stderr
        server.start()
        assert paceline("upload", env=project.env).returncode == 0
        done = finish(gate)
    assert (done.returncode, done.stdout.split(":")[0]) == (0, "Clean")


def test_compare_exits_by_the_gates_table(write):
    base, slower = write("base.json", add=1.0), write("slower.json", add=2.0)
    broken = write("broken.json", {"results": [{"name": "add", "error": "Out of memory"}]})
    suspect = paceline("compare", base, slower, "--json")
    assert (suspect.returncode, json.loads(suspect.stdout)["counts"]) == (0, {"suspect": 1})
    assert paceline("compare", base, slower, "--strict").returncode == 1
    failure = paceline("compare", base, broken)
    assert failure.returncode == 1
    assert "Out of memory" in failure.stdout
    assert paceline("compare", base, "absent.json").returncode == 2


def test_compare_follows_the_policy_in_pyproject(write, tmp_path):
    (tmp_path / "pyproject.toml").write_text('[tool.paceline.policy]\nignore = ["mul"]')
    done = paceline("compare", write("a.json", add=1.0, mul=1.0), write("b.json", add=1.0, mul=9.0), "--json")
    assert [row["name"] for row in json.loads(done.stdout)["rows"]] == ["add"]
