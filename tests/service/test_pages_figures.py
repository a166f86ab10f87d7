import json
import random
import re

import numpy as np
import pytest

from paceline_app.web.views.trends import Line
from tests.support.runs import hour, pull_run, sha, steady_trunk, trunk_run
from tests.support.showcase import visit


@pytest.fixture
def project(sqlite_server):
    return sqlite_server.project()


def charts_of(project, path):
    return list(map(json.loads, re.findall(r'type="application/json">(.*?)</script>', visit(project, path).text)))


def chart_of(project, path):
    return charts_of(project, path)[0]


def test_a_suites_index_moves_with_speed_and_not_with_its_membership(project):
    def rate(value):
        return {"name": "rate", "unit": "ops/s", "samples": [value]}

    quick, slow = {"name": "quick", "samples": [1e-6]}, {"name": "slow", "samples": [100.0]}
    rounds = [[quick, rate(40)], [quick, rate(40), slow], [rate(40), slow], [rate(10), slow]]
    project.upload(*(trunk_run(number, results) for number, results in enumerate(rounds)))
    assert project.get("/suites")["items"][0]["cost_index"] == pytest.approx([1, 1, 1, 2])


def test_a_testbed_is_quiet_once_it_has_been_silent_for_long(project):
    project.upload(trunk_run(0, {"add": 1.0}, started=hour(0)), trunk_run(0, {"add": 1.0}, testbed={"name": "gpu"}))
    assert [(each["testbed"], each["quiet"]) for each in project.get("/suites")["items"]] == [
        ("cpu", True),
        ("gpu", False),
    ]
    assert visit(project).text.count("has gone quiet") == 1


def test_a_step_counts_as_change_and_not_as_noise(project):
    noise = random.Random(0)
    for number in range(40):
        values = {"stepped": (2 if number >= 20 else 1) * noise.gauss(1, 0.005), "noisy": noise.gauss(1, 0.1)}
        project.upload(trunk_run(number, values))
    noisy, stepped = project.get("/benchmarks", sort="-noise")["items"]
    assert (noisy["name"], noisy["noise"]) == ("noisy", pytest.approx(0.1, rel=0.4))
    assert (stepped["change"], stepped["noise"]) == (pytest.approx(1, abs=0.03), pytest.approx(0.005, abs=0.003))
    assert project.get("/benchmarks", sort="-change", limit=1)["items"] == [stepped]


def test_a_trend_marks_steps_failures_and_lasting_changes_of_facts(project):
    runs = steady_trunk({"add": 1.0}, 20) + steady_trunk({"add": 2.0}, 20, start=20)
    runs[5] = trunk_run(5, {"add": "out of memory"})
    for number, run in enumerate(runs):
        run["testbed"] = {"name": "cpu", "facts": {"torch": "2.12" if number < 13 else "2.13", "load": number}}
    project.upload(*runs)
    project.get("/changes", fresh=True)
    chart = chart_of(project, f"/trend?name=add&relative={sha(39)[:7]}")
    (line,) = chart["lines"]
    assert [[mark["x"] for mark in line[kind]] for kind in ("steps", "failures")] == [[20], [5]]
    assert chart["facts"] == [{"x": 13, "text": "cpu: torch 2.12 → 2.13"}]
    assert (line["y"][0], line["y"][-1]) == (pytest.approx(50, rel=0.03), 100)
    low, high = np.array(line["band"])
    assert np.mean((low <= line["y"]) & (line["y"] <= high)) > 0.8
    assert (high / low).max() < 1.05


def test_thinning_keeps_spikes_in_both_directions():
    values = np.random.default_rng(0).normal(1, 0.01, 10_000)
    values[[1234, 7777]] = 3, 0.2
    places = np.arange(len(values))
    kept = Line(None, places, values, places, [], []).thinned(500)
    assert len(kept) <= 502
    assert {0, 1234, 7777, 9999} <= set(kept.tolist())


def test_scaling_reads_the_number_in_a_parameter(project):
    results = [{"name": "add", "params": {"case": f"size: {n:,}"}, "samples": [n]} for n in (50_000, 16, 1024)]
    project.upload(trunk_run(0, results))
    assert chart_of(project, "/scaling?name=add")["lines"][0]["x"] == [16, 1024, 50_000]


def test_scaling_puts_sizes_at_their_size_and_the_rest_in_categories(project):
    cases = [(size, dtype) for size in ("1MB", "512B", "4KB") for dtype in ("float32", "float16", "int8", "int16")]
    results = [{"name": "copy", "params": {"size": size, "dtype": dtype}, "samples": [1]} for size, dtype in cases]
    project.upload(trunk_run(0, results))
    chart = chart_of(project, "/scaling?name=copy")
    assert (chart["lines"][0]["x"], chart["ticks"]["text"]) == ([512, 4e3, 1e6], ["512B", "4KB", "1MB"])
    chart = chart_of(project, "/scaling?name=copy&across=dtype")
    assert (chart["categories"], chart["logX"]) == (True, False)
    assert chart["ticks"] == {"at": [0, 1, 2, 3], "text": ["float16", "float32", "int8", "int16"]}


