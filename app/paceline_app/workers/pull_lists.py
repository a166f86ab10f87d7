"""Pull requests as lists show them: each with the status that its own page has, or with none."""

import time
from collections.abc import Sequence
from datetime import datetime

from pydantic import BaseModel, Field
from pydantic.json_schema import SkipJsonSchema

from paceline.comparison import Comparison, Status, Verdict
from paceline.tallies import Tally, tallies
from paceline_app import triggers
from paceline_app.analysis import judged, pushes
from paceline_app.store import judgements, runs, workers
from paceline_app.store.database import Connection, Database
from paceline_app.store.projects import Project
from paceline_app.store.pulls import StoredPull
from paceline_app.workers.pulls import as_of_now, compare_pull

_JUDGING_SECONDS = 1.0  # For one list. The background sees to those that remain stale.


class PullReport(BaseModel):
    number: int
    title: str | None
    state: str
    updated: datetime
    status: Status | None = Field(description="With `counts`, null without runs, or while it is being judged again.")
    counts: dict[Verdict, int] | None
    doubt: str | None = Field(None, exclude=True)  # For pages: the counts alone may not explain `inconclusive`.
    tally: SkipJsonSchema[list[Tally]] = Field([], exclude=True)  # For pages: the counts, with what excuses them.
    instead: SkipJsonSchema[str] = Field("", exclude=True)  # For pages: why there is no status.


def reports(database: Database, project: Project, listed: Sequence[StoredPull]) -> list[PullReport]:
    numbers = [pull.number for pull in listed]
    deadline = time.monotonic() + _JUDGING_SECONDS
    found: dict[int, Comparison] = {}
    with database.read() as connection:
        present, stamps = (
            judged.versions_of(connection, project, numbers),
            judgements.stamps(connection, project.id, numbers),
        )
        stale = [number for number in numbers if number not in stamps or stamps[number].version != present[number]]
        has_live_workers = any(worker.is_live for worker in workers.of_project(connection, project.id))
        for number in numbers:
            if comparison := _stored(connection, project, number, present[number], has_live_workers):
                found[number] = comparison
        instead = {}
        for number in [number for number in numbers if number not in found]:
            if number in stale and time.monotonic() >= deadline:
                instead[number] = "not judged yet"
            elif runs.of_pull(connection, project.id, number):
                found[number] = compare_pull(connection, project, number).comparison
            else:
                has_excluded = runs.newest(connection, project.id, limit=1, pull_number=number)
                instead[number] = "runs excluded" if has_excluded else "no runs yet"
    if stale:
        with database.write(project.id) as connection:
            triggers.found_stale(connection, project, stale)
    return [_report(pull, found.get(pull.number), instead.get(pull.number, "")) for pull in listed]


def _stored(
    connection: Connection, project: Project, number: int, version: str, has_live_workers: bool
) -> Comparison | None:
    if not (abridged := judged.abridged(connection, project, number, version)):
        return None
    if not (has_live_workers or abridged.coming):  # Nothing can be awaited.
        return abridged.comparison
    return as_of_now(connection, project, pushes.find(connection, project, number), abridged).comparison


def _report(pull: StoredPull, comparison: Comparison | None, instead: str) -> PullReport:
    outcome = {"status": comparison and comparison.status, "counts": comparison and comparison.counts}
    doubts = comparison.doubts if comparison and comparison.status == "inconclusive" else []
    for_pages = {"doubt": next(iter(doubts), None), "tally": tallies(comparison) if comparison else []}
    return PullReport.model_validate(pull._asdict() | outcome | for_pages | {"instead": instead})
