import contextlib
from datetime import timedelta
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from paceline.cli import cli
from paceline.wire import Result, Run
from paceline_app.ingest import store_run
from paceline_app.maintenance.retention import Pruned, Retention, prune
from paceline_app.store import projects, pulls, tokens
from paceline_app.store.migrate import open_database
from tests.support.forked import ForkedServer
from tests.support.runs import pull_run, sha, steady_trunk, trunk_run
from tests.support.service import RemoteProject
from tests.support.waiting import eventually
from tests.support.wound import WoundServer

RESULTS = [
    {"name": "plain", "samples": [1.0, 2.0, 6.0], "definition": "v1"},
    {"name": "processes", "samples": [1.0, 1.0, 1.0, 5.0], "processes": [0, 0, 0, 1]},
    {"name": "paired", "samples": [2.0, 4.0], "baseline": {"samples": [1.0, 3.0]}},
    {"name": "summarised", "samples": [7.0], "summary": {"statistic": "mean", "count": 9}},
    {"name": "failed", "error": "out of memory"},
]


def pruned(project, *, samples=None, closed_pulls=None, dry_run=False):
    with project.server.database.read() as connection:
        stored = projects.get(connection, project.id)
    steps = list(prune(project.server.database, stored, Retention(samples, closed_pulls), dry_run=dry_run))
    return Pruned(sum(step.runs for step in steps), sum(step.samples for step in steps))


@pytest.fixture
def project(wound):
    return wound.project()


def set_state(project, number, state):
    """As the bot does when the forge has answered."""
    told = SimpleNamespace(head=None, target="main", state=state, title=None, from_fork=False)
    with project.server.database.write(project.id) as connection:
        pulls.learn(connection, project.id, number, told)


def yesterday(project):
    return project.server.clock() - timedelta(days=1)


def test_old_samples_go_and_every_result_stays_valid_with_its_value(project):
    [old] = project.upload(trunk_run(0, RESULTS))
    limit = project.server.clock()
    [young] = project.upload(trunk_run(1, RESULTS))
    before = project.get(f"/runs/{old}")["results"]
    histories = [project.get("/history", name=result["name"]) for result in RESULTS]

    assert pruned(project, samples=limit, dry_run=True) == Pruned(samples=6)
    assert project.get(f"/runs/{old}")["results"] == before
    assert pruned(project, samples=limit) == Pruned(samples=6)
    assert pruned(project, samples=limit) == Pruned()

    after = project.get(f"/runs/{old}")["results"]
    plain, processes, paired = (Result.model_validate(as_sent(result)) for result in after[:3])
    assert [plain.samples, processes.samples, paired.baseline.samples] == [[2.0], [1.0, 5.0], [2.0]]
    assert paired.samples == pytest.approx([2 * (2 * 4 / 3) ** 0.5])
    summary = plain.summary.model_dump(exclude_none=True, exclude={"spread", "spread_kind"})
    assert (summary, plain.definition) == ({"statistic": "median", "count": 3, "min": 1, "max": 6, "mean": 3}, "v1")
    assert after[3:] == before[3:]
    assert project.get(f"/runs/{young}")["results"] == before
    assert [project.get("/history", name=result["name"]) for result in RESULTS] == histories
    assert project.request("POST", "/runs", json=trunk_run(0, RESULTS)).status_code == 200
    export = project.holding("admin").request("GET", "/export").content
    assert project.server.project().holding("admin").call("POST", "/restore", content=export)["results"] == 10


def as_sent(result):
    return {name: value for name, value in result.items() if name in Result.model_fields}


def test_only_the_runs_of_long_closed_pull_requests_go(project):
    project.upload(trunk_run(0, {"add": 1.0}), *(pull_run(number, 0, {"add": 1.0}) for number in range(1, 6)))
    project.upload(pull_run(6, "pull 5 push 0", {"add": 1.0}))
    for number, state in [(1, "closed"), (2, "merged"), (5, "closed")]:  # The open 6 is stacked on 5.
        set_state(project, number, state)
    project.server.clock.wind(days=2)
    set_state(project, 3, "closed")
    assert pruned(project, closed_pulls=yesterday(project), dry_run=True) == Pruned(runs=2)
    assert pruned(project, closed_pulls=yesterday(project)) == Pruned(runs=2)
    kept = [run["branch"] for run in project.get("/runs")["items"]]
    assert kept == ["topic-6", "topic-5", "topic-4", "topic-3", "main"]


