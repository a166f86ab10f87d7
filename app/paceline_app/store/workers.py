"""The workers that have offered to measure for a project, and the commits that they are approved to run."""

from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, select, update

from paceline.jobs import Offer
from paceline_app.store.database import now
from paceline_app.store.schema import approvals, workers
from paceline_app.store.sql import upsert
from paceline_app.store.streams import StreamKey

_REMEMBERED = timedelta(days=30)


class StoredWorker(NamedTuple):
    id: str
    name: str
    testbed: str
    suites: list[str]
    heard: datetime
    live_until: datetime | None  # None once its leaving has been dealt with.
    is_live: bool


_COLUMNS = [workers.c[name] for name in StoredWorker._fields if name != "is_live"]
_OF_PROJECT = select(*_COLUMNS).where(
    workers.c.project_id == bindparam("project"), workers.c.heard > bindparam("since")
)


def of_project(connection: Connection, project_id: int) -> list[StoredWorker]:
    """The workers heard from in the last month, live or not."""
    present = now(connection)
    found = []
    for row in connection.execute(_OF_PROJECT, {"project": project_id, "since": present - _REMEMBERED}):
        is_live = row.live_until is not None and row.live_until > present
        found.append(StoredWorker._make((*row, is_live)))
    return sorted(found, key=lambda worker: (worker.testbed, worker.name))


def offered_streams(known: list[StoredWorker], *, live: bool = False) -> set[StreamKey]:
    return {(worker.testbed, suite) for worker in known if worker.is_live or not live for suite in worker.suites}


def note_offer(connection: Connection, project_id: int, offer: Offer, lease: timedelta) -> None:
    present = now(connection)
    values = offer.model_dump(include={"name", "testbed", "suites"}) | {"heard": present, "live_until": present + lease}
    statement = upsert(connection, workers).values(project_id=project_id, id=offer.id, **values)
    connection.execute(statement.on_conflict_do_update(index_elements=["project_id", "id"], set_=values))


def keep_live(connection: Connection, project_id: int, worker_id: str, lease: timedelta) -> None:
    present = now(connection)
    own = update(workers).where(workers.c.project_id == project_id, workers.c.id == worker_id)
    connection.execute(own.values(heard=present, live_until=present + lease))


def mark_gone(connection: Connection, project_id: int, worker_ids: list[str]) -> None:
    own = update(workers).where(workers.c.project_id == project_id, workers.c.id.in_(worker_ids))
    connection.execute(own.values(live_until=None))


def forget(connection: Connection, project_id: int, worker_ids: list[str]) -> None:
    """Delete these workers, and any not heard from for a month."""
    unwanted = workers.c.id.in_(worker_ids) | (workers.c.heard < now(connection) - _REMEMBERED)
    connection.execute(delete(workers).where(workers.c.project_id == project_id, unwanted))


def approve(connection: Connection, project_id: int, sha: str, author: str) -> None:
    values = {"project_id": project_id, "sha": sha, "author": author, "created": now(connection)}
    connection.execute(upsert(connection, approvals).values(values).on_conflict_do_nothing())


def is_approved(connection: Connection, project_id: int, sha: str) -> bool:
    query = select(approvals.c.sha).where(approvals.c.project_id == project_id, approvals.c.sha == sha)
    return connection.scalar(query) is not None
