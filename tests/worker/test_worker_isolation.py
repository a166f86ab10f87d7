"""What a worker agrees to run, and the bounds that it runs it in."""

import os
import subprocess
import sys

import pytest

from paceline.errors import PacelineError
from paceline.jobs import Task
from paceline_worker.host.locks import host_lock
from paceline_worker.host.secrets import job_environment
from paceline_worker.jobs import limits
from paceline_worker.jobs.repository import ForbiddenCommitError, WorkerRepository
from tests.support.git import ScratchRepository


def run_git(command):
    return subprocess.run(command, capture_output=True).returncode


@pytest.fixture(scope="module")
def forge(tmp_path_factory):
    """A pull request's commits, which lie only under refs/pull, as a fork's do."""
    repository = ScratchRepository.create(tmp_path_factory.mktemp("forge"))
    shas = {"old": repository.commit("Start", {"a": "1"})}
    shas["tip"] = repository.commit("Move on", {"a": "2"})
    repository.git("checkout", "--detach", shas["old"])
    shas["reverted"] = repository.commit("Something else", {"b": "unreviewed"})
    shas["head"] = repository.commit("Propose", {"b": "reviewed"})
    repository.git("checkout", "--detach", shas["tip"])
    shas["merge"] = repository.merge(shas["head"])
    (repository.folder / "b").write_text("unreviewed")
    repository.git("commit", "--all", "--amend", "--no-edit")
    shas["altered merge"] = repository.git("rev-parse", "HEAD")
    for number, name in enumerate(("merge", "altered merge"), 1):
        repository.git("update-ref", f"refs/pull/{number}/merge", shas[name])
    repository.git("checkout", "main")
    return repository, shas


@pytest.fixture
def commits_of(forge, tmp_path):
    repository, shas = forge
    source = WorkerRepository.at(repository.folder.as_uri(), tmp_path)

    def ask(kind, base, head, vouched):
        commits = {"base": shas.get(base), "head": shas.get(head, head), "vouched": [shas[name] for name in vouched]}
        return source.commits_of(Task(kind=kind, suite="s", branch="main", pull_number=1, **commits), run_git)

    return ask


@pytest.mark.parametrize(
    ("kind", "base", "head", "vouched", "measured_base"),
    [
        ("confirm", "old", "head", ["head"], "old"),
        ("confirm", "tip", "merge", ["head"], "tip"),
        ("pull", None, "head", ["head"], "old"),
        ("baseline", None, "old", [], None),
    ],
)
def test_trunk_an_approved_head_and_their_merge_may_run(forge, commits_of, kind, base, head, vouched, measured_base):
    assert commits_of(kind, base, head, vouched) == (forge[1].get(measured_base), forge[1][head])


@pytest.mark.parametrize(
    ("kind", "base", "head", "vouched"),
    [
        ("confirm", "reverted", "head", ["head"]),
        ("confirm", "old", "reverted", ["head"]),
        ("confirm", "tip", "altered merge", ["head"]),
        ("baseline", None, "head", []),
    ],
)
def test_approving_one_commit_lets_no_other_run(commits_of, kind, base, head, vouched):
    with pytest.raises(ForbiddenCommitError):
        commits_of(kind, base, head, vouched)


def test_a_commit_that_cannot_be_had_is_named(commits_of):
    with pytest.raises(PacelineError, match="has no commit 111111111111"):
        commits_of("baseline", None, "1" * 40, [])


@pytest.mark.parametrize("head", ["main", "--upload-pack=x", "abc"])
def test_a_job_can_name_a_commit_only_by_its_sha(head):
    with pytest.raises(ValueError, match="head"):
        Task(kind="trunk", suite="s", branch="main", head=head)


@pytest.mark.parametrize(
    ("first", "second", "both"), [([], [], False), (["0"], [], False), (["0"], ["0", "1"], False), (["0"], ["1"], True)]
)
def test_one_measurement_runs_on_a_host_or_on_each_gpu(tmp_path, first, second, both):
    with host_lock(tmp_path, first) as held, host_lock(tmp_path, second) as also_held:
        assert (held is not None, also_held is not None) == (True, both)
    with host_lock(tmp_path, second) as later:
        assert later


@pytest.mark.parametrize(
    ("login", "secrets"),
    [
        ("git", []),
        ("me:password", ["password"]),
        ("t" * 20, ["t" * 20]),
        ("t" * 20 + ":x", ["t" * 20 + ":x@", "t" * 20]),
    ],
)
def test_a_token_in_the_repositorys_address_is_a_secret_wherever_it_stands(tmp_path, login, secrets):
    assert WorkerRepository.at(f"https://{login}@git.example.org/team/project.git", tmp_path).secrets == secrets


def test_jobs_get_no_variable_that_holds_or_looks_like_a_secret(monkeypatch):
    withheld = {"COPY": "Bearer pcl_abc", "NPM_TOKEN": "x", "SSH_AUTH_SOCK": "x", "DB": "postgres://me:word@db/x"}
    for name, value in (withheld | {"TOKENIZERS_PARALLELISM": "false"}).items():
        monkeypatch.setenv(name, value)
    environment = job_environment(["pcl_abc"], passed=["COPY"])
    assert (environment.keys() & withheld, environment["TOKENIZERS_PARALLELISM"]) == (set(), "false")


@pytest.mark.skipif(sys.platform != "linux", reason="Needs /proc")
def test_the_workers_own_environment_is_closed_to_its_user():
    hide = "from paceline_worker.jobs import limits as c; c.hide_own_memory()"
    code = f"{hide}; import ctypes; print(ctypes.CDLL(None).prctl(3, 0, 0, 0, 0))"  # PR_GET_DUMPABLE
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "0"


def test_a_process_over_the_memory_limit_is_killed_and_the_job_goes_on():
    greedy = f"{sys.executable} -c 'import time; held = b\"x\" * 2**26; time.sleep(600)'; echo status $?"
    output = []
    assert limits.run_limited(["sh", "-c", greedy], os.environ, output.append, lambda: None, 2**25) == 0
    assert "status 137\n" in output
    assert any("--memory-limit" in line for line in output)
