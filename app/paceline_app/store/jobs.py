"""The service's own job queue. Jobs are idempotent and leased, so replicas share them and a crash loses none."""

import functools
import secrets
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, Executable, case, delete, or_, select, update
from sqlalchemy.dialects import postgresql, sqlite

from paceline_app.store.schema import jobs

LEASE = timedelta(seconds=60)
_LONGEST_DELAY = timedelta(seconds=30)


class NotYetError(Exception):
    """Raised by a job that has not failed, but must come round again after a wait."""

    def __init__(self, seconds: float) -> None:
        super().__init__(f"again in {seconds:g} s")
        self.seconds = seconds


class Job(NamedTuple):
    id: int
    project_id: int
    kind: str
    subject: str
    generation: int
    attempts: int
    lease: str


def enqueue(connection: Connection, project_id: int, kind: str, subject: str = "", delay: float = 0) -> None:
    """Ask for a job in `delay` seconds. Asking again meanwhile puts it off, so that a burst gives one job."""
    due = datetime.now(UTC) + timedelta(seconds=delay)
    values = {"project_id": project_id, "kind": kind, "subject": subject, "due": due, "deadline": due + _LONGEST_DELAY}
    connection.execute(_enqueue_statement(connection.dialect.name), values | {"generation": 0, "attempts": 0})


@functools.cache
def _enqueue_statement(dialect: str) -> Executable:
    statement = sqlite.insert(jobs) if dialect == "sqlite" else postgresql.insert(jobs)
    due = case((jobs.c.deadline < statement.excluded.due, jobs.c.deadline), else_=statement.excluded.due)
    return statement.on_conflict_do_update(
        index_elements=["project_id", "kind", "subject"], set_={"generation": jobs.c.generation + 1, "due": due}
    )


def outstanding(connection: Connection, project_id: int, kind: str) -> list[str]:
    """The subjects of the jobs of one kind that wait or are running."""
    return list(connection.scalars(select(jobs.c.subject).where(jobs.c.project_id == project_id, jobs.c.kind == kind)))


def _ready(now: datetime) -> ColumnElement[bool]:
    return (jobs.c.due <= now) & or_(jobs.c.held_until.is_(None), jobs.c.held_until <= now)


def any_ready(connection: Connection) -> bool:
    return connection.scalar(select(jobs.c.id).where(_ready(datetime.now(UTC))).limit(1)) is not None


def claim(connection: Connection) -> Job | None:
    now = datetime.now(UTC)
    oldest = select(jobs.c.id).where(_ready(now)).order_by(jobs.c.due).limit(1).with_for_update(skip_locked=True)
    if (job_id := connection.scalar(oldest)) is None:
        return None
    leased = update(jobs).where(jobs.c.id == job_id)
    leased = leased.values(
        lease=secrets.token_hex(8), held_until=now + LEASE, deadline=now + _LONGEST_DELAY, attempts=jobs.c.attempts + 1
    )
    return Job(*connection.execute(leased.returning(*(jobs.c[name] for name in Job._fields))).one())


def _held(job: Job) -> ColumnElement[bool]:
    return (jobs.c.id == job.id) & (jobs.c.lease == job.lease)


def extend(connection: Connection, job: Job) -> None:
    connection.execute(update(jobs).where(_held(job)).values(held_until=datetime.now(UTC) + LEASE))


def finish(connection: Connection, job: Job) -> None:
    """Remove the job, unless it was asked for again while it ran: then it runs once more."""
    connection.execute(delete(jobs).where(_held(job), jobs.c.generation == job.generation))
    connection.execute(update(jobs).where(_held(job)).values(lease=None, held_until=None, attempts=0, error=None))


def postpone(connection: Connection, job: Job, seconds: float) -> None:
    until = datetime.now(UTC) + timedelta(seconds=seconds)
    waiting = {"due": until, "deadline": until, "held_until": until}
    connection.execute(update(jobs).where(_held(job)).values(lease=None, attempts=0, error=None, **waiting))


def retry(connection: Connection, job: Job, seconds: float, error: str) -> None:
    until = datetime.now(UTC) + timedelta(seconds=seconds)
    connection.execute(update(jobs).where(_held(job)).values(lease=None, held_until=until, error=error))
