"""Workload W1 against Paceline, LNT and a bare sqlite3 insert, in one run: `make bench`."""

import contextlib
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode

import click
import psutil
from rich.console import Console
from rich.table import Table
from sqlalchemy import text

from benchmarks.workload import Caller, Stopwatch, Workload, name_of, peak_bytes, sha_of, time_of
from paceline.units import format_value
from paceline.wire import Result, ResultFile
from tests.support.postgres import Postgres, find_binaries, free_port
from tests.support.service import RemoteProject, Server

W1 = Workload()
_ROUNDS = 15
_READS_IN_A_ROUND = {"comparison": 4, "history": 20}
_PAIRS = 15  # Of neighbouring commits, from the tip backwards.

Figures = dict[str, float]
UNITS = {"ingest": "results/s", "comparison": "s", "history": "s", "bytes for each result": "B", "peak memory": "B"}
CPU_OPTION = click.option("--cpu", is_flag=True, help="Count the servers' processor time, for a busy machine.")


class Contestant(NamedTuple):
    name: str
    figures: Figures


class Filled(NamedTuple):
    """A running service that has been sent W1."""

    ingest: float
    reads: dict[str, Callable[[int], object]]  # By figure. Each is given a number that tells it what to ask for.
    watch: Stopwatch
    pid: int
    stored_bytes: Callable[[], int]


def measure_in_turn(services: Sequence[Filled]) -> list[Figures]:
    """The services take turns at reading, so that a host whose speed wanders treats them alike."""
    rounds: list[dict[str, list[float]]] = [defaultdict(list) for _ in services]
    for number in range(_ROUNDS):
        for figure, count in _READS_IN_A_ROUND.items():
            for service, times in zip(services, rounds, strict=True):
                times[figure].append(service.watch.typical(service.reads[figure], count, first=number * count))
    return [
        {
            "ingest": service.ingest,
            **{figure: service.watch.average(own) for figure, own in times.items()},
            "bytes for each result": service.stored_bytes() / W1.results,
            "peak memory": peak_bytes(service.pid),
        }
        for service, times in zip(services, rounds, strict=True)
    ]


def caller_of(project: RemoteProject) -> Caller:
    headers = {"Authorization": f"Bearer {project.token}", "Content-Type": "application/json"}
    return Caller(project.server.port, f"/api/v1/projects/{project.name}", headers)


def stored_bytes(server: Server) -> int:
    with server.database.engine.connect() as connection:
        if server.database.is_sqlite:
            return int(
                connection.scalar(text("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"))
            )
        ours = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"
        return int(connection.scalar(text(ours)))


def stopwatch_of(server: Server, cpu: bool) -> Stopwatch:
    if not cpu:
        return Stopwatch()
    if server.database.is_sqlite:
        return Stopwatch([server.process.pid])
    with server.database.engine.connect() as connection:
        postgres = psutil.Process(connection.scalar(text("SELECT pg_backend_pid()"))).ppid()
    return Stopwatch([server.process.pid, postgres])


@contextlib.contextmanager
def filled_paceline(database_url: str, cpu: bool) -> Iterator[Filled]:
    bodies = [W1.run(commit) for commit in range(W1.commits)]
    with Server(database_url) as server:
        call, watch = caller_of(server.project()), stopwatch_of(server, cpu)

        def compare(number: int) -> None:
            head = W1.commits - 1 - number % _PAIRS
            digits = 40 - number // _PAIRS  # Another spelling of the pair, or the service's cache would answer.
            call(f"/compare?base={sha_of(head - 1)[:digits]}&head={sha_of(head)}")

        def history(number: int) -> None:
            call(f"/history?name={name_of(number)}&testbed=m1")

        ingest = W1.results / watch.total(lambda: [call("/runs", body) for body in bodies])
        call("/changes?fresh=true")  # So that background analysis does not run into the timings.
        reads: dict[str, Callable[[int], object]] = {"comparison": compare, "history": history}
        yield Filled(ingest, reads, watch, server.process.pid, lambda: stored_bytes(server))


@contextlib.contextmanager
def _serving_lnt(programs: Path, instance: Path, port: int) -> Iterator[int]:
    subprocess.run(
        [programs / "lnt", "create", instance, "--url", f"http://127.0.0.1:{port}"], check=True, capture_output=True
    )
    shutil.copy(instance / "lnt.wsgi", instance / "lnt_wsgi.py")
    options = ["--chdir", str(instance), "-b", f"127.0.0.1:{port}", "-w", "1", "-t", "300", "lnt_wsgi:application"]
    with subprocess.Popen([programs / "gunicorn", *options], stderr=subprocess.DEVNULL) as process:
        try:
            for _ in range(100):
                with contextlib.suppress(ConnectionError):
                    Caller(port)("/")
                    break
                time.sleep(0.2)
            yield process.pid
        finally:
            process.terminate()


def _lnt_form(commit: int) -> bytes:
    when = time_of(commit).strftime("%FT%T")
    report = {
        "format_version": "2",
        "machine": {"name": "m1"},
        "run": {"start_time": when, "end_time": when, "llvm_project_revision": str(commit + 1)},
        "tests": [{"name": name, "execution_time": samples} for name, samples in W1.measurements(commit).items()],
    }
    form = {"commit": 1, "select_machine": "match", "merge": "replace", "input_data": json.dumps(report)}
    return urlencode(form).encode()


