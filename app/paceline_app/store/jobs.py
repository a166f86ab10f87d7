"""Finding the jobs that workers lease. They stay when done, with their logs. job_states.py changes them."""

from collections.abc import Collection
from dataclasses import dataclass, fields
from datetime import datetime, timedelta
from typing import Any, Literal, get_args

from sqlalchemy import ColumnElement, Connection, case, exists, func, select

from paceline.jobs import JobKind, Offer, Task
from paceline_app.errors import NotFoundError
from paceline_app.store.database import now
from paceline_app.store.schema import approvals
from paceline_app.store.schema import worker_jobs as table
from paceline_app.store.streams import Stream, StreamKey

JobState = Literal["queued", "running", "done", "failed", "cancelled"]

OPEN_STATES: tuple[JobState, ...] = ("queued", "running")
ENDED_STATES: tuple[JobState, ...] = ("done", "failed", "cancelled")
STOPPED_BY = "It was stopped by "  # How the problem of a stopped job begins. Stored, so never changed.

_IS_OPEN = table.c.state.in_(OPEN_STATES)
_MAY_RUN = table.c.approval_of.is_(None) | exists().where(
    approvals.c.project_id == table.c.project_id, approvals.c.sha == table.c.approval_of
)
_URGENCY = case({kind: rank for rank, kind in enumerate(get_args(JobKind))}, value=table.c.kind)


@dataclass(frozen=True, kw_only=True)
class PlannedJob:
    """A job as it is asked for. Asking twice with one key gives one job."""

    key: str
    testbed: str
    task: Task
    subject: str = ""  # Shared by the jobs of one question: a push and its base, or a range of trunk.
    pull_head: str | None = None
    approval_of: str | None = None  # The commit that a maintainer must approve first.
    requested_by: str | None = None

    @property
    def stream_key(self) -> tuple[str, str]:
        return self.testbed, self.task.suite


@dataclass(frozen=True, kw_only=True)
class Job(PlannedJob):
    id: int
    state: JobState
    may_run: bool
    attempts: int
    lease: str | None
    worker_id: str | None
    worker_name: str | None
    leased: datetime | None
    seconds: float
    problem: str | None
    broken: str | None
    run_id: int | None
    created: datetime
    updated: datetime  # While it runs, its last heartbeat.

    @property
    def is_open(self) -> bool:
        return self.state in OPEN_STATES

    @property
    def stopped_by(self) -> str | None:
        """Who ended it on purpose. Its state is then `failed`, which programs switch on, and people are never told."""
        if self.state == "failed" and self.problem and self.problem.startswith(STOPPED_BY):
            return self.problem.removeprefix(STOPPED_BY).removesuffix(".")
        return None

    @property
    def shown_state(self) -> str:
        return "stopped" if self.stopped_by else self.state


_COLUMNS = [_MAY_RUN.label("may_run"), *(table.c[field.name] for field in fields(Job) if field.name != "may_run")]


def _find(
    connection: Connection,
    project_id: int,
    *conditions: ColumnElement[bool],
    order: ColumnElement[Any] = table.c.id,
    limit: int | None = None,
    offset: int = 0,
) -> list[Job]:
    query = select(*_COLUMNS).where(table.c.project_id == project_id, *conditions).order_by(order, table.c.id)
    found = []
    for row in connection.execute(query.limit(limit).offset(offset)).mappings():
        values = {str(name): value for name, value in row.items()}
        values["task"] = Task(**values["task"])
        found.append(Job(**values))
    return found


def get(connection: Connection, project_id: int, job_id: int) -> Job:
    if found := _find(connection, project_id, table.c.id == job_id):
        return found[0]
    raise NotFoundError(f"the project has no job {job_id}")


def with_key(connection: Connection, project_id: int, key: str) -> Job:
    """The job that `enqueue` stored under this key."""
    [job] = _find(connection, project_id, table.c.key == key)
    return job


