"""How each project reaches its forge, and how that has been going."""

from datetime import datetime, timedelta
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict
from sqlalchemy import Connection, Row, bindparam, delete, insert, select, update

from paceline.forges.links import ForgeKind
from paceline_app.store.database import now
from paceline_app.store.schema import forges, pulls

_OF_PROJECT = select(forges).where(forges.c.project_id == bindparam("project"))


class ForgeSettings(BaseModel):
    model_config = ConfigDict(frozen=True)

    kind: ForgeKind
    repository: str
    api_url: str
    secret_variable: str | None = None  # Holds the token, or the App's key. None when CI posts the comment.
    app_id: str | None = None
    webhook_variable: str | None = None
    oidc_issuer: str | None = None
    oidc_repository_id: str | None = None

    @property
    def posts(self) -> bool:
        return self.secret_variable is not None


class ForgeLink(NamedTuple):
    project_id: int
    settings: ForgeSettings
    problems: dict[str, str]
    checked: datetime
    faults: int
    paused_until: datetime | None
    trunk_tip: str | None


def _link(row: Row[Any]) -> ForgeLink:
    fields: dict[str, Any] = {**row._asdict(), "settings": ForgeSettings.model_validate(row.settings)}
    return ForgeLink(**fields)


def find(connection: Connection, project_id: int) -> ForgeLink | None:
    row = connection.execute(_OF_PROJECT, {"project": project_id}).first()
    return _link(row) if row else None


def every(connection: Connection) -> list[ForgeLink]:
    return [_link(row) for row in connection.execute(select(forges))]


def connect(connection: Connection, project_id: int, settings: ForgeSettings) -> None:
    disconnect(connection, project_id)
    values = {"settings": settings.model_dump(), "problems": {}, "checked": now(connection), "faults": 0}
    connection.execute(insert(forges).values(project_id=project_id, **values))


def disconnect(connection: Connection, project_id: int) -> None:
    connection.execute(delete(forges).where(forges.c.project_id == project_id))
    # Nothing would keep these heads up to date, and they outrank newer runs.
    connection.execute(update(pulls).where(pulls.c.project_id == project_id).values(forge_head=None))


def set_trunk_tip(connection: Connection, project_id: int, sha: str) -> None:
    _change(connection, project_id, trunk_tip=sha)


def pause(connection: Connection, project_id: int, seconds: float) -> None:
    """Hold back the project's work on the forge after an outage or a rate limit, and count that fault."""
    until = now(connection) + timedelta(seconds=seconds)
    _change(connection, project_id, paused_until=until, faults=forges.c.faults + 1)


def clear_faults(connection: Connection, project_id: int) -> None:
    _change(connection, project_id, faults=0)


def _change(connection: Connection, project_id: int, **values: object) -> None:
    connection.execute(update(forges).where(forges.c.project_id == project_id).values(values))


def note_outcome(connection: Connection, project_id: int, work: str, problem: str | None) -> None:
    """Record how one kind of work went, leaving the others' problems. Needs the project's write lock."""
    if link := find(connection, project_id):
        problems = {key: text for key, text in (link.problems | {work: problem}).items() if text}
        _change(connection, project_id, problems=problems, checked=now(connection))
