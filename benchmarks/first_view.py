"""The first view of a pull request of 10,000 rows: `python -m benchmarks.first_view [--postgres]`."""

import statistics
from dataclasses import replace

import click

from benchmarks.peers import CPU_OPTION, caller_of, stopwatch_of
from benchmarks.scale import LARGE, empty_database, filled, wait_for_tasks
from benchmarks.workload import Caller, sha_of
from paceline.units import format_value
from tests.support.service import RemoteProject, Server

_WORKLOAD = replace(LARGE, commits=101)
_PULLS = range(1, 6)


def _view(remote: RemoteProject, number: int, cpu: bool) -> float:
    view = Caller(remote.server.port, headers={"Authorization": f"Bearer {remote.token}"})
    return stopwatch_of(remote.server, cpu).total(lambda: view(f"/p/{remote.name}/pull/{number}"))


def _push(remote: RemoteProject, number: int) -> None:
    pull = {"number": number, "base": sha_of(_WORKLOAD.commits - 1)}
    run = _WORKLOAD.run(_WORKLOAD.commits + number, commit={"sha": f"pull{number}"}, branch="fix", pull=pull)
    caller_of(remote)("/runs", run)


def _report(what: str, times: list[float]) -> None:
    click.echo(f"{what:55}{format_value(statistics.median(times), 's'):>10}, at most {format_value(max(times), 's')}")


@click.command()
@click.option("--postgres", is_flag=True, help="Use a temporary Postgres instead of SQLite.")
@CPU_OPTION
def main(postgres: bool, cpu: bool) -> None:
    with empty_database(postgres) as url:
        project = filled(url, "wide", _WORKLOAD)
        with Server(url) as server:
            remote = RemoteProject(server, project.id, project.name, "").holding("admin")
            unjudged, restarted = [], []
            for number in _PULLS:
                wait_for_tasks(server)
                _push(remote, number)
                unjudged.append(_view(remote, number, cpu))
            wait_for_tasks(server)
            # Memory holds one comparison of this size, so each view displaces the one before.
            _report("Judged, and not in memory", [_view(remote, number, cpu) for number in _PULLS])
            for number in _PULLS:
                server.stop()
                server.start()
                wait_for_tasks(server)
                restarted.append(_view(remote, number, cpu))
            _report("Judged, as a new process's first page", restarted)
            _report("At once after the upload, before it is judged", unjudged)


if __name__ == "__main__":
    main()
