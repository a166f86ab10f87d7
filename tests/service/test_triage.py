"""Triage covers the changes that it was given for, wherever analysis later puts them, and nothing else."""

import gzip
import itertools
import json
import random
from typing import NamedTuple

import pytest

from paceline_app.store import notifiers
from tests.promises.release import PROJECT, RELEASES, TOKEN
from tests.support.faults import Answer, scripted_server
from tests.support.runs import sha, trunk_run
from tests.support.service import RemoteProject
from tests.support.showcase import visit
from tests.support.wound import WoundServer

KEYS = map(str, itertools.count())  # So that a run which repeats an excluded one is stored.


@pytest.fixture
def server(tmp_path):
    with WoundServer(f"sqlite:///{tmp_path}/paceline.db") as running:
        yield running


@pytest.fixture
def admin(server):
    return server.project().holding("admin")


def history(numbers, testbed="cpu", **steps):
    """Runs of series that are 1 until their steps: `add={10: 1.3}` is 1.3 from commit 10."""

    def value(name, number):
        level = next((level for at, level in sorted(steps[name].items(), reverse=True) if at <= number), 1)
        return level * random.Random(f"{testbed} {name} {number}").gauss(1, 0.002)

    return [
        trunk_run(n, {name: value(name, n) for name in steps}, testbed={"name": testbed}, key=next(KEYS))
        for n in numbers
    ]


def events(project, **filters):
    return project.get("/events", fresh=True, **filters)["items"]


def states(project):
    found = project.get("/changes", fresh=True)["items"]
    return {(each["testbed"], each["name"], each["commit"]): each["state"] for each in found}


def dismiss_all(project):
    found = events(project)
    for event in found:
        project.call("PATCH", f"/events/{event['id']}", json={"state": "not-real", "note": "Noise"})
    return [event["id"] for event in found]


def exclude(project, run_ids, excluded=True):
    for run_id in run_ids:
        project.call("PATCH", f"/runs/{run_id}", json={"excluded": excluded})


@pytest.fixture
def announced(admin, monkeypatch):
    """Runs the background tasks, and returns the messages since it last did."""
    with scripted_server() as slack:
        monkeypatch.setenv("PACELINE_SLACK_WEBHOOK", slack.url)
        with admin.server.database.write(admin.id) as connection:
            notifiers.switch(connection, admin.id, "PACELINE_SLACK_WEBHOOK")

        def since():
            slack.script, earlier = [Answer(200)] * 5, len(slack.requests)
            admin.server.after(seconds=40)
            admin.server.after(seconds=40)
            return [request.body["text"] for request in slack.requests[earlier:]]

        yield since


@pytest.mark.parametrize("newcomer", ["testbed", "series", "growth", "direction"])
def test_something_new_at_a_dismissed_commit_reaches_queue_badge_and_announcements(admin, announced, newcomer):
    first = admin.upload(*history(range(16), add={10: 0.96 if newcomer == "direction" else 1.04}))
    [dismissed] = dismiss_all(admin)
    assert announced() == []
    if newcomer in ("growth", "direction"):
        exclude(admin, first)
    name, testbed = "mul" if newcomer == "series" else "add", "gpu" if newcomer == "testbed" else "cpu"
    admin.upload(*history(range(16), testbed, **{name: {10: 3}}))

    [event] = events(admin, state="new", regressions=True)
    assert [(each["testbed"], each["name"], round(each["change"])) for each in event["changes"]] == [(testbed, name, 2)]
    assert (event["commit"], event["note"]) == (sha(10), None)
    assert "1 regression" in visit(admin, "/badge.svg").text
    [message] = announced()
    assert f"`{name}` on `{testbed}`" in message
    earlier = admin.get(f"/events/{dismissed}")
    assert (earlier["state"], earlier["note"]) == ("not-real", "Noise")
    assert states(admin.restored_copy()) == states(admin)


def test_an_event_is_announced_again_only_when_it_has_grown_much(admin, announced):
    admin.upload(*history(range(16), add={10: 1.1}))
    assert len(announced()) == 1
    admin.upload(*history(range(16), "arm", add={10: 1.11}))
    assert announced() == []
    admin.upload(*history(range(16), "gpu", add={10: 3}))
    [message] = announced()
    assert "3 regressions" in message


def test_an_improvement_that_is_restated_as_a_regression_is_new(admin):
    admin.upload(*history(range(16), add={10: 0.5}))
    dismiss_all(admin)
    admin.upload(trunk_run(16, [{"name": "add", "samples": [0.5], "better": "higher"}]))
    assert [event["state"] for event in events(admin, regressions=True)] == ["new"]


