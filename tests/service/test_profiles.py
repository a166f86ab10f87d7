"""Profiles in the service: their bounds, downloads, retention and export."""

import html
import json
import random
import re
from datetime import timedelta

import pytest

from paceline.causes.profile import MAX_BYTES, Frame, Function, Profile
from paceline.causes.wording import NOTHING_NAMED
from paceline.wire import Cause, Result
from paceline_app.maintenance.retention import Retention, prune
from paceline_app.store import projects
from tests.support.profiles import ADD, AWKWARD, AWKWARD_CAUSE, CAUSE, COPY, SENTENCE, explained, profile, side, text_of
from tests.support.runs import pull_run, sha, trunk_run
from tests.support.showcase import visit


def paired(*results, number=1):
    return pull_run(number, 0, list(results), paired_with=sha(0))


def deepest():
    noise = random.Random(0)
    functions = [Function(name=f"f{n}", file=f"lib/m{n}.py", line=n, kind="project", calls=2) for n in range(3000)]
    frames = [Frame(function, 5) for function in functions]
    return Profile.of("py-spy", {(*frames[:100], *noise.choices(frames, k=3)): 1e-6 for _ in range(1000)})


def test_the_largest_profiles_that_a_worker_makes_are_taken_and_lose_no_time(sqlite_server):
    project, largest = sqlite_server.project(), deepest()
    [run] = project.upload(paired(explained() | side(2e-3, largest) | {"baseline": side(1e-3, largest)}))
    stored = Profile.attached_to(Result.model_validate(project.get(f"/runs/{run}")["results"][0], extra="ignore"))
    assert stored == largest
    assert stored.seconds == pytest.approx(1e-3)


