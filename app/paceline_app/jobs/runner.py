"""Runs queued jobs in the service's background."""

import contextlib
import logging
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import Self

from sqlalchemy.exc import SQLAlchemyError

from paceline_app.bot import announcing, culprits, pull_sync, reconciling, trunk_sync
from paceline_app.fleet import leasing
from paceline_app.jobs import refreshing, triggers
from paceline_app.operations import memory, metrics, retention
from paceline_app.service import Service
from paceline_app.store import jobs, projects
from paceline_app.store.projects import Project

Handler = Callable[[Service, Project, str], None]  # The last argument is the job's subject.

HANDLERS: Mapping[str, Handler] = {
    retention.PRUNE: retention.prune_project,
    triggers.ANALYSE: refreshing.refresh_project,
    triggers.REFRESH_PULL: refreshing.refresh_pull,
    triggers.PLAN_TRUNK: refreshing.refresh_trunk_jobs,
    triggers.WATCH_WORKERS: leasing.watch_workers,
    triggers.SYNC_PULL: pull_sync.sync_pull,
    triggers.SYNC_TRUNK: trunk_sync.sync_trunk,
    triggers.RECONCILE: reconciling.reconcile,
    triggers.TELL_CULPRIT: culprits.tell_culprit,
    triggers.ANNOUNCE: announcing.announce,
}

_THREADS = 2  # So that a long analysis does not hold up everything else.
_POLL_SECONDS = 0.5
_LONGEST_BACKOFF = 3600

_log = logging.getLogger(__name__)


class JobRunner:
    """Works from entering to leaving."""

    def __init__(self, service: Service, handlers: Mapping[str, Handler] = HANDLERS) -> None:
        self._service = service
        self._database = service.database
        self._handlers = handlers
        self._stopping = threading.Event()
        self._threads = [threading.Thread(target=self._work, name="jobs", daemon=True) for _ in range(_THREADS)]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join(timeout=5)  # A job that is abandoned here returns when its lease ends.

    def run_next(self) -> bool:
        """Do one job that is due; False if there was none."""
        with self._database.read() as connection:  # Polling should not take SQLite's write lock.
            if not jobs.any_ready(connection):
                return False
        with self._database.write() as connection:
            if not (job := jobs.claim(connection)):
                return False
            project = projects.get(connection, job.project_id)
        try:
            with self._holding(job):
                self._handlers[job.kind](self._service, project, job.subject)
        except jobs.NotYetError as wait:
            with self._database.write() as connection:
                jobs.postpone(connection, job, wait.seconds)
        except Exception as error:  # noqa: BLE001
            metrics.JOBS.labels(job.kind, "failed").inc()
            _log.exception("The %s job of %s failed (attempt %d)", job.kind, project.name, job.attempts)
            with self._database.write() as connection:
                jobs.retry(connection, job, min(2 ** min(job.attempts, 20), _LONGEST_BACKOFF), repr(error))
        else:
            with self._database.write() as connection:
                jobs.finish(connection, job)
            metrics.JOBS.labels(job.kind, "done").inc()
        return True

    def _work(self) -> None:
        while not self._stopping.is_set():
            try:
                if self.run_next():
                    memory.give_back()
                    continue
            except SQLAlchemyError as error:
                _log.warning("Jobs wait for the database: %s", getattr(error, "orig", error))
            self._stopping.wait(_POLL_SECONDS)

    @contextlib.contextmanager
    def _holding(self, job: jobs.Job) -> Iterator[None]:
        done = threading.Event()

        def keep_lease() -> None:
            while not done.wait(jobs.LEASE.total_seconds() / 3):
                with contextlib.suppress(SQLAlchemyError), self._database.write() as connection:
                    jobs.extend(connection, job)

        threading.Thread(target=keep_lease, name="lease", daemon=True).start()
        try:
            yield
        finally:
            done.set()
