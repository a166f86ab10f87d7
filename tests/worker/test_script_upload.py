"""`paceline.upload`, with torch's own objects and a real service."""

import pickle
import subprocess
import sys

import pytest

import paceline
from paceline.errors import PacelineError
from tests.support.faults import STORED, Answer, scripted_server

PLACE = {"commit": "a" * 40, "branch": "main"}


@pytest.fixture
def remote(sqlite_server, monkeypatch, tmp_path):
    project = sqlite_server.project()
    monkeypatch.chdir(tmp_path)
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    return project


@pytest.fixture(scope="module")
def torchs():
    return pytest.importorskip("torch.utils.benchmark")


def test_measurements_and_callgrind_stats_become_one_run(remote, torchs, monkeypatch):
    def counts(*pairs):
        return torchs.FunctionCounts(pairs, inclusive=False)

    measurement = torchs.Timer("1 + 1", label="add", description="small").timeit(100)
    loop = (50, "/build/Python/ceval.c:loop [/bin/python]")
    repeats = tuple(
        torchs.CallgrindStats(
            measurement.task_spec, 10, False, counts(), counts(loop), counts(), counts((n, "???:at::add"), loop), None
        )
        for n in (1000, 1020, 1010)
    )
    monkeypatch.setenv("PACELINE_TESTBED", "laptop")
    paceline.upload([measurement, repeats], suite="script", facts={"blas": "mkl"}, **PLACE)

    [listed] = remote.get("/runs")["items"]
    run = remote.get(f"/runs/{listed['id']}")
    by_metric = {result["metric"]: result for result in run["results"]}
    assert (run["suite"], run["testbed"]["name"], "torch" in run["testbed"]["facts"]) == ("script", "laptop", True)
    assert (run["testbed"]["facts"]["blas"], "torch" in run["testbed"]["facts"]["packages"]) == ("mkl", True)
    assert by_metric["time"]["samples"] == pytest.approx(measurement.times)
    assert by_metric["instructions"]["samples"] == [100, 102, 101]
    assert by_metric["instructions"]["params"] == by_metric["time"]["params"]
    assert by_metric["instructions"]["attachments"] == {"functions": {"at::add": 101}}


def test_a_compare_and_pickled_measurements_are_taken_as_pytorchs_example_has_them(remote, torchs):
    spec = torchs.TaskSpec("x + y", "", label="add", sub_label="plain", description="size: 1", env="master")
    repeats = [torchs.Measurement(10, [seconds] * 3, spec) for seconds in (1.0, 2.0)]
    paceline.upload(torchs.Compare(repeats), **PLACE)
    paceline.upload([pickle.dumps(one) for one in repeats], suite="pickles", **PLACE)
    stored = [remote.get(f"/runs/{run['id']}")["results"] for run in remote.get("/runs")["items"]]
    assert [result["samples"] for [result] in stored] == [[0.1] * 3 + [0.2] * 3] * 2


@pytest.mark.parametrize(
    ("results", "message"),
    [([], "list is empty"), ([1.5], "not float"), ("a.json", "not str"), ([b"text"], "pickled Measurements")],
)
def test_what_is_no_measurement_is_refused(remote, results, message):
    with pytest.raises(PacelineError, match=message):
        paceline.upload(results, **PLACE)


def test_a_run_that_is_not_stored_raises(remote, torchs):
    with pytest.raises(PacelineError, match="not stored"):
        paceline.upload([torchs.Timer().timeit(1)], token="wrong", **PLACE)


def test_a_ci_job_needs_no_token(torchs, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    measured = [torchs.Timer().timeit(1)]
    with scripted_server() as service, scripted_server() as issuer:
        with pytest.raises(PacelineError, match="needs a token"):
            paceline.upload(measured, url=service.url, project="demo", **PLACE)
        issuer.script = [Answer(200, {"value": "the-jobs-identity"})]
        monkeypatch.setenv("ACTIONS_ID_TOKEN_REQUEST_URL", issuer.url)
        monkeypatch.setenv("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "request-token")
        paceline.upload(measured, url=service.url, project="demo", **PLACE)
    assert [request.headers["Authorization"] for request in service.requests] == ["Bearer the-jobs-identity"]


SCRIPT = """
import logging, os, signal, sys
import paceline
from torch.utils.benchmark import Timer

def state():
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGPIPE)]
    root = logging.getLogger()
    return handlers, list(root.handlers), root.level, dict(os.environ), os.getcwd(), sys.excepthook

measured = Timer().timeit(1)
before = state()
paceline.upload([measured], url=sys.argv[1], project="demo", token="a-token", commit="abc", branch="main")
assert state() == before
assert "stamina" not in sys.modules, "its hooks and its switches belong to the whole process"
"""


def test_a_retried_upload_is_quiet_and_leaves_the_scripts_process_as_it_was(torchs, tmp_path):
    with scripted_server() as service:
        service.script = [Answer(503), STORED]
        done = subprocess.run([sys.executable, "-c", SCRIPT, service.url], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert (len(service.requests), done.stdout) == (2, f"{service.url}/p/demo/runs/1\n")
