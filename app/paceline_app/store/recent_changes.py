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


class Afterthoughts(NamedTuple):
    """What was learned of a project's changes after their analysis, and so is in no stream's revision."""

    not_real: frozenset[int]  # The ids of the events that were triaged so.
    bisected: frozenset[tuple[int, int, int, str]]  # Each change's stream, slot and event, and the outcome.


def afterthoughts(connection: Connection, project_id: int) -> Afterthoughts:
    not_real = connection.scalars(select(events.c.id).filter_by(project_id=project_id, triage="not-real"))
    bisected = connection.execute(
        select(changes.c.stream_id, changes.c.slot, changes.c.event_id, changes.c.bisection)
        .join(events)
        .where(events.c.project_id == project_id, changes.c.bisection.is_not(None))
    )
    outcomes = ((stream, slot, event, found["outcome"]) for stream, slot, event, found in bisected if found)
    return Afterthoughts(frozenset(not_real), frozenset(outcomes))
