"""Dropping what is old: raw samples, and the runs of closed pull requests. Off unless a setting turns it on."""

import contextlib
import logging
import statistics
import threading
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import NamedTuple, Self

from sqlalchemy import ColumnElement, Connection, delete, exists, false, func, select, update
from sqlalchemy.exc import SQLAlchemyError

from paceline.wire import Result, Sampled, Summary
from paceline_app.service import Service
from paceline_app.settings import Settings
from paceline_app.store import packing, projects, tasks
from paceline_app.store.database import Database
from paceline_app.store.projects import Project
from paceline_app.store.schema import acceptances, commits, pulls, runs, samples, streams, summaries

PRUNE = "prune"

_INTERVAL_SECONDS = 6 * 3600
_JOB_SECONDS = 10  # Then it goes to the back of the queue, so that other jobs are not held up.
_RUNS_AT_ONCE, _BLOCKS_AT_ONCE = 200, 20
# A block has 4 bytes of `counts` for each result and 8 of `data` for each sample.
_MAY_HAVE_SEVERAL = (func.length(samples.c.data) > 2 * func.length(samples.c.counts)) | (runs.c.failed_count > 0)

_log = logging.getLogger(__name__)


class Retention(NamedTuple):
    """What arrived before these times goes. None keeps it for ever."""

    samples: datetime | None
    closed_pulls: datetime | None

    @classmethod
    def of(cls, settings: Settings) -> Self | None:
        periods = settings.keep_samples_days, settings.keep_closed_pulls_days
        times = [None if days is None else datetime.now(UTC) - timedelta(days=days) for days in periods]
        return cls(*times) if any(times) else None


class Pruned(NamedTuple):
    runs: int = 0
    samples: int = 0
    thinned_through: int = 0  # The id of the last run that is done.


def prune(
    database: Database, project: Project, retention: Retention, *, dry_run: bool = False, after: int = 0
) -> Iterator[Pruned]:
    """Works in small transactions, and says what each dropped. Stopped after one, it can go on `after` that run."""

    def transaction() -> contextlib.AbstractContextManager[Connection]:
        return database.read() if dry_run else database.write(project.id)

    expired = _of_closed_pull(project, retention.closed_pulls) if retention.closed_pulls else false()
    for run_ids in _runs_where(database, project, expired):
        for run_id in run_ids:
            with transaction() as connection:
                dropped = 1 if dry_run else _drop_run(connection, project, (runs.c.id == run_id) & expired)
            yield Pruned(runs=dropped)
    if not retention.samples:
        return
    for run_ids in _runs_where(
        database, project, (runs.c.id > after) & (runs.c.received < retention.samples) & ~expired
    ):
        with database.read() as connection:
            blocks = _blocks_with_samples(connection, run_ids)
        for start in range(0, len(blocks), _BLOCKS_AT_ONCE):
            batch = blocks[start : start + _BLOCKS_AT_ONCE]
            with transaction() as connection:
                counts = [_thin(connection, *block, dry_run) for block in batch]
            yield Pruned(samples=sum(counts), thinned_through=batch[-1][0] - 1)


def prune_project(service: Service, project: Project, subject: str) -> None:
    """The job. Its subject is the run to go on after: thinned pairs keep several samples, so they look undone."""
    if not (retention := Retention.of(service.settings)):
        return
    deadline, after = time.monotonic() + _JOB_SECONDS, int(subject or 0)
    for step in prune(service.database, project, retention, after=after):
        if time.monotonic() > deadline and (step.runs or step.thinned_through > after):
            with service.database.write() as connection:
                tasks.enqueue(connection, project.id, PRUNE, str(max(after, step.thinned_through)))
            return


@contextlib.contextmanager
def scheduled(service: Service) -> Iterator[None]:
    """Asks for each project's job now and every few hours, if retention is on."""
    stopping = threading.Event()

    def ask() -> None:
        while not stopping.is_set():
            try:
                with service.database.write() as connection:
                    for project in projects.every(connection):
                        tasks.enqueue(connection, project.id, PRUNE)
            except SQLAlchemyError as error:
                _log.warning("Retention waits for its next turn: %s", getattr(error, "orig", error))
            stopping.wait(_INTERVAL_SECONDS)

    if Retention.of(service.settings):
        threading.Thread(target=ask, name="retention", daemon=True).start()
    try:
        yield
    finally:
        stopping.set()


