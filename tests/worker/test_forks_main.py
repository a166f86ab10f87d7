"""A fork's branch may be called `main`. Whatever started the job, it is never filed on trunk."""

import json
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from paceline.cli import cli
from paceline_worker.origin import describe
from tests.support.git import ScratchRepository

COMMENT = {"issue": {"number": 7, "title": "Fix", "pull_request": {"url": "https://forge.test/pulls/7"}}}


@pytest.fixture(scope="module")
def forge(tmp_path_factory):
    """The project's main is base, tip. The fork's is base, head."""
    folder = tmp_path_factory.mktemp("forge")
    own = ScratchRepository.create(folder / "team" / "code")
    base = own.commit("Base", {"code.py": "1"})
    own.git("clone", ".", str(folder / "stranger" / "code"))
    fork = ScratchRepository(folder / "stranger" / "code")
    return SimpleNamespace(own=own, fork=fork, base=base, tip=own.commit("Tip"), head=fork.commit("Fix"))


@pytest.fixture
def clone(tmp_path, monkeypatch):
    def of(source, *flags):
        source.git("clone", *flags, source.folder.as_uri(), str(tmp_path / "clone"))
        monkeypatch.chdir(tmp_path / "clone")
        return ScratchRepository(tmp_path / "clone")

    return of


@pytest.fixture
def job(forge, tmp_path, monkeypatch):
    def enter(name, event=None, repository="team/code", sha=forge.tip):
        (tmp_path / "event.json").write_text(json.dumps(event or {}))
        github = {"ACTIONS": "true", "SHA": sha, "REF": "refs/heads/main", "REPOSITORY": repository}
        github |= {"EVENT_NAME": name, "EVENT_PATH": str(tmp_path / "event.json")}
        gitlab = {"COMMIT_SHA": sha, "COMMIT_BRANCH": "main", "PROJECT_PATH": repository, "PIPELINE_SOURCE": name}
        variables = {f"GITHUB_{key}": value for key, value in github.items()}
        if name in ("trigger", "web"):
            variables = {"GITLAB_CI": "true"} | {f"CI_{key}": value for key, value in gitlab.items()}
        for key, value in variables.items():
            monkeypatch.setenv(key, value)

    return enter


@pytest.fixture
def upload(tmp_path):
    def run(*flags):
        """The run that would be sent, or the error."""
        (tmp_path / "results.json").write_text(json.dumps({"results": [{"name": "add", "samples": [1]}]}))
        done = CliRunner().invoke(cli, ["upload", str(tmp_path / "results.json"), "--no-upload", *flags])
        return str(done.exception) if done.exit_code else json.loads(done.stdout)

    yield run
    describe._note_once.cache_clear()


def with_forks_main(forge, clone):
    """The project's clone, in which `main` has been reset to the fork's."""
    checkout = clone(forge.own)
    checkout.git("fetch", str(forge.fork.folder), "main")
    checkout.git("reset", "--hard", "FETCH_HEAD")
    return checkout


@pytest.mark.parametrize("flags", [(), ("--branch", "main")])
def test_a_comments_job_files_its_checkout_under_the_pull_request(forge, clone, job, upload, flags):
    with_forks_main(forge, clone)
    job("issue_comment", COMMENT)
    pull = upload(*flags)["pull"]
    assert (pull["number"], pull["base"], pull["from_fork"], pull["title"]) == (7, forge.base, True, "Fix")


def test_and_so_does_one_in_a_shallow_clone_of_the_fork(forge, clone, job, upload):
    clone(forge.fork, "--depth=1")
    job("issue_comment", COMMENT)
    assert upload()["pull"]["number"] == 7


def test_and_one_that_merges_the_head(forge, clone, job, upload):
    checkout = clone(forge.own)
    checkout.git("fetch", str(forge.fork.folder), "main")
    checkout.merge("FETCH_HEAD")
    job("issue_comment", COMMENT)
    pull = upload()["pull"]
    assert (pull["head"], pull["base"]) == (forge.head, forge.tip)


def test_a_comments_job_may_measure_trunk_but_not_what_lies_on_top_of_it(forge, clone, job, upload, monkeypatch):
    checkout = clone(forge.own)
    job("issue_comment", COMMENT)
    assert [(run["branch"], run.get("pull")) for run in (upload(), upload("--commit", forge.base))] == [
        ("main", None)
    ] * 2
    (checkout.folder / "code.py").write_text("2")
    assert "give --branch" in upload()
    monkeypatch.chdir(checkout.folder.parent)
    assert "which commit of pull request 7" in upload()


@pytest.mark.parametrize("source", ["the fork", "the project"])
@pytest.mark.parametrize("event", ["workflow_dispatch", "issue_comment", "schedule", "trigger"])
def test_a_job_of_no_pull_request_refuses_a_forks_main(forge, clone, job, upload, event, source):
    clone(forge.fork) if source == "the fork" else with_forks_main(forge, clone)
    job(event, {"issue": {"number": 7}} if event == "issue_comment" else None)
    assert "give --branch" in upload()
    assert upload("--pull", "7", "--base", forge.base)["pull"]["number"] == 7


@pytest.mark.parametrize("event", ["pull_request_target", "pull_request_review"])
def test_a_pull_requests_job_takes_only_the_head_that_its_event_names(forge, clone, job, upload, event):
    checkout = with_forks_main(forge, clone)
    sides = {"head": {"sha": forge.head, "ref": "main"}, "base": {"sha": forge.tip, "ref": "main"}}
    job(event, {"pull_request": {"number": 7, **sides}})
    assert upload()["pull"]["base"] == forge.base
    checkout.commit("Pushed since")
    checkout.commit("And again")
    assert "give --branch" in upload()


def test_a_workflow_that_follows_a_comments_does_not_take_its_files_for_trunks(forge, clone, job, upload):
    clone(forge.own)
    run = {"head_sha": forge.tip, "head_branch": "main", "head_repository": {"full_name": "team/code"}}
    job("workflow_run", {"workflow_run": run | {"event": "issue_comment"}})
    assert "give --branch" in upload()
    job("workflow_run", {"workflow_run": run | {"event": "push"}})
    assert upload()["branch"] == "main"


@pytest.mark.parametrize("event", ["workflow_dispatch", "web"])
def test_a_job_may_measure_trunks_earlier_and_later_commits(forge, clone, job, upload, event):
    clone(forge.own)
    job(event)
    assert upload("--commit", forge.base)["branch"] == "main"
    job(event, sha=forge.base)
    assert upload()["branch"] == "main"


def test_a_repository_of_benchmarks_may_measure_another_projects_trunk(forge, clone, job, upload):
    clone(forge.own)
    job("schedule", repository="team/benchmarks", sha="f" * 40)
    assert upload()["branch"] == "main"


def test_a_local_clone_of_a_fork_is_trunk_only_where_it_agrees_with_upstream(forge, clone, upload):
    checkout = clone(forge.fork)
    checkout.git("remote", "add", "--fetch", "upstream", str(forge.own.folder))
    assert "give --branch" in upload()
    assert upload("--branch", "main")["branch"] == upload("--commit", forge.base)["branch"] == "main"


def test_a_local_main_that_follows_a_pull_request_is_not_trunk(forge, clone, upload):
    checkout = with_forks_main(forge, clone)
    assert upload()["branch"] == "main"  # As for any commit that has yet to be pushed.
    checkout.git("config", "branch.main.merge", "refs/pull/7/head")
    assert "give --branch" in upload()