def test_a_count_that_was_triaged_at_one_is_new_at_fifty(admin):
    def counts(level):
        return [
            trunk_run(n, [{"name": "breaks", "unit": "B", "samples": [level * (n >= 4)]}], key=next(KEYS))
            for n in range(8)
        ]

    first = admin.upload(*counts(1))
    dismiss_all(admin)
    exclude(admin, first)
    admin.upload(*counts(50))
    assert [event["state"] for event in events(admin)] == ["new"]


@pytest.mark.parametrize("known", [14, 20], ids=["later", "found later"])
def test_a_second_step_beside_a_triaged_one_is_new(admin, known):
    first = admin.upload(*history(range(known), add={10: 2}))
    dismiss_all(admin)
    exclude(admin, first[14:])
    admin.upload(*history(range(14, 26), add={10: 2, 14: 2.4}))
    assert states(admin) == {("cpu", "add", sha(10)): "not-real", ("cpu", "add", sha(14)): "new"}


def test_a_step_that_begins_after_a_dismissed_blip_is_new(admin):
    blip = admin.upload(*history(range(13), add={10: 1.3}))[10:]
    assert dismiss_all(admin)
    exclude(admin, blip)
    admin.upload(*history(range(13, 20), add={14: 1.3}))
    assert states(admin) == {("cpu", "add", sha(14)): "new"}


def test_a_withdrawn_event_keeps_its_address_and_takes_its_change_back_elsewhere(wound):
    admin = wound.project().holding("admin")
    runs = admin.upload(*history(range(18), add={10: 1.3}))
    [event_id] = dismiss_all(admin)
    exclude(admin, runs[10:])
    assert events(admin) == []
    event = admin.call("PATCH", f"/events/{event_id}", json={"state": "expected"})
    assert (event["withdrawn"], event["changes"], event["note"]) == (True, [], "Noise")
    assert (event["previous"], event["commit"]) == (sha(9), sha(10))
    assert "Noise" in visit(admin, f"/event/{event_id}").text

    copy = admin.restored_copy()
    for project in (admin, copy):
        project.upload(*history(range(10, 18), add={12: 1.31}))
        assert [(each["commit"], each["state"], each["note"]) for each in events(project)] == [
            (sha(12), "expected", "Noise")
        ]
    assert events(admin)[0]["id"] == event_id


def test_an_event_whose_testbeds_move_one_after_the_other_is_whole_again(wound):
    admin = wound.project().holding("admin")
    for testbed in ("cpu", "gpu"):
        admin.upload(*history([*range(10), *range(11, 17)], testbed, add={10: 1.3}))
    [event_id] = dismiss_all(admin)
    for testbed in ("cpu", "gpu"):
        admin.upload(*history([10], testbed, add={10: 1.3}))
        assert set(states(admin).values()) == {"not-real"}
    assert [(each["id"], each["commit"], each["series_count"]) for each in events(admin)] == [(event_id, sha(10), 2)]


def test_a_change_that_moved_out_of_its_event_is_triaged_on_its_own(admin):
    admin.upload(*history([*range(10), *range(11, 17)], add={10: 1.3}, mul={10: 1.3}))
    [event_id] = dismiss_all(admin)
    admin.upload(*history([10], add={10: 1.3}, mul={11: 1.3}))
    [moved] = [event for event in events(admin) if event["id"] != event_id]
    admin.call("PATCH", f"/events/{event_id}", json={"state": "acknowledged"})
    admin.upload(*history(range(17, 20), add={10: 1.3}, mul={11: 1.3}))
    assert {event["id"]: event["state"] for event in events(admin)} == {
        event_id: "acknowledged",
        moved["id"]: "not-real",
    }


@pytest.mark.parametrize("triaged", ["before the join", "while joined"])
def test_triage_follows_a_series_through_a_join_and_a_part(admin, triaged):
    admin.upload(*history(range(16), old={8: 1.3}), *history(range(16, 20), new={8: 1.3}))
    key = admin.get("/benchmarks", q="old")["items"][0]["key"]
    if triaged == "before the join":
        dismiss_all(admin)
    visit(admin, "/settings/join", "POST", data={"old": "old", "new": "new"})
    if triaged == "while joined":
        dismiss_all(admin)
    assert states(admin) == {("cpu", "new", sha(8)): "not-real"}
    visit(admin, "/settings/part", "POST", data={"key": key})
    assert states(admin) == {("cpu", "old", sha(8)): "not-real"}


@pytest.mark.parametrize("stored", ["database", "export"])
def test_triage_of_the_first_release_outlasts_a_new_analysis(tmp_path, stored):
    release, file = RELEASES / "0.1.0", tmp_path / "first.db"
    if stored == "database":
        file.write_bytes(gzip.decompress((release / "database.sqlite.gz").read_bytes()))
    with WoundServer(f"sqlite:///{file}") as server:
        admin = (RemoteProject(server, 1, PROJECT, TOKEN) if stored == "database" else server.project()).holding(
            "admin"
        )
        if stored == "export":
            admin.call("POST", "/restore", content=(release / "export.paceline.gz").read_bytes())
        [event] = events(admin)
        admin.call("PATCH", "/settings", json={"policy": {"ignore": ["*"]}})
        assert events(admin) == []
        admin.call("PATCH", "/settings", json={"policy": {"ignore": []}})
        assert [(each["id"], each["state"], each["note"]) for each in events(admin)] == [
            (event["id"], "acknowledged", "On it")
        ]


