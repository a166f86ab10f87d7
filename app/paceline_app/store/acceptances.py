"""What maintainers accepted on pull requests."""

from collections.abc import Collection, Mapping
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, delete, select

from paceline.evidence import Acceptance
from paceline_app.store.database import now
from paceline_app.store.schema import acceptances, streams
from paceline_app.store.sql import IsAmong, upsert


class StoredAcceptance(NamedTuple):
    stream_id: int
    slot: int
    created: datetime
    acceptance: Acceptance


_OWN = [acceptances.c[name] for name in Acceptance._fields]


def save(connection: Connection, number: int, by_series: Mapping[tuple[int, int], Acceptance]) -> None:
    """By stream and slot. They share one time, which tells them from those of another occasion."""
    shared = {"pull_number": number, "created": now(connection)}
    statement = upsert(connection, acceptances)
    renewed = {name: statement.excluded[name] for name in (*Acceptance._fields, "created")}
    connection.execute(
        statement.on_conflict_do_update(index_elements=["stream_id", "pull_number", "slot"], set_=renewed),
        [shared | each._asdict() | {"stream_id": stream, "slot": slot} for (stream, slot), each in by_series.items()],
    )


def remove(connection: Connection, stream_id: int, number: int, slots: Collection[int]) -> None:
    own = delete(acceptances).filter_by(stream_id=stream_id, pull_number=number)
    connection.execute(own.where(IsAmong(acceptances.c.slot, "slots")), {"slots": list(slots)})


def by_slot(connection: Connection, stream_id: int, number: int) -> dict[int, Acceptance]:
    """The oldest first, so that of a series' names that were joined, the one that was accepted last decides."""
    query = select(acceptances.c.slot, *_OWN).filter_by(stream_id=stream_id, pull_number=number)
    query = query.order_by(acceptances.c.created, acceptances.c.slot)
    return {slot: Acceptance(*fields) for slot, *fields in connection.execute(query)}


def of_pull(connection: Connection, project_id: int, number: int) -> list[StoredAcceptance]:
    """The oldest first."""
    place = (acceptances.c.stream_id, acceptances.c.slot)
    query = select(*place, acceptances.c.created, *_OWN).join(streams)
    query = query.where(streams.c.project_id == project_id, acceptances.c.pull_number == number)
    found = connection.execute(query.order_by(acceptances.c.created, *place))
    return [StoredAcceptance(stream_id, slot, created, Acceptance(*own)) for stream_id, slot, created, *own in found]
