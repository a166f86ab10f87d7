"""However a suite's results reach the service, they meet in the same series: for every harness."""

import subprocess
import tomllib

import pytest

from paceline.wire import ResultFile
from tests.support.declared import NEEDS_CRITERION, NEEDS_GO, NEEDS_GOOGLE_BENCHMARK
from tests.support.git import ScratchRepository
from tests.support.measuring import QUICK, paceline, results_in
from tests.support.projects import python, tools
from tests.support.ray_cluster import SETTINGS, RayCluster
from tests.support.scripted_worker import ScriptedWorker

PROJECTS = [
    pytest.param(python.TIMER, id="timer"),
    pytest.param(python.PYTEST, id="pytest"),
    pytest.param(python.ASV, id="asv", marks=pytest.mark.slow),
    pytest.param(tools.GO, id="go", marks=NEEDS_GO),
    pytest.param(tools.GOOGLE_BENCHMARK, id="google-benchmark", marks=[pytest.mark.slow, NEEDS_GOOGLE_BENCHMARK]),
    pytest.param(tools.CRITERION, id="criterion", marks=[pytest.mark.slow, NEEDS_CRITERION]),
    pytest.param(tools.COMMAND, id="command"),
    pytest.param(tools.PROCESS, id="process", marks=pytest.mark.slow),
]
PLACE = ["--testbed=cpu", "--suite=speed"]


def succeeds(folder, *arguments, **variables):
    done = paceline(folder, *arguments, PACELINE_CACHE=str(folder.parent / "cache"), **variables)
    assert done.returncode == 0, done.stderr
    return done


def upload_plainly(repository, example, project, *flags):
    """Run the tool as the project's CI would, and upload its output."""
    subprocess.run(example.plain, shell=True, cwd=repository.folder, check=True)
    [output] = repository.folder.glob(example.output)
    succeeds(repository.folder, "upload", str(output), *flags, **project.env)


def work(repository, project, suite):
    flags = ["--testbed=cpu", "--repo=.", "--until-idle", f"--lock-dir={repository.folder.parent}"]
    return succeeds(repository.folder, "worker", suite, *flags, **project.holding("worker").env)


def newest_results(project):
    stored = project.get(f"/runs/{project.get('/runs')['items'][0]['id']}")["results"]
    return ResultFile(results=[{key: one.get(key) for key in _STORED} for one in stored]).results


_STORED = ("name", "params", "metric", "unit", "samples", "error", "definition")


@pytest.mark.parametrize("example", PROJECTS)
def test_upload_run_ab_and_a_job_agree_on_series_failures_and_values(example, tmp_path, sqlite_server):
    project, repository = sqlite_server.project(), ScratchRepository.create(tmp_path / "project")
    repository.commit("Start", example.files)
    upload_plainly(repository, example, project, *PLACE)
    ways = {"upload": newest_results(project)}
    repository.commit("Go on")
    succeeds(repository.folder, "run", example.suite, *QUICK, *PLACE, **project.env)
    ways["run"] = newest_results(project)
    succeeds(
        repository.folder, "ab", "--no-explain", "HEAD~", "HEAD", example.suite, "--budget=0", *PLACE, **project.env
    )
    ways["ab"] = newest_results(project)
    ScriptedWorker(project, suite="speed").lease()
    project.holding("admin").call("POST", "/jobs", json={"commit": repository.git("rev-parse", "HEAD~")})
    work(repository, project, f"speed={example.suite}")
    ways["job"] = newest_results(project)

    assert len(project.get("/runs")["items"]) == len(ways)
    uploaded = {result.identity: result for result in ways["upload"] if result.samples}
    assert example.steady <= set(map(str, uploaded))
    assert {str(result.identity) for result in ways["upload"] if result.error} <= example.failed
    for way in ("run", "ab", "job"):
        measured = {result.identity: result for result in ways[way] if result.samples}
        assert {one: result.unit for one, result in measured.items()} == {k: v.unit for k, v in uploaded.items()}, way
        assert {str(result.identity) for result in ways[way] if result.error} == example.failed, way
        for identity, result in uploaded.items():
            assert result.definition in (None, measured[identity].definition), way
            if str(identity) in example.steady:
                assert measured[identity].value == pytest.approx(result.value), way


