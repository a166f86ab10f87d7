"""Giving changes their events. An event's changes have one range of commits, and one triage or none."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, literal, or_, select, update

from paceline_app.store.changes import ChangeKind, StoredChange
from paceline_app.store.database import now
from paceline_app.store.schema import announcements, changes, events, triaged_changes
from paceline_app.store.sql import IsAmong, upsert


class Arrival(NamedTuple):
    """A change that needs an event."""

    change: StoredChange
    origin: int | None  # The event whose triage covers it; else the untriaged one that it was in, if any.


class _Triage(NamedTuple):
    triage: str = "new"
    note: str | None = None
    triaged_by: str | None = None
    triaged: datetime | None = None


class _Place(NamedTuple):
    sha: str
    kind: ChangeKind
    previous_sha: str | None  # None for drifts, which end together but seldom begin together.

    @classmethod
    def of(cls, change: StoredChange) -> "_Place":
        return cls(change.sha, change.kind, change.previous_sha if change.kind == "step" else None)


@dataclass
class _Event:
    id: int
    sha: str
    kind: ChangeKind
    triage: _Triage
    places: set[_Place] = field(default_factory=set)  # Those of its changes. An event of 0.1.0 may have several.

    def takes(self, place: _Place) -> bool:
        return place in self.places or (not self.places and (self.sha, self.kind) == (place.sha, place.kind))


def assign_events(connection: Connection, project_id: int, arrivals: Sequence[Arrival]) -> list[int]:
    """The id of each arrival's event. The changes that they replace must be gone, so that an emptied event can move."""
    known = _events_around(connection, project_id, arrivals)
    keys = [(_Place.of(change), known[origin].triage if origin else _Triage()) for change, origin in arrivals]
    origins: dict[tuple[_Place, _Triage], Counter[int | None]] = defaultdict(Counter)
    for key, arrival in zip(keys, arrivals, strict=True):
        origins[key][arrival.origin] += 1
    came_from = {key: [known[id] for id, _ in counts.most_common() if id] for key, counts in origins.items()}

    def claim(key: tuple[_Place, _Triage]) -> tuple[bool, int]:
        """An event stays where some of its changes do, and else goes with most of them."""
        return any(event.takes(key[0]) for event in came_from[key]), origins[key].total()

    ids = {}
    for key in sorted(origins, key=claim, reverse=True):
        event = _event_for(connection, project_id, known, *key, came_from[key])
        event.places.add(key[0])
        ids[key] = event.id
    return [ids[key] for key in keys]


def _event_for(
    connection: Connection,
    project_id: int,
    known: dict[int, _Event],
    place: _Place,
    triage: _Triage,
    origins: Sequence[_Event],
) -> _Event:
    here = [event for event in known.values() if event.takes(place) and event.triage == triage]
    occupied = next((event for event in here if event.places), None)
    emptied = next((event for event in origins if not event.places), None)
    # Of an event and a copy that its first changes to move were given, the original keeps them all.
    if emptied and (not occupied or (triage.triaged and emptied.id < occupied.id)):
        if not emptied.takes(place):
            connection.execute(update(events).filter_by(id=emptied.id).values(sha=place.sha, kind=place.kind))
            emptied.sha, emptied.kind = place.sha, place.kind
        if occupied:
            _merge(connection, occupied, emptied)
        return emptied
    if here:
        event = occupied or here[0]
    else:
        values = {"project_id": project_id, "sha": place.sha, "kind": place.kind, "created": now(connection)}
        added = connection.execute(insert(events).values(values | triage._asdict()).returning(events.c.id))
        event = _Event(added.scalar_one(), place.sha, place.kind, triage)
        known[event.id] = event
    if origins and not event.places:
        _carry_announcement(connection, origins[0], event)
    return event


def _merge(connection: Connection, copy: _Event, original: _Event) -> None:
    own, other = triaged_changes, triaged_changes.alias()
    superseded = select(other).filter_by(event_id=copy.id, stream_id=own.c.stream_id, slot=own.c.slot).exists()
    connection.execute(delete(own).where(own.c.event_id == original.id, superseded))
    for table in (changes, triaged_changes):
        connection.execute(update(table).filter_by(event_id=copy.id).values(event_id=original.id))
    original.places, copy.places = copy.places, set()


def _carry_announcement(connection: Connection, origin: _Event, event: _Event) -> None:
    told = select(literal(event.id), announcements.c.size).where(announcements.c.event_id == origin.id)
    statement = upsert(connection, announcements).from_select(["event_id", "size"], told)
    connection.execute(statement.on_conflict_do_nothing())


def _events_around(connection: Connection, project_id: int, arrivals: Sequence[Arrival]) -> dict[int, _Event]:
    """The arrivals' origins and the events at their commits, the oldest first."""
    wanted = {"shas": {each.change.sha for each in arrivals}, "ids": {each.origin for each in arrivals if each.origin}}
    query = (
        select(*(events.c[name] for name in ("id", "sha", "kind", *_Triage._fields)), changes.c.previous_sha)
        .select_from(events.outerjoin(changes))
        .where(events.c.project_id == project_id, or_(IsAmong(events.c.sha, "shas"), IsAmong(events.c.id, "ids")))
    )
    known: dict[int, _Event] = {}
    for id, sha, kind, *triage, previous_sha in connection.execute(query.distinct().order_by(events.c.id), wanted):
        event = known.setdefault(id, _Event(id, sha, kind, _Triage(*triage)))
        if previous_sha:
            event.places.add(_Place(sha, kind, previous_sha if kind == "step" else None))
    return known