@pytest.mark.parametrize(
    "excess", [{"stacks": [["", 1]] * 1001}, {"functions": [{"name": "f" * 1000}] * (MAX_BYTES // 1000)}]
)
def test_a_profile_beyond_the_bounds_is_refused_by_its_place(sqlite_server, excess):
    project, result = sqlite_server.project(), explained()
    result["baseline"]["attachments"]["profile"] |= excess
    response = project.request("POST", "/runs", json=paired(result))
    assert (response.status_code, project.get("/runs")["items"]) == (413, [])
    assert "results[0].baseline.attachments.profile: more than the limit of 1,000 stacks" in response.json()["detail"]


def test_causes_reach_the_comparison(project):
    project.upload(paired(explained()))
    [row] = project.get("/pulls/1")["rows"]
    assert (row["verdict"], row["profiled"]) == ("regression", True)
    assert [Cause(**cause) for cause in row["causes"]] == [Cause(**CAUSE)]


def opened(project, *runs):
    """The last run's id, and the key and page of pull request 1's only row."""
    run = project.upload(*runs)[-1]
    [key] = re.findall(r"row=([\d-]+)", visit(project, "/pull/1").text)
    return run, key, visit(project, f"/pull/1?row={key}").text


def frames_of(page):
    """By function: the shade of its frame, and its difference in words."""
    data = json.loads(re.search(r'<script type="application/json">(.*?)</script>', page)[1])
    return {data["functions"][frame[1]]["name"]: (frame[4], frame[7]) for frame in data["frames"]}


def test_an_opened_row_has_causes_operators_under_their_lines_and_a_differential_graph(sqlite_server):
    project = sqlite_server.project(repository_url="https://github.com/acme/lib")
    _, _, page = opened(project, paired(explained()))
    assert SENTENCE in text_of(visit(project, "/pull/1").text)
    assert f'href="https://github.com/acme/lib/blob/{sha("pull 1 push 0")}/lib/table.py#L24"' in page
    assert "84% Table.fill (lib/table.py:24) changed 1 → 1 check (lib/checks.py:7) 0 → 50 calls" in text_of(page)
    assert f"check (lib/checks.py:9) {COPY} 0 → 50 0 s 600 µs +600 µs" in text_of(page)
    assert f"Table.fill (lib/table.py:28) {ADD} 50 500 µs 500 µs –" in text_of(page)
    frames = frames_of(page)
    assert [frames[name] for name in ("check", "load", "sort")] == [(3, "+990 µs"), (-3, "−100 µs"), (0, "")]


def test_where_the_timing_proves_nothing_no_difference_is_shown(sqlite_server):
    def timed(seconds, is_head):
        measured = side(1e-3, profile(is_head))
        measured["attachments"]["operators"] = {"aten::add": {"calls": 1, "seconds": seconds}}
        return measured

    result = {"name": "a", **timed(5e-4, True), "baseline": timed(1e-4, False), "touched": False, "causes": []}
    _, _, page = opened(sqlite_server.project(), paired(result))
    assert set(frames_of(page).values()) == {(0, "")}
    assert "Time by operator" in page
    assert not any(words in page for words in ("Difference", "Operators that changed", NOTHING_NAMED))


def test_runs_of_one_side_have_a_plain_graph_and_are_compared_with_each_other(sqlite_server):
    project = sqlite_server.project()
    base, head = ([{"name": "a"} | side(seconds, profile(seconds > 1e-3))] for seconds in (1e-3, 1.9e-3))
    run, key, page = opened(project, trunk_run(0, base), pull_run(1, 0, head))
    assert {"load", "check"} <= frames_of(page).keys()
    assert "Download for speedscope (base) speedscope (head) Perfetto (base) Perfetto (head)" in text_of(page)
    [link] = re.findall(r'href="/p/\w+([^"]+)">Profile<', visit(project, f"/run/{run}").text)
    alone = visit(project, link).text
    assert ("load" in frames_of(alone), "data-side" in alone) == (False, False)
    assert [each["key"] for each in project.get(f"/runs/{run}/profiles")["items"]] == [key]


def test_downloads_hold_both_sides_under_a_safe_name_and_the_usual_access(sqlite_server):
    project = sqlite_server.project()
    run, key, page = opened(project, paired(explained(AWKWARD, [AWKWARD_CAUSE], callee=AWKWARD)))
    assert "<img src=x" not in page
    assert AWKWARD in frames_of(page)
    headers = {"Authorization": f"Bearer {project.token}"}
    links = [html.unescape(link) for link in re.findall(r'href="([^"]+)" download', page)]
    speedscope, perfetto = (sqlite_server.http.get(link, headers=headers) for link in links)
    assert re.fullmatch(r'attachment; filename="[\w-]+.speedscope.json"', speedscope.headers["content-disposition"])

    frames, (base, head) = speedscope.json()["shared"]["frames"], speedscope.json()["profiles"]
    assert [sum(each["weights"]) for each in (base, head)] == pytest.approx([1e-3, 1.9e-3])
    heaviest = head["samples"][head["weights"].index(600e-6)]
    assert [frames[index]["name"] for index in heaviest] == [AWKWARD, "test_fill", "Table.fill", AWKWARD, COPY]

    events = perfetto.json()["traceEvents"]
    threads = {each["args"]["name"]: each["tid"] for each in events if each["name"] == "thread_name"}
    slices = [each for each in events if each["ph"] == "X" and each["tid"] == threads["head, 1,000 calls"]]
    spans = {each["name"]: (each["ts"] / 1000, each["dur"] / 1000) for each in slices}
    assert [spans[name] for name in ("Table.fill", COPY, ADD, "sort")] == [(0, 1690), (0, 600), (990, 500), (1690, 210)]

    other = sqlite_server.project()
    assert sqlite_server.http.get(links[0]).status_code == 401
    assert other.request("GET", f"/runs/{run}/profiles/{key}").status_code == 404
    [own] = other.upload(paired(explained()))
    assert other.request("GET", f"/runs/{own}/profiles/{key}").status_code == 404


@pytest.mark.parametrize(
    "odd",
    [
        {"stacks": []},
        {"stacks": [["0:1 1:2", 0]]},
        {"stacks": [["0:1 0:2147483647", 1e100], ["1:0", 5e-324]], "samples": 1},
        {"stacks": [["99:1", 1]]},
        {"stacks": "none", "functions": 3},
    ],
)
def test_an_odd_profile_breaks_neither_page_nor_download(sqlite_server, odd):
    project, result = sqlite_server.project(), explained()
    result["attachments"]["profile"] |= odd
    run, key, page = opened(project, paired(result))
    assert SENTENCE in text_of(page)
    for viewer in ("speedscope", "perfetto"):
        assert project.request("GET", f"/runs/{run}/profiles/{key}?format={viewer}").status_code in (200, 404)


def test_profiles_go_with_old_samples_and_causes_outlive_them_also_in_an_export(project):
    result = explained()
    result["attachments"]["notes"] = "kept"
    run, key, _ = opened(project, paired(result))
    with project.server.database.read() as connection:
        stored = projects.get(connection, project.id)

    def dropped(age, **options):
        retention = Retention(project.server.database.clock() - timedelta(days=age), None)
        return sum(step.profiles for step in prune(project.server.database, stored, retention, **options))

    def restored():
        copy = project.restored_copy()
        return opened(copy, trunk_run(0, {"fill": 1e-3}))[2]

    assert (dropped(1), dropped(0, dry_run=True)) == (0, 1)
    assert "check" in frames_of(restored())
    assert (dropped(0), dropped(0)) == (1, 0)
    for page in map(text_of, (visit(project, f"/pull/1?row={key}").text, restored())):
        assert all(words in page for words in (SENTENCE, "The profile is gone", "head: kept"))
    assert project.get(f"/runs/{run}/profiles")["items"] == []
    assert "retention has dropped" in project.request("GET", f"/runs/{run}/profiles/{key}").json()["detail"]