def newest(
    connection: Connection,
    project_id: int,
    *,
    limit: int,
    offset: int = 0,
    below: int | None = None,
    states: Collection[JobState] = (),
    pull_number: int | None = None,
) -> list[Job]:
    """Jobs, newest first. Without `states`, those in any state."""
    conditions: list[ColumnElement[bool]] = []
    if below is not None:
        conditions.append(table.c.id < below)
    if states:
        conditions.append(table.c.state.in_(states))
    if pull_number is not None:
        conditions.append(table.c.pull_number == pull_number)
    return _find(connection, project_id, *conditions, order=table.c.id.desc(), limit=limit, offset=offset)


def of_pull(connection: Connection, project_id: int, number: int) -> list[Job]:
    return _find(connection, project_id, table.c.pull_number == number)


def of_stream(connection: Connection, stream: Stream) -> list[Job]:
    return _find(connection, stream.project_id, table.c.testbed == stream.testbed, table.c.suite == stream.suite)


def runs_for_pull(connection: Connection, project_id: int, number: int) -> set[int]:
    """The ids of the runs with which workers answered the pull request's jobs."""
    return set(connection.scalars(select(table.c.run_id).filter_by(project_id=project_id, pull_number=number)))


def of_bisection(connection: Connection, project_id: int, stream_key: StreamKey, subject: str) -> list[Job]:
    testbed, suite = stream_key
    of_stream = (table.c.testbed == testbed) & (table.c.suite == suite)
    return _find(connection, project_id, table.c.kind == "bisect", table.c.subject == subject, of_stream)


def open_by_urgency(connection: Connection, project_id: int, limit: int | None = None) -> list[Job]:
    return _find(connection, project_id, _IS_OPEN, order=_URGENCY, limit=limit)


def open_of_pull(connection: Connection, project_id: int, number: int) -> list[Job]:
    return _find(connection, project_id, _IS_OPEN, table.c.pull_number == number)


def open_of_trunk(connection: Connection, project_id: int) -> list[Job]:
    return _find(connection, project_id, _IS_OPEN, table.c.pull_number.is_(None))


def open_requested(connection: Connection, project_id: int) -> list[Job]:
    """The open jobs that a person asked for."""
    return _find(connection, project_id, _IS_OPEN, table.c.requested_by.is_not(None))


def open_suiting(connection: Connection, project_id: int, offer: Offer) -> list[Job]:
    return _find(connection, project_id, _IS_OPEN, _suits(offer))


def running(connection: Connection, project_id: int) -> list[Job]:
    return _find(connection, project_id, table.c.state == "running")


def most_urgent(
    connection: Connection, project_id: int, offer: Offer, kinds: Collection[JobKind], skipped_pulls: Collection[int]
) -> Job | None:
    """The queued job that this worker should take next, if any suits it and needs no further approval."""
    is_ready = (table.c.state == "queued") & _MAY_RUN
    is_wanted = table.c.kind.in_(kinds) & (table.c.pull_number.is_(None) | table.c.pull_number.not_in(skipped_pulls))
    found = _find(connection, project_id, is_ready, is_wanted, _suits(offer), order=_URGENCY, limit=1)
    return found[0] if found else None


def _suits(offer: Offer) -> ColumnElement[bool]:
    return (table.c.testbed == offer.testbed) & table.c.suite.in_(offer.suites) & table.c.kind.in_(offer.kinds)


def logs(connection: Connection, job: Job) -> tuple[str, str]:
    """A job's logs: that of its earlier attempts, and that of the latest."""
    row = connection.execute(select(table.c.earlier_log, table.c.log).where(table.c.id == job.id)).one()
    return row.earlier_log, row.log


def seconds_today(connection: Connection, project_id: int) -> float:
    """The time of the jobs that ran in the last 24 hours."""
    recent = table.c.project_id == project_id, table.c.updated > now(connection) - timedelta(days=1)
    return float(connection.scalar(select(func.sum(table.c.seconds)).where(*recent)) or 0)


def pulls_with_open_jobs(connection: Connection, project_id: int) -> list[int]:
    query = select(table.c.pull_number).where(
        table.c.project_id == project_id, _IS_OPEN, table.c.pull_number.is_not(None)
    )
    return list(connection.scalars(query.distinct()))
