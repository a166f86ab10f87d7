import gzip
import io
import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from paceline.wire import Run
from paceline_app.api.parsing import parse_json, parse_run
from paceline_app.errors import RequestError
from tests.support.forked import ForkedServer
from tests.support.load import sizes
from tests.support.runs import trunk_run
from tests.support.waiting import eventually
from tests.support.wound import WoundServer

HEAD = b'{"commit": {"sha": "a"}, "branch": "main", "testbed": {"name": "cpu"}, "results": '
JSON = {"Content-Type": "application/json"}


def many(item, count):
    return b"[" + (item + b",") * (count - 1) + item + b"]"


def attached(document):
    return HEAD + b'[{"name": "a", "samples": [1], "attachments": {"a": %b}}]}' % document


@pytest.mark.parametrize(
    ("body", "status", "named"),
    [
        (lambda: attached(b"[" * 120 + b"]" * 120), 422, "100 levels"),
        (lambda: b"[" * 10**6, 422, "100 levels"),
        (lambda: HEAD + many(b"{}", 10**6) + b"}", 413, "80,000 results"),
        (lambda: HEAD + many(b"{}", 70_000) + b"}", 422, "results[0].name"),
        (lambda: HEAD + many(b"1", 10**5) + b"}", 413, "80,000 results"),
        (lambda: HEAD + many(b"[]", 2 * 10**6) + b"}", 413, "1,500,000 objects"),
        (lambda: many(b"[]", 10**5), 413, "50,000 objects"),
        (lambda: attached(many(b"[]", 10**5)), 413, "50,000 objects"),
        (lambda: attached(many(b"1", 5 * 10**6)), 413, "4,000,000 samples"),
        (lambda: HEAD + b'[{"name": "a", "samples": %b}]}' % many(b"1", 10**6 + 1), 422, "1000000 items"),
        (lambda: HEAD + b'[{"name": "%b", "samples": [1]}]}' % (b"n" * 1025), 422, "1024 characters"),
    ],
)
def test_a_run_past_a_limit_is_refused_by_the_limits_name(sqlite_server, body, status, named):
    project = sqlite_server.project()
    response = project.request("POST", "/runs", content=body())
    assert (response.status_code, named in response.json()["detail"]) == (status, True), response.text
    assert project.get("/runs")["items"] == []


def test_a_million_wrong_samples_are_one_error(sqlite_server):
    body = HEAD + b'[{"name": "a", "samples": %b}]}' % many(b'""', 10**6)
    assert len(sqlite_server.project().request("POST", "/runs", content=body).json()["errors"]) == 1


def test_a_file_of_countless_parts_is_refused_unread(sqlite_server):
    query = {"commit": "a", "branch": "main", "testbed": "cpu"}
    response = sqlite_server.project().request(
        "POST", "/files", params=query, content=gzip.compress(many(b"[]", 10**6))
    )
    assert (response.status_code, "500,000 objects" in response.text) == (413, True)


def test_other_routes_take_only_small_bodies_whoever_sends_them(sqlite_server):
    project = sqlite_server.project()
    large = json.dumps({"trunk": "x" * 2**20}).encode()
    packed = JSON | {"Content-Encoding": "gzip"}
    for content, headers in [(large, JSON), (iter([large]), JSON), (gzip.compress(large), packed)]:
        response = project.holding().request("PATCH", "/settings", content=content, headers=headers)
        assert (response.status_code, "1,048,576 bytes" in response.text) == (413, True)
    assert sqlite_server.http.post("/signin", data={"token": "x" * 2**20}).status_code == 413
    assert "100 levels" in project.holding().request("PATCH", "/settings", content=b"[" * 5000, headers=JSON).text
    small = gzip.compress(b'{"trunk": "master"}')
    assert project.holding("admin").call("PATCH", "/settings", content=small, headers=packed)["trunk"] == "master"


def test_endless_headers_are_cut_off(sqlite_server):
    with socket.create_connection(("127.0.0.1", sqlite_server.port), timeout=30) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nLong: ".ljust(2**17 + 1, b"x"))
        assert b"limit of 131,072 bytes" in connection.makefile("rb").read()


@sizes("count", 3000, 50_000)
def test_a_large_run_is_stored_whole(project, count):
    results = [{"name": f"b{n}", "samples": [n + sample / 16 for sample in range(10)]} for n in range(count)]
    [run_id] = project.upload(trunk_run(0, results))
    assert [{"name": r["name"], "samples": r["samples"]} for r in project.get(f"/runs/{run_id}")["results"]] == results


AWKWARD = st.text('"\\,:[]{}aé', min_size=1, max_size=6) | st.just('"results": [')


