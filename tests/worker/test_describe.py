import json
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from paceline.errors import PacelineError
from paceline.wire import ResultFile
from paceline_worker.git import Repository
from paceline_worker.origin.describe import describe
from paceline_worker.service.options import UploadOptions
from paceline_worker.settings import FileSettings
from tests.support.git import ScratchRepository
from tests.support.runs import measured_on_trunk, trunk_run


def described(file=None, **flags):
    results = [{"name": "add", "samples": [1.0]}]
    return describe(ResultFile(results=results, **(file or {})), UploadOptions(**flags))


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """main is root, fork, tip; `fix` leaves it at fork; `merge` is CI's merge of fix into tip."""
    repository = ScratchRepository.create(tmp_path_factory.mktemp("history"))
    root, fork = repository.commit("Root"), repository.commit("Fork")
    tip = repository.commit("Tip")
    repository.git("checkout", "-b", "fix", fork)
    head = repository.commit("Fix the größe\n\nA body.", time="2025-02-03T10:00:00+02:00")
    repository.git("checkout", "--detach", tip)
    merge = repository.merge(head)
    repository.git("update-ref", "refs/pull/7/merge", merge)
    return SimpleNamespace(repository=repository, root=root, fork=fork, tip=tip, head=head, merge=merge)


@pytest.fixture
def clone(history, tmp_path, monkeypatch):
    """A full clone on `fix`, as the working directory."""
    history.repository.git("clone", "--branch", "main", ".", str(tmp_path / "clone"))
    repository = ScratchRepository(tmp_path / "clone")
    repository.git("checkout", "fix")
    monkeypatch.chdir(repository.folder)
    return repository


@pytest.fixture
def shallow(history, tmp_path, monkeypatch):
    return lambda sha: monkeypatch.chdir(history.repository.checkout_as_ci(tmp_path / "ci", sha).folder)


@pytest.fixture
def github(tmp_path, monkeypatch):
    def enter(sha, ref, event=None, **more):
        (tmp_path / "event.json").write_text(json.dumps(event or {}))
        variables = {"ACTIONS": "true", "SHA": sha, "REF": ref, "REPOSITORY": "o/r", "RUN_ID": "88", **more}
        for name, value in {**variables, "EVENT_PATH": str(tmp_path / "event.json")}.items():
            monkeypatch.setenv(f"GITHUB_{name}", value)

    return enter


@pytest.fixture
def github_pull(github, history):
    def enter(sha=history.merge, ref="refs/pull/7/merge", **more):
        # A fork's branch may be called main, and the event's base may be older than the merge commit's parent.
        pull = {
            "number": 7,
            "title": "Fix",
            "head": {"sha": history.head},
            "base": {"ref": "main", "sha": history.fork},
        }
        github(sha, ref, {"pull_request": pull}, HEAD_REF="main", **more)

    return enter


@pytest.fixture
def gitlab(monkeypatch):
    def enter(**variables):
        monkeypatch.setenv("GITLAB_CI", "true")
        for name, value in variables.items():
            monkeypatch.setenv("CI_" + name.replace("MR_", "MERGE_REQUEST_"), value)

    return enter


def test_git_gives_the_commit_its_ancestors_and_the_branch(history, clone):
    run = described()
    assert run.commit.model_dump(exclude_none=True) == {
        "sha": history.head,
        "parents": [history.fork],
        "ancestors": [history.fork, history.root],
        "time": datetime(2025, 2, 3, 8, tzinfo=UTC),
        "title": "Fix the größe",
    }
    assert (run.branch, run.pull, run.testbed.name) == ("fix", None, "default")


