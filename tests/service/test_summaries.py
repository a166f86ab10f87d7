"""Lists, summaries and the heat map call worse only what a lasting change made so."""

import random
import re

import pytest

from paceline_app.store import changes, streams
from paceline_app.store.changes import Bisection
from tests.support.runs import sha, sizes, trunk_run
from tests.support.showcase import visit

NAMES = [f"b{number}" for number in range(10)]


def history(server, slowed):
    """Hosts differ by up to 60%. The first runs are on fast ones, and the last on slow ones."""
    project, noise = server.project().holding("admin"), random.Random(3)
    hosts = [1, 1, 1.6, 1, 1, *(noise.choice([1, 1.3, 1.6]) for _ in range(40)), 1.6, 1.6, 1, 1.6, 1.6]
    for number, host in enumerate(hosts):
        project.upload(trunk_run(number, {name: host * slowed(name, number) * noise.gauss(1, 0.005) for name in NAMES}))
    project.get("/changes", fresh=True)
    return project


def directions(project):
    return {each["name"]: each["direction"] for each in project.get("/benchmarks")["items"] if each["direction"]}


def worse_marks(project, path):
    return len(re.findall(r'<(?:span|rect) class="worse', visit(project, path).text))


def test_hosts_noise_is_not_called_worse_and_a_step_under_it_is_until_it_is_dismissed(sqlite_server):
    project = history(sqlite_server, lambda name, number: 1.2 if name == "b7" and number >= 30 else 1)
    [suite] = project.get("/suites")["items"]
    assert suite["change"] > 0.5
    assert (suite["direction"], suite["worse_count"], suite["better_count"]) == (None, 1, 0)
    assert directions(project) == {"b7": "worse"}
    assert project.get("/benchmarks", sort="-change")["items"][0]["lasting_change"] == pytest.approx(0.2, abs=0.02)
    pages = ("/testbeds", "/benchmarks", "/benchmarks?view=heat")
    assert [worse_marks(project, path) for path in pages] == [0, 1, 1 + 20]
    assert "1 series worse" in visit(project).text

    [event] = project.get("/events")["items"]
    project.call("PATCH", f"/events/{event['id']}", json={"state": "not-real", "note": "The host"})
    assert [worse_marks(project, path) for path in (*pages, "/trend?name=b7")] == [0, 0, 0, 0]
    assert "series worse" not in visit(project).text


def test_steps_count_from_zero_but_not_once_undone_or_muted(sqlite_server):
    project = sqlite_server.project(policy={"mute": ["muted"]})
    for number in range(30):
        after = number >= 10
        levels = {"undone": 200 if after and number < 20 else 100, "muted": 100 + 50 * after, "fell": 100 - 10 * after}
        project.upload(trunk_run(number, sizes(400 if after else 100, zero=3 * after, **levels)))
    project.get("/changes", fresh=True)
    assert directions(project) == {"a": "worse", "zero": "worse", "fell": "better"}
    page = visit(project, "/benchmarks").text
    assert ("+3 B" in page, "came back" in page) == (True, True)
    [suite] = project.get("/suites")["items"]
    assert (suite["direction"], suite["overall_change"]) == ("worse", pytest.approx((4 * 0.9) ** (1 / 4) - 1))
    assert worse_marks(project, "/testbeds") == 1


def test_a_muted_series_that_goes_up_and_down_does_not_make_the_suite_better(sqlite_server):
    project = sqlite_server.project(policy={"mute": ["muted"]})
    project.upload(*(trunk_run(n, sizes(100, muted=400 if 3 <= n < 6 else 100)) for n in range(9)))
    project.get("/changes", fresh=True)
    [suite] = project.get("/suites")["items"]
    assert (suite["direction"], suite["overall_change"]) == (None, pytest.approx(0))


def test_lists_and_the_report_both_set_aside_a_step_that_did_not_reproduce(project):
    project.upload(*(trunk_run(n, sizes(100 if n < 3 else 200)) for n in range(6)))
    project.get("/changes", fresh=True)
    assert directions(project) == {"a": "worse"}
    bisection = Bisection(outcome="not-reproduced", previous=sha(2), commit=sha(3), measurements=1, skipped=[])
    with project.server.database.write(project.id) as connection:
        [stream] = streams.of_project(connection, project.id)
        [step] = changes.of_stream(connection, stream.id)
        changes.set_bisection(connection, project.id, stream.id, step._replace(bisection=bisection.model_dump()))
    assert [each["outcome"] for each in project.get("/report", base=sha(0), head="main")["entries"]] == ["set-aside"]
    assert (directions(project), project.get("/suites")["items"][0]["worse_count"]) == ({}, 0)
    [event] = project.get("/events")["items"]
    for path in ("/events?state=any", f"/event/{event['id']}"):
        assert '<span class="muted">2.0× higher</span>' in visit(project, path).text
