"""What changed between two revisions: the figures, the entries, and what is said of them."""

import random

import pytest

from paceline_app.analysis.find_changes import TrunkHistory
from paceline_app.analysis.releases import legs
from tests.support.markdown import Rendered
from tests.support.runs import hour, sha, sizes, trunk_run
from tests.support.wound import WoundServer

HOSTILE = "<img src=x> @everyone | [a](https://example.org) #1 *b* `c`"


def levels(number):
    """Six series step at 20, one of them comes back at 30 and another at 52, and one improves at 40."""
    found = {f"op{index}": 1.5 if number >= 20 else 1.0 for index in range(6)}
    found |= {"op0": 1.0} if number >= 30 else {}
    found |= {"op1": 1.0} if number >= 52 else {}
    found |= {HOSTILE: 0.5 if number >= 40 else 1.0, "steady": 1.0}
    return found | ({"old": 1.0} if number < 25 else {"new": 1.0})


def noisy(values, seed):
    noise = random.Random(seed)
    return {name: level * noise.gauss(1, 0.004) for name, level in values.items()}


def on_branch(number, parent, values, branch="release/1"):
    commit = {"sha": sha(f"branch {number}"), "parents": [parent], "time": hour(100 + number)}
    return trunk_run(0, noisy(values, 100 + number), commit=commit, branch=branch)


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with WoundServer(f"sqlite:///{tmp_path_factory.mktemp('report')}/paceline.db") as server:
        yield server


@pytest.fixture(scope="module")
def history(service):
    """Trunk skips commits 38 and 39. A release branch leaves it at 10, and there `steady` doubles."""
    project = service.project(repository_url="https://github.com/acme/lib").holding("admin")
    for number in (*range(38), *range(40, 60)):
        commit = {"title": f"{HOSTILE} (#{100 + number})", "ancestors": [sha(n) for n in range(number)[::-1][:4]]}
        testbed = {"name": "cpu", "facts": {"blas": "mkl" if number < 20 else "openblas"}}
        project.upload(trunk_run(number, noisy(levels(number), number), commit=commit, testbed=testbed))
    for number in range(10):
        parent = sha(f"branch {number - 1}") if number else sha(10)
        project.upload(on_branch(number, parent, levels(10) | {"steady": 2.0 if number >= 4 else 1.0}))
    service.after(minutes=1)
    [event] = [each for each in project.get("/events")["items"] if each["commit"] == sha(20)]
    project.call("PATCH", f"/events/{event['id']}", json={"state": "expected", "note": f"{HOSTILE}\n\n# Why"})
    return project


def report(project, base, head):
    base, head = (sha(name) if isinstance(name, int) else name for name in (base, head))
    return project.get("/report", base=base, head=head)


def outline(found):
    return [(entry["outcome"], entry["commit"], entry["series_count"]) for entry in found["entries"]]


def test_it_gives_the_overall_change_then_each_event_in_the_range(history):
    found = report(history, 10, 45)
    [suite] = found["suites"]
    assert (suite["verdict"], suite["series_count"], found["notes"]) == ("worse", 8, [])
    assert suite["interval"][0] < (1.5**5 * 0.5) ** (1 / 8) - 1 < suite["interval"][1] < suite["interval"][0] + 0.01
    assert outline(found) == [("worse", sha(20), 6), ("better", sha(40), 1), ("set-aside", sha(30), 1)]
    worse, better, _ = found["entries"]
    assert (worse["is_range"], worse["pull_numbers"], worse["state"]) == (False, [120], "expected")
    assert (worse["worse_count"], worse["set_aside_counts"], worse["recovered_later_count"]) == (5, {"recovered": 1}, 1)
    assert worse["facts_changed"] == {"blas": ["mkl", "openblas"]}
    recovered = {each["name"]: each["recovered"] for each in worse["changes"] if each["recovered"]}
    assert recovered == {"op0": sha(30), "op1": sha(52)}
    assert (better["is_range"], better["previous"], better["straddles"]) == (True, sha(37), [])
    assert [(each["added"], each["removed"]) for each in found["turnover"]] == [(["new"], ["old"])]


