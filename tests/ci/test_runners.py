"""The shipped action and the examples, under act and gitlab-ci-local."""

import os
import subprocess
import sys

import pytest

from tests.promises.examples import EXAMPLES
from tests.support.act import Act, shipped_copy
from tests.support.ci import PYTEST_PROJECT, Hosted, invoke, library
from tests.support.forges.gitlab import GitLab
from tests.support.forges.standin import TOKEN, Fault
from tests.support.git import ScratchRepository
from tests.support.programs import PATH, program

PACKAGE = PYTEST_PROJECT | {
    "pyproject.toml": '[project]\nname = "lib"\nversion = "1"\n[tool.setuptools]\npy-modules = ["lib", "clock"]\n',
    "benchmarks/requirements.txt": "pytest",
    ".gitignore": "build\n*.egg-info\n__pycache__\n",
}


def test_the_workflow_that_init_writes_comments_on_a_slow_pull_request_and_fails_its_job(tmp_path, github):
    hosted = Hosted(tmp_path, github, PYTEST_PROJECT)
    invoke(hosted.origin.folder, "init")
    hosted.origin.git("add", ".")
    hosted.land()
    hosted.push(library(parse=3))
    done = Act(tmp_path).run(hosted.clone(hosted.merge), ".github/workflows/paceline.yml", hosted.variables())
    assert (done.returncode, "exit status 1" in done.stdout) == (1, True), done.stdout
    assert ("1 new regression" in hosted.comment, "test_parse" in hosted.comment) == (True, True)


@pytest.fixture
def own_python(tmp_path, monkeypatch):
    """The PATH of a job that has a Python of its own, and no Paceline."""
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "python"], check=True)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)
    others = [folder for folder in PATH.split(os.pathsep) if not os.path.exists(f"{folder}/paceline")]  # noqa: PTH110
    return os.pathsep.join([str(tmp_path / "python/bin"), *others])


@pytest.fixture
def package(tmp_path, github):
    return Hosted(tmp_path, github, PACKAGE)


@pytest.fixture
def example(tmp_path, project):
    """An example's file, with this service and a repository of this Paceline in the place of its own."""
    source = ScratchRepository.create(shipped_copy(tmp_path / "source"))
    source.git("add", ".")
    source.git("tag", "v0.2", source.commit("Release"))

    def adapted(name):
        text = (EXAMPLES / name).read_text().replace("https://paceline.example.org", project.server.url)
        text = text.replace(": web\n", f": {project.name}\n").replace(
            "https://github.com/your-org/paceline", source.folder.as_uri()
        )
        (path := tmp_path / name.replace("/", "-")).write_text(text)
        return path

    return adapted


def on_push(hosted):
    return hosted.variables("push", {"ref": "refs/heads/main"}, "refs/heads/main", hosted.base)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["github/with-service.yml", "github/uploading.yml", "gitea/benchmarks.yml"])
def test_with_a_service_trunk_is_stored_and_a_slow_pull_request_is_told(package, project, example, own_python, name):
    act, workflow = Act(package.folder, own_python), example(name)
    secret, token = f"--secret=PACELINE_TOKEN={project.token}", {"PACELINE_TOKEN": project.token}  # In the job's `env`.
    done = act.run(package.clone(package.base), workflow, on_push(package), secret, **token)
    assert done.returncode == 0, done.stdout
    [run] = project.get("/runs")["items"]
    assert (run["branch"], run["testbed"]["name"], run["suite"]) == ("main", "cpu", "benchmarks")
    package.push(library(parse=3))
    done = act.run(package.clone(package.merge), workflow, package.variables(), secret, **token)
    assert done.returncode == ("uploading" not in name), done.stdout  # That workflow does not gate.
    assert "1 new regression" in package.comment
    assert "Paceline dashboard" in package.comment
    assert "paceline" not in subprocess.check_output([package.folder / "python/bin/pip", "list"], text=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    "names", [("benchmarks", "forks"), ("with-service", "forks-with-service")], ids=lambda names: names[0]
)
def test_a_fork_fails_its_job_and_the_second_workflow_comments(package, project, example, own_python, names):
    act, (first, second) = Act(package.folder, own_python), (example(f"github/{name}.yml") for name in names)
    package.push(library(parse=3), owner="stranger")
    package.forge.faults.append(Fault("POST .*comments", 403))
    done = act.run(package.clone(package.merge), first, package.variables())
    assert (done.returncode, package.forge.comments) == (1, []), done.stdout
    job = package.variables("workflow_run", package.forward_event(), "refs/heads/main", package.base)
    is_served = "service" in names[0]
    done = act.run(package.clone(package.base), second, job, **{"PACELINE_TOKEN": project.token} if is_served else {})
    assert done.returncode == 0, done.stdout
    assert ("1 new regression" in package.comment, "dashboard" in package.comment) == (True, is_served)


