"""The client, the spool and the gate when the service misbehaves."""

import os
import time
from pathlib import Path

import pytest

from paceline.comparison import Comparison
from paceline.errors import PacelineError
from paceline.wire import Run
from paceline_worker.service.client import Client, RefusedError, UnavailableError
from paceline_worker.service.deliver import deliver
from paceline_worker.service.gate import await_verdict
from paceline_worker.service.options import UploadOptions
from paceline_worker.service.spool import Spool
from paceline_worker.settings import Endpoint
from tests.support.faults import HANG_UP, STORED, Answer, refusing_address, scripted_server

TOKEN = "pl_secret"


def run_at(sha, **more):
    results = [{"name": "add", "samples": [1.0]}]
    return Run(commit={"sha": sha}, branch="main", testbed={"name": "cpu"}, results=results, **more)


def posted(server):
    return [request.body["commit"]["sha"] for request in server.requests]


@pytest.fixture
def server():
    with scripted_server() as server:
        yield server


@pytest.fixture
def service(server):
    return Endpoint(server.url, "demo", TOKEN)


@pytest.fixture
def client(service):
    with Client(service) as client:
        yield client


@pytest.fixture
def _no_backoff(monkeypatch):
    monkeypatch.setattr("paceline_worker.service.client.ATTEMPTS", 1)


def spooled(service, *shas):
    spool = Spool(service)
    for age, sha in enumerate(shas):
        os.utime(spool.add(run_at(sha)), (age, age))
    return spool


def test_passing_faults_are_retried_with_the_same_compressed_body(server, client, capfd):
    server.script = [HANG_UP, Answer(502, "<html>Bad gateway</html>"), STORED]
    assert client.post_run(run_at("a")).id == 1
    assert posted(server) == ["a"] * 3
    assert server.requests[-1].headers["Content-Encoding"] == "gzip"
    assert capfd.readouterr() == ("", "")


def test_retry_after_is_honoured(server, client):
    server.script = [Answer(429, headers={"Retry-After": "1"}), STORED]
    client.post_run(run_at("a"))
    first, second = server.requests
    assert second.time - first.time >= 1


@pytest.mark.parametrize("when", ["3600", "Fri, 01 Jan 2100 00:00:00 GMT"])
def test_a_distant_retry_after_ends_the_attempts(server, client, when):
    server.script = [Answer(503, headers={"Retry-After": when})]
    with pytest.raises(UnavailableError):
        client.post_run(run_at("a"))
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (Answer(422, {"errors": [{"field": "results[0].unit", "message": "is B"}]}), r"results\[0\]\.unit: is B"),
        (Answer(401, {"detail": f"Bearer {TOKEN}\x1b[2J is wrong"}), r"\[token\]\\x1b\[2J is wrong\n.*PACELINE_TOKEN"),
        (Answer(301, "", {"Location": "https://new.example/"}), "points to https://new.example/"),
        (Answer(200, "<html>Sign in</html>"), "did not answer as a Paceline service"),
    ],
)
def test_a_refusal_is_explained_and_not_retried(server, client, answer, message):
    server.script = [answer]
    with pytest.raises(RefusedError, match=message):
        client.post_run(run_at("a"))
    assert len(server.requests) == 1


