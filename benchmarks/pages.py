"""How quickly the dashboard's pages answer, and become usable in Chromium, on a wide project and on a long one.

python -m benchmarks.pages [--series 10000] [--commits 1000] [--long 10000] [--db FILE] [--cpu]
"""

import shutil
import tempfile
import time
from pathlib import Path

import click
from playwright.sync_api import Page, sync_playwright

from benchmarks.workload import Caller, Stopwatch, Workload, name_of, sha_of
from paceline.wire import Run
from paceline_app.analysis import update_changes
from paceline_app.ingest import store_run
from paceline_app.store import projects
from paceline_app.store.database import Database
from paceline_app.store.migrate import open_database
from paceline_app.store.projects import ProjectSettings
from tests.support.service import Server

_REPEATS = 5
_TREND = f"/trend?name={name_of(1)}"
_WIDE_PAGES = [
    "",
    "/benchmarks",
    "/benchmarks?q=suite4+bench_42",
    "/benchmarks?view=heat",
    "/benchmarks?view=noisiest",
    "/events",
    "/runs",
    "/run/1",
    "/testbed?name=m1",
    _TREND,
    "/pull/1",
    "/pull/1?sort=name&page=50",
]


def fill(database: Database, name: str, workload: Workload) -> None:
    with database.write() as connection:
        if projects.find(connection, name):
            return
        project = projects.create(connection, name, ProjectSettings(public=True))
    for commit in range(workload.commits):
        store_run(database, project, Run.model_validate_json(workload.run(commit)))
    pull = {"number": 1, "base": sha_of(workload.commits - 1)}
    store_run(database, project, Run.model_validate_json(workload.run(workload.commits, branch="topic", pull=pull)))
    update_changes.bring_up_to_date(database, project)


def time_answers(port: int, stopwatch: Stopwatch, path: str) -> None:
    call = Caller(port)
    first = stopwatch.total(lambda: call(path))
    again = stopwatch.typical(lambda _: call(path), _REPEATS)
    print(f"{path:50} first {first * 1000:6.0f} ms, again {again * 1000:6.0f} ms")


def time_until_usable(page: Page, address: str, ready: str) -> None:
    def load(_repeat: int) -> None:
        page.goto(address)
        page.wait_for_selector(ready)

    load(0)
    print(f"{address:50} usable in {Stopwatch().typical(load, _REPEATS) * 1000:.0f} ms on a warm load")


@click.command()
@click.option("--series", default=10_000, help="Series of the wide project.")
@click.option("--commits", default=1000, help="Commits of the wide project.")
@click.option("--long", default=10_000, help="Commits of the long project.")
@click.option("--db", type=click.Path(path_type=Path), help="A SQLite file to fill once and use again.")
@click.option("--cpu", is_flag=True, help="Time answers by the service's processor time, for a busy machine.")
def main(series: int, commits: int, long: int, db: Path | None, cpu: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        url = f"sqlite:///{db or Path(folder, 'pages.db')}"
        database = open_database(url)
        fill(database, "wide", Workload(series, 1, commits))
        fill(database, "long", Workload(3, 1, long))
        database.close()
        with Server(url) as server, sync_playwright() as playwright:
            while not all(
                server.http.get(f"/api/v1/projects/{name}/pulls").json()["items"][0]["status"]
                for name in ("wide", "long")
            ):
                time.sleep(0.5)  # Until the jobs that the uploads asked for are done.
            for path in [*(f"/p/wide{path}" for path in _WIDE_PAGES), f"/p/long{_TREND}"]:
                time_answers(server.port, Stopwatch([server.process.pid] if cpu else []), path)
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            time_until_usable(page, f"{server.url}/p/wide/pull/1", "a.opens")
            time_until_usable(page, f"{server.url}/p/long{_TREND}", ".chart[data-drawn]")


if __name__ == "__main__":
    main()
