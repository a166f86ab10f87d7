"""A run says when CI knows that its pull request comes from a fork, so that workers wait for approval."""

import json

import pytest

from paceline.wire import Result, ResultFile
from paceline_worker.origin.describe import describe
from paceline_worker.service.options import UploadOptions

HEAD, BASE = "a" * 40, "b" * 40


def github(source):
    head, base = {"sha": HEAD, "ref": "topic", "repo": source and {"id": source}}, {"sha": BASE, "repo": {"id": 1}}
    return {"GITHUB_ACTIONS": "true"}, {"pull_request": {"number": 5, "head": head, "base": base}}


def forwarded(source):
    run = {"head_sha": HEAD, "head_branch": "topic", "head_repository": {"full_name": source}}
    return {"GITHUB_ACTIONS": "true", "GITHUB_REPOSITORY": "team/code"}, {"workflow_run": run}


def gitlab(source):
    request = {"IID": "5", "PROJECT_ID": "1", "SOURCE_PROJECT_ID": source}
    return {"GITLAB_CI": "true"} | {f"CI_MERGE_REQUEST_{name}": value for name, value in request.items()}, {}


@pytest.mark.parametrize(
    ("job", "from_fork"),
    [
        *((job, None) for job in (github(1), forwarded("team/code"), gitlab("1"))),
        *((job, True) for job in (github(2), github(None), forwarded("stranger/code"), gitlab("2"))),
    ],
)
def test_a_forks_run_is_marked(monkeypatch, tmp_path, job, from_fork):
    variables, event = job
    monkeypatch.chdir(tmp_path)
    (tmp_path / "event.json").write_text(json.dumps(event))
    for name, value in (variables | {"GITHUB_EVENT_PATH": "event.json", "CI_COMMIT_SHA": HEAD}).items():
        monkeypatch.setenv(name, value)
    file = ResultFile(results=[Result(name="add", samples=[1.0])])
    assert describe(file, UploadOptions(commit=HEAD, pull=5, base=BASE)).pull.from_fork is from_fork