def test_a_step_belongs_to_the_range_that_its_commit_ends(history):
    assert outline(report(history, 19, 20)) == [("worse", sha(20), 6)]
    for ends in ((5, 19), (20, 24)):
        found = report(history, *ends)
        assert (found["entries"], found["suites"][0]["verdict"]) == ([], "unclear")


@pytest.mark.parametrize(("ends", "side"), [((38, 45), "base"), ((33, 39), "head")])
def test_a_step_around_an_unmeasured_end_may_lie_outside(history, ends, side):
    found = report(history, *ends)
    assert found[side]["measured"] == sha(37)
    assert f"nearest measured ancestor, {sha(37)[:7]}" in found["notes"][0]
    assert [entry["straddles"] for entry in found["entries"]] == [[side]]
    low, high = found["suites"][0]["interval"]
    assert low < 0.5 ** (1 / 9) - 1 < 0 < high


def test_a_reversed_range_is_the_inverse(history):
    forward, backward = report(history, 10, 45), report(history, 45, 10)
    assert "older than the base" in backward["notes"][0]
    assert (1 + forward["suites"][0]["change"]) * (1 + backward["suites"][0]["change"]) == pytest.approx(1)
    assert outline(backward)[:2] == [("worse", sha(40), 1), ("better", sha(20), 6)]
    assert backward["entries"][0]["changes"][0]["change"] == pytest.approx(1, abs=0.02)
    assert backward["turnover"][0]["added"] == ["old"]


def test_the_same_revision_twice_has_nothing(history):
    found = report(history, "main", sha(59)[:6])
    assert (found["suites"], found["entries"]) == ([], [])
    assert found["notes"] == ["The base and the head are the same commit, so nothing changed."]


def test_a_release_branch_has_its_own_steps_and_none_of_trunks_later_ones(history):
    for base in (5, sha("branch 1")):
        found = report(history, base, "release/1")
        assert outline(found) == [("worse", sha("branch 4"), 1)]
        assert found["entries"][0]["event"] is None
        assert found["suites"][0]["change"] == pytest.approx(2 ** (1 / 9) - 1, abs=0.005)
    across = report(history, "release/1", 24)
    assert outline(across) == [("worse", sha(20), 6), ("better", sha("branch 4"), 1)]
    assert across["suites"][0]["change"] == pytest.approx((1.5**6 / 2) ** (1 / 9) - 1, abs=0.005)
    assert "does not descend" in across["notes"][0]


def test_others_text_stays_text_in_the_markdown_and_on_the_page(history):
    ends = {"base": sha(10), "head": sha(45)}
    markdown = history.request("GET", "/report/markdown", params=ends).text
    rendered = Rendered(markdown)
    assert rendered.tags.isdisjoint({"img", "em", "h1"})
    assert not any(mark in rendered.prose for mark in ("@everyone", "#1 ", "example.org", "# Why"))
    assert HOSTILE in rendered.code
    assert "https://github.com/acme/lib/pull/120" in rendered.links
    assert rendered.row("cpu")[1].startswith("18% slower (")
    for words in ("Triaged as expected", "recovered after the head", "went back within the range", "1 series added"):
        assert words in rendered.prose
    headers = {"Authorization": f"Bearer {history.token}"}
    page = history.server.http.get(f"/p/{history.name}/compare", params=ends, headers=headers).raise_for_status().text
    assert "<q>&lt;img src=x&gt; @everyone" in page
    assert "<img src=x>" not in page
    assert rendered.row("cpu")[1] in page


