"""The action's script and the commands that it runs, given the variables that a runner would give it."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from paceline_worker.git import Repository
from tests.support.ci import costs
from tests.support.forges import operator
from tests.support.forges.github import REPOSITORY_ID, GitHub
from tests.support.forges.gitlab import GitLab
from tests.support.forges.standin import TOKEN, Fault
from tests.support.git import ScratchRepository
from tests.support.measuring import write_files
from tests.support.programs import PATH
from tests.support.runs import pull_run, sha, sizes, trunk_run
from tests.support.service import Server

ROOT = Path(__file__).parents[2]
MERGE = sha("merge")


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


def run_step(folder, temporary, variables):
    [step] = [step for step in yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"] if "run" in step]
    own = {"PATH": PATH, "INPUT_COMMENT": "true", "GITHUB_ACTION_PATH": ROOT, "GITHUB_WORKSPACE": folder}
    own |= {"RUNNER_TEMP": temporary, "GITHUB_OUTPUT": temporary / "output"}
    environment = os.environ | dict.fromkeys(step["env"], "") | own | variables
    return subprocess.run(["bash", "-c", step["run"]], env=environment, cwd=folder, capture_output=True, text=True)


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
        variables = self.project.holding().env
        variables |= {
            "GITHUB_ACTIONS": "true",
            "GITHUB_API_URL": self.github.url,
            "GITHUB_REPOSITORY": self.github.repository,
            "GITHUB_TOKEN": TOKEN,
            "GITHUB_EVENT_NAME": name,
            "GITHUB_EVENT_PATH": self.folder / "event.json",
            "GITHUB_STEP_SUMMARY": self.folder / "summary",
            "GITHUB_REF": ref,
            "GITHUB_SHA": MERGE,
            "ACTIONS_ID_TOKEN_REQUEST_URL": f"{self.github.url}/_services/token/request?api-version=2",
            "ACTIONS_ID_TOKEN_REQUEST_TOKEN": "request-token",
        }
        return run_step(self.folder, self.folder, variables | inputs)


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


def test_files_do_not_gate_unasked_and_an_apps_token_finds_its_own_comment_again(workflow):
    workflow.github.login = "release-app[bot]"
    assert [workflow.on_pull_request().returncode for _ in range(2)] == [0, 0]
    assert (len(workflow.github.said()), [call.method for call in workflow.github.writes()]) == (1, ["POST"])


def test_files_take_any_flag_of_upload_as_text_and_a_glob_reaches_every_depth(workflow, project):
    write_files(
        workflow.folder,
        {
            f"out/{path}.json": json.dumps({"results": sizes(size)})
            for size, path in enumerate(["a", "b/c", "b/d/e"], 1)
        },
    )
    args = "--fact 'note=$(touch ran) *'\n--rename '^(a)$' 'my \\1' --strict --timeout 0"
    done = workflow.on_pull_request(INPUT_FILES="out/**/*.json", INPUT_ARGS=args, INPUT_GATE="true")
    assert done.returncode == 1, done.stderr  # Nothing has a baseline under its new name.
    assert [run["testbed"]["facts"] for run in project.get("/runs", pull=1)["items"]] == [
        {"note": "$(touch ran) *"}
    ] * 3
    assert "my a" in {row["name"] for row in project.get("/pulls/1")["rows"]}


def test_the_service_and_the_gate_may_be_named_among_the_flags_too(workflow, project):
    args = f"--url {project.server.url} --project={project.name} --gate"
    done = workflow.on_pull_request(INPUT_ARGS=args, PACELINE_URL="", PACELINE_PROJECT="")
    assert (done.returncode, len(workflow.github.said())) == (1, 1), done.stderr


@pytest.mark.parametrize("has_credential", [True, False])
def test_dependabot_is_a_fork_only_without_a_credential(workflow, has_credential):
    done = workflow.on_pull_request(
        FROM_DEPENDABOT="true", **{} if has_credential else {"ACTIONS_ID_TOKEN_REQUEST_URL": ""}
    )
    assert (bool(workflow.github.said()), "::notice::" in done.stdout) == (has_credential, not has_credential)


def test_files_are_uploaded_after_another_workflow_too(hosted, project):
    (clone := hosted.clone(hosted.base)).joinpath("r.json").write_text(json.dumps({"results": sizes(1)}))
    source = {"head_sha": hosted.base, "head_branch": "main", "head_repository": {"full_name": hosted.forge.repository}}
    job = hosted.variables(
        "workflow_run", {"workflow_run": {"event": "push", **source}}, "refs/heads/main", hosted.base
    )
    done = run_step(clone, hosted.folder, job | project.env | {"INPUT_FILES": "r.json"})
    assert [run["branch"] for run in project.get("/runs", commit=hosted.base)["items"]] == ["main"], done.stderr


def test_a_shallow_checkout_of_another_owner_finds_the_baseline_behind_an_unmeasured_tip(hosted, sqlite_server):
    project = sqlite_server.project()
    project.upload(trunk_run(0, sizes(100), commit={"sha": hosted.base, "parents": []}))
    hosted.land()
    hosted.push({"r.json": json.dumps({"results": sizes(200)})})
    # Git then distrusts the stand-in's own repository too.
    (hosted.folder / "config").write_text(f"[safe]\ndirectory = {hosted.origin.folder}/.git")
    foreign = {"GIT_TEST_ASSUME_DIFFERENT_OWNER": "1", "GIT_CONFIG_GLOBAL": hosted.folder / "config"}
    inputs = {"INPUT_FILES": "r.json", "INPUT_TESTBED": "cpu"}
    done = run_step(hosted.clone(hosted.merge), hosted.folder, hosted.variables() | project.env | foreign | inputs)
    assert [row["change"] for row in project.get("/pulls/1")["rows"]] == [1], done.stderr


@pytest.mark.parametrize(("gate", "code"), [("", 1), ("false", 0)])
def test_suites_gate_unless_told_not_to_and_a_forks_runs_are_saved_either_way(hosted, gate, code):
    hosted.push(costs(a=200, b=100), owner="stranger")
    inputs = {
        "INPUT_SUITES": "sizes\n",
        "INPUT_ARGS": "--build ''",
        "INPUT_GATE": gate,
        "INPUT_COMMENT": "false",
        "UNTRUSTED": "true",
    }
    done = run_step(hosted.clone(hosted.merge), hosted.folder, hosted.variables() | inputs)
    assert (done.returncode, hosted.forge.comments) == (code, []), done.stderr
    assert json.loads(Path((hosted.folder / "output").read_text().split("saved=")[1].strip()).read_text())["pull"][
        "from_fork"
    ]


@pytest.mark.parametrize(
    ("inputs", "complaint"),
    [
        ({}, "Name the benchmarks"),
        ({"INPUT_SUITES": "a", "INPUT_FILES": "b"}, "not both"),
        ({"INPUT_SUITES": "a", "INPUT_GATE": "yes"}, "true or false"),
        ({"INPUT_SUITES": "a", "INPUT_ARGS": "-k 'b"}, "quote that is not closed"),
    ],
)
def test_a_slip_in_the_inputs_is_named(tmp_path, inputs, complaint):
    done = run_step(tmp_path, tmp_path, inputs)
    assert (done.returncode, complaint in done.stdout) == (2, True)


@pytest.mark.parametrize("programs", ["bin", "Scripts"])
def test_the_install_passes_over_an_old_python_and_the_job_is_measured_in_it(tmp_path, programs):
    """Each script stands for a program, in the layout of Linux or of Windows."""
    cached = f"""#!/bin/sh
        [ "$1" = -c ] && exit
        mkdir -p "$3/{programs}" && cd "$3/{programs}"
        printf '#!/bin/sh\\necho "$@"' | tee python > paceline && chmod +x python paceline"""
    scripts = {"old/python": "#!/bin/sh\nexit 1", "cache/Python/3.12.1/x64/bin/python3": cached}
    write_files(tmp_path, scripts)
    for name in scripts:
        (tmp_path / name).chmod(0o755)
    for name in ("bash", "mkdir", "tee", "chmod"):
        (tmp_path / "old" / name).symlink_to(shutil.which(name))
    done = run_step(
        tmp_path, tmp_path, {"PATH": f"{tmp_path}/old", "RUNNER_TOOL_CACHE": tmp_path / "cache", "INPUT_SUITES": "a"}
    )
    assert done.stdout.splitlines()[-1] == f"ci --python {tmp_path}/old/python -- a", done.stderr


def test_a_forks_results_reach_its_own_pull_request_and_nothing_else(workflow, project):
    workflow.github.pulls[1] |= {"owner": "stranger", "branch": "main"}
    done = workflow.on_pull_request(UNTRUSTED="true", ACTIONS_ID_TOKEN_REQUEST_URL="")
    assert (done.returncode, "::notice::" in done.stdout) == (0, True), done.stderr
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
