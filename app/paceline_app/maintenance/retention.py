"""Dropping what is old: raw samples, profiles, and closed pull requests' runs. Off unless a setting turns it on."""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from typing import NamedTuple, Self

from paceline_app import triggers
from paceline_app.maintenance.thinning import thin
from paceline_app.service import Service
from paceline_app.settings import Settings
from paceline_app.store import pruning, tasks
from paceline_app.store.database import Connection, Database
from paceline_app.store.projects import Project

_TASK_TIME = timedelta(seconds=10)  # Then it goes to the back of the queue, so that other tasks are not held up.
_RUNS_AT_ONCE, _BLOCKS_AT_ONCE = 200, 20


class Retention(NamedTuple):
    """What arrived before these times goes. None keeps it for ever."""

    samples: datetime | None
    closed_pulls: datetime | None

    @classmethod
    def of(cls, settings: Settings, at: datetime) -> Self | None:
        """What the settings keep at that time; None when they keep everything."""
        periods = settings.keep_samples_days, settings.keep_closed_pulls_days
        times = [None if days is None else at - timedelta(days=days) for days in periods]
        return cls(*times) if any(times) else None


class Pruned(NamedTuple):
    runs: int = 0
    samples: int = 0
    profiles: int = 0  # Results that lost theirs.
    thinned_through: int = 0  # The id of the last run that is done.


def prune(
    database: Database, project: Project, retention: Retention, *, dry_run: bool = False, after: int = 0
) -> Iterator[Pruned]:
    """Drop what is old in small transactions, and yield what each dropped. It can be taken up again `after` a run."""
    if retention.closed_pulls:
        yield from _drop_expired(database, project, retention.closed_pulls, dry_run)
    if retention.samples:
        yield from _thin_old(database, project, retention.samples, retention.closed_pulls, dry_run, after)


def _drop_expired(database: Database, project: Project, closed_before: datetime, dry_run: bool) -> Iterator[Pruned]:
    def find(connection: Connection, after: int) -> list[int]:
        return pruning.expired_runs(connection, project.id, closed_before, after, _RUNS_AT_ONCE)

    for run_ids in _batches(database, find):
        if dry_run:
            yield Pruned(runs=len(run_ids))
            continue
        for run_id in run_ids:
            with database.write(project.id) as connection:
                dropped = pruning.drop_run(connection, project.id, run_id, closed_before)
            yield Pruned(runs=dropped)


def _thin_old(
    database: Database, project: Project, before: datetime, closed_before: datetime | None, dry_run: bool, after: int
) -> Iterator[Pruned]:
    def find(connection: Connection, after: int) -> list[int]:
        return pruning.old_runs(connection, project.id, before, closed_before, after, _RUNS_AT_ONCE)

    for run_ids in _batches(database, find, after):
        with database.read() as connection:
            blocks = pruning.blocks_with_samples(connection, run_ids)
            profiled = pruning.results_with_profiles(connection, run_ids)
        yield from _drop_profiles(database, project, profiled, dry_run)
        for start in range(0, len(blocks), _BLOCKS_AT_ONCE):
            batch = blocks[start : start + _BLOCKS_AT_ONCE]
            with database.read() if dry_run else database.write(project.id) as connection:
                counts = [_thin(connection, run_id, number, dry_run) for run_id, number in batch]
            last_run_id, _ = batch[-1]  # It may have further blocks.
            yield Pruned(samples=sum(counts), thinned_through=last_run_id - 1)


def _drop_profiles(
    database: Database, project: Project, profiled: list[tuple[int, int]], dry_run: bool
) -> Iterator[Pruned]:
    for start in range(0, len(profiled), _BLOCKS_AT_ONCE):
        batch = profiled[start : start + _BLOCKS_AT_ONCE]
        if dry_run:
            yield Pruned(profiles=len(batch))
            continue
        with database.write(project.id) as connection:
            dropped = sum(pruning.drop_profiles(connection, run_id, slot) for run_id, slot in batch)
        yield Pruned(profiles=dropped)


def prune_project(service: Service, project: Project, subject: str) -> None:
    """Prune for a while, as a background task. Its subject is the run to go on after, as thinned pairs look undone."""
    if not (retention := Retention.of(service.settings, service.now())):
        return
    deadline, after = service.now() + _TASK_TIME, int(subject or 0)
    for step in prune(service.database, project, retention, after=after):
        if service.now() > deadline and (step.runs or step.profiles or step.thinned_through > after):
            with service.database.write() as connection:
                tasks.enqueue(connection, project.id, triggers.PRUNE, str(max(after, step.thinned_through)))
            return


def _batches(database: Database, find: Callable[[Connection, int], list[int]], after: int = 0) -> Iterator[list[int]]:
    """All the run ids that `find` gives above `after`, each batch from a transaction of its own."""
    while True:
        with database.read() as connection:
            run_ids = find(connection, after)
        if not run_ids:
            return
        yield run_ids
        after = run_ids[-1]


def _thin(connection: Connection, run_id: int, number: int, dry_run: bool) -> int:
    """Leave each result of a block one sample for each process, and return how many went."""
    results = pruning.read_block(connection, run_id, number)
    dropped = sum(thin(result) for result in results.values())
    if dropped and not dry_run:
        pruning.rewrite_samples(connection, run_id, number, results)
    return dropped
