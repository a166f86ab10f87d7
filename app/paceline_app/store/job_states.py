"""Every change of a job's state. Each needs the project's write lock.

enqueue       new, or cancelled -> queued
start         queued -> running
finish        running -> done
end_attempt   running -> queued, or failed after the last attempt
stop          queued or running -> failed
retry         failed -> queued
cancel        queued or running -> cancelled
"""

import secrets
from collections.abc import Collection
from dataclasses import fields
from datetime import timedelta
from typing import NamedTuple

from sqlalchemy import Connection, delete, update

from paceline.jobs import MAX_LOG, Offer
from paceline_app.store.database import now
from paceline_app.store.jobs import OPEN_STATES, STOPPED_BY, Job, PlannedJob, logs
from paceline_app.store.schema import worker_jobs as table
from paceline_app.store.sql import upsert

_KEPT = timedelta(days=90)


def enqueue(connection: Connection, project_id: int, planned: PlannedJob) -> None:
    """Queue a job. One of that key that waits is brought up to date, and a cancelled one is queued again."""
    present, task = now(connection), planned.task
    renewed = {"task": task.model_dump(mode="json"), "approval_of": planned.approval_of, "state": "queued"}
    values = {field.name: getattr(planned, field.name) for field in fields(PlannedJob)} | renewed
    values |= {"project_id": project_id, "kind": task.kind, "suite": task.suite, "pull_number": task.pull_number}
    statement = upsert(connection, table).values(values | {"created": present, "updated": present})
    connection.execute(
        statement.on_conflict_do_update(
            index_elements=["project_id", "key"],
            set_=renewed | {"updated": present, "problem": None},
            where=table.c.state.in_(["queued", "cancelled"]),
        )
    )


def start(connection: Connection, job: Job, offer: Offer) -> str:
    """Give the job to a worker, and return the secret of its lease."""
    secret = secrets.token_hex(16)
    holder = {"lease": secret, "worker_id": offer.id, "worker_name": offer.name, "leased": now(connection)}
    _change(connection, job, state="running", attempts=job.attempts + 1, problem=None, **holder)
    return secret


def renew(connection: Connection, job: Job, log: str | None) -> None:
    """Note a heartbeat, with the attempt's log if that has grown."""
    news = {} if log is None else {"log": log.replace("\x00", "")}
    _change(connection, job, seconds=_seconds_so_far(connection, job), **news)


def finish(connection: Connection, job: Job, run_id: int) -> None:
    """End the job with its run. It keeps its lease, so that the worker can send that run again."""
    _change(connection, job, state="done", run_id=run_id, seconds=_seconds_so_far(connection, job))


class AttemptEnd(NamedTuple):
    """How an attempt ended without a run."""

    problem: str
    final: bool = False  # Another attempt would end the same way.
    broken: str | None = None  # The commit that did not build.
    is_reported: bool = False  # By the worker itself, so the time since its last heartbeat counts too.
    uses_attempt: bool = True


def end_attempt(connection: Connection, job: Job, end: AttemptEnd, most_attempts: int) -> None:
    """Queue the job again, unless this was its last attempt."""
    is_last = end.final or (end.uses_attempt and job.attempts >= most_attempts)
    earlier, latest = logs(connection, job)
    log = f"{earlier}{latest.rstrip()}\n--- Attempt {job.attempts} on {job.worker_name} ended. {end.problem}\n\n"
    _change(
        connection,
        job,
        state="failed" if is_last else "queued",
        attempts=job.attempts if end.uses_attempt else job.attempts - 1,
        seconds=_seconds_so_far(connection, job) if end.is_reported else job.seconds,
        problem=end.problem,
        broken=end.broken,
        lease=None,
        log="",
        earlier_log=log.lstrip()[-MAX_LOG:],
    )


def stop(connection: Connection, job: Job, author: str) -> None:
    _change(connection, job, state="failed", lease=None, problem=f"{STOPPED_BY}{author}.")


def retry(connection: Connection, job: Job) -> None:
    _change(connection, job, state="queued", attempts=0, problem=None, broken=None)


def cancel(connection: Connection, job_ids: Collection[int], reason: str) -> None:
    unwanted = update(table).where(table.c.id.in_(job_ids), table.c.state.in_(OPEN_STATES))
    connection.execute(unwanted.values(state="cancelled", problem=reason, lease=None, updated=now(connection)))


def forget_old(connection: Connection, project_id: int) -> None:
    connection.execute(delete(table).where(table.c.project_id == project_id, table.c.updated < now(connection) - _KEPT))


def _change(connection: Connection, job: Job, **values: object) -> None:
    connection.execute(update(table).where(table.c.id == job.id).values(updated=now(connection), **values))


def _seconds_so_far(connection: Connection, job: Job) -> float:
    return job.seconds + (now(connection) - job.updated).total_seconds()
