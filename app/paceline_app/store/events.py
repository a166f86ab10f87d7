"""Events: the changes in one range of commits that are triaged together."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, Connection, FromClause, and_, case, exists, func, select, tuple_

from paceline_app.store import changes as change_store
from paceline_app.store.changes import ChangeKind, StoredChange, is_much_larger, size_of
from paceline_app.store.schema import acceptances, announcements, changes, commits, events, runs, triaged_changes

EventState = Literal["new", "acknowledged", "expected", "not-real", "fixed"]
OPEN_STATES: tuple[EventState, ...] = ("new", "acknowledged")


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
_HAS_CHANGES = exists().where(_own.c.event_id == events.c.id)
_HAS_REGRESSIONS = _HAS_CHANGES.where(_own.c.regression)
# An open event is fixed once every series that it slowed has recovered, and opens again if analysis takes that back.
_STATE = case(
    (
        events.c.triage.in_(OPEN_STATES) & _HAS_REGRESSIONS & ~_HAS_REGRESSIONS.where(_own.c.recovered_sha.is_(None)),
        "fixed",
    ),
    else_=events.c.triage,
)
_WITH_COMMIT = events.join(commits, _commit_of(commits, events.c.sha))
_NEWEST_FIRST = (commits.c.position.desc(), events.c.id)


def newest(
    connection: Connection,
    project_id: int,
    *,
    limit: int,
    offset: int = 0,
    states: Collection[EventState] = (),
    kind: ChangeKind | None = None,
    only_regressions: bool = False,
) -> list[Event]:
    """Events that have changes, the newest commit first. Without `states`, those in any state."""
    conditions: list[ColumnElement[bool]] = [_HAS_CHANGES]
    if states:
        conditions.append(_STATE.in_(states))
    if kind:
        conditions.append(events.c.kind == kind)
    if only_regressions:
        conditions.append(_HAS_REGRESSIONS)
    return _events(connection, project_id, *conditions, limit=limit, offset=offset)


def with_ids(connection: Connection, project_id: int, event_ids: Collection[int]) -> list[Event]:
    """Those of the events that have changes, or whose address somebody may hold: the triaged and the announced."""
    is_known = events.c.triaged.is_not(None) | exists().where(announcements.c.event_id == events.c.id)
    return _events(connection, project_id, events.c.id.in_(event_ids), _HAS_CHANGES | is_known)


def unannounced(connection: Connection, project_id: int) -> dict[int, float]:
    """The size of the largest regression of each new event that was not announced, or not as nearly so large.

    They are by id, the newest commit first.
    """
    query = (
        select(events.c.id, changes.c.before, changes.c.after, announcements.c.event_id, announcements.c.size)
        .select_from(_WITH_COMMIT.join(changes).outerjoin(announcements))
        .where(events.c.project_id == project_id, events.c.triage == "new", changes.c.regression, _STATE == "new")
    )
    news: dict[int, float] = {}
    for event_id, before, after, announced, told in connection.execute(query.order_by(*_NEWEST_FIRST)):
        size = size_of(before, after)
        if not announced or (told is not None and is_much_larger(size, told)):
            news[event_id] = max(size, news.get(event_id, 0))
    return news


def triaged_from(connection: Connection, event_id: int) -> set[str]:
    """The last commits at the old level of the changes that an event's triage was given for."""
    return set(connection.scalars(select(triaged_changes.c.previous_sha).filter_by(event_id=event_id).distinct()))


def triaged_ids(connection: Connection, project_id: int) -> set[int]:
    query = select(events.c.id).where(events.c.project_id == project_id, events.c.triaged.is_not(None))
    return set(connection.scalars(query))


def _events(
    connection: Connection, project_id: int, *conditions: ColumnElement[bool], limit: int | None = None, offset: int = 0
) -> list[Event]:
    own = [events.c[name] for name in ("id", "sha", "kind")]
    triage = [events.c[name] for name in ("note", "triaged_by", "triaged", "created")]
    when = func.coalesce(commits.c.time, commits.c.first_measured)
    query = (
        select(*own, _STATE, *triage, commits.c.title, when, commits.c.pull_number)
        .select_from(_WITH_COMMIT)
        .where(events.c.project_id == project_id, *conditions)
    )
    return [Event(*row) for row in connection.execute(query.order_by(*_NEWEST_FIRST).limit(limit).offset(offset))]


def count_open_regressions(connection: Connection, project_id: int) -> int:
    is_open = (events.c.project_id == project_id) & _HAS_REGRESSIONS & _STATE.in_(OPEN_STATES)
    return connection.execute(select(func.count()).select_from(events).where(is_open)).scalar_one()


def changes_in(connection: Connection, project_id: int, event_ids: Collection[int]) -> list[EventChange]:
    """All the changes of these events, the newest commit first."""
    return _changes(connection, project_id, events.c.id.in_(event_ids))


def changes_of_series(
    connection: Connection,
    project_id: int,
    slots_by_stream: Mapping[int, Collection[int] | None],
    *,
    kind: ChangeKind | None = None,
    limit: int | None = None,
    offset: int = 0,
) -> list[EventChange]:
    """The changes of some series, the newest commit first. A stream's slots are None for all of its series."""
    whole = [stream_id for stream_id, slots in slots_by_stream.items() if slots is None]
    named = [(stream_id, slot) for stream_id, slots in slots_by_stream.items() for slot in slots or ()]
    wanted: ColumnElement[bool] = changes.c.stream_id.in_(whole)
    if named:  # Not a condition for each stream: SQLite takes no more than a thousand.
        wanted |= changes.c.stream_id.in_(slots_by_stream) & tuple_(changes.c.stream_id, changes.c.slot).in_(named)
    if kind:
        wanted &= events.c.kind == kind
    return _changes(connection, project_id, wanted, limit=limit, offset=offset)


def changes_traced_to(connection: Connection, project_id: int, sha: str) -> list[EventChange]:
    """The changes whose bisection found this commit to be the culprit."""
    outcome, culprit = (changes.c.bisection[name].as_string() for name in ("outcome", "commit"))
    return _changes(connection, project_id, outcome == "found", culprit == sha)


def _changes(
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
    of_rows = select(events.c.id, _STATE).where(events.c.id.in_({row[0] for row in rows}))
    states = {event_id: state for event_id, state in connection.execute(of_rows)}  # noqa: C416
    return [EventChange(row[0], states[row[0]], row[1], StoredChange(*row[2:])) for row in rows]


# The note of an event that is new again. Since nobody chose that state, another acceptance may replace it.
REOPENED = "Its acceptance was withdrawn on pull request "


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
        ~landed.c.dropped,
        landed.c.position.between(previous.c.position + 1, commits.c.position),
        (landed.c.pull_number == acceptances.c.pull_number) | was_its_head.correlate(acceptances, landed),
    )
    is_untriaged = events.c.triaged.is_(None) | ((events.c.triage == "new") & events.c.note.startswith(REOPENED))
    own = [changes.c[name] for name in ("event_id", "stream_id", "slot", "before", "after")]
    query = (
        select(*own, *(acceptances.c[name] for name in ("change", "pull_number", "note", "author")))
        .select_from(_WITH_COMMIT.join(changes))
        .join(acceptances, (acceptances.c.stream_id == changes.c.stream_id) & (acceptances.c.slot == changes.c.slot))
        .join(previous, _commit_of(previous, changes.c.previous_sha))
        .where(events.c.project_id == project_id, is_untriaged, changes.c.regression, landed_in_range)
    )
    return [AcceptedChange(*row) for row in connection.execute(query)]