def test_a_pull_request_lies_at_its_base_or_is_said_to_be_left_out(project):
    project.upload(*(trunk_run(number, {"add": 1.0}) for number in range(8) if number != 3))
    project.upload(*(pull_run(number, base, {"add": 1.14}) for number, base in ((1, 1), (2, 3), (3, "unknown"))))

    def drawn(query):
        (line,) = chart_of(project, f"/trend?name=add&{query}")["lines"]
        is_said = "Not drawn" in visit(project, f"/trend?name=add&{query}").text
        return [line["commits"][each["x"]] for each in line["proposals"]], is_said

    assert drawn("pull=1") == ([sha(1)], False)
    assert drawn("pull=2") == ([sha(2)], False)
    assert f"based on {sha(3)[:7]}" in chart_of(project, "/trend?name=add&pull=2")["lines"][0]["proposals"][0]["text"]
    assert drawn("pull=1&last=3") == drawn("pull=2&last=3") == drawn("pull=3") == ([], True)
    assert "#4 has no value" in visit(project, "/trend?name=add&pull=4").text


def test_a_point_with_several_runs_says_so_and_leads_to_each(project):
    _, *repeats = project.upload(*(trunk_run(at, {"add": value}) for at, value in ((0, 0.011), (1, 0.03), (1, 0.01))))
    (line,) = chart_of(project, "/trend?name=add")["lines"]
    assert "2 runs, from 10.0 ms to 30.0 ms" in line["text"][1]
    assert list(line["repeats"]) == ["1"]
    assert [link["url"].rpartition("/")[2] for link in line["repeats"]["1"]["links"]] == list(map(str, repeats))
    listed = visit(project, line["repeats"]["1"]["url"].removeprefix(f"/p/{project.name}") + "&format=json").json()
    assert sorted(run["id"] for run in listed["items"]) == repeats


def test_nothing_is_a_percentage_of_zero_or_less_nor_lost_on_a_log_scale(project):
    for number, values in enumerate([(0, -5, 2), (3, -10, 3)]):
        results = [{"name": "a", "params": {"n": n}, "unit": "x", "samples": [v]} for n, v in enumerate(values)]
        project.upload(trunk_run(number, results))
    path = f"/trend?name=a&relative={sha(0)[:7]}&scale=log"
    raw, relative = charts_of(project, path)
    assert ([line["y"] for line in raw["lines"]], "%" in raw["yTitle"], raw["logY"]) == (
        [[0, 3], [-5, -10]],
        False,
        False,
    )
    assert ([line["y"] for line in relative["lines"]], relative["yTitle"][0]) == ([[100, 150]], "%")
    assert "own units: n=0, n=1" in visit(project, path).text
    assert "has no commit or tag abcdef1" in visit(project, "/trend?name=a&relative=abcdef1").text


def test_a_benchmark_from_before_the_window_is_not_said_to_be_unmeasured(project):
    project.upload(trunk_run(0, {"old": 1.0}), trunk_run(1, {"new": 1.0}), trunk_run(2, {"new": 1.0}))
    page = visit(project, "/trend?name=old&last=2").text
    assert ("last measured before the newest 2 commits" in page, "not been measured" in page) == (True, False)
    assert "not been measured on other yet" in visit(project, "/trend?name=old&last=2&branch=other").text
    assert "not among the commits shown" in visit(project, f"/trend?name=new&last=2&relative={sha(0)}").text


def test_overlaid_series_share_an_axis_only_in_one_unit_and_direction(project):
    kinds = {"a": ("s", "lower"), "b": ("s", "lower"), "c": ("B", "lower"), "d": ("B", "higher")}
    results = [{"name": n, "metric": "m", "unit": u, "better": b, "samples": [1]} for n, (u, b) in kinds.items()]
    project.upload(trunk_run(0, results))
    query = "&".join(f"series={each['key']}" for each in project.get("/benchmarks")["items"])
    charts = charts_of(project, f"/trend?{query}")
    assert [[line["name"] for line in chart["lines"]] for chart in charts] == [["a", "b"], ["c"], ["d"]]
    assert all(chart["legend"] for chart in charts)


def test_side_by_side_names_no_device_for_both_and_claims_no_difference_in_noise(project):
    noise = random.Random(0)
    for number in range(12):
        for testbed, device, levels in (("cpu", "cpu", (4, 1, 1)), ("gpu", "cuda", (1, 1.001, 1.1))):
            values = (
                levels[0] * noise.gauss(1, 0.005),
                levels[1],
                levels[2] * (noise.gauss(1, 0.2) if number < 11 else 1),
            )
            named = zip(("fast", "same", "noisy"), values, strict=True)
            results = [{"name": name, "params": {"device": device}, "samples": [value]} for name, value in named]
            project.upload(trunk_run(number, results, testbed={"name": testbed}))
    path = "/compare?base=main&head=main&view=testbeds&left=cpu&right=cpu"
    pairs = visit(project, f"{path}&format=json").json()["items"]
    assert {(each["left_testbed"], each["right_testbed"]) for each in pairs} == {("cpu", "gpu")}
    assert {each["name"]: each["difference"] for each in pairs} == {
        "fast": "beyond noise",
        "same": "below floor",
        "noisy": "within noise",
    }
    page = visit(project, path).text
    assert ("× faster" in page, "device=" in page, 'class="worse"' in page) == (True, False, False)