@pytest.mark.slow
def test_four_shards_at_once_leave_one_comment(package, own_python):
    package.push(library(parse=3))
    subprocess.run(
        [package.folder / "python/bin/pip", "install", "--quiet", "pytest-benchmark", package.origin.folder], check=True
    )
    workflow = package.folder / "sharded.yml"  # These jobs share a Python, in which they cannot all install at once.
    workflow.write_text((EXAMPLES / "github/sharded.yml").read_text().replace("pip install .", "pip install"))
    done = Act(package.folder, own_python).run(package.clone(package.merge), workflow, package.variables())
    assert done.returncode == 1, done.stdout
    assert ("### ❌ 1 new regression\n" in package.comment, "waiting" in package.comment) == (True, False)


@pytest.mark.slow
def test_the_worker_example_takes_a_job(package, project, example):
    project.holding("admin").call("PATCH", "/settings", json={"workers": {"measure_trunk": True}})
    assert package.on_trunk("--testbed=other", **project.env).exit_code == 0
    flags = [f"--var={name}={project.env[name]}" for name in ("PACELINE_URL", "PACELINE_PROJECT")]
    flags.append(f"--secret=PACELINE_WORKER_TOKEN={project.token}")
    job = package.variables("workflow_dispatch", {}, "refs/heads/main", package.base)
    done = Act(package.folder).run(package.origin.folder, example("workers/github-actions.yml"), job, *flags)
    assert done.returncode == 0, done.stdout
    assert [run["testbed"]["name"] for run in project.get("/runs")["items"]] == ["cpu", "other"]


@pytest.mark.slow
def test_the_gitlab_example_keeps_a_projects_own_job_in_the_merge_requests_pipeline(
    tmp_path, project, example, own_python
):
    pipeline = example("gitlab/gitlab-ci.yml").read_text() + "\nunit:\n  script: echo own tests ran\n"
    with GitLab() as gitlab:
        hosted = Hosted(tmp_path, gitlab, PACKAGE | {".gitlab-ci.yml": pipeline})

        def run(sha, **variables):
            variables |= {
                "CI_API_V4_URL": f"{gitlab.url}/api/v4",
                "CI_PROJECT_ID": gitlab.repository,
                "GITLAB_CI": "true",
            }
            variables |= {"PACELINE_TOKEN": project.token, "PACELINE_GITLAB_TOKEN": TOKEN, "CI_DEFAULT_BRANCH": "main"}
            command = [program("gitlab-ci-local"), "--force-shell-executor", "--home", tmp_path]
            command += [f"--variable={name}={value}" for name, value in variables.items()]
            tools = os.path.dirname(command[0])  # noqa: PTH120  It needs its own Node.
            environment = os.environ | {"PATH": f"{tools}{os.pathsep}{own_python}"}
            return subprocess.run(command, cwd=hosted.clone(sha), env=environment, capture_output=True, text=True)

        done = run(hosted.base, CI_PIPELINE_SOURCE="push", CI_COMMIT_BRANCH="main")
        assert (done.returncode, len(project.get("/runs", branch="main")["items"])) == (0, 1), done.stdout + done.stderr
        hosted.push(library(parse=3))
        request = {"CI_MERGE_REQUEST_IID": "1", "CI_MERGE_REQUEST_DIFF_BASE_SHA": hosted.base}
        done = run(hosted.head, CI_PIPELINE_SOURCE="merge_request_event", **request)
        assert (done.returncode, "> own tests ran" in done.stdout) == (1, True), done.stdout + done.stderr
        assert "1 new regression" in hosted.comment
