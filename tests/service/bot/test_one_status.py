"""Every surface shows what a judgement from scratch gives, whatever has happened."""

import random
import re
from datetime import timedelta

import pytest
from sqlalchemy import insert

from paceline_app import actions
from paceline_app.analysis import comparisons, judged, pushes, series
from paceline_app.maintenance.retention import Retention, prune
from paceline_app.store import projects, schema, versions
from paceline_app.workers.pulls import as_of_now
from paceline_report.comment.headline import headline
from tests.support.runs import pull_run, sha, steady_trunk, trunk_run

LEVELS = {"add": 1.0, "mul": 2.0, "sub": 3.0}
RENAMED = {"plus": 3.0, "mul": 2.0, "sub": 3.0}
KINDS = [LEVELS, LEVELS | {"add": 3.0}, LEVELS | {"mul": "boom"}, {"mul": 2.0}, RENAMED]
PULLS = (1, 2, 3)
BASE = 29
ON_CI = {"testbed": {"name": "ci"}}
CHECKS = {"clean": "success", "inconclusive": "success", "pending": "pending"}


class Story:
    """A project to which random things happen."""

    def __init__(self, bot, seed):
        self.bot, self.draw, self.tip, self.pushes = bot, random.Random(seed), BASE, dict.fromkeys(PULLS, 0)
        bot.upload(*steady_trunk(LEVELS, 10, start=BASE - 9, **ON_CI))
        for number in PULLS:
            self.push(number)

    def project(self):
        with self.bot.database.read() as connection:
            return projects.get(connection, self.bot.project.id)

    def results(self):
        def sampled(value):
            return {"error": value} if isinstance(value, str) else {"samples": [value * 0.99, value, value * 1.01]}

        return [{"name": name, **sampled(value)} for name, value in self.draw.choice(KINDS).items()]

    def push(self, number=None):
        number = number or self.draw.choice(PULLS)
        self.pushes[number] += 1
        self.measure(number)

    def measure(self, number=None):
        number = number or self.draw.choice(PULLS)
        base = f"pull 2 push {self.pushes[2]}" if number == 3 else BASE  # The third is stacked on the second.
        self.bot.forge.push(number, self.pushes[number], base)
        key = str(self.draw.random())
        self.bot.upload(pull_run(number, base, self.results(), self.pushes[number], key=key, **ON_CI))

    def advance_trunk(self):
        self.tip += 1
        self.bot.forge.add_commit(sha(self.tip), [sha(self.tip - 1)], hours=self.tip)
        self.bot.forge.trunk = sha(self.tip)
        self.bot.upload(trunk_run(self.tip, self.results(), **ON_CI))

    def exclude(self):
        of_base_and_later = [run for run in self.bot.get("/runs")["items"] if run["id"] > self.first_run]
        run = self.draw.choice(of_base_and_later)
        self.bot.request("PATCH", f"/runs/{run['id']}", json={"excluded": not run["excluded"]}).raise_for_status()

    @property
    def first_run(self):
        return self.bot.get(f"/runs?commit={sha(BASE - 1)}")["items"][0]["id"]

    def accept(self):
        response = self.bot.request("POST", f"/pulls/{self.draw.choice(PULLS)}/accept", json={"note": "Meant"})
        assert response.status_code in (200, 404, 409)

    def join_or_part(self):
        with self.bot.database.read() as connection:
            joined = series.joined(connection, self.project())
        if joined:
            actions.part_series(self.bot.database, self.project(), joined[0][0].key)
        else:
            self.bot.upload(pull_run(9, BASE, RENAMED, key=str(self.draw.random()), **ON_CI))
            self.bot.forge.push(9)
            actions.join_renamed(self.bot.database, self.project(), "add", "plus")

    def configure(self):
        policies = [{"mute": ["add"]}, {"mute": []}, {"floor": 5}, {"floor": None}, {"required": [{"testbed": "gpu"}]}]
        self.bot.configure(policy={"required": []} | self.draw.choice(policies))

    def prune(self):
        list(prune(self.bot.database, self.project(), Retention(self.bot.clock.time + timedelta(days=1), None)))

    def step(self):
        happenings = [self.push, self.measure, self.advance_trunk, self.exclude, self.accept]
        self.draw.choice([*happenings, self.exclude, self.join_or_part, self.configure, self.prune])()

    def from_scratch(self, number):
        with self.bot.database.read() as connection:
            push = pushes.find(connection, project := self.project(), number)
            return as_of_now(connection, project, push, comparisons.of_push(connection, project, push)).comparison

    def measured_pulls(self):
        return [number for number in PULLS if self.bot.request("GET", f"/pulls/{number}").is_success]

    def page(self, path):
        headers = {"Authorization": f"Bearer {self.bot.token}"}
        return self.bot.http.get(f"/p/{self.bot.project.name}{path}", headers=headers).raise_for_status()

    def check_service(self):
        listed = {pull["number"]: pull for pull in self.bot.get("/pulls")["items"]}
        exported = {pull["number"]: pull["status"] for pull in self.page("/pulls?format=json").json()["items"]}
        for number in self.measured_pulls():
            expected = self.from_scratch(number)
            assert self.bot.get(f"/pulls/{number}") == expected.model_dump(mode="json")
            assert re.search(r'class="card verdict (\w+)', self.page(f"/pull/{number}").text)[1] == expected.status
            # A list that runs out of time shows no status, and never an old one.
            assert (listed[number]["status"], listed[number]["counts"]) in [
                (expected.status, expected.counts),
                (None, None),
            ]
            assert exported[number] in (expected.status, None)

    def check_forge(self):
        listed = {pull["number"]: pull["status"] for pull in self.bot.get("/pulls")["items"]}
        for number in self.measured_pulls():
            expected = self.from_scratch(number)
            assert listed[number] == expected.status
            assert self.bot.forge.said(number)[0].splitlines()[1].replace("`", "").endswith(headline(expected))
            state = dict(self.bot.forge.reports)[expected.head].replace("neutral", "success")
            assert state == CHECKS.get(expected.status, "failure")