def test_pending_analysis_a_thin_history_and_a_young_head_are_said(service):
    project = service.project()
    project.upload(*(trunk_run(n, noisy({"a": 1.0}, n)) for n in range(3)))
    found = report(project, 0, 2)
    assert (found["suites"][0]["verdict"], found["suites"][0]["is_pending"]) == ("unknown", True)
    assert "too thin" in found["suites"][0]["reason"]
    assert "Analysis is pending on cpu/default" in found["notes"][0]
    project.upload(*(trunk_run(n, noisy({"a": 2.0 if n == 11 else 1.0}, n)) for n in range(3, 12)))
    found = project.get("/report", base=sha(0), head="main", fresh=True)
    [suite], [note] = found["suites"], found["notes"]
    assert (suite["verdict"], suite["is_pending"]) == ("unclear", False)
    assert suite["interval"][0] < 0 < 0.99 < suite["interval"][1]
    assert "may not show yet" in note


def test_what_was_edited_muted_or_not_real_is_no_change_of_the_suite(service):
    project = service.project(policy={"mute": ["*muted*"]}).holding("admin")
    for n in range(9):
        results = sizes(100 + 50 * (n > 2), muted=100 + 50 * (n > 4), edited=100 + 50 * (n > 4))
        results[2]["definition"] = str(n > 4)
        project.upload(trunk_run(n, results))
    assert project.get("/report", base=sha(0), head="main", fresh=True)["suites"][0]["verdict"] == "worse"
    [event] = project.get("/events", regressions=True)["items"]
    project.call("PATCH", f"/events/{event['id']}", json={"state": "not-real"})
    found = report(project, 0, 8)
    assert found["suites"][0]["change"] == pytest.approx(0)
    assert {entry["outcome"] for entry in found["entries"]} == {"set-aside"}
    reasons = {each["name"]: each["set_aside"] for entry in found["entries"] for each in entry["changes"]}
    assert reasons == {"a": "not-real", "muted": "muted", "edited": "edited"}


def test_suites_that_began_or_ended_are_named_and_metrics_are_kept_apart(service):
    project = service.project()
    for n in range(6):
        results = [*sizes(100), {"name": "a", "metric": "instructions", "unit": "", "samples": [100 + 10 * (n > 2)]}]
        project.upload(trunk_run(n, results), trunk_run(n, sizes(1), suite="early" if n < 2 else "late"))
    found = project.get("/report", base=sha(1), head="main", fresh=True)
    verdicts = {(each["suite"], each["metric"]): each["verdict"] for each in found["suites"]}
    assert verdicts == {
        ("default", "time"): "unclear",
        ("default", "instructions"): "worse",
        ("late", "time"): "unknown",
    }
    assert [(each["suite"], each["added"]) for each in found["turnover"]] == [("late", ["a"])]
    assert "Nothing was measured between the two on cpu/early." in found["notes"]


def test_a_proven_step_comes_with_its_cause(service):
    project = service.project(repository_url="https://github.com/acme/lib")
    project.upload(*(trunk_run(n, noisy({"a": 2.0 if n >= 10 else 1.0}, n)) for n in range(12)))
    sides = [{"samples": [level * (1 + n / 1000) for n in range(8)], "processes": list(range(8))} for level in (2, 1)]
    cause = {"function": "parse", "file": "lib/parse.py", "line": 12, "share": 0.9, "changed": True}
    paired = {"name": "a", **sides[0], "baseline": sides[1], "causes": [cause]}
    project.upload(trunk_run(10, [paired], purpose="confirm", paired_with=sha(9)))
    ends = {"base": sha(2), "head": "main", "fresh": True}
    rendered = Rendered(project.request("GET", "/report/markdown", params=ends).text)
    assert "90% of the slowdown is in" in rendered.prose
    assert f"https://github.com/acme/lib/blob/{sha(10)}/lib/parse.py#L12" in rendered.links


