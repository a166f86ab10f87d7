"""Triage, and the changes that it was given for. It covers those as they were seen, and nothing that came later."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, delete, exists, func, insert, select, update

from paceline.text import short_sha
from paceline.units import Better
from paceline_app.errors import NotFoundError
from paceline_app.store import audit_log, catalog, streams
from paceline_app.store.database import now
from paceline_app.store.events import EventState
from paceline_app.store.projects import Project
from paceline_app.store.schema import changes, commits, events, runs, series, triaged_changes
from paceline_app.store.sql import IsAmong, upsert


class TriagedChange(NamedTuple):
    """A change as it was when it was triaged, whether or not analysis still finds it."""

    event_id: int
    slot: int
    previous_sha: str
    sha: str
    before: float
    after: float
    better: Better
    triaged: datetime


_KEY = ("stream_id", "slot", "event_id")
_FIELDS = ("stream_id", *TriagedChange._fields)
_AS_THEY_ARE = select(
    *(next(t for t in (changes, events, series) if name in t.c).c[name] for name in _FIELDS)
).select_from(
    changes.join(events).join(series, (series.c.stream_id == changes.c.stream_id) & (series.c.slot == changes.c.slot))
)


def set_triage(
    connection: Connection, project_id: int, event_id: int, state: EventState | None, note: str | None, author: str
) -> None:
    """Triage an event's present changes, and log that. Without a state or a note, the earlier one stays."""
    if not (earlier := connection.execute(select(events).filter_by(project_id=project_id, id=event_id)).first()):
        raise NotFoundError(f"the project has no event {event_id}")
    state, note = state or earlier.triage, earlier.note if note is None else note or None
    values = {"triage": state, "note": note, "triaged_by": author, "triaged": now(connection)}
    connection.execute(update(events).filter_by(id=event_id).values(values))
    if (state, note) != (earlier.triage, earlier.note):
        before, after = (": ".join(filter(None, each)) for each in ((earlier.triage, earlier.note), (state, note)))
        subject, page = f"the event at {short_sha(earlier.sha)}", f"/event/{event_id}"
        audit_log.record(connection, project_id, author, "triaged", subject, before=before, after=after, page=page)
    by_stream = defaultdict(list)
    for stream_id, *fields in connection.execute(_AS_THEY_ARE.where(events.c.id == event_id)):
        by_stream[stream_id].append(TriagedChange(*fields))
    for stream_id, seen in by_stream.items():
        # Under its earlier names too, so that the triage is still there if the series is parted.
        slots = defaultdict(list)
        for slot, column in enumerate(catalog.load(connection, streams.get(connection, stream_id)).columns.tolist()):
            slots[column].append(slot)
        store(connection, stream_id, [one._replace(slot=s) for one in seen for s in slots[one.slot] or [one.slot]])


def of_stream(connection: Connection, stream_id: int) -> list[TriagedChange]:
    own = triaged_changes.c
    query = select(*(own[name] for name in TriagedChange._fields)).where(own.stream_id == stream_id)
    return [TriagedChange(*row) for row in connection.execute(query.order_by(own.slot, own.event_id))]


def tip_at(connection: Connection, project: Project, stream_id: int, moment: datetime) -> int:
    """The position of the newest commit of trunk that had a run by then, even if that is excluded now."""
    query = (
        select(func.max(commits.c.position))
        .join(runs, (runs.c.project_id == commits.c.project_id) & (runs.c.sha == commits.c.sha))
        .where(runs.c.project_id == project.id, runs.c.stream_id == stream_id, runs.c.received <= moment)
        .where(runs.c.branch == project.settings.trunk, runs.c.pull_number.is_(None))
    )
    position: int | None = connection.scalar(query)
    return streams.EVERYTHING if position is None else position


def store(connection: Connection, stream_id: int, triaged: Sequence[TriagedChange]) -> None:
    """Add these, each in place of what its event had for its series."""
    if rows := {(one.slot, one.event_id): one._asdict() | {"stream_id": stream_id} for one in triaged}:
        statement = upsert(connection, triaged_changes)
        latest = {name: statement.excluded[name] for name in _FIELDS if name not in _KEY}
        connection.execute(statement.on_conflict_do_update(index_elements=_KEY, set_=latest), list(rows.values()))


def forget(connection: Connection, stream_id: int, triaged: Sequence[TriagedChange]) -> None:
    slots = defaultdict(list)
    for one in triaged:
        slots[one.event_id].append(one.slot)
    for event_id, own in slots.items():
        of_event = delete(triaged_changes).filter_by(stream_id=stream_id, event_id=event_id)
        connection.execute(of_event.where(IsAmong(triaged_changes.c.slot, "slots")), {"slots": own})


def record_unrecorded(connection: Connection, project_id: int) -> None:
    """Take a triaged event's changes for what was triaged, where an older export does not say."""
    unrecorded = ~exists().where(triaged_changes.c.event_id == events.c.id)
    query = _AS_THEY_ARE.where(events.c.project_id == project_id, events.c.triaged.is_not(None), unrecorded)
    connection.execute(insert(triaged_changes).from_select(_FIELDS, query))
