"""The jobs that workers lease. Unlike the service's own, they stay when done: they count attempts and keep logs."""

from collections.abc import Collection
from dataclasses import dataclass, fields
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, get_args

from sqlalchemy import ColumnElement, Connection, case, delete, exists, func, select, update

from paceline.jobs import JobKind, Task
from paceline_app.errors import NotFoundError
from paceline_app.store.schema import approvals
from paceline_app.store.schema import worker_jobs as table
from paceline_app.store.sql import upsert

JobState = Literal["queued", "running", "done", "failed", "cancelled"]

_KEPT = timedelta(days=90)

OPEN = table.c.state.in_(["queued", "running"])
MAY_RUN = table.c.approval_of.is_(None) | exists().where(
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
        return self.state in ("queued", "running")


_COLUMNS = [MAY_RUN.label("may_run"), *(table.c[field.name] for field in fields(Job) if field.name != "may_run")]


def where(
    connection: Connection,
    project_id: int,
    *conditions: ColumnElement[bool],
    order: Literal["oldest", "newest", "urgent"] = "oldest",
    limit: int | None = None,
    offset: int = 0,
) -> list[Job]:
    first: dict[str, ColumnElement[Any]] = {"oldest": table.c.id, "newest": table.c.id.desc(), "urgent": _URGENCY}
    query = select(*_COLUMNS).where(table.c.project_id == project_id, *conditions).order_by(first[order], table.c.id)
    rows = connection.execute(query.limit(limit).offset(offset)).mappings()
    found: list[dict[Any, Any]] = [{**row, "task": Task(**row["task"])} for row in rows]
    return [Job(**{str(name): value for name, value in each.items()}) for each in found]


def get(connection: Connection, project_id: int, job_id: int) -> Job:
    if found := where(connection, project_id, table.c.id == job_id):
        return found[0]
    raise NotFoundError(f"the project has no job {job_id}")


def enqueue(connection: Connection, project_id: int, planned: PlannedJob) -> None:
    """Queue a job. One of that key that waits is brought up to date, and a cancelled one is queued again."""
    now, task = datetime.now(UTC), planned.task
    renewed = {"task": task.model_dump(mode="json"), "approval_of": planned.approval_of, "state": "queued"}
    values = {field.name: getattr(planned, field.name) for field in fields(PlannedJob)} | renewed
    values |= {"project_id": project_id, "kind": task.kind, "suite": task.suite, "pull_number": task.pull_number}
    statement = upsert(connection, table).values(values | {"created": now, "updated": now})
    connection.execute(
        statement.on_conflict_do_update(
            index_elements=["project_id", "key"],
            set_=renewed | {"updated": now, "problem": None},
            where=table.c.state.in_(["queued", "cancelled"]),
        )
    )


def change(connection: Connection, job: Job, **values: object) -> None:
    connection.execute(update(table).where(table.c.id == job.id).values(updated=datetime.now(UTC), **values))


def cancel(connection: Connection, job_ids: Collection[int], reason: str) -> None:
    unwanted = update(table).where(table.c.id.in_(job_ids), OPEN)
    connection.execute(unwanted.values(state="cancelled", problem=reason, lease=None, updated=datetime.now(UTC)))


def logs(connection: Connection, job: Job) -> tuple[str, str]:
    """Of the earlier attempts, and of the latest."""
    row = connection.execute(select(table.c.earlier_log, table.c.log).where(table.c.id == job.id)).one()
    return row.earlier_log, row.log


def seconds_today(connection: Connection, project_id: int) -> float:
    """The time of the jobs that ran in the last 24 hours."""
    recent = table.c.project_id == project_id, table.c.updated > datetime.now(UTC) - timedelta(days=1)
    return float(connection.scalar(select(func.sum(table.c.seconds)).where(*recent)) or 0)


def pulls_with_open_jobs(connection: Connection, project_id: int) -> list[int]:
    query = select(table.c.pull_number).where(table.c.project_id == project_id, OPEN, table.c.pull_number.is_not(None))
    return list(connection.scalars(query.distinct()))


def forget_old(connection: Connection, project_id: int) -> None:
    connection.execute(
        delete(table).where(table.c.project_id == project_id, table.c.updated < datetime.now(UTC) - _KEPT)
    )
