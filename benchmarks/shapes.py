"""Whether cost follows the work, however a project is laid out: `python -m benchmarks.shapes [SHAPE]...`.

Each shape is set against a plain project, in a service that runs in this process on SQLite.
"""

import itertools
import statistics
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import click

from benchmarks.workload import Workload, name_of, sha_of, time_of
from paceline.units import format_value
from paceline.wire import Run
from paceline_app import ingest, triggers
from paceline_app.analysis import update_changes
from paceline_app.store import projects, streams
from tests.support.wound import WoundServer

_REPEATS = 5

Json = dict[str, Any]
Action = Callable[[int], object]  # It gets the number of the repeat, so that it can ask something new each time.


def _results(workload: Workload, commit: int) -> list[Json]:
    return [{"name": name, "samples": samples} for name, samples in workload.measurements(commit).items()]


def _run(commit: int, results: list[Json], testbed: str = "m1", **fields: Any) -> Json:
    described = {"sha": sha_of(commit), "parents": [sha_of(commit - 1)], "time": time_of(commit).isoformat()}
    return {"commit": described, "branch": "main", "testbed": {"name": testbed}, "results": results} | fields


class _Subject:
    """A project with these runs of so many commits, analysed."""

    def __init__(self, server: WoundServer, runs: Iterable[Json], commits: int) -> None:
        self._database, self._http, self._tip = server.database, server.http, commits - 1
        self._remote = server.project()
        with self._database.write(self._remote.id) as connection:
            self._project = projects.get(connection, self._remote.id)
            for run in runs:
                ingest.store_in(connection, self._project, Run.model_validate(run), trusted=True, max_series=None)
        self.analyse(0)

    def compare(self, repeat: int) -> None:
        self._remote.get("/compare", base=sha_of(self._tip - repeat - 1), head=sha_of(self._tip))

    def history(self, repeat: int) -> None:
        self._remote.get("/history", name=name_of(repeat))

    def upload(self, repeat: int) -> None:
        """Ten known results and a new one."""
        names = [*map(name_of, range(10)), f"new {repeat}"]
        self._remote.upload(_run(self._tip + 1 + repeat, [{"name": name, "samples": [1.0]} for name in names]))

    def analyse(self, _repeat: int) -> None:
        self._outdate()
        update_changes.bring_up_to_date(self._database, self._project)

    def page(self, path: str, *, anew: bool = False) -> Action:
        """With `anew`, as after an upload to every stream."""

        def view(repeat: int) -> None:
            if anew:
                self._outdate()
            asked = path.format(name=name_of(repeat), base=sha_of(self._tip - repeat - 1), head=sha_of(self._tip))
            headers = {"Authorization": f"Bearer {self._remote.token}"}
            self._http.get(f"/p/{self._remote.name}{asked}", headers=headers).raise_for_status()

        return view

    def _outdate(self) -> None:
        with self._database.write(self._project.id) as connection:
            for stream in streams.of_project(connection, self._project.id):
                triggers.trunk_changed(connection, self._project, stream.id)


Case = tuple[str, Action, Action]  # What is measured, in the plain project and in the shape.


def _files(server: WoundServer) -> Iterator[Case]:
    """100 commits × 1,500 series: one file a commit, and thirty."""
    workload = Workload(benchmarks=1500, samples=3, steps=1e-3)

    def in_files(size: int) -> Iterator[Json]:
        for commit in range(workload.commits):
            results = _results(workload, commit)
            yield from (_run(commit, results[start : start + size]) for start in range(0, len(results), size))

    one, thirty = (_Subject(server, in_files(size), workload.commits) for size in (1500, 50))
    yield "A comparison", one.compare, thirty.compare
    yield "A history", one.history, thirty.history
    yield "Trunk's analysis", one.analyse, thirty.analyse
    for path in ("", "/benchmarks", "/trend?name={name}", "/compare?base={base}&head={head}", "/testbed?name=m1"):
        yield f"The page {path.partition('?')[0] or '/'}", one.page(path, anew=True), thirty.page(path, anew=True)


def _streams(server: WoundServer) -> Iterator[Case]:
    """Streams of 300 series: 25 testbeds × 10 suites, and 30 × 10."""
    workload = Workload(samples=1, commits=3)

    def spread(testbeds: int) -> Iterator[Json]:
        for commit, testbed, suite in itertools.product(range(workload.commits), range(testbeds), range(10)):
            yield _run(commit, _results(workload, commit), f"m{testbed}", suite=f"s{suite}")

    fewer, more = (_Subject(server, spread(testbeds), workload.commits) for testbeds in (25, 30))
    yield "A history, in every stream", fewer.history, more.history
    for path in ("", "/benchmarks", "/trend?name={name}"):
        yield f"The page {path.partition('?')[0] or '/'}", fewer.page(path), more.page(path)


def _dead(server: WoundServer) -> Iterator[Case]:
    """100 commits × 300 series: alone, and with 79,000 series that one early run had."""
    workload = Workload(samples=3)
    live = [_run(commit, _results(workload, commit)) for commit in range(workload.commits)]
    dead = [{"name": "lookup", "params": {"at": hex(index)}, "samples": [1.0]} for index in range(79_000)]
    without, among = (_Subject(server, runs, workload.commits) for runs in (live, [_run(-20, dead), *live]))
    yield "A comparison", without.compare, among.compare
    yield "A history", without.history, among.history
    yield "Trunk's analysis", without.analyse, among.analyse
    yield "An upload of 11 results", without.upload, among.upload


_SHAPES = {"files": _files, "streams": _streams, "dead": _dead}


def _cost(action: Action) -> tuple[float, float]:
    """The median processor time, and then the peak of the memory that one more call allocates."""
    action(0)
    seconds = []
    for repeat in range(1, _REPEATS + 1):
        start = time.process_time()
        action(repeat)
        seconds.append(time.process_time() - start)
    tracemalloc.start()
    action(_REPEATS + 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return statistics.median(seconds), peak


@click.command()
@click.argument("shapes", nargs=-1, type=click.Choice(list(_SHAPES)))
def main(shapes: tuple[str, ...]) -> None:
    for name in shapes or _SHAPES:
        click.echo(f"\n| {_SHAPES[name].__doc__} | Time | Memory |\n|---|---|---|")
        with tempfile.TemporaryDirectory() as folder, WoundServer(f"sqlite:///{folder}/paceline.db") as server:
            for what, *actions in _SHAPES[name](server):
                cells = (
                    f"{format_value(plain, unit)}, {format_value(shaped, unit)} (×{shaped / plain:.1f})"
                    for unit, plain, shaped in zip(("s", "B"), *map(_cost, actions), strict=True)
                )
                click.echo(f"| {what} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