def test_flags_are_enough_outside_a_repository(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert described().commit is None
    run = described(commit="bbb", pull=3, base="aaa", testbed="h100", suite="ops")
    assert (run.commit.sha, run.pull.base, run.branch) == ("bbb", "aaa", "pull/3")
    assert (run.testbed.name, run.suite) == ("h100", "ops")


def test_git_need_not_be_installed(clone, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert described(commit="bbb", branch="main").commit.lineage == ["bbb"]


def test_a_repository_that_git_will_not_read_is_reported(clone, capsys):
    (clone.folder / ".git/config").write_text("[broken")
    assert described().commit is None
    assert "bad config line" in capsys.readouterr().err


def test_another_commit_gets_neither_the_parents_of_head_nor_those_of_the_file(clone):
    file = {"key": "k", "commit": {"sha": "aaa", "parents": ["000"], "title": "Old"}}
    run = described(file, commit="1234567deadbeef")
    assert run.commit.model_dump(exclude_defaults=True) == {"sha": "1234567deadbeef"}
    assert run.key is None
    assert described(file, commit="aaa", testbed="cpu").key == "k"


def test_git_completes_a_files_abbreviated_commit(history, clone):
    run = described({"commit": {"sha": history.fork[:8], "title": "Mine"}})
    assert (run.commit.lineage, run.commit.title, run.branch) == ([history.fork, history.root], "Mine", "main")


def test_a_files_commit_that_git_does_not_know_gets_no_branch(clone):
    assert described({"commit": {"sha": "f" * 40}}).branch is None


def test_the_testbed_comes_from_the_flag_then_the_file_then_the_settings(clone):
    settings = FileSettings(testbed="set")
    file = {"testbed": {"name": "stated", "facts": {"cpu": "Xeon"}}}
    assert described(file, testbed="flag").testbed.model_dump() == {"name": "flag", "facts": {"cpu": "Xeon"}}
    assert described(file, settings=settings).testbed.name == "stated"
    assert described(settings=settings).testbed.name == "set"


@pytest.mark.parametrize("flags", [{}, {"target": "main"}, {"base": "main"}, {"base": "origin/main"}])
def test_a_pull_request_is_compared_with_its_merge_base(history, clone, flags):
    pull = described(pull=7, **flags).pull
    assert (pull.base, pull.base_ancestors, pull.head) == (history.fork, [], None)


def test_a_base_that_was_merged_in_brings_its_own_ancestors(history, clone):
    clone.merge("main")
    pull = described(pull=7).pull
    assert (pull.base, pull.base_ancestors) == (history.tip, [history.fork, history.root])


def test_describing_twice_changes_nothing(clone):
    once = described(pull=7, key="k")
    assert describe(once, UploadOptions()) == once


@pytest.mark.parametrize(("commit", "branch"), [("fork", "main"), ("tip", "main"), ("head", "fix")])
def test_a_detached_head_is_on_the_branch_that_stood_there(history, clone, commit, branch):
    clone.git("checkout", "--detach", getattr(history, commit))
    assert described().branch == branch


def test_a_commit_that_trunk_only_merged_is_not_trunk(history, clone):
    clone.git("checkout", "main")
    clone.merge("fix")
    assert described(commit=history.head).branch == "fix"


def test_uncommitted_changes_get_a_warning_and_untracked_files_do_not(clone, capsys):
    clone.commit("Add code", {"code.py": "1"})
    (clone.folder / "results.json").write_text("{}")
    described()
    assert capsys.readouterr().err == ""
    (clone.folder / "code.py").write_text("2")
    described()
    assert "uncommitted changes" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"base": "aaa"}, "give --pull"),
        ({"pull": 7}, "no merge base .* give --base"),
        ({"commit": "--output=x"}, "commit.sha cannot be '--output=x'"),
        ({"pull": 7, "base": "no such"}, "pull.base cannot be 'no such'"),
    ],
)
def test_what_cannot_be_worked_out_is_asked_for(history, shallow, flags, message):
    shallow(history.head)
    with pytest.raises(PacelineError, match=message):
        described(**flags)


def test_a_push_in_a_shallow_clone_still_names_its_parent(history, shallow, github):
    shallow(history.tip)
    github(history.tip, "refs/heads/release/2.1")
    run = described()
    assert (run.branch, run.pull, run.commit.lineage) == ("release/2.1", None, [history.tip, history.fork])
    assert run.ci_url == "https://github.com/o/r/actions/runs/88"


def test_a_tag_is_never_taken_for_a_branch(history, shallow, github):
    shallow(history.tip)
    github(history.tip, "refs/tags/main")
    assert described().branch == "tags/main"


def test_githubs_merge_commit_is_compared_with_its_first_parent(history, shallow, github_pull):
    shallow(history.merge)
    github_pull()
    run = described()
    assert run.commit.sha == history.merge
    assert run.pull.model_dump(exclude_defaults=True) == {
        "number": 7,
        "base": history.tip,
        "head": history.head,
        "target": "main",
        "title": "Fix",
    }


def test_a_rerun_describes_the_same_file_alike(history, shallow, github_pull):
    shallow(history.merge)
    github_pull(RUN_ATTEMPT="1")
    first = described()
    github_pull(RUN_ATTEMPT="2")
    assert described() == first
    assert first.key is None


def test_a_job_that_checks_out_the_head_uses_the_merge_base(history, clone, github_pull):
    github_pull()
    assert described().pull.base == history.fork