def _runs_where(database: Database, project: Project, condition: ColumnElement[bool]) -> Iterator[list[int]]:
    query = select(runs.c.id).where(runs.c.project_id == project.id, condition).order_by(runs.c.id)
    last = 0
    while True:
        with database.read() as connection:
            found = list(connection.scalars(query.where(runs.c.id > last).limit(_RUNS_AT_ONCE)))
        if not found:
            return
        yield found
        last = found[-1]


def _of_closed_pull(project: Project, before: datetime) -> ColumnElement[bool]:
    of_project = select(pulls.c.number).where(pulls.c.project_id == project.id)
    other = runs.alias("other")
    of_others = other.c.project_id == project.id
    bases_in_use = select(other.c.pull_base).where(
        of_others, other.c.pull_number.in_(of_project.where(pulls.c.state == "open"))
    )
    # An acceptance reaches trunk through the commit that its pull request landed as. Until that commit has been
    # seen, only the runs know which heads it could be.
    accepted = select(acceptances.c.pull_number).join(streams).where(streams.c.project_id == project.id)
    on_trunk = exists().where(commits.c.project_id == project.id)
    named = on_trunk.where(commits.c.pull_number == pulls.c.number)
    by_head = on_trunk.where(
        of_others, other.c.pull_number == pulls.c.number, commits.c.sha == other.c.pull_head
    ).where(commits.c.pull_number.is_(None))
    yet_to_land = (pulls.c.state == "merged") & pulls.c.number.in_(accepted) & ~named & ~by_head
    closed = of_project.where(pulls.c.state != "open", pulls.c.updated < before, ~yet_to_land)
    return runs.c.pull_number.is_not(None) & runs.c.pull_number.in_(closed) & runs.c.pull_head.not_in(bases_in_use)


def _drop_run(connection: Connection, project: Project, which: ColumnElement[bool]) -> int:
    dropped = connection.execute(delete(runs).where(which).returning(runs.c.pull_number, runs.c.pull_head)).all()
    for number, head in dropped:
        landed = update(commits).filter_by(project_id=project.id, sha=head, pull_number=None)
        connection.execute(landed.values(pull_number=number))
    return len(dropped)


def _blocks_with_samples(connection: Connection, run_ids: list[int]) -> list[tuple[int, int]]:
    query = select(samples.c.run_id, samples.c.block, samples.c.counts).join(runs).order_by(samples.c.run_id)
    rows = connection.execute(query.where(samples.c.run_id.in_(run_ids), _MAY_HAVE_SEVERAL))
    return [(run_id, block) for run_id, block, counts in rows if packing.most_samples(counts) > 1]


def _thin(connection: Connection, run_id: int, number: int, dry_run: bool) -> int:
    """Leave each result of a block one sample, and return how many went."""
    place = {"run_id": run_id, "block": number}
    row = connection.execute(select(samples.c.counts, samples.c.data, samples.c.details).filter_by(**place)).first()
    if not row:
        return 0
    block = packing.Block(connection.execute(select(summaries.c.data).filter_by(**place)).scalar_one(), *row)
    results = {offset: Result.model_construct(**stored) for offset, stored in packing.unpack_models(block).items()}
    dropped = sum(_reduce(result) for result in results.values())
    if dropped and not dry_run:
        thin = packing.pack(results)
        values = {"counts": thin.counts, "data": thin.samples, "details": thin.details}
        connection.execute(update(samples).filter_by(**place).values(values))
    return dropped


def _reduce(result: Result) -> int:
    if result.baseline and result.processes:
        return sum(map(_keep_pairs, (result, result.baseline)))
    if (raw := result.samples) and len(raw) > 1:
        own = {"statistic": "median", "count": len(raw), "min": min(raw), "max": max(raw)}
        mean = min(max(statistics.fmean(raw), min(raw)), max(raw))  # Rounding must not take it out of their range.
        result.summary = (result.summary or Summary()).model_copy(update=own | {"mean": mean})
    return sum(_keep_value(side) for side in (result, result.baseline) if side)


def _keep_pairs(side: Sampled) -> int:
    """A paired verdict rests on each process's median, so those stay."""
    count, medians = len(side.samples or ()), {n: statistics.median(own) for n, own in side.by_process().items()}
    if medians:
        side.samples, side.processes = list(medians.values()), list(medians)
    return count - len(medians)


def _keep_value(side: Sampled) -> int:
    count, value = len(side.samples or ()), side.value
    if value is None or count == 1:
        return 0
    side.samples, side.processes = [value], None
    return count - 1