@pytest.fixture(scope="module")
def cluster():
    with RayCluster() as running:
        running.add("head")
        running.add("second")
        yield running


@pytest.mark.slow
@pytest.mark.parametrize("example", PROJECTS)
def test_a_cluster_gives_the_series_and_failures_that_one_host_does(example, tmp_path, cluster):
    repository = ScratchRepository.create(tmp_path / "project")
    repository.commit("Start", example.files)
    found = []
    for flags in ([], [f"--ray={cluster.address}"]):
        arguments = ["HEAD", "HEAD", example.suite, "--budget=0", f"--out={tmp_path}/out.json", *flags]
        succeeds(repository.folder, "ab", *arguments, **SETTINGS)
        found.append({label: bool(one.error) for label, one in results_in(tmp_path / "out.json").items()})
    assert found[0] == found[1]


@pytest.fixture
def uploaded_from_inside(tmp_path, sqlite_server):
    """A history in the suite `default`, from a CI job that runs pytest inside the benchmarks' folder."""
    project, repository = sqlite_server.project(), ScratchRepository.create(tmp_path / "project")
    commit = {"sha": repository.commit("Start", {"benchmarks/test_a.py": "def test_a(benchmark):\n    benchmark(int)"})}
    results = [{"name": "test_a.py::test_a", "samples": [1e-7]}]
    project.upload({"commit": commit, "branch": "main", "testbed": {"name": "cpu"}, "results": results})
    repository.commit("Go on")
    return project, repository


def test_run_gives_the_declaration_that_continues_a_history(uploaded_from_inside):
    project, repository = uploaded_from_inside
    notes = succeeds(repository.folder, "run", "benchmarks", *QUICK, "--testbed=cpu", **project.env).stderr
    declaration = "\n".join(line for line in notes.splitlines() if line.startswith("  "))
    assert list(tomllib.loads(declaration)["suites"]) == ["default"]
    (repository.folder / "paceline.toml").write_text(declaration)
    notes = succeeds(repository.folder, "run", "default", *QUICK, "--testbed=cpu", **project.env).stderr
    assert "does not continue" not in notes
    [series] = project.get("/history", name="test_a.py::test_a")["series"]
    assert len(series["points"]) == 2


def test_a_worker_says_when_its_suites_or_benchmarks_are_not_the_ones_that_ci_uploads(uploaded_from_inside):
    project, repository = uploaded_from_inside
    assert "No run has been uploaded for benchmarks on cpu" in work(repository, project, "benchmarks").stderr
    assert "No run has been" not in work(repository, project, "default=benchmarks").stderr
    pull = {"number": 1, "base": repository.git("rev-parse", "HEAD~")}
    commit, results = {"sha": repository.git("rev-parse", "HEAD")}, [{"name": "test_a.py::test_a", "samples": [1e-5]}]
    project.upload({"commit": commit, "branch": "topic", "pull": pull, "testbed": {"name": "cpu"}, "results": results})
    project.holding("admin").call("POST", "/jobs", json={"pull": 1, "pattern": "test_a*"})
    notes = work(repository, project, "default=benchmarks").stderr
    assert "CI uploads test_a.py::test_a, and the nearest name here is benchmarks/test_a.py::test_a" in notes


def test_a_worker_refuses_a_suite_whose_tool_it_lacks(uploaded_from_inside, tmp_path):
    project, repository = uploaded_from_inside
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['pytest'] = None")
    flags = ["benchmarks", "--testbed=cpu", f"--repo={repository.folder.as_uri()}", "--until-idle"]
    variables = {"PYTHONPATH": str(tmp_path), "PACELINE_CACHE": str(tmp_path / "cache"), **project.env}
    done = paceline(tmp_path, "worker", *flags, **variables)
    assert (done.returncode, "cannot measure benchmarks: measuring pytest suites needs" in done.stderr) == (2, True)
