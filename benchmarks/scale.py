"""Ten million results in one project, against W1: `python -m benchmarks.scale`."""

import contextlib
import functools
import json
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

import click
import numpy as np
from sqlalchemy import func, select, text

from benchmarks.peers import CPU_OPTION, W1, caller_of, filled_paceline, measure_in_turn, stopwatch_of
from benchmarks.workload import Caller, Stopwatch, Workload, name_of, peak_bytes, sha_of, time_of
from paceline import wire
from paceline.stats.nanstats import Floats
from paceline.units import format_value
from paceline_app import ingest, triggers
from paceline_app.store import commit_graph, packing, projects, results, runs, schema, streams
from paceline_app.store.database import Database
from paceline_app.store.migrate import open_database
from paceline_app.store.projects import Project, ProjectSettings
from tests.support.postgres import Postgres, find_binaries
from tests.support.service import RemoteProject, Server

LARGE = Workload(benchmarks=10_000, commits=1000, steps=1e-4)
_PROJECT = "scale"
_UPLOADS, _COMPARISONS, _HISTORIES = 5, 3, 50
_PULL_SIZES = (2500, 5000)
_SOON = timedelta(seconds=5)  # Jobs that are due later than this are periodic.


def _blocks(timings: Floats) -> dict[int, packing.Block]:
    blocks = {}
    for number, start in enumerate(range(0, len(timings), packing.BLOCK_SIZE)):
        rows = timings[start : start + packing.BLOCK_SIZE]
        summaries = np.zeros(len(rows), packing.SUMMARY)
        summaries["offset"], summaries["value"] = np.arange(len(rows)), np.median(rows, axis=1)
        counts = np.full(len(rows), rows.shape[1], "<u4")
        blocks[number] = packing.Block(summaries.tobytes(), counts.tobytes(), rows.tobytes(), None)
    return blocks


def _fill(database: Database, project: Project, workload: Workload) -> None:
    """The first run is ingested. The others are written as blocks, which saves making and parsing 2 GB of JSON."""
    first = wire.Run.model_validate_json(workload.run(0))
    ingest.store_run(database, project, first)
    for number in range(1, workload.commits):
        commit = wire.Commit(sha=sha_of(number), parents=[sha_of(number - 1)], time=time_of(number))
        with database.write(project.id) as connection:
            stream = streams.find(connection, project.id, first.testbed.name, first.suite)
            assert stream
            arrival = runs.Arrival(commit.sha, b"", trusted=True, started=time_of(number), received=time_of(number))
            run = first.model_copy(update={"commit": commit})
            run_id = runs.add(connection, project.id, stream.id, run, arrival, range(workload.benchmarks))
            results.store_blocks(connection, run_id, _blocks(workload.timings(number)))
            position = commit_graph.record(connection, project, commit, commit.time).position
            triggers.trunk_changed(connection, project, stream.id, position)


def filled(url: str, name: str, workload: Workload) -> Project:
    with contextlib.closing(open_database(url)) as database:
        with database.write() as connection:
            if project := projects.find(connection, name):
                return project
            project = projects.create(connection, name, ProjectSettings())
        click.echo(f"Filling {name} with {workload.results:,} results", err=True)
        _fill(database, project, workload)
        with database.write() as connection:
            if not database.is_sqlite:  # As autovacuum would have, had the runs come over months.
                connection.execute(text("ANALYZE"))
        return project


def wait_for_tasks(server: Server) -> None:
    while True:
        with server.database.read() as connection:
            if not connection.scalar(select(func.count()).where(schema.jobs.c.due < datetime.now(UTC) + _SOON)):
                return
        time.sleep(0.2)


