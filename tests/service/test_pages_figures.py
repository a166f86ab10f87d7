import json
import random
import re

import numpy as np
import pytest

from paceline_app.web.views.trends import Line
from tests.support.runs import hour, sha, steady_trunk, trunk_run
from tests.support.showcase import visit


@pytest.fixture
def project(sqlite_server):
    return sqlite_server.project()


def chart_of(project, path):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', visit(project, path).text)[1])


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
