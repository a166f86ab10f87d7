import codecs
import gzip
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.runs import pull_run, sha, trunk_run
from tests.support.service import Server


def test_a_run_reads_back_with_everything_it_was_sent(project):
    result = {
        "name": "add | <b>'; --",
        "params": {"size": "16"},
        "metric": "time",
        "unit": "s",
        "better": "lower",
        "exact": False,
        "samples": [1.21e-6, 1.19e-6, 0.1 + 0.2],
        "processes": [0, 0, 1],
        "definition": "abc",
        "attachments": {"histogram": [1, 2]},
        "means": [1.3e-6, 0.4],
        "calls": 300,
        "touched": True,
        "baseline": {
            "samples": [1e-6],
            "processes": [0],
            "means": [1.1e-6],
            "calls": 100,
            "work": {"tokens": 512},
            "floor": 0.001,
            "error": None,
            "attachments": {"histogram": [3]},
        },
    }
    testbed = {"name": "cpu", "facts": {"cpu": "Xeon\0", "cores": 8}}
    run = pull_run(7, 0, [result, {"name": "matmul", "error": "out of\0memory"}], testbed=testbed, suite="ops")
    response = project.request("POST", "/runs", json=run)
    assert (response.status_code, response.json()["results"]) == (201, 2)
    assert response.json()["url"].endswith(f"/p/{project.name}/run/{response.json()['id']}")

    stored = project.get(f"/runs/{response.json()['id']}")
    assert result.items() <= stored["results"][0].items()
    assert (stored["results"][1]["error"], stored["results"][1]["samples"]) == ("out of\0memory", None)
    assert (stored["testbed"], stored["suite"], stored["paired_with"]) == (testbed, "ops", sha(0))


@pytest.mark.parametrize("detail", [{"means": [1.5]}, {"calls": 7}, {"touched": False}])
def test_a_results_only_detail_is_stored(project, detail):
    [run] = project.upload(trunk_run(0, [{"name": "add", "samples": [1.0], **detail}]))
    assert detail.items() <= project.get(f"/runs/{run}")["results"][0].items()


def test_results_keep_their_values_across_many_blocks_and_orders(project):
    values = {f"b{index}": float(index) for index in range(300)}
    _, second = project.upload(trunk_run(0, values), trunk_run(1, dict(reversed(list(values.items())[50:]))))
    stored = {result["name"]: result["samples"] for result in project.get(f"/runs/{second}")["results"]}
    assert stored == {name: [value] for name, value in list(values.items())[50:]}


@pytest.mark.parametrize("key", [{"key": "ci-1"}, {}])
def test_a_repeated_upload_is_stored_once(project, key):
    run = trunk_run(0, {"add": 1.0}, **key)
    first = project.request("POST", "/runs", json=run)
    again = project.request("POST", "/runs", content=json.dumps(run, indent=2, sort_keys=True))
    assert (first.status_code, again.status_code) == (201, 200)
    assert first.json() == again.json()
    assert len(project.get("/runs")["items"]) == 1


def test_a_key_cannot_be_used_for_other_contents(project):
    project.upload(trunk_run(0, {"add": 1.0}, key="ci-1"))
    response = project.request("POST", "/runs", json=trunk_run(0, {"add": 2.0}, key="ci-1"))
    assert (response.status_code, response.json()["errors"][0]["field"]) == (409, "key")


def test_concurrent_shards_and_their_retries_are_each_stored_once(project):
    shards = [trunk_run(0, {"shared": 1.0, f"own{i}": 2.0}, shard={"index": i, "count": 20}) for i in range(20)]
    with ThreadPoolExecutor(20) as pool:
        statuses = list(pool.map(lambda run: project.request("POST", "/runs", json=run).status_code, shards * 2))
    assert sorted(statuses) == [200] * 20 + [201] * 20
    assert len(project.get("/history", name="shared")["series"]) == 1
    assert project.get("/compare", base=sha(0), head=sha(0))["counts"] == {"unchanged": 21}