@given(st.lists(AWKWARD, min_size=1, max_size=8, unique=True), AWKWARD, st.sampled_from([0, 5001]))
@settings(max_examples=12)
def test_a_run_is_parsed_as_the_wire_schema_reads_it_whatever_its_length(names, title, more):
    results = [{"name": name, "error": name, "attachments": {"results": [[name, 2**70], {}]}} for name in names]
    results += [{"name": f"b{n}", "unit": "ms", "params": {"n": n}, "samples": [n, 0.5]} for n in range(more + 1)]
    run = trunk_run(0, results, commit={"title": title}, testbed={"name": "cpu", "facts": {"results": [1]}}, key="k")
    body = json.dumps(run).encode()
    assert parse_run(io.BytesIO(body)).model_dump_json() == Run.model_validate_json(body).model_dump_json()


def test_punctuation_inside_strings_counts_towards_no_limit():
    results = [{"name": f"b{n}", "error": "[{:," * 1000} for n in range(600)]
    assert len(parse_run(io.BytesIO(json.dumps(trunk_run(0, results)).encode())).results) == 600


def test_the_limit_on_nesting_is_exact():
    assert parse_json(b"[" * 100 + b"]" * 100, 100)
    with pytest.raises(RequestError, match="100 levels"):
        parse_json(b"[" * 101 + b"]" * 101, 1000)


@pytest.mark.parametrize(
    ("ending", "named"),
    [
        (b'{"name": "b", "samples": [-1]}]}', r"results\[6000\].samples\[0\]"),
        (b'{"name": "b", "samples": [NaN]}]}', r"results\[6000\].samples\[0\]"),
        (b'{"name": "b0", "samples": [1]}]}', r"duplicate of results\[0\]"),
        (b"]}", "Invalid JSON: trailing comma at line 1 column"),
        (b"", "Invalid JSON: EOF"),
    ],
)
def test_a_mistake_late_in_a_long_run_is_found(ending, named):
    start = b"".join(b'{"name": "b%d", "samples": [1]}, ' % n for n in range(6000))
    with pytest.raises(RequestError, match=named):
        parse_run(io.BytesIO(HEAD + b"[" + start + ending))


def test_the_application_has_its_limits_without_the_command_that_serves_it(tmp_path):
    with WoundServer(f"sqlite:///{tmp_path}/paceline.db", max_anonymous_rate=0.001) as server:
        assert server.project().request("PATCH", "/settings", json={"trunk": "x" * 2**20}).status_code == 413
        assert [server.http.get("/").status_code for _ in range(2)] == [200, 429]


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    limits = {"SERIES": 3, "RESTORE_BYTES": 100, "REQUEST_RATE": 1, "ANONYMOUS_RATE": 0.5, "OPEN_REQUESTS": 3}
    env = {f"PACELINE_MAX_{name}": str(value) for name, value in limits.items()}
    with ForkedServer(f"sqlite:///{tmp_path_factory.mktemp('strict')}/paceline.db", env) as server:
        yield server


def test_a_project_at_its_limit_of_series_still_takes_the_ones_that_it_has(strict):
    project = strict.project()
    project.upload(trunk_run(0, {"a": 1.0, "b": 1.0}), trunk_run(0, {"a": 1.0}, suite="other"))
    response = project.request("POST", "/runs", json=trunk_run(1, {"a": 1.0, "c": 1.0}))
    assert (response.status_code, "PACELINE_MAX_SERIES" in response.text) == (422, True)
    project.upload(trunk_run(1, {"a": 1.0, "b": 1.0}))


def test_a_restore_has_a_limit_of_its_own(strict):
    response = strict.project().holding("admin").request("POST", "/restore", content=iter([b"x" * 101]))
    assert (response.status_code, "PACELINE_MAX_RESTORE_BYTES" in response.text) == (413, True)


def until_refused(project):
    return next(r for r in (project.request("GET", "/runs") for _ in range(100)) if r.status_code == 429)


def test_each_caller_spends_only_its_own_rate(strict):
    project, other = strict.project(public=True), strict.project()
    assert "PACELINE_MAX_ANONYMOUS_RATE" in until_refused(project.holding()).text
    guessing = {"Authorization": "Bearer made-up"}
    assert 429 in [project.request("GET", "/runs", headers=guessing).status_code for _ in range(3)]
    project.get("/runs")
    refusal = until_refused(project)
    assert ("PACELINE_MAX_REQUEST_RATE" in refusal.text, refusal.headers["Retry-After"]) == (True, "1")
    other.get("/runs")
    assert strict.http.get("/healthz").is_success
    eventually(lambda: project.request("GET", "/runs").is_success)


def test_too_many_waiting_requests_are_refused(strict):
    project = strict.project()
    with ThreadPoolExecutor(4) as pool, strict.database.write():
        sent = [pool.submit(project.request, "POST", "/runs", json=trunk_run(n, {"a": 1.0})) for n in range(4)]
        eventually(lambda: any(future.done() for future in sent))
    assert sorted(future.result().status_code for future in sent) == [201, 201, 201, 429]
