"""Streams. A stream is one suite on one testbed: the series that are measured, stored and analysed together."""

import secrets
from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import BigInteger, Connection, bindparam, case, insert, select, update

from paceline_app.errors import NotFoundError
from paceline_app.store import slot_sets
from paceline_app.store.schema import streams
from paceline_app.store.versions import NO_EVIDENCE

StreamKey = tuple[str, str]  # A testbed and a suite.


EVERYTHING = -(2**62)  # A position before any commit's.


class Stream(NamedTuple):
    id: int
    project_id: int
    testbed: str
    suite: str
    catalog_version: str
    revision: int
    analysed_revision: int
    stale_from: int | None
    slot_count: int
    vouched: bytes  # The slots that trusted runs have held, packed: see slot_sets.py.


_COLUMNS = [streams.c[name] for name in Stream._fields]
_OF_PROJECT = select(*_COLUMNS).where(streams.c.project_id == bindparam("project"))
_SORTED = _OF_PROJECT.order_by(streams.c.testbed, streams.c.suite)
_BY_NAME = _OF_PROJECT.where(streams.c.testbed == bindparam("testbed"), streams.c.suite == bindparam("suite"))
_FROM = bindparam("position", type_=BigInteger)
_MARK_STALE = (
    update(streams)
    .where(streams.c.id == bindparam("stream"))
    .values(
        revision=streams.c.revision + 1,
        stale_from=case((streams.c.stale_from < _FROM, streams.c.stale_from), else_=_FROM),
    )
)


def of_project(connection: Connection, project_id: int) -> list[Stream]:
    return [Stream(*row) for row in connection.execute(_SORTED, {"project": project_id})]


def listed(connection: Connection, project_id: int) -> list[Stream]:
    """Those that the project's lists show: not one that only an untrusted upload knows."""
    return [stream for stream in of_project(connection, project_id) if stream.vouched]


def get(connection: Connection, stream_id: int) -> Stream:
    if row := connection.execute(select(*_COLUMNS).where(streams.c.id == stream_id)).first():
        return Stream(*row)
    raise NotFoundError("the suite has been deleted")


def find(connection: Connection, project_id: int, testbed: str, suite: str) -> Stream | None:
    row = connection.execute(_BY_NAME, {"project": project_id, "testbed": testbed, "suite": suite}).first()
    return Stream(*row) if row else None


def create(connection: Connection, project_id: int, testbed: str, suite: str) -> Stream:
    values = {"project_id": project_id, "testbed": testbed, "suite": suite, "catalog_version": secrets.token_hex(12)}
    return Stream(*connection.execute(insert(streams).values(values).returning(*_COLUMNS)).one())


def renew_catalog_version(connection: Connection, stream_id: int, added_slots: int = 0) -> None:
    values = {"catalog_version": secrets.token_hex(12), "slot_count": streams.c.slot_count + added_slots}
    connection.execute(update(streams).where(streams.c.id == stream_id).values(values))


def vouch(connection: Connection, stream: Stream, slots: Collection[int]) -> None:
    """Note that a trusted run holds these slots. `stream` must have been read under the project's lock."""
    before = slot_sets.unpack(stream.vouched)
    if (after := before | slot_sets.of(slots)) != before:
        connection.execute(update(streams).where(streams.c.id == stream.id).values(vouched=slot_sets.pack(after)))


def mark_stale(connection: Connection, stream_id: int, position: int) -> None:
    connection.execute(_MARK_STALE, {"stream": stream_id, "position": position})


def mark_analysed(connection: Connection, seen: Stream) -> None:
    """Record that the history was analysed as of `seen`. If it has changed since, it stays stale."""
    still_stale = case((streams.c.revision != seen.revision, streams.c.stale_from))
    statement = update(streams).where(streams.c.id == seen.id).execution_options(**NO_EVIDENCE)
    connection.execute(statement.values(analysed_revision=seen.revision, stale_from=still_stale))
