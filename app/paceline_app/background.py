"""The background tasks: what each kind does, and the threads that run them. triggers.py asks for them."""

import contextlib
import logging
import threading
from collections.abc import Callable, Iterator, Mapping
from datetime import timedelta
from typing import Self

from paceline_app import memory, triggers
from paceline_app.analysis import judged, update_changes
from paceline_app.bot import announcing, culprits, pull_sync, trunk_sync
from paceline_app.maintenance import retention
from paceline_app.maintenance.retention import Retention
from paceline_app.service import Service
from paceline_app.store import forges, projects, pulls, tasks
from paceline_app.store.database import DatabaseError, cause_of
from paceline_app.store.projects import Project
from paceline_app.telemetry import metrics
from paceline_app.workers import leasing, planning

Handler = Callable[[Service, Project, str], None]  # The last argument is the task's subject.

_MOST_ASKED = 100  # Pull requests about which the forge is asked though their comparisons have not changed.
_PULLS_AT_ONCE = 50


def refresh_project(service: Service, project: Project, _subject: str) -> None:
    update_changes.bring_up_to_date(service.database, project)
    planning.plan_trunk(service.database, project)
    with service.database.write(project.id) as connection:
        for number in judged.unsettled(connection, project)[:_MOST_ASKED]:
            triggers.pull_changed(connection, project, number)


def refresh_pull(service: Service, project: Project, number: str) -> None:
    planning.plan_pull(service.database, project, int(number))


def refresh_stale_pulls(service: Service, project: Project, _subject: str) -> None:
    """Judge a batch of them again, and come round for the rest, so that other tasks get their turn."""
    with service.database.read() as connection:
        in_hand = set(map(int, tasks.outstanding(connection, project.id, triggers.REFRESH_PULL)))
        stale = [number for number in judged.stale(connection, project) if number not in in_hand]
    for number in stale[:_PULLS_AT_ONCE]:
        try:
            planning.plan_pull(service.database, project, number)
        except Exception:  # noqa: BLE001  A task of its own reports the error, and holds up no other.
            with service.database.write(project.id) as connection:
                triggers.found_stale(connection, project, [number])
    if len(stale) > _PULLS_AT_ONCE:
        with service.database.write(project.id) as connection:
            tasks.enqueue(connection, project.id, triggers.REFRESH_STALE_PULLS)


def end_wait(service: Service, project: Project, number: str) -> None:
    with service.database.write(project.id) as connection:
        triggers.pull_changed(connection, project, int(number))


def refresh_trunk_jobs(service: Service, project: Project, _subject: str) -> None:
    planning.plan_trunk(service.database, project)


def reconcile(service: Service, project: Project, _subject: str) -> None:
    """Make up for lost webhooks and refused work. It comes round for as long as the service posts for the project."""
    with service.database.write(project.id) as connection:
        link = forges.find(connection, project.id)
        if not link or not link.settings.posts:
            return
        triggers.ask_forge(connection, project, triggers.SYNC_TRUNK)
        tasks.enqueue(connection, project.id, triggers.REFRESH_STALE_PULLS)  # For those without news.
        for number in pulls.active(connection, project.id, _MOST_ASKED):
            triggers.ask_forge(connection, project, triggers.SYNC_PULL, str(number))
    raise tasks.NotYetError(service.settings.reconcile_seconds)


HANDLERS: Mapping[str, Handler] = {
    triggers.PRUNE: retention.prune_project,
    triggers.ANALYSE: refresh_project,
    triggers.REFRESH_PULL: refresh_pull,
    triggers.REFRESH_STALE_PULLS: refresh_stale_pulls,
    triggers.END_WAIT: end_wait,
    triggers.PLAN_TRUNK: refresh_trunk_jobs,
    triggers.WATCH_WORKERS: leasing.watch_workers,
    triggers.SYNC_PULL: pull_sync.sync_pull,
    triggers.SYNC_TRUNK: trunk_sync.sync_trunk,
    triggers.RECONCILE: reconcile,
    triggers.TELL_CULPRIT: culprits.tell_culprit,
    triggers.ANNOUNCE: announcing.announce,
}

_THREADS = 2  # So that a long analysis does not hold up everything else.
_POLL_SECONDS = 0.5
_LONGEST_BACKOFF = 3600
_PRUNING_INTERVAL = timedelta(hours=6)
_log = logging.getLogger(__name__)


class TaskRunner:
    """Runs the tasks that are due, in threads of its own for as long as it is entered."""

    def __init__(self, service: Service, handlers: Mapping[str, Handler] = HANDLERS) -> None:
        self._service = service
        self._database = service.database
        self._handlers = handlers
        self._next_pruning = service.now()
        self._stopping = threading.Event()
        self._threads = [threading.Thread(target=self._work, name="tasks", daemon=True) for _ in range(_THREADS)]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join(timeout=5)  # A task that is abandoned here returns when its lease ends.

    def run_next(self) -> bool:
        """Do one task that is due; False if there was none."""
        self._ask_for_pruning()
        with self._database.read() as connection:  # Polling should not take SQLite's write lock.
            if not tasks.any_ready(connection):
                return False
        with self._database.write() as connection:
            if not (task := tasks.claim(connection)):
                return False
        name = f"project {task.project_id}"
        try:
            # After the claim is stored, so that a project that cannot be read holds up only its own tasks.
            with self._database.read() as connection:
                project = projects.get(connection, task.project_id)
            name = project.name
            with self._holding(task):
                self._handlers[task.kind](self._service, project, task.subject)
        except tasks.NotYetError as wait:
            with self._database.write() as connection:
                tasks.postpone(connection, task, wait.seconds)
        except Exception as error:  # noqa: BLE001
            metrics.TASKS.labels(task.kind, "failed").inc()
            _log.exception("The %s task of %s failed (attempt %d)", task.kind, name, task.attempts)
            with self._database.write() as connection:
                tasks.retry(connection, task, min(2 ** min(task.attempts, 20), _LONGEST_BACKOFF), repr(error))
        else:
            with self._database.write() as connection:
                tasks.finish(connection, task)
            metrics.TASKS.labels(task.kind, "done").inc()
        return True

    def _ask_for_pruning(self) -> None:
        """At the start and every few hours, if retention is on."""
        present = self._service.now()
        if present < self._next_pruning or not Retention.of(self._service.settings, present):
            return
        with self._database.write() as connection:
            for project_id in projects.ids(connection):
                tasks.enqueue(connection, project_id, triggers.PRUNE)
        self._next_pruning = present + _PRUNING_INTERVAL

    def _work(self) -> None:
        while not self._stopping.is_set():
            try:
                if self.run_next():
                    memory.give_back()
                    continue
            except DatabaseError as error:
                _log.warning("Tasks wait for the database: %s", cause_of(error))
            except Exception:  # noqa: BLE001  Nothing would start this thread again.
                _log.exception("Background tasks could not be run, and will be tried again")
            self._stopping.wait(_POLL_SECONDS)

    @contextlib.contextmanager
    def _holding(self, task: tasks.BackgroundTask) -> Iterator[None]:
        done = threading.Event()

        def keep_lease() -> None:
            while not done.wait(tasks.LEASE.total_seconds() / 3):
                try:
                    with self._database.write() as connection:
                        tasks.extend(connection, task)
                except Exception as error:  # noqa: BLE001  The next attempt still comes before the lease ends.
                    _log.warning("The lease of a %s task was not renewed: %s", task.kind, cause_of(error))

        threading.Thread(target=keep_lease, name="lease", daemon=True).start()
        try:
            yield
        finally:
            done.set()
