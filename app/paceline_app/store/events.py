"""Events: all the changes at one commit, triaged together."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, Connection, FromClause, and_, case, exists, func, select, update

from paceline_app.errors import NotFoundError
from paceline_app.store import changes as change_store
from paceline_app.store.changes import ChangeKind, StoredChange
from paceline_app.store.schema import acceptances, changes, commits, events, runs

EventState = Literal["new", "acknowledged", "expected", "not-real", "fixed"]


class Event(NamedTuple):
    id: int
    sha: str
    kind: ChangeKind
    state: EventState
    note: str | None
    triaged_by: str | None
    triaged: datetime | None
    created: datetime
    title: str | None
    time: datetime | None
    pull_number: int | None


class EventChange(NamedTuple):
    event_id: int
    state: EventState
    stream_id: int
    change: StoredChange


def _commit_of(table: FromClause, sha: ColumnElement[Any]) -> ColumnElement[bool]:
    return and_(table.c.project_id == events.c.project_id, table.c.sha == sha)


_own = changes.alias("own")
_regressions = exists().where(_own.c.event_id == events.c.id, _own.c.regression)
HAS_REGRESSIONS: ColumnElement[bool] = _regressions
# An open event is fixed once every series that it slowed has recovered, and opens again if analysis takes that back.
STATE = case(
    (
        events.c.triage.in_(["new", "acknowledged"])
        & _regressions
        & ~_regressions.where(_own.c.recovered_sha.is_(None)),
        "fixed",
    ),
    else_=events.c.triage,
)
_WITH_COMMIT = events.join(commits, _commit_of(commits, events.c.sha))
_NEWEST_FIRST = (commits.c.position.desc(), events.c.id)


def newest(
    connection: Connection, project_id: int, *conditions: ColumnElement[bool], limit: int, offset: int = 0
) -> list[Event]:
    """Events that have changes, the newest commit first."""
    own = [events.c[name] for name in ("id", "sha", "kind")]
    triage = [events.c[name] for name in ("note", "triaged_by", "triaged", "created")]
    when = func.coalesce(commits.c.time, commits.c.first_measured)
    query = (
        select(*own, STATE, *triage, commits.c.title, when, commits.c.pull_number)
        .select_from(_WITH_COMMIT)
        .where(events.c.project_id == project_id, exists().where(_own.c.event_id == events.c.id), *conditions)
    )
    return [Event(*row) for row in connection.execute(query.order_by(*_NEWEST_FIRST).limit(limit).offset(offset))]


def count_open_regressions(connection: Connection, project_id: int) -> int:
    is_open = (events.c.project_id == project_id) & HAS_REGRESSIONS & STATE.in_(["new", "acknowledged"])
    return connection.execute(select(func.count()).select_from(events).where(is_open)).scalar_one()


def changes_of(
    connection: Connection, project_id: int, *conditions: ColumnElement[bool], limit: int | None = None, offset: int = 0
) -> list[EventChange]:
    """Changes with their events' states, the newest commit first."""
    query = (
        select(events.c.id, changes.c.stream_id, *change_store.COLUMNS)
        .select_from(_WITH_COMMIT.join(changes))
        .where(events.c.project_id == project_id, *conditions)
        .order_by(*_NEWEST_FIRST, changes.c.stream_id, changes.c.slot)
    )
    rows = connection.execute(query.limit(limit).offset(offset)).all()
    of_rows = select(events.c.id, STATE).where(events.c.id.in_({row[0] for row in rows}))
    states = {event_id: state for event_id, state in connection.execute(of_rows)}  # noqa: C416
    return [EventChange(row[0], states[row[0]], row[1], StoredChange(*row[2:])) for row in rows]


def set_triage(
    connection: Connection, project_id: int, event_id: int, state: EventState, note: str | None, author: str
) -> None:
    values = {"triage": state, "triaged_by": author, "triaged": datetime.now(UTC)}
    statement = update(events).where(events.c.project_id == project_id, events.c.id == event_id)
    if not connection.execute(statement.values(values if note is None else values | {"note": note or None})).rowcount:
        raise NotFoundError(f"the project has no event {event_id}")


class AcceptedChange(NamedTuple):
    """A regression on trunk, where a pull request landed that had one accepted in the same series."""

    event_id: int
    stream_id: int
    slot: int
    before: float
    after: float
    accepted_change: float | None
    pull_number: int
    note: str
    author: str


def untriaged_but_accepted(connection: Connection, project_id: int) -> Sequence[AcceptedChange]:
    previous, landed = commits.alias("previous"), commits.alias("landed")
    was_its_head = exists().where(
        runs.c.project_id == project_id,
        runs.c.pull_number == acceptances.c.pull_number,
        runs.c.pull_head == landed.c.sha,
    )
    landed_in_range = exists().where(
        landed.c.project_id == project_id,
        landed.c.position.between(previous.c.position + 1, commits.c.position),
        (landed.c.pull_number == acceptances.c.pull_number) | was_its_head.correlate(acceptances, landed),
    )
    own = [changes.c[name] for name in ("event_id", "stream_id", "slot", "before", "after")]
    query = (
        select(*own, *(acceptances.c[name] for name in ("change", "pull_number", "note", "author")))
        .select_from(_WITH_COMMIT.join(changes))
        .join(acceptances, (acceptances.c.stream_id == changes.c.stream_id) & (acceptances.c.slot == changes.c.slot))
        .join(previous, _commit_of(previous, changes.c.previous_sha))
        .where(events.c.project_id == project_id, events.c.triaged.is_(None), changes.c.regression, landed_in_range)
    )
    return [AcceptedChange(*row) for row in connection.execute(query)]
