"""The queue of background tasks. They are idempotent and leased, so replicas share them and a crash loses none."""

import functools
import secrets
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, Executable, case, delete, func, or_, select, update

from paceline_app.store.schema import jobs as table
from paceline_app.store.sql import now, upsert_in

ANALYSE = "analyse"  # The one kind that an upgrade asks for. triggers.py has the others.
LEASE = timedelta(seconds=60)
QUIET_SECONDS = 2  # Shards and imports come in bursts; wait for a pause.
_LONGEST_DELAY = timedelta(seconds=30)


class NotYetError(Exception):
    """Raised by a task that has not failed, but must come round again after a wait."""

    def __init__(self, seconds: float) -> None:
        super().__init__(f"again in {seconds:g} s")
        self.seconds = seconds


class BackgroundTask(NamedTuple):
    id: int
    project_id: int
    kind: str
    subject: str
    generation: int
    attempts: int
    lease: str


def enqueue(connection: Connection, project_id: int, kind: str, subject: str = "", delay: float = 0) -> None:
    """Ask for a task in `delay` seconds. Asking again meanwhile puts it off, so that a burst gives one task."""
    due = now(connection) + timedelta(seconds=delay)
    values = {"project_id": project_id, "kind": kind, "subject": subject, "due": due, "deadline": due + _LONGEST_DELAY}
    connection.execute(_enqueue_statement(connection.dialect.name), values | {"generation": 0, "attempts": 0})


@functools.cache  # Every upload runs it, and building it takes longer than that.
def _enqueue_statement(dialect: str) -> Executable:
    statement = upsert_in(dialect, table)
    due = case((table.c.deadline < statement.excluded.due, table.c.deadline), else_=statement.excluded.due)
    return statement.on_conflict_do_update(
        index_elements=["project_id", "kind", "subject"], set_={"generation": table.c.generation + 1, "due": due}
    )


def outstanding(connection: Connection, project_id: int, kind: str) -> list[str]:
    """The subjects of the tasks of one kind that wait or are running."""
    return list(
        connection.scalars(select(table.c.subject).where(table.c.project_id == project_id, table.c.kind == kind))
    )


class Backlog(NamedTuple):
    """The outstanding tasks of one kind, in all projects."""

    kind: str
    waiting: int
    failing: int  # Those whose last attempt failed.
    oldest_due: datetime


def backlogs(connection: Connection) -> list[Backlog]:
    query = select(table.c.kind, func.count(), func.count(table.c.error), func.min(table.c.due))
    return [Backlog(*row) for row in connection.execute(query.group_by(table.c.kind))]


def _ready(present: datetime) -> ColumnElement[bool]:
    return (table.c.due <= present) & or_(table.c.held_until.is_(None), table.c.held_until <= present)


def any_ready(connection: Connection) -> bool:
    return connection.scalar(select(table.c.id).where(_ready(now(connection))).limit(1)) is not None


def claim(connection: Connection) -> BackgroundTask | None:
    present = now(connection)
    oldest = select(table.c.id).where(_ready(present)).order_by(table.c.due).limit(1).with_for_update(skip_locked=True)
    if (task_id := connection.scalar(oldest)) is None:
        return None
    leased = update(table).where(table.c.id == task_id)
    leased = leased.values(
        lease=secrets.token_hex(8),
        held_until=present + LEASE,
        deadline=present + _LONGEST_DELAY,
        attempts=table.c.attempts + 1,
    )
    return BackgroundTask(
        *connection.execute(leased.returning(*(table.c[name] for name in BackgroundTask._fields))).one()
    )


def _held(task: BackgroundTask) -> ColumnElement[bool]:
    return (table.c.id == task.id) & (table.c.lease == task.lease)


def extend(connection: Connection, task: BackgroundTask) -> None:
    connection.execute(update(table).where(_held(task)).values(held_until=now(connection) + LEASE))


def finish(connection: Connection, task: BackgroundTask) -> None:
    """Remove the task, unless it was asked for again while it ran: then it runs once more."""
    connection.execute(delete(table).where(_held(task), table.c.generation == task.generation))
    connection.execute(update(table).where(_held(task)).values(lease=None, held_until=None, attempts=0, error=None))


def postpone(connection: Connection, task: BackgroundTask, seconds: float) -> None:
    until = now(connection) + timedelta(seconds=seconds)
    waiting = {"due": until, "deadline": until, "held_until": until}
    connection.execute(update(table).where(_held(task)).values(lease=None, attempts=0, error=None, **waiting))


def retry(connection: Connection, task: BackgroundTask, seconds: float, error: str) -> None:
    until = now(connection) + timedelta(seconds=seconds)
    connection.execute(update(table).where(_held(task)).values(lease=None, held_until=until, error=error))
