"""What the bot knows of each commit that it reports on."""

from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from sqlalchemy import ColumnElement, Connection, and_, func, select, update

from paceline_app.store.database import now
from paceline_app.store.schema import checks
from paceline_app.store.sql import upsert

_LONGEST_QUEUE = timedelta(days=1)
_KEY = ["project_id", "pull_number", "sha"]


class OtherCiJob(NamedTuple):
    name: str
    verdict: Literal["new", "flaky", "trunk", "pending"]
    url: str | None


def _of_pull(project_id: int, number: int) -> ColumnElement[bool]:
    return and_(checks.c.project_id == project_id, checks.c.pull_number == number)


def set_reported(connection: Connection, project_id: int, number: int, sha: str, report: str | None) -> None:
    """Record what the forge shows for a commit; None when that is not known."""
    _save(connection, project_id, number, sha, reported=report)


def set_other_jobs(connection: Connection, project_id: int, number: int, sha: str, jobs: list[OtherCiJob]) -> None:
    _save(connection, project_id, number, sha, other_jobs=jobs)


def _save(connection: Connection, project_id: int, number: int, sha: str, **values: object) -> None:
    statement = upsert(connection, checks).values(project_id=project_id, pull_number=number, sha=sha, **values)
    connection.execute(statement.on_conflict_do_update(index_elements=_KEY, set_=values))


def note_queued(connection: Connection, project_id: int, number: int, sha: str, time: datetime) -> None:
    statement = upsert(connection, checks).values(project_id=project_id, pull_number=number, sha=sha, queued=time)
    first = func.coalesce(checks.c.queued, statement.excluded.queued)
    connection.execute(statement.on_conflict_do_update(index_elements=_KEY, set_={"queued": first}))


def queued(connection: Connection, project_id: int, number: int) -> list[str]:
    """The commits that a merge queue has lately made of a pull request."""
    recent = checks.c.queued > now(connection) - _LONGEST_QUEUE
    return list(connection.scalars(select(checks.c.sha).where(_of_pull(project_id, number), recent)))


def reported(connection: Connection, project_id: int, number: int, sha: str) -> str | None:
    query = select(checks.c.reported).where(_of_pull(project_id, number), checks.c.sha == sha)
    report: str | None = connection.scalar(query)
    return report


def forget_reports(connection: Connection, project_id: int, sha: str | None = None) -> None:
    """Forget what was reported, so that a commit's check, or else every check, is sent again."""
    statement = update(checks).where(checks.c.project_id == project_id).values(reported=None)
    connection.execute(statement.where(checks.c.sha == sha) if sha else statement)


def pulls_at(connection: Connection, project_id: int, sha: str) -> list[int]:
    """The pull requests with a check at this commit. GitHub's events name none when it comes from a fork."""
    query = select(checks.c.pull_number).where(checks.c.project_id == project_id, checks.c.sha == sha)
    return list(connection.scalars(query))


def other_jobs(connection: Connection, project_id: int, number: int, sha: str) -> list[OtherCiJob]:
    query = select(checks.c.other_jobs).where(_of_pull(project_id, number), checks.c.sha == sha)
    return [OtherCiJob(*job) for job in connection.scalar(query) or ()]
