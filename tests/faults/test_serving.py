import json
import logging
import re
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from paceline_app.settings import Settings
from paceline_app.store import tasks
from paceline_app.telemetry import logs
from tests.support.runs import trunk_run
from tests.support.service import Server
from tests.support.waiting import eventually


def lines_of(server, request_id):
    eventually(lambda: request_id in server.log)
    return [json.loads(line) for line in server.log.splitlines() if request_id in line]


def test_a_request_id_is_kept_or_made_and_is_in_the_log_without_the_token_or_the_query(sqlite_server):
    project = sqlite_server.project()
    kept = project.request("GET", "/runs", params={"branch": "a-code"}, headers={"X-Request-ID": "from-proxy"})
    assert kept.headers["X-Request-ID"] == "from-proxy"
    [line] = lines_of(sqlite_server, "from-proxy")
    assert (line["status"], line["route"]) == (200, "/api/v1/projects/{project}/runs")
    assert " ".join(line) == "time level logger message request_id method path route status seconds client"
    assert "a-code" not in str(line)

    made = project.request("GET", f"/{project.token}", headers={"X-Request-ID": 'not "usable"'}).headers["X-Request-ID"]
    assert re.fullmatch("[0-9a-f]{16}", made)
    assert lines_of(sqlite_server, made)[0]["path"].endswith("/[secret]")
    assert project.token not in sqlite_server.log


@pytest.mark.parametrize("style", ["json", "text"])
def test_secrets_are_hidden_even_in_a_traceback(style):
    settings = Settings(github_oauth_client_id="id", github_oauth_client_secret="own-secret", log_format=style)
    try:
        raise ValueError("own" + "-secret, postgresql://me:hunter" + "2@db, Bearer " + "x" * 20)
    except ValueError:
        record = logging.makeLogRecord({"msg": "a\nb", "levelname": "ERROR", "exc_info": sys.exc_info()})
    text = logs.formatter(settings).format(record)
    assert "ValueError: [secret], postgresql://[secret]@db, Bearer [secret]" in text
    assert "a\nb" not in text


def test_every_kind_of_token_and_the_forges_secrets_are_hidden(sqlite_server, monkeypatch):
    project = sqlite_server.project()
    of_pull = project.call("POST", "/pulls/1/token", json={"head": "a" * 40})["secret"]
    variables = {"PACELINE_WEBHOOK_SECRET": "shapeless", "PACELINE_SLACK_WEBHOOK": "https://chat.example/T1/B2"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    record = logging.makeLogRecord(
        {"msg": " ".join([project.token, of_pull, *variables.values()]), "levelname": "INFO"}
    )
    line = json.loads(logs.formatter(Settings(log_format="json")).format(record))
    assert line["message"].split() == ["[secret]"] * 4


def test_metrics_show_routes_and_the_queue_and_name_no_project(server):
    project = server.project()
    project.upload(trunk_run(0, {"private-benchmark": 1.0}))
    server.http.get(f"/p/{project.name}")
    server.http.get(f"/nowhere/{project.name}")
    with server.database.write() as connection:
        tasks.enqueue(connection, project.id, "prune", delay=3600)
    text = server.http.get("/metrics").text
    assert 'paceline_requests_total{method="POST",route="/api/v1/projects/{project}/runs",status="201"}' in text
    assert 'paceline_queue_depth{kind="prune"} 1.0' in text
    assert 'paceline_queue_age_seconds{kind="prune"} 0.0' in text
    assert project.name not in text
    assert "private-benchmark" not in text


@pytest.fixture(scope="module")
def proxied(tmp_path_factory):
    env = {"PACELINE_ROOT_PATH": "/tools/paceline/", "PACELINE_DRAIN_SECONDS": "1"}
    with Server(f"sqlite:///{tmp_path_factory.mktemp('proxied')}/paceline.db", env) as server:
        yield server


def test_the_prefix_defaults_to_that_of_the_public_address():
    assert Settings(public_url="https://example.org/tools/paceline/").path_prefix == "/tools/paceline"


@pytest.mark.parametrize("passed_on", ["", "/tools/paceline"])
def test_under_a_prefix_every_address_has_it_whether_or_not_the_proxy_strips_it(proxied, passed_on):
    project = proxied.project(public=True)
    forwarded = {"Host": "example.org", "X-Forwarded-Proto": "https", "Authorization": f"Bearer {project.token}"}
    runs = f"{passed_on}/api/v1/projects/{project.name}/runs"
    receipt = proxied.http.post(runs, json=trunk_run(0, {"add": 1.0}), headers=forwarded).json()
    assert receipt["url"].startswith(f"https://example.org/tools/paceline/p/{project.name}/")
    for page in ("/docs", f"/p/{project.name}"):
        text = proxied.http.get(passed_on + page).text
        addresses = re.findall(r'<(?:script|link)[^>]*(?:src|href)="(/[^"]*)"', text)
        assert addresses
        for address in addresses:
            assert address.startswith("/tools/paceline/")
            assert proxied.http.head(passed_on + address.removeprefix("/tools/paceline")).status_code in (200, 405)
    assert proxied.http.get(f"{passed_on}/openapi.json").json()["servers"] == [{"url": "/tools/paceline"}]


def test_told_to_stop_it_turns_unready_and_finishes_what_it_has_begun(proxied):
    project = proxied.project()
    with ThreadPoolExecutor(1) as pool:
        with proxied.database.write():
            upload = pool.submit(project.upload, trunk_run(0, {"add": 1.0}))
            eventually(lambda: "paceline_requests_open 2.0" in proxied.http.get("/metrics").text)
            assert proxied.http.get("/readyz").is_success
            proxied.process.terminate()
            eventually(lambda: proxied.http.get("/readyz").status_code == 503)
            eventually(lambda: not is_listening(proxied))
        assert upload.result()
    assert proxied.process.wait(30) == 0


def is_listening(server):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", server.port)) == 0