def test_loopback_is_reached_whatever_the_proxy_variables_say(server, service, monkeypatch):
    with scripted_server() as proxy:
        for name in ("http_proxy", "HTTP_PROXY", "all_proxy"):
            monkeypatch.setenv(name, proxy.url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        with Client(service) as client:
            client.post_run(run_at("a"))
        with Client(Endpoint("http://paceline.invalid", "demo")) as client:
            client.post_run(run_at("b"))
    assert (posted(server), posted(proxy)) == (["a"], ["b"])


@pytest.mark.usefixtures("_no_backoff")
def test_runs_for_an_unreachable_service_wait_once_and_without_the_token(capsys):
    with refusing_address() as url:
        upload = UploadOptions(Endpoint(url, "demo", TOKEN))
        assert [deliver([run_at("a"), run_at("b")], upload) for _ in range(2)] == [2, 2]
    waiting = Spool(upload.service).waiting()
    assert {Run.model_validate_json(path.read_text()).commit.sha for path in waiting} == {"a", "b"}
    assert not any(TOKEN in path.read_text() for path in waiting)
    assert "2 runs waiting in the spool" in capsys.readouterr().err


@pytest.mark.usefixtures("_no_backoff")
def test_only_the_unsent_runs_wait_and_they_go_first_next_time(server, service):
    server.script = [STORED, Answer(503), STORED]
    assert deliver([run_at("a"), run_at("b")], UploadOptions(service)) == 2
    assert deliver([run_at("c")], UploadOptions(service)) == 0
    assert deliver([], UploadOptions(service)) == 0
    assert posted(server) == ["a", "b", "b", "c"]


def test_a_spool_is_bound_to_its_service_and_project(server, service):
    others = [spooled(Endpoint(server.url, "other"), "a"), spooled(Endpoint("http://other.invalid", "demo"), "b")]
    assert deliver([], UploadOptions(service)) == 0
    assert server.requests == []
    assert all(spool.waiting() for spool in others)


@pytest.mark.usefixtures("_no_backoff")
def test_no_spooled_run_blocks_the_rest(server, service, capsys):
    spool = spooled(service, "damaged", "invalid", "forbidden", "crashing", "good")
    spool.waiting()[0].write_text('{"results": [')
    server.script = [Answer(422), Answer(403), Answer(500), STORED]
    assert deliver([run_at("new")], UploadOptions(service)) == 0
    assert posted(server) == ["invalid", "forbidden", "crashing", "good", "new"]
    assert len(spool.waiting()) == len(list(spool.folder.glob("refused/*.json"))) == 2
    assert capsys.readouterr().err.count("set aside as") == 2


def test_refused_measurements_are_saved_but_not_sent_again(server, service, capsys):
    server.script = [Answer(401), STORED]
    assert deliver([run_at("a")], UploadOptions(service)) == 2
    saved = Path(capsys.readouterr().err.split("paceline upload ")[-1].strip())
    assert Run.model_validate_json(saved.read_text()) == run_at("a")
    assert Spool(service).waiting() == []


@pytest.mark.usefixtures("_no_backoff")
def test_an_unusable_spool_matters_only_when_it_is_needed(server, service, tmp_path):
    (tmp_path / "spool").write_text("not a folder")
    server.script = [STORED, Answer(503)]
    assert deliver([run_at("a")], UploadOptions(service)) == 0
    with pytest.raises(PacelineError, match="neither uploaded nor spooled"):
        deliver([run_at("b")], UploadOptions(service))


def test_the_gate_outlasts_a_restart_and_waits_for_the_first_run(server, service, monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    pending, settled = (Comparison.of("a", "b", [], awaiting=awaiting).model_dump() for awaiting in (["shard 1"], []))
    no_runs = Answer(404, {"type": "urn:paceline:no-runs"})
    server.script = [no_runs, HANG_UP, Answer(503), Answer(200, pending), Answer(200, settled)]
    assert await_verdict(service, 7, "b", timeout=60).status == "inconclusive"
    assert [request.path for request in server.requests] == ["/api/v1/projects/demo/pulls/7?head=b"] * 5


def test_the_gate_gives_the_cause_when_the_service_stays_away():
    with refusing_address() as url, pytest.raises(PacelineError, match=r"no verdict within 0\.1 s.*cannot reach"):
        await_verdict(Endpoint(url, "demo"), 7, None, timeout=0.1)


def test_runs_that_the_first_release_spooled_in_another_folder_are_sent(server, service, monkeypatch, tmp_path):
    monkeypatch.setenv("PACELINE_SPOOL", str(tmp_path / "local/paceline/spool"))
    spooled(service, "old")
    monkeypatch.delenv("PACELINE_SPOOL")
    monkeypatch.delenv("XDG_STATE_HOME", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("LOCALAPPDATA", str(tmp_path / "local"))
    assert Spool(service).add(run_at("new")).is_relative_to(tmp_path / "home")
    assert deliver([], UploadOptions(service)) == 0
    assert (posted(server), Spool(service).waiting()) == (["old", "new"], [])
