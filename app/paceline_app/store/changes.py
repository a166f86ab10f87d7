"""The changes that analysis found in a stream's series, and their grouping into events."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, Field
from sqlalchemy import Connection, bindparam, delete, exists, insert, select, update

from paceline.wire import Sha, Text
from paceline_app.store.database import now
from paceline_app.store.schema import changes, events
from paceline_app.store.streams import Stream

ChangeKind = Literal["step", "drift"]
EventKey = tuple[str, ChangeKind]  # The commit's SHA and the kind.

_TRIAGE = ("triage", "note", "triaged_by", "triaged")


class Bisection(BaseModel):
    """What workers found when they measured the commits of a step's range in pairs."""

    outcome: Literal["found", "range", "not-reproduced", "unsettled"] = Field(
        description="`range` when commits next to the culprit do not build."
    )
    previous: Sha
    commit: Sha = Field(description="The cause lies after `previous`, up to this.")
    change: float | None = Field(None, description="Measured between the two, in turn.")
    interval: tuple[float, float] | None = None
    evidence: Text | None = None
    measurements: int
    skipped: list[Sha] = Field(description="Commits that did not build.")

    @property
    def narrows(self) -> bool:
        return self.outcome in ("found", "range")


class StoredChange(NamedTuple):
    slot: int
    sha: str  # The first commit at the new level.
    kind: ChangeKind
    previous_sha: str
    before: float
    after: float
    regression: bool
    confidence: float
    facts_changed: dict[str, Any]
    recovered_sha: str | None = None
    bisection: dict[str, Any] | None = None  # A `Bisection`. It leaves `sha` as it is: a commit with a measured point.

    @property
    def event(self) -> EventKey:
        return self.sha, self.kind

    @property
    def is_increase(self) -> bool:
        return self.after > self.before


_OWN_FIELDS = [name for name in StoredChange._fields if name in changes.c]
COLUMNS = [(changes if name in _OWN_FIELDS else events).c[name] for name in StoredChange._fields]


def of_stream(connection: Connection, stream_id: int, slots: Sequence[int] | None = None) -> list[StoredChange]:
    query = select(*COLUMNS).select_from(changes.join(events)).where(changes.c.stream_id == stream_id)
    return [
        StoredChange(*row)
        for row in connection.execute(query if slots is None else query.where(changes.c.slot.in_(slots)))
    ]


def set_bisection(connection: Connection, project_id: int, stream_id: int, change: StoredChange) -> None:
    """Store a change's bisection, unless analysis has meanwhile placed the change elsewhere."""
    event = select(events.c.id).filter_by(project_id=project_id, sha=change.sha, kind=change.kind).scalar_subquery()
    own = update(changes).filter_by(stream_id=stream_id, slot=change.slot, previous_sha=change.previous_sha)
    connection.execute(own.where(changes.c.event_id == event).values(bisection=change.bisection))


def replace(
    connection: Connection,
    stream: Stream,
    removed: Sequence[StoredChange],
    added: Sequence[StoredChange],
    origins: Sequence[EventKey | None],
) -> None:
    """Swap changes, keeping their events' triage. `origins` has the event that each added one was in before."""
    query = select(events.c.sha, events.c.kind, events.c.id).where(events.c.project_id == stream.project_id)
    ids: dict[EventKey, int] = {(sha, kind): event_id for sha, kind, event_id in connection.execute(query)}
    if removed:
        own_row = (changes.c.slot == bindparam("of_slot")) & (changes.c.event_id == bindparam("of_event"))
        connection.execute(
            delete(changes).where(changes.c.stream_id == stream.id, own_row),
            [{"of_slot": change.slot, "of_event": ids[change.event]} for change in removed],
        )
    came_from: dict[EventKey, Counter[EventKey | None]] = defaultdict(Counter)
    for change, origin in zip(added, origins, strict=True):
        came_from[change.event][origin] += 1
    for key, origin_counts in came_from.items():
        origin = origin_counts.most_common(1)[0][0]
        if origin and origin != key and origin in ids:
            _inherit(connection, stream, ids, key, origin, may_move=origin not in came_from)
        elif key not in ids:
            ids[key] = _create_event(connection, stream, key, {})
    if added:
        shared = {"stream_id": stream.id}
        rows = [shared | {"event_id": ids[c.event]} | {name: getattr(c, name) for name in _OWN_FIELDS} for c in added]
        connection.execute(insert(changes), rows)


def _inherit(
    connection: Connection, stream: Stream, ids: dict[EventKey, int], key: EventKey, origin: EventKey, may_move: bool
) -> None:
    """Let the event at `key` carry on from `origin`: by moving that one if it is now empty, else with its triage."""
    has_changes = exists().where(changes.c.event_id == events.c.id)
    if may_move and key not in ids:
        emptied = update(events).where(events.c.id == ids[origin], ~has_changes)
        if connection.execute(emptied.values(sha=key[0], kind=key[1])).rowcount:
            ids[key] = ids.pop(origin)
            return
    earlier = select(*(events.c[name] for name in _TRIAGE)).where(events.c.id == ids[origin])
    triage = dict(connection.execute(earlier).mappings().one())
    if key not in ids:
        ids[key] = _create_event(connection, stream, key, triage)
    else:
        untouched = update(events).where(events.c.id == ids[key], events.c.triaged.is_(None), ~has_changes)
        connection.execute(untouched.values(triage))


def _create_event(connection: Connection, stream: Stream, key: EventKey, triage: Mapping[str, Any]) -> int:
    values = {"project_id": stream.project_id, "sha": key[0], "kind": key[1], "created": now(connection), **triage}
    event_id: int = connection.execute(insert(events).values(values).returning(events.c.id)).scalar_one()
    return event_id
