"""The action and the commands that it runs, as a CI job runs them, against a real service."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from paceline_worker.git import Repository
from tests.support.forges import operator
from tests.support.forges.github import REPOSITORY_ID, GitHub
from tests.support.forges.gitlab import GitLab
from tests.support.forges.standin import TOKEN, Fault
from tests.support.git import ScratchRepository
from tests.support.runs import pull_run, sha, sizes, trunk_run
from tests.support.service import Server

ROOT = Path(__file__).parents[3]
MERGE = sha("merge")
PATH = os.pathsep.join([f"{sys.prefix}/bin", f"{sys.prefix}/actionlint/bin", os.environ["PATH"]])


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    server = Server(f"sqlite:///{tmp_path_factory.mktemp('ci')}/paceline.db")
    server.env["PACELINE_PUBLIC_URL"] = server.url
    with server:
        yield server


@pytest.fixture
def project(service):
    project = service.project()
    project.upload(trunk_run(29, sizes(100)))
    return project


class Workflow:
    """GitHub Actions' side of a job with OIDC and no secrets."""

    def __init__(self, project, github, folder):
        self.project, self.github, self.folder = project, github, folder
        self.head = github.push(1)
        github.add_commit(MERGE, [sha(29), self.head])
        operator.connect(project.server.env["PACELINE_DB"], project.name, github, "--oidc", REPOSITORY_ID)

    def on_pull_request(self, size=200, **inputs):
        (self.folder / "my results.json").write_text(json.dumps({"results": sizes(size)}))
        pull = {"number": 1, "head": {"sha": self.head, "ref": "topic-1"}, "base": {"sha": sha(29), "ref": "main"}}
        inputs = {"INPUT_FILES": "my r*.json\n", "INPUT_TESTBED": "cpu"} | inputs
        return self.run("pull_request", "refs/pull/1/merge", {"pull_request": pull}, inputs)

    def on_workflow_run(self, saved):
        (folder := self.folder / "paceline-forwarded").mkdir(exist_ok=True)
        (folder / "saved.jsonl").write_text(saved)
        source = {"head_branch": "main", "head_repository": {"full_name": "stranger/fork"}, "pull_requests": []}
        event = {"workflow_run": {"event": "pull_request", "head_sha": self.head, **source}}
        return self.run("workflow_run", "refs/heads/main", event, {})

    def run(self, name, ref, event, inputs):
        self.github.claims = {"event_name": name, "ref": ref}
        (self.folder / "event.json").write_text(json.dumps(event))
        [step] = [step for step in yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"] if "run" in step]
        variables = dict.fromkeys(step["env"], "") | self.project.holding().env
        variables |= {
            "PATH": PATH,
            "INPUT_COMMENT": "true",
            "RUNNER_TEMP": self.folder,
            "GITHUB_ACTIONS": "true",
            "GITHUB_ACTION_PATH": ROOT,
            "GITHUB_API_URL": self.github.url,
            "GITHUB_REPOSITORY": self.github.repository,
            "GITHUB_TOKEN": TOKEN,
            "GITHUB_EVENT_NAME": name,
            "GITHUB_EVENT_PATH": self.folder / "event.json",
            "GITHUB_OUTPUT": self.folder / "output",
            "GITHUB_STEP_SUMMARY": self.folder / "summary",
            "GITHUB_REF": ref,
            "GITHUB_SHA": MERGE,
            "ACTIONS_ID_TOKEN_REQUEST_URL": f"{self.github.url}/_services/token/request?api-version=2",
            "ACTIONS_ID_TOKEN_REQUEST_TOKEN": "request-token",
        }
        environment = os.environ | variables | inputs
        return subprocess.run(
            ["bash", "-c", step["run"]], env=environment, cwd=self.folder, capture_output=True, text=True
        )


@pytest.fixture
def workflow(project, tmp_path):
    with GitHub("job") as github:
        yield Workflow(project, github, tmp_path)


def test_the_action_uploads_with_oidc_comments_and_gates(workflow):
    workflow.github.faults.append(Fault("POST .*comments", takes_effect=True))
    done = workflow.on_pull_request(INPUT_GATE="true")
    assert done.returncode == 1, done.stderr
    [body] = workflow.github.said()
    assert "1 new regression" in body
    assert (workflow.folder / "summary").read_text().strip() == body


def test_a_job_that_a_newer_push_overtook_leaves_the_comment_alone(workflow):
    workflow.github.push(1, push=1)
    done = workflow.on_pull_request()
    assert (done.returncode, workflow.github.comments) == (0, []), done.stderr
    assert "newest push" in done.stderr


def test_a_pattern_that_matches_nothing_fails_the_job(workflow):
    done = workflow.on_pull_request(INPUT_FILES="absent/*.json")
    assert (done.returncode, done.stdout) == (2, "::error::No file matches absent/*.json\n")


def test_a_forks_results_reach_its_own_pull_request_and_nothing_else(workflow, project):
    workflow.github.pulls[1] |= {"owner": "stranger", "branch": "main"}
    done = workflow.on_pull_request(UNTRUSTED="true", ACTIONS_ID_TOKEN_REQUEST_URL="")
    assert done.returncode == 0, done.stderr
    outputs = dict(line.split("=") for line in (workflow.folder / "output").read_text().splitlines())
    saved = Path(outputs["saved"]).read_text()

    for claim in (
        trunk_run(30, sizes(1)),
        pull_run(2, 29, sizes(1)),
        pull_run(1, 28, sizes(1), commit={"sha": sha(29)}),
    ):
        done = workflow.on_workflow_run(saved + json.dumps(claim))
        assert done.returncode == 2
        assert "saved.jsonl, line 2" in done.stderr
    assert len(project.get("/runs")["items"]) == 1

    done = workflow.on_workflow_run(saved)
    assert done.returncode == 0, done.stderr
    assert f"as of commit {workflow.head[:7]} with merge base {sha(29)[:7]}" in workflow.github.said()[0]
    assert project.get("/runs", pull=1)["items"][0]["branch"] == "stranger/fork:main"


def test_a_gitlab_job_posts_unless_the_service_does(project):
    with GitLab() as gitlab:
        job = {"GITLAB_CI": "true", "CI_API_V4_URL": f"{gitlab.url}/api/v4", "CI_PROJECT_ID": gitlab.repository}
        job |= {"CI_MERGE_REQUEST_IID": "1", "CI_COMMIT_SHA": gitlab.push(1)}
        project.upload(pull_run(1, 29, sizes(200)))

        def comment(**variables):
            environment = os.environ | project.env | job | variables
            command = [sys.executable, "-m", "paceline", "comment"]
            return subprocess.run(command, env=environment, capture_output=True, text=True)

        assert "set PACELINE_GITLAB_TOKEN" in comment().stderr
        assert gitlab.said() == []
        printed = comment(PACELINE_GITLAB_TOKEN=TOKEN).stdout
        assert gitlab.said() == [printed.strip()]
        operator.connect(project.server.env["PACELINE_DB"], project.name, gitlab)
        assert "posts this comment itself" in comment().stderr


def test_ghstacks_trailer_ties_a_commit_to_its_pull_request_with_no_forge(tmp_path):
    git = ScratchRepository.create(tmp_path)
    git.commit("Land a stack\n\nPull Request resolved: https://forge.test/a/b/pull/41\nApproved by: someone")
    assert Repository(tmp_path).commit("HEAD").pull == 41


def test_actionlint_accepts_the_examples_and_their_use_of_the_action(tmp_path):
    if not (actionlint := shutil.which("actionlint", path=PATH)):
        pytest.skip("actionlint is not installed")
    (tmp_path / ".git").mkdir()
    (workflows := tmp_path / ".github/workflows").mkdir(parents=True)
    shutil.copy(ROOT / "action.yml", tmp_path)
    for example in (ROOT / "examples/github").iterdir():
        (workflows / example.name).write_text(example.read_text().replace("your-org/paceline@main", "./"))
    # actionlint reads no action's steps, so they are checked as those of a workflow with the same inputs.
    action = yaml.safe_load((ROOT / "action.yml").read_text())
    trigger = {"workflow_call": {"inputs": {name: {"type": "string"} for name in action["inputs"]}}}
    job = {"runs-on": "ubuntu-latest", "steps": action["runs"]["steps"]}
    (workflows / "steps.yml").write_text(yaml.safe_dump({"on": trigger, "jobs": {"action": job}}))
    done = subprocess.run([actionlint], cwd=tmp_path, env=os.environ | {"PATH": PATH}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
