"""The changes at a stream's newest commits, from which lists and summaries say what got worse."""

from typing import NamedTuple

from sqlalchemy import Connection, select

from paceline_app.store.changes import COLUMNS, StoredChange
from paceline_app.store.schema import changes, commits, events


class RecentChange(NamedTuple):
    position: int  # Of its commit.
    event_id: int
    change: StoredChange


def after(connection: Connection, stream_id: int, position: int) -> list[RecentChange]:
    """The oldest commit first."""
    at_commit = (commits.c.project_id == events.c.project_id) & (commits.c.sha == events.c.sha)
    query = (
        select(commits.c.position, events.c.id, *COLUMNS)
        .select_from(changes.join(events).join(commits, at_commit))
        .where(changes.c.stream_id == stream_id, commits.c.position > position)
        .order_by(commits.c.position, events.c.id)
    )
    return [RecentChange(row[0], row[1], StoredChange(*row[2:])) for row in connection.execute(query)]


def dismissed(connection: Connection, project_id: int) -> frozenset[int]:
    """The ids of the events that were triaged as not real."""
    return frozenset(connection.scalars(select(events.c.id).filter_by(project_id=project_id, triage="not-real")))
