"""Reading a project's rows as the records of an export, and inserting such records."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from pydantic import BaseModel
from sqlalchemy import ColumnElement, Connection, Table, insert, select
from sqlalchemy.exc import IntegrityError

from paceline_app.store import catalog, records, schema, streams

Model = TypeVar("Model", bound=BaseModel)

_PAGES_BY_ID = ("/run/", "/event/", "/job/", "/trend")  # After a restore they would show something else.

DuplicateError = IntegrityError  # What inserting a record raises when it is there already.


def commits(connection: Connection, project_id: int) -> Iterator[records.CommitRecord]:
    """Parents before their children."""
    table = schema.commits
    return _read(connection, records.CommitRecord, table, table.c.project_id == project_id, "position", "sha")


def pulls(connection: Connection, project_id: int) -> Iterator[records.PullRecord]:
    return _read(connection, records.PullRecord, schema.pulls, schema.pulls.c.project_id == project_id, "number")


def events(connection: Connection, project_id: int) -> Iterator[records.EventRecord]:
    return _read(connection, records.EventRecord, schema.events, schema.events.c.project_id == project_id, "id")


def audit_entries(connection: Connection, project_id: int) -> Iterator[records.AuditRecord]:
    """Not those of restores, so that a project exports as it did before it was moved."""
    table = schema.audit_log
    own = (table.c.project_id == project_id) & (table.c.kind != "restored")
    for entry in _read(connection, records.AuditRecord, table, own, "time", "id"):
        yield entry.model_copy(update={"page": None}) if (entry.page or "").startswith(_PAGES_BY_ID) else entry


def event_numbers(connection: Connection, project_id: int) -> dict[int, int]:
    """By id, each event's place among `events`."""
    query = select(schema.events.c.id).filter_by(project_id=project_id).order_by(schema.events.c.id)
    return {event_id: number for number, event_id in enumerate(connection.scalars(query))}


def series(connection: Connection, stream_id: int) -> dict[int, records.SeriesEntry]:
    """By slot, in their order."""
    table, own = schema.series, schema.series.c.stream_id == stream_id
    slots = connection.scalars(select(table.c.slot).where(own).order_by(table.c.slot)).all()
    return dict(zip(slots, _read(connection, records.SeriesEntry, table, own, "slot"), strict=True))


def acceptances(connection: Connection, stream_id: int) -> Iterator[records.AcceptanceRecord]:
    table = schema.acceptances
    return _read(connection, records.AcceptanceRecord, table, table.c.stream_id == stream_id, "pull_number", "slot")


def key_and_digest(connection: Connection, run_id: int) -> tuple[str, bytes]:
    row = connection.execute(select(schema.runs.c.key, schema.runs.c.digest).filter_by(id=run_id)).one()
    return row.key, row.digest


def add_commit(connection: Connection, project_id: int, record: records.CommitRecord) -> None:
    _insert(connection, schema.commits, record, project_id=project_id)


def add_pull(connection: Connection, project_id: int, record: records.PullRecord) -> None:
    _insert(connection, schema.pulls, record, project_id=project_id)


def add_audit_entry(connection: Connection, project_id: int, record: records.AuditRecord) -> None:
    _insert(connection, schema.audit_log, record, project_id=project_id)


def add_event(connection: Connection, project_id: int, record: records.EventRecord) -> int:
    """Insert an event, and return its id."""
    values = record.model_dump(exclude={"record"}) | {"project_id": project_id}
    event_id: int = connection.execute(insert(schema.events).values(values).returning(schema.events.c.id)).scalar_one()
    return event_id


def add_series(connection: Connection, stream_id: int, entries: Sequence[records.SeriesEntry]) -> None:
    """Fill a new stream's slots, from 0."""
    rows = [
        entry.model_dump() | {"stream_id": stream_id, "slot": slot, "code": catalog.code_of(entry.identity)}
        for slot, entry in enumerate(entries)
    ]
    if rows:
        connection.execute(insert(schema.series), rows)
    streams.renew_catalog_version(connection, stream_id, added_slots=len(rows))


def add_acceptance(connection: Connection, stream_id: int, record: records.AcceptanceRecord) -> None:
    _insert(connection, schema.acceptances, record, stream_id=stream_id)


def add_change(connection: Connection, stream_id: int, event_id: int, record: records.ChangeRecord) -> None:
    _insert(connection, schema.changes, record, stream_id=stream_id, event_id=event_id)


def add_triaged(connection: Connection, stream_id: int, event_id: int, record: records.TriagedRecord) -> None:
    _insert(connection, schema.triaged_changes, record, stream_id=stream_id, event_id=event_id)


def _read(
    connection: Connection, model: type[Model], table: Table, condition: ColumnElement[bool], *order: str
) -> Iterator[Model]:
    columns = [table.c[name] for name in model.model_fields if name != "record"]
    query = select(*columns).where(condition).order_by(*(table.c[name] for name in order))
    # Not validated: an export must not fail on something that the store once took.
    return (model.model_construct(**dict(row)) for row in connection.execute(query).mappings())


def _insert(connection: Connection, table: Table, record: BaseModel, **owners: int) -> None:
    values = {name: value for name, value in record.model_dump().items() if name in table.c}
    connection.execute(insert(table), values | owners)
