"""Pull requests."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from sqlalchemy import Connection, func, select, update

from paceline.forges.forge import ForgePull
from paceline_app.store import versions
from paceline_app.store.database import now
from paceline_app.store.schema import pulls
from paceline_app.store.sql import upsert


class StoredPull(NamedTuple):
    number: int
    title: str | None
    state: Literal["open", "merged", "closed"]
    forge_head: str | None
    updated: datetime
    from_fork: bool
    forge_target: str | None

    def is_active(self, at: datetime) -> bool:
        """Whether it is open and has had news lately."""
        return self.state == "open" and self.updated > at - _ACTIVE_FOR


_ACTIVE_FOR = timedelta(days=14)
_COLUMNS = [pulls.c[name] for name in StoredPull._fields]


def touch(connection: Connection, project_id: int, number: int, title: str | None, from_fork: bool = False) -> None:
    """Note that the pull request has news. Once it is known to come from a fork, nothing can deny that."""
    present = now(connection)
    statement = upsert(connection, pulls).values(
        project_id=project_id, number=number, title=title, updated=present, from_fork=from_fork
    )
    changes = {"updated": present, "title": func.coalesce(statement.excluded.title, pulls.c.title)}
    changes["from_fork"] = pulls.c.from_fork | statement.excluded.from_fork
    connection.execute(statement.on_conflict_do_update(index_elements=["project_id", "number"], set_=changes))


def find(connection: Connection, project_id: int, number: int) -> StoredPull | None:
    row = connection.execute(
        select(*_COLUMNS).where(pulls.c.project_id == project_id, pulls.c.number == number)
    ).first()
    return StoredPull(*row) if row else None


def learn(connection: Connection, project_id: int, number: int, pull: ForgePull) -> None:
    """Store what the forge says of a pull request that is known here."""
    news: dict[str, object] = {
        "forge_head": pull.head,
        "forge_target": pull.target,
        "state": pull.state,
        "title": pull.title,
    }
    if pull.from_fork:
        news["from_fork"] = True
    _update(connection, project_id, number, news)


def forget_forge_head(connection: Connection, project_id: int, number: int) -> None:
    """Let the newest run name the head again."""
    _update(connection, project_id, number, {"forge_head": None})


def _update(connection: Connection, project_id: int, number: int, news: Mapping[str, object]) -> None:
    known = find(connection, project_id, number)
    if not known or all(getattr(known, name) == value for name, value in news.items()):
        return
    moved = {"updated": now(connection)} if news.get("state", known.state) != known.state else {}
    statement = update(pulls).where(pulls.c.project_id == project_id, pulls.c.number == number)
    with versions.confined_to(connection, number):
        connection.execute(statement.values(**news, **moved))


def newest(connection: Connection, project_id: int, limit: int, below: int | None = None) -> list[StoredPull]:
    query = select(*_COLUMNS).where(pulls.c.project_id == project_id).order_by(pulls.c.number.desc()).limit(limit)
    return [
        StoredPull(*row) for row in connection.execute(query if below is None else query.where(pulls.c.number < below))
    ]


def by_news(
    connection: Connection, project_id: int, state: str | None, limit: int, offset: int = 0
) -> list[StoredPull]:
    """Pull requests, those with the latest news first."""
    query = select(*_COLUMNS).where(pulls.c.project_id == project_id)
    if state:
        query = query.where(pulls.c.state == state)
    query = query.order_by(pulls.c.updated.desc(), pulls.c.number.desc())
    return [StoredPull(*row) for row in connection.execute(query.limit(limit).offset(offset))]


def active(connection: Connection, project_id: int, limit: int | None = None) -> list[int]:
    """Open pull requests with recent news, the latest first."""
    query = select(pulls.c.number).where(
        pulls.c.project_id == project_id, pulls.c.state == "open", pulls.c.updated > now(connection) - _ACTIVE_FOR
    )
    return list(connection.scalars(query.order_by(pulls.c.updated.desc()).limit(limit)))


def open_on_forge(connection: Connection, project_id: int) -> list[int]:
    """Those that the forge last said were open, however long ago their last news."""
    query = select(pulls.c.number).filter_by(project_id=project_id, state="open").where(pulls.c.forge_head.is_not(None))
    return list(connection.scalars(query))