@pytest.mark.parametrize(
    ("bad", "field"),
    [
        ({"name": "b", "samples": [1, float("nan")]}, "results[1].samples[1]"),
        ({"name": "b", "samples": [float("inf")]}, "results[1].samples[0]"),
        ({"name": "b", "samples": [1, -1]}, "results[1].samples[1]"),
        ({"name": "b", "samples": [True]}, "results[1].samples[0]"),
        ({"name": "b", "samples": []}, "results[1].samples"),
        ({"name": "b", "samples": [1], "error": "both"}, "results[1].samples"),
        ({"name": "b", "samples": [1], "processes": [0, 1]}, "results[1].processes"),
        ({"name": "b", "samples": [1], "units": "ms"}, "results[1].units"),
        ({"name": "b", "samples": [1], "attachments": {"a": [float("nan")]}}, "results[1].attachments"),
        ({"name": "b\0", "samples": [1]}, "results[1].name"),
        ({"name": "new", "samples": [1]}, "results[1]"),
        ({"name": "add", "samples": [1], "unit": "bytes"}, "results[1].unit"),
    ],
)
def test_an_invalid_run_is_refused_by_field_and_leaves_nothing(project, bad, field):
    project.upload(trunk_run(0, {"add": 1.0}))
    response = project.request(
        "POST", "/runs", content=json.dumps(trunk_run(1, [{"name": "new", "samples": [1]}, bad]))
    )
    assert (response.status_code, response.headers["content-type"]) == (422, "application/problem+json")
    assert response.json()["errors"][0]["field"].startswith(field)
    assert len(project.get("/runs")["items"]) == 1
    assert project.get("/history", name="new")["series"] == []


def test_ancestry_that_loops_is_refused_and_leaves_nothing(project):
    project.upload(trunk_run(1, {"add": 1.0}))
    response = project.request("POST", "/runs", json=trunk_run(0, {"new": 1.0}, commit={"parents": [sha(1)]}))
    assert (response.status_code, response.json()["errors"][0]["field"]) == (422, "commit.parents")
    project.upload(trunk_run(0, [{"name": "new", "unit": "B", "samples": [1]}]))
    assert len(project.get("/runs")["items"]) == 2


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"\xff\xfe", b"[" * 100_000], ids=range(5))
def test_a_body_that_is_no_run_is_refused(project, body):
    response = project.request("POST", "/runs", content=body)
    assert (response.status_code, response.json()["errors"][0]["field"]) == (422, "body")


def test_gzip_and_a_byte_order_mark_are_read(project):
    body = gzip.compress(codecs.BOM_UTF8 + json.dumps(trunk_run(0, {"add": 1.0})).encode())
    headers = {"Content-Encoding": "gzip"}
    assert project.request("POST", "/runs", content=body, headers=headers).status_code == 201
    assert "cut off" in project.request("POST", "/runs", content=body[:-9], headers=headers).json()["detail"]


def test_a_body_past_the_limit_is_refused_however_it_is_sent(tmp_path):
    body = json.dumps(trunk_run(0, {f"b{index}": 1.0 for index in range(100)})).encode()
    with Server(f"sqlite:///{tmp_path}/small.db", {"PACELINE_MAX_BODY_BYTES": "2000"}) as server:
        project = server.project()
        for content, headers in [(body, {}), (iter([body]), {}), (gzip.compress(body), {"Content-Encoding": "gzip"})]:
            response = project.request("POST", "/runs", content=content, headers=headers)
            assert response.status_code == 413
            assert "2,000 bytes" in response.json()["detail"]


def test_other_spellings_of_a_unit_continue_the_series(project):
    for number, (unit, value) in enumerate([("ms", 1.5), ("µs", 1500), ("s", 0.0015)]):
        project.upload(trunk_run(number, [{"name": "add", "unit": unit, "samples": [value]}]))
    [series] = project.get("/history", name="add")["series"]
    assert (series["unit"], [point["value"] for point in series["points"]]) == ("s", [0.0015] * 3)


def test_neither_a_failure_nor_a_pull_request_binds_the_unit(project):
    project.upload(trunk_run(0, {"failed": "boom"}), pull_run(1, 0, {"proposed": 1.0}))
    project.upload(trunk_run(1, [{"name": name, "unit": "ops/s", "samples": [5]} for name in ("failed", "proposed")]))
    for name in ("failed", "proposed"):
        [series] = project.get("/history", name=name)["series"]
        assert (series["unit"], series["better"], len(series["points"])) == ("ops/s", "higher", 1)


def test_runs_are_listed_in_pages_and_filtered(project):
    ids = project.upload(*(trunk_run(number, {"add": 1.0}) for number in range(3)), pull_run(9, 2, {"add": 1.0}))
    first = project.get("/runs", limit=2)
    second = project.get("/runs", limit=2, cursor=first["next"])
    assert [run["id"] for run in first["items"] + second["items"]] == ids[::-1]
    assert second["next"] is None
    assert [run["id"] for run in project.get("/runs", pull=9)["items"]] == ids[3:]
    assert project.get("/runs", testbed="other")["items"] == []


@pytest.mark.parametrize(("metric", "unit", "better"), [("speed", "TFLOPS", "higher"), ("throughput", "s", "lower")])
def test_a_name_tells_the_direction_where_the_unit_is_unknown(project, metric, unit, better):
    project.upload(trunk_run(0, [{"name": "add", "metric": metric, "unit": unit, "samples": [1]}]))
    assert project.get("/history", name="add")["series"][0]["better"] == better
