"""Where a project's regressions on trunk are announced, and which have been."""

from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, select, update

from paceline_app.store import events
from paceline_app.store.schema import announcements, notifiers
from paceline_app.store.sql import upsert


class Notifier(NamedTuple):
    variable: str
    problem: str | None


def find(connection: Connection, project_id: int) -> Notifier | None:
    query = select(notifiers.c.variable, notifiers.c.problem).where(notifiers.c.project_id == project_id)
    row = connection.execute(query).first()
    return Notifier(*row) if row else None


def switch(connection: Connection, project_id: int, variable: str | None) -> None:
    """Announce from now on, or with None stop."""
    connection.execute(delete(notifiers).where(notifiers.c.project_id == project_id))
    if variable:
        connection.execute(insert(notifiers).values(project_id=project_id, variable=variable))
        mark_announced(connection, events.unannounced(connection, project_id))


def note_outcome(connection: Connection, project_id: int, problem: str | None) -> None:
    connection.execute(update(notifiers).where(notifiers.c.project_id == project_id).values(problem=problem))


def mark_announced(connection: Connection, sizes: Mapping[int, float]) -> None:
    """`sizes` is what `events.unannounced` gave."""
    if sizes:
        statement = upsert(connection, announcements)
        statement = statement.on_conflict_do_update(index_elements=["event_id"], set_={"size": statement.excluded.size})
        connection.execute(statement, [{"event_id": event_id, "size": size} for event_id, size in sizes.items()])