class _Subject:
    """A filled project on a running service."""

    def __init__(self, server: Server, project: Project, workload: Workload, watch: Stopwatch) -> None:
        self.remote = RemoteProject(server, project.id, project.name, "").holding("admin")
        self.call, self.workload, self.watch = caller_of(self.remote), workload, watch
        self.tip = len(self.get(f"/history?name={name_of(0)}")["series"][0]["points"]) - 1
        if self.tip + 1 < workload.commits:
            raise click.ClickException("an earlier fill of this database was interrupted; start with an empty one")

    def get(self, path: str) -> Any:
        return json.loads(self.call(path))

    def upload(self) -> float:
        bodies = [self.workload.run(self.tip + 1 + count) for count in range(_UPLOADS)]
        self.tip += _UPLOADS
        return self.watch.total(lambda: [self.call("/runs", body) for body in bodies]) / _UPLOADS

    def compare(self) -> float:
        def compare(back: int) -> None:
            self.call(f"/compare?base={sha_of(self.tip - back - 1)}&head={sha_of(self.tip - back)}")

        return self.watch.typical(compare, _COMPARISONS)

    def history(self) -> float:
        return self.watch.typical(lambda index: self.call(f"/history?name={name_of(index * 199)}"), _HISTORIES)

    def pull(self) -> float:
        """Reading a new pull request's verdicts, which the background has stored. Its number is the tip's."""
        pull = {"number": self.tip, "base": sha_of(self.tip)}
        self.call("/runs", self.workload.run(self.tip + 1, commit={"sha": f"pull{self.tip}"}, branch="fix", pull=pull))
        wait_for_tasks(self.remote.server)
        return self.watch.typical(lambda _: self.call(f"/pulls/{self.tip}"), _COMPARISONS)

    def pages(self) -> dict[str, float]:
        run, event = (self.get(f"/{kind}?limit=1")["items"][0]["id"] for kind in ("runs", "events"))
        paths = [
            *("", "/benchmarks", "/benchmarks?view=heat", "/benchmarks?view=noisiest", f"/trend?name={name_of(5)}"),
            *(f"/scaling?name={name_of(5)}", "/events", f"/event/{event}", "/runs", f"/run/{run}", "/testbeds"),
            *("/testbed?name=m1", "/settings", "/members", "/badge.svg", "/pulls", f"/pull/{self.tip}"),
            f"/compare?base={sha_of(self.tip - 1)[:7]}&head={sha_of(self.tip)[:7]}",
        ]
        view = Caller(self.remote.server.port, headers={"Authorization": f"Bearer {self.remote.token}"})
        paths = ["/", *(f"/p/{self.remote.name}{path}" for path in paths)]
        return {path: self.watch.total(functools.partial(view, path)) for path in paths}


def _report(what: str, value: float, unit: str = "s", in_w1: float | None = None) -> None:
    against = f"  {value / in_w1:.2f} times W1's" if in_w1 else ""
    click.echo(f"{what:55}{format_value(value, unit):>10}{against}")


@contextlib.contextmanager
def empty_database(postgres: bool) -> Iterator[str]:
    if not postgres:
        with tempfile.TemporaryDirectory() as folder:
            yield f"sqlite:///{folder}/paceline.db"
    elif binaries := find_binaries():
        with Postgres(binaries, durable=True) as cluster:
            yield cluster.new_database()
    else:
        raise click.ClickException("Postgres is not installed; `make test` installs it")


def _measure(url: str, cpu: bool) -> None:
    with empty_database(postgres=not url.startswith("sqlite")) as empty, filled_paceline(empty, cpu) as small:
        [w1] = measure_in_turn([small])
    project = filled(url, _PROJECT, LARGE)
    smaller = [replace(LARGE, benchmarks=size, commits=W1.commits) for size in _PULL_SIZES]
    others = {workload: filled(url, f"{_PROJECT}-{workload.benchmarks}", workload) for workload in smaller}
    with Server(url) as server:
        watch = stopwatch_of(server, cpu)
        wait_for_tasks(server)
        large = _Subject(server, project, LARGE, watch)
        _report("Each result ingested", large.upload() / LARGE.benchmarks, in_w1=1 / w1["ingest"])
        _report("Background analysis of those uploads", watch.total(lambda: wait_for_tasks(server)))
        _report("Each row compared", large.compare() / LARGE.benchmarks, in_w1=w1["comparison"] / W1.benchmarks)
        _report("Each point read", large.history() / (large.tip + 1), in_w1=w1["history"] / W1.commits)
        for workload, other in others.items():
            subject = _Subject(server, other, workload, watch)
            subject.upload()
            _report(f"A pull request of {workload.benchmarks:,} series", subject.pull())
        _report(f"A pull request of {LARGE.benchmarks:,} series", large.pull())
        for path, seconds in large.pages().items():
            _report(f"First view of {path}", seconds)
        click.echo(f"Peak memory of the service: {peak_bytes(server.process.pid) / 2**20:.0f} MiB")


@click.command()
@click.option("--db", metavar="URL", help="A database to fill and keep, or one that an earlier run filled.")
@click.option("--postgres", is_flag=True, help="Without --db, use a temporary Postgres instead of SQLite.")
@CPU_OPTION
def main(db: str | None, postgres: bool, cpu: bool) -> None:
    with contextlib.nullcontext(db) if db else empty_database(postgres) as url:
        _measure(url, cpu)


if __name__ == "__main__":
    main()
