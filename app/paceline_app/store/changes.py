"""The changes that analysis found in a stream's series."""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, Field
from sqlalchemy import Connection, bindparam, delete, insert, select, update

from paceline.wire import Sha, Text
from paceline_app.store.schema import changes, events

ChangeKind = Literal["step", "drift"]

# Each analysis measures a change afresh, so it may come out somewhat larger and still be the same one.
_GROWTH, _NOISE = 1.25, 0.05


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


class Proof(BaseModel):
    """How a step was proven by measuring its two ends in turn. The change's two levels are the pairs'."""

    interval: tuple[float, float] | None = Field(None, description="The 95% interval of the change.")
    pairs: int
    evidence: Text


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
    in_turn: dict[str, Any] | None = None  # A `Proof`. Then neither commit need have a point.

    @property
    def size(self) -> float:
        return size_of(self.before, self.after)

    @property
    def ends(self) -> tuple[str, str]:
        """The last commit at the old level and the first at the new: as bisected, or else as measured."""
        if self.bisection and (bisection := Bisection(**self.bisection)).narrows:
            return bisection.previous, bisection.commit
        return self.previous_sha, self.sha

    @property
    def is_increase(self) -> bool:
        return self.after > self.before


class PlacedChange(NamedTuple):
    event_id: int
    change: StoredChange


def size_of(before: float, after: float) -> float:
    """The size of the log ratio: infinite from, to or across zero."""
    return abs(math.log(abs(after)) - math.log(abs(before))) if before * after > 0 else math.inf


def is_much_larger(size: float, seen: float) -> bool:
    """Whether a change has outgrown the size at which it was accepted, triaged or announced."""
    return size > seen * _GROWTH + _NOISE


_OWN_FIELDS = [name for name in StoredChange._fields if name in changes.c]
COLUMNS = [(changes if name in _OWN_FIELDS else events).c[name] for name in StoredChange._fields]


def of_stream(connection: Connection, stream_id: int, slots: Sequence[int] | None = None) -> list[StoredChange]:
    return [each.change for each in with_events(connection, stream_id, slots)]


def with_events(connection: Connection, stream_id: int, slots: Sequence[int] | None = None) -> list[PlacedChange]:
    query = select(events.c.id, *COLUMNS).select_from(changes.join(events)).where(changes.c.stream_id == stream_id)
    query = query if slots is None else query.where(changes.c.slot.in_(slots))
    rows = connection.execute(query.order_by(changes.c.slot, events.c.id))
    return [PlacedChange(row[0], StoredChange(*row[1:])) for row in rows]


def set_bisection(connection: Connection, project_id: int, stream_id: int, change: StoredChange) -> None:
    """Store a change's bisection, unless analysis has meanwhile placed the change elsewhere."""
    there = select(events.c.id).filter_by(project_id=project_id, sha=change.sha, kind=change.kind)
    own = update(changes).filter_by(stream_id=stream_id, slot=change.slot, previous_sha=change.previous_sha)
    connection.execute(own.where(changes.c.event_id.in_(there)).values(bisection=change.bisection))


def remove(connection: Connection, stream_id: int, removed: Sequence[PlacedChange]) -> None:
    if removed:
        own_row = (changes.c.slot == bindparam("of_slot")) & (changes.c.event_id == bindparam("of_event"))
        connection.execute(
            delete(changes).where(changes.c.stream_id == stream_id, own_row),
            [{"of_slot": change.slot, "of_event": event_id} for event_id, change in removed],
        )


def add(connection: Connection, stream_id: int, added: Sequence[PlacedChange]) -> None:
    if added:
        rows = [
            {"stream_id": stream_id, "event_id": event_id} | {name: getattr(change, name) for name in _OWN_FIELDS}
            for event_id, change in added
        ]
        connection.execute(insert(changes), rows)