@pytest.mark.parametrize(
    ("stages", "outcomes"),
    [
        ((100, 200, 140, 100), {3: "set-aside", 6: "set-aside", 9: "set-aside"}),
        ((100, 110, 50), {3: "set-aside", 6: "better"}),
        ((100, 110, 50, 110), {3: "worse", 6: "set-aside", 9: "set-aside"}),
        ((0, 5, 0, 5), {3: "set-aside", 6: "set-aside", 9: "worse"}),
    ],
)
def test_only_what_cancels_out_is_set_aside(service, stages, outcomes):
    project = service.project()
    project.upload(*(trunk_run(n, sizes(stages[n // 3])) for n in range(3 * len(stages))))
    found = project.get("/report", base=sha(0), head="main", fresh=True)
    assert {each["commit"]: each["outcome"] for each in found["entries"]} == {
        sha(n): own for n, own in outcomes.items()
    }


def test_the_rows_of_a_commit_that_was_only_measured_in_turn_are_its_own(service):
    project = service.project(public=True)
    project.upload(*(trunk_run(n, sizes(100)) for n in range(3)))
    paired = [sizes(200)[0] | {"baseline": {"samples": [100]}}]
    project.upload(trunk_run(3, paired, purpose="confirm", paired_with=sha(2)))
    page = service.http.get(f"/p/{project.name}/compare", params={"base": sha(2), "head": sha(3)})
    assert "Something got worse" in page.raise_for_status().text


def test_a_drift_that_goes_on_after_the_head_counts_by_its_part(service):
    project = service.project()
    project.upload(*(trunk_run(n, noisy({"a": 1.01 ** min(max(n - 12, 0), 30)}, n)) for n in range(54)))
    ends = {"base": sha(4), "head": sha(27), "fresh": True}
    found = project.get("/report", **ends)
    assert [(entry["kind"], entry["straddles"]) for entry in found["entries"]] == [("drift", ["head"])]
    assert found["suites"][0]["change"] == pytest.approx(1.01**15 - 1, abs=0.01)
    assert "Part of this drift lies after the head" in project.request("GET", "/report/markdown", params=ends).text


def notes_of(project):
    return project.request("GET", "/report/markdown", params={"base": sha(0), "head": "main", "fresh": True}).text


def test_a_mean_says_what_it_leaves_out_and_each_benchmark_is_shown_with_its_direction(service):
    project = service.project()
    for n in range(6):
        results = [each | {"unit": "", "exact": True} for each in sizes(100, zero=3 * (n > 2), fell=-5 - 5 * (n > 2))]
        results.append({"name": "rate", "metric": "rate", "unit": "", "better": "higher", "exact": True})
        results[-1]["samples"] = [50 if n > 2 else 100]
        project.upload(*(trunk_run(n, results, testbed={"name": name}) for name in ("cpu", "gpu")))
    notes = notes_of(project)
    assert "| Unchanged. This leaves out 2 more series, with zero" in notes
    shown = [
        line.split("`")[1].split()[0] + line.rpartition(" is")[2] for line in notes.splitlines() if "  - `" in line
    ]
    assert shown == ["zero worse", "rate worse", "fell better"]


@pytest.mark.parametrize(
    ("timed", "ending"), [([{"name": "b", "metric": "wall", "samples": [1]}], ", but"), ([], " in")]
)
def test_only_a_thin_history_of_noisy_series_keeps_a_step_from_being_ruled_out(service, timed, ending):
    project = service.project()
    breaks = {"name": "a", "metric": "breaks", "unit": "", "exact": True, "samples": [0]}
    project.upload(*(trunk_run(n, [*sizes(100), breaks, *timed]) for n in range(3)))
    notes = notes_of(project)
    assert f"No lasting change was found{ending}" in notes
    assert "(breaks)` | Cannot tell: a geometric mean needs values above zero" in notes


def test_a_branch_is_searched_once_and_again_after_a_new_run(service, monkeypatch):
    project, searches = service.project(), []
    project.upload(*(trunk_run(n, sizes(100)) for n in range(3)))
    project.get("/changes", fresh=True)
    monkeypatch.setattr(legs, "TrunkHistory", lambda *own, line: searches.append(line) or TrunkHistory(*own, line=line))
    for number, outcomes in ((0, []), (1, ["worse"])):
        run = on_branch(number, sha("branch 0") if number else sha(2), {})
        project.upload(run | {"results": sizes(200)})
        for _ in range(2):
            assert [each["outcome"] for each in report(project, 0, "release/1")["entries"]] == outcomes
    assert len(searches) == 2