@pytest.mark.parametrize("pruned_before_landing", [False, True])
def test_an_acceptance_reaches_trunk_without_its_pull_requests_runs(project, pruned_before_landing):
    later = steady_trunk({"add": 2.0}, count=12, start=20)
    project.upload(*steady_trunk({"add": 1.0}, count=20), pull_run(1, 19, {"add": 2.0}, commit={"sha": sha(20)}))
    project.holding("admin").call("POST", "/pulls/1/accept", json={"note": "Safer"})
    set_state(project, 1, "merged")
    project.server.clock.wind(days=2)
    if pruned_before_landing:
        assert pruned(project, closed_pulls=yesterday(project)) == Pruned()
    project.upload(later[0])
    assert pruned(project, closed_pulls=yesterday(project)) == Pruned(runs=1)
    project.upload(*later[1:])
    assert [event["state"] for event in project.get("/events", fresh=True)["items"]] == ["expected"]


def test_the_command_needs_a_period_and_says_what_goes(sqlite_server):
    project = sqlite_server.project()
    project.upload(trunk_run(0, RESULTS))

    def output(*flags):
        return CliRunner().invoke(cli, ["prune", project.name, *flags], env=sqlite_server.env).output

    assert "retention is off" in output()
    assert "would drop 0 runs of closed pull requests and 6 samples" in output("--keep-samples-days=0", "--dry-run")
    assert "dropped 0 runs of closed pull requests and 6 samples" in output("--keep-samples-days=0")


def test_a_service_with_the_setting_prunes_by_itself(tmp_path):
    url = f"sqlite:///{tmp_path}/paceline.db"
    with contextlib.closing(open_database(url)) as database:
        with database.write() as connection:
            stored = projects.create(connection, "web", projects.ProjectSettings())
            _, token = tokens.create(connection, stored.id, ["read"])
        run = store_run(database, stored, Run.model_validate(trunk_run(0, RESULTS))).run_id
    with ForkedServer(url, {"PACELINE_KEEP_SAMPLES_DAYS": "0"}) as server:
        project = RemoteProject(server, stored.id, stored.name, token)
        eventually(lambda: project.get(f"/runs/{run}")["results"][0]["samples"] == [2.0])


def test_samples_go_within_six_hours_of_their_time(tmp_path):
    with WoundServer(f"sqlite:///{tmp_path}/paceline.db", keep_samples_days=30) as server:
        project = server.project()
        [run] = project.upload(trunk_run(0, RESULTS))

        def samples_after(**duration):
            server.after(**duration)
            return project.get(f"/runs/{run}")["results"][0]["samples"]

        assert samples_after(days=29, hours=23) == [1.0, 2.0, 6.0]
        assert samples_after(hours=5) == [1.0, 2.0, 6.0]
        assert samples_after(hours=1) == [2.0]


def test_a_task_that_runs_out_of_time_gets_past_the_paired_runs(tmp_path):
    pairs = {"samples": [1.0, 2.0], "processes": [0, 1]}
    with WoundServer(f"sqlite:///{tmp_path}/paceline.db", keep_samples_days=0) as server:
        project = server.project()
        project.upload(*(trunk_run(n, [{"name": "paired", **pairs, "baseline": pairs}]) for n in range(45)))
        [last] = project.upload(trunk_run(45, RESULTS))
        server.clock.tick = timedelta(seconds=11)  # Each step of pruning then uses up its task's time.
        ran = sum(server.runner.run_next() for _ in range(10))
        assert 3 < ran < 10
        samples = {result["name"]: result["samples"] for result in project.get(f"/runs/{last}")["results"]}
        assert samples["plain"] == [2.0]