@pytest.mark.parametrize(
    ("bot", "seed"), [("token-sqlite", 1), pytest.param("app-postgres", 3, marks=pytest.mark.slow)], indirect=["bot"]
)
def test_every_surface_agrees_with_a_judgement_from_scratch(bot, seed):
    story, statuses = Story(bot, seed), set()
    for _ in range(25):
        bot.work()
        story.check_forge()
        story.step()
        story.check_service()
        statuses |= {story.from_scratch(number).status for number in story.measured_pulls()}
    assert len(statuses) >= 4


def test_the_forge_keeps_no_verdict_whose_only_run_is_excluded(bot):
    head = bot.push()
    [run] = bot.get("/runs?pull=1")["items"]
    for excluded, title, state in ((True, "Waiting for results", "pending"), (False, "1 new regression", "failure")):
        bot.request("PATCH", f"/runs/{run['id']}", json={"excluded": excluded}).raise_for_status()
        bot.work()
        [comment] = bot.forge.said(1)
        assert (title in comment, "not excluded" in comment, dict(bot.forge.reports)[head]) == (True, excluded, state)


@pytest.mark.slow
@pytest.mark.parametrize("bot", ["token-sqlite"], indirect=True)
def test_a_change_reaches_the_forge_for_more_than_a_hundred_pull_requests(bot):
    for number in range(1, 104):
        bot.forge.push(number)
        bot.measure(number=number)
    bot.work()
    assert set(dict(bot.forge.reports).values()) == {"failure"}
    bot.configure(policy={"floor": 5})
    bot.work()
    assert list(dict(bot.forge.reports).values()) == ["success"] * 103


@pytest.mark.parametrize("bot", ["token-sqlite"], indirect=True)
def test_a_stored_judgement_is_read_and_not_made_again(bot, monkeypatch):
    bot.push()
    bot.forge.push(2)
    bot.measure(number=2)
    bot.work()
    monkeypatch.delattr(comparisons, "of_push")
    judged.of_push.cache_clear()
    assert bot.get("/pulls/1")["status"] == "regression"
    assert "1 new regression" in bot.request("GET", "/pulls/1/comment").text
    assert [pull["status"] for pull in bot.get("/pulls")["items"]] == ["regression"] * 2


@pytest.mark.parametrize("bot", ["token-sqlite"], indirect=True)
def test_any_write_of_evidence_makes_comparisons_stale_without_saying_so(bot):
    def version():
        with bot.database.read() as connection:
            return versions.of_pulls(connection, bot.project.id, [1])

    bot.push()
    before = version()
    bot.forge.push(2)
    bot.measure(number=2)
    bot.request("POST", "/tokens", json={"scopes": ["read"]}).raise_for_status()
    bot.work()
    assert version() == before
    with bot.database.write() as connection:
        connection.execute(insert(schema.commits).values(project_id=bot.project.id, sha="any", position=0))
    assert version() != before