def test_a_head_too_shallow_for_a_merge_base_says_so(history, shallow, github_pull, capsys):
    shallow(history.head)
    github_pull()
    assert described().pull.base == history.fork
    assert "fetch-depth: 0" in capsys.readouterr().err


def test_the_base_measured_in_a_pull_requests_job_is_trunk(history, shallow, github_pull):
    shallow(history.fork)
    github_pull()
    run = described()
    assert (run.branch, run.pull) == ("main", None)


def test_pull_request_target_measures_the_target(history, shallow, github_pull):
    shallow(history.tip)
    github_pull(history.tip, "refs/heads/main")
    run = described()
    assert (run.branch, run.pull) == ("main", None)


def test_a_strange_checkout_in_a_pull_requests_job_is_not_guessed_to_be_trunk(tmp_path, monkeypatch, github_pull):
    ScratchRepository.create(tmp_path / "other").commit("Other")
    monkeypatch.chdir(tmp_path / "other")
    github_pull()
    assert described().branch is None


def test_a_merge_queue_is_a_pull_request_and_never_trunk(history, shallow, github):
    shallow(history.merge)
    ref = f"refs/heads/gh-readonly-queue/main/pr-7-{history.fork}"
    github(history.merge, ref, {"merge_group": {"base_sha": history.tip}})
    run = described()
    assert (run.pull.number, run.pull.base, run.pull.target) == (7, history.tip, "main")
    assert run.branch.startswith("gh-readonly-queue/")


def test_results_forwarded_from_a_fork_are_not_those_of_the_checkout(history, shallow, github):
    shallow(history.tip)
    source = {"head_sha": history.head, "head_branch": "main", "head_repository": {"full_name": "fork/r"}}
    github(history.tip, "refs/heads/main", {"workflow_run": {**source, "event": "pull_request", "pull_requests": []}})
    run = described()
    assert (run.commit.sha, run.branch) == (history.head, "fork/r:main")


def test_a_gitlab_merge_request_is_compared_with_its_diff_base(history, shallow, gitlab):
    shallow(history.head)
    gitlab(COMMIT_SHA=history.head, MR_IID="7", MR_ID="901", MR_DIFF_BASE_SHA=history.root, MR_SOURCE_BRANCH_SHA="")
    pull = described().pull
    assert (pull.number, pull.base, pull.head) == (7, history.root, None)


def test_a_gitlab_merged_result_is_compared_with_its_first_parent(history, shallow, gitlab):
    shallow(history.merge)
    gitlab(COMMIT_SHA=history.merge, MR_IID="7", MR_DIFF_BASE_SHA=history.fork, MR_SOURCE_BRANCH_SHA=history.head)
    pull = described().pull
    assert (pull.base, pull.head) == (history.tip, history.head)


def test_ci_variables_are_enough_without_a_checkout(tmp_path, monkeypatch, gitlab):
    monkeypatch.chdir(tmp_path)
    gitlab(COMMIT_SHA="a" * 40, COMMIT_BRANCH="main", PIPELINE_URL="https://gitlab.example/p/-/pipelines/5")
    run = described()
    assert (run.commit.sha, run.branch, run.ci_url) == ("a" * 40, "main", "https://gitlab.example/p/-/pipelines/5")


@pytest.mark.parametrize("depth", [2, 50])
def test_a_merge_that_was_never_measured_keeps_the_trunk_that_it_pulled(history, clone, sqlite_server, tmp_path, depth):
    project = sqlite_server.project()
    clone.merge("main")
    tip = clone.commit("After the pull", time="2025-03-01T00:00:00Z")
    pushed = Repository(clone.checkout_as_ci(tmp_path / "ci", tip, depth).folder).commit(tip)
    for commit in (*map(Repository().commit, (history.fork, history.tip, history.head)), pushed):
        branch = "fix" if commit.sha == history.head else "main"
        project.upload(trunk_run(0, {"add": 1.0}, commit=commit.model_dump(mode="json"), branch=branch))
    assert measured_on_trunk(project) == [history.fork, history.tip, tip]


def test_a_train_that_fast_forwards_is_compared_with_its_target_and_not_with_its_own_commit(history, clone, gitlab):
    clone.git("checkout", "--detach", history.tip)
    rebased = [clone.commit(title) for title in ("One", "Two")][-1]
    gitlab(COMMIT_SHA=rebased, MR_IID="7", MR_SOURCE_BRANCH_SHA=history.head, MR_TARGET_BRANCH_SHA=history.tip)
    assert described().pull.base == history.tip