@pytest.mark.parametrize(
    ("record", "damage", "message"),
    [
        ("change", {"event": 7}, "no earlier line has an event"),
        ("triaged", {"event": 7}, "no earlier line has an event 7"),
        ("triaged", {"slot": 7}, "has no series 7"),
        ("triaged", {"before": 1, "after": 1}, "two different levels"),
    ],
)
def test_an_export_whose_triage_does_not_fit_is_refused(admin, record, damage, message):
    admin.upload(*history(range(12), add={6: 1.3}))
    dismiss_all(admin)
    lines = map(json.loads, gzip.decompress(admin.request("GET", "/export").content).splitlines())
    damaged = "\n".join(json.dumps(line | damage if line["record"] == record else line) for line in lines)
    response = admin.server.project().holding("admin").request("POST", "/restore", content=damaged)
    assert response.status_code == 422
    assert message in response.text


class Seen(NamedTuple):
    size: float
    note: str


class Story:
    """Random things that happen to a project, beside what each change's triage should then be.

    Each series has one step, at commit 8, 9 or 10.
    """

    def __init__(self, server, seed):
        self.project, self.random = server.project().holding("admin"), random.Random(seed)
        self.levels = {"cpu": {"add": 1.1, "mul": 0.7}, "gpu": {"add": 1.5, "mul": 1.2}}
        self.runs = {"cpu": {}, "gpu": {}}
        self.seen, self.notes = {}, {}
        self.measure("cpu")

    def measure(self, testbed=None):
        testbed = testbed or self.random.choice(["cpu", "gpu"])
        exclude(self.project, self.runs[testbed].values())
        steps = {name: {self.random.randint(8, 10): level} for name, level in self.levels[testbed].items()}
        runs = history(range(2, 16), testbed, **steps)
        self.runs[testbed] = dict(zip(range(2, 16), self.project.upload(*runs), strict=True))

    def grow_or_turn(self):
        testbed, name = self.random.choice(["cpu", "gpu"]), self.random.choice(["add", "mul"])
        self.levels[testbed][name] **= self.random.choice([3, -1])
        self.measure(testbed)

    def exclude_or_include(self):
        for runs in self.runs.values():
            chosen = [runs[number] for number in self.random.sample(range(7, 12), 2)] if runs else []
            exclude(self.project, chosen, self.random.random() < 0.6)

    def change_settings(self):
        policy = {name: self.random.choice([[], [], ["add"], ["mul"]]) for name in ("ignore", "mute")}
        self.project.call("PATCH", "/settings", json={"policy": policy | {"floor": self.random.choice([0.02, 0.3])}})

    def triage(self):
        for listed in events(self.project):
            if self.random.random() < 0.6:
                note = f"Note {self.random.random()}"
                event = self.project.call("PATCH", f"/events/{listed['id']}", json={"state": "expected", "note": note})
                self.notes[event["id"]] = note
                for change in event["changes"]:
                    self.seen.setdefault(self.key(change), {})[event["id"]] = Seen(self.size(change), note)

    @staticmethod
    def key(change):
        return change["testbed"], change["name"], change["change"] > 0

    @staticmethod
    def size(change):
        return max(change["after"] / change["before"], change["before"] / change["after"])

    def check(self, project):
        waiting = 0
        for event in events(project):
            waiting += event["state"] == "new" and event["regression_count"] > 0
            for change in event["changes"]:
                seen = self.seen.get(self.key(change), {})
                covering = [id for id, each in seen.items() if self.size(change) < each.size * 1.05]
                notes = {note for id in covering for note in (seen[id].note, self.notes[id])}
                assert event["state"] == ("expected" if notes else "new"), change
                assert event["note"] in (notes or {None})
                assert (change["previous"], change["commit"]) == (event["previous"], event["commit"])
        assert (f"{waiting} regression" if waiting else "steady") in visit(project, "/badge.svg").text


@pytest.mark.parametrize("seed", [0, 19])
def test_whatever_happens_triage_is_neither_lost_nor_inherited(server, seed):
    story = Story(server, seed)
    actions = [story.measure, story.grow_or_turn, story.exclude_or_include, story.change_settings, story.triage]
    for action in [story.triage, *story.random.sample(actions * 2, 10)]:
        action()
        story.check(story.project)
        assert {id: story.project.get(f"/events/{id}")["note"] for id in story.notes} == story.notes
    story.check(story.project.restored_copy())