@contextlib.contextmanager
def filled_lnt(environment: Path, folder: Path, cpu: bool) -> Iterator[Filled]:
    bodies = [_lnt_form(commit) for commit in range(W1.commits)]
    port = free_port()
    with _serving_lnt(environment / "bin", folder / "lnt", port) as pid:
        call = Caller(port, headers={"Content-Type": "application/x-www-form-urlencoded"})
        watch = Stopwatch([pid] if cpu else [])

        def history(index: int) -> None:
            if len(json.loads(call(f"/api/db_default/v4/nts/graph/1/{index + 1}/3"))) < W1.commits:
                raise RuntimeError("LNT's history is incomplete")

        def compare(number: int) -> None:
            head = W1.commits - number % _PAIRS
            call(f"/db_default/v4/nts/{head}?compare_to={head - 1}")

        ingest = W1.results / watch.total(lambda: [call("/db_default/v4/nts/submitRun", body) for body in bodies])
        reads: dict[str, Callable[[int], object]] = {"comparison": compare, "history": history}
        yield Filled(
            ingest, reads, watch, pid, lambda: sum(path.stat().st_size for path in folder.glob("lnt/data/lnt.db*"))
        )


def measure_floor(path: Path, cpu: bool) -> Figures:
    """Rows of packed samples, one durable transaction for each commit: no HTTP, JSON or validation."""
    runs = [list(W1.measurements(commit).values()) for commit in range(W1.commits)]
    with contextlib.closing(sqlite3.connect(path)) as connection:
        connection.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
            "CREATE TABLE results (run INTEGER, series INTEGER, samples BLOB, PRIMARY KEY (run, series)) WITHOUT ROWID"
        )

        def insert_all() -> None:
            for run, results in enumerate(runs):
                with connection:
                    rows = [(run, series, array("d", samples).tobytes()) for series, samples in enumerate(results)]
                    connection.executemany("INSERT INTO results VALUES (?, ?, ?)", rows)

        ingest = W1.results / Stopwatch([os.getpid()] if cpu else []).total(insert_all)
    return {"ingest": ingest, "bytes for each result": path.stat().st_size / W1.results}


def measure_commands(folder: Path) -> Figures:
    (folder / "run.json").write_bytes(W1.run(0))
    program = Path(sys.executable).with_name("paceline")
    with Server(f"sqlite:///{folder}/commands.db") as server:
        environment = server.project().env | {"PACELINE_SPOOL": str(folder / "spool")}

        def run(*arguments: str) -> None:
            subprocess.run([program, *arguments], env=environment, cwd=folder, check=True, capture_output=True)

        return {
            "paceline --help": Stopwatch().typical(lambda _: run("--help"), 7),
            "paceline upload": Stopwatch().typical(lambda repeat: run("upload", "run.json", "--key", str(repeat)), 7),
        }


def _table(contestants: list[Contestant]) -> Table:
    table = Table("W1", *(contestant.name for contestant in contestants))
    for figure, unit in UNITS.items():
        table.add_row(figure, *(format_value(contestant.figures.get(figure), unit) for contestant in contestants))
    return table


def _leads(ours: Figures, theirs: Figures) -> str:
    leads = {"ingest": ours["ingest"] / theirs["ingest"]}
    leads |= {figure: theirs[figure] / ours[figure] for figure in ("comparison", "history")}
    return ", ".join(f"{figure} {lead:.1f} times as fast" for figure, lead in leads.items())


@click.command()
@click.option(
    "--lnt", type=click.Path(exists=True, path_type=Path), help="A virtual environment with LNT and gunicorn."
)
@CPU_OPTION
@click.option("--out", type=click.Path(path_type=Path), help="Write Paceline's figures as a result file, to upload.")
def main(lnt: Path | None, cpu: bool, out: Path | None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with contextlib.ExitStack() as stack:
            services = {"SQLite": stack.enter_context(filled_paceline(f"sqlite:///{folder}/paceline.db", cpu))}
            if binaries := find_binaries():
                postgres = stack.enter_context(Postgres(binaries, durable=True))
                services["Postgres"] = stack.enter_context(filled_paceline(postgres.new_database(), cpu))
            if lnt:
                services["LNT"] = stack.enter_context(filled_lnt(lnt, folder, cpu))
            ours = list(map(Contestant, services, measure_in_turn(list(services.values()))))
        others = [ours.pop()] if lnt else []
        others.append(Contestant("Bare sqlite3", measure_floor(folder / "floor.db", cpu)))
        commands = measure_commands(folder)
    Console(width=110).print(_table(ours + others))
    if lnt:
        for name, figures in ours:
            click.echo(f"On {name}, against LNT: {_leads(figures, others[0].figures)}")
    for command, duration in commands.items():
        click.echo(f"{command}: {format_value(duration, 's')}")
    if out:
        results = [
            Result(
                name=figure, params={"database": name}, metric="value", unit=UNITS[figure], samples=[value], exact=False
            )
            for name, figures in ours
            for figure, value in figures.items()
        ]
        results += [Result(name=command, samples=[duration]) for command, duration in commands.items()]
        out.write_text(ResultFile(suite="w1", results=results).to_json(indent=2))


if __name__ == "__main__":
    main()
