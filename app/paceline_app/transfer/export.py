"""Writing a project as gzipped JSON lines, from one snapshot and one run at a time."""

import zlib
from collections.abc import Iterator
from typing import Any, TypeVar

from pydantic import BaseModel
from sqlalchemy import ColumnElement, Connection, Table, select

from paceline.wire import Run
from paceline_app.store import catalog, changes, projects, results, runs, schema, streams
from paceline_app.store.database import Database
from paceline_app.store.runs import StoredRun
from paceline_app.store.streams import Stream
from paceline_app.transfer import records
from paceline_app.transfer.records import ExportRecord

Model = TypeVar("Model", bound=BaseModel)

_RUNS_AT_ONCE = 200


def export(database: Database, project_id: int) -> Iterator[bytes]:
    deflater = zlib.compressobj(3, wbits=zlib.MAX_WBITS | 16)
    count = 0
    with database.read() as connection:
        for record in _records(connection, project_id):
            count += 1
            if chunk := deflater.compress(_line(record)):
                yield chunk
    yield deflater.compress(_line(records.EndRecord(records=count))) + deflater.flush()


def _line(record: ExportRecord) -> bytes:
    return record.model_dump_json(exclude_none=True).encode() + b"\n"


def _records(connection: Connection, project_id: int) -> Iterator[ExportRecord]:
    project = projects.get(connection, project_id)
    yield records.HeaderRecord(version=records.VERSION, project=project.name, settings=project.settings)
    commits, pulls, events = schema.commits, schema.pulls, schema.events
    yield from _rows(connection, records.CommitRecord, commits, commits.c.project_id == project_id, "position", "sha")
    yield from _rows(connection, records.PullRecord, pulls, pulls.c.project_id == project_id, "number")
    yield from _rows(connection, records.EventRecord, events, events.c.project_id == project_id, "id")
    by_id = {stream.id: stream for stream in streams.of_project(connection, project_id)}
    for stream in sorted(by_id.values()):
        yield from _of_stream(connection, stream)
    last_id = 0
    while batch := runs.arrived_after(connection, project_id, last_id, _RUNS_AT_ONCE):
        yield from (_of_run(connection, by_id[run.stream_id], run) for run in batch)
        last_id = batch[-1].id


def _rows(
    connection: Connection, model: type[Model], table: Table, condition: ColumnElement[bool], *order: str
) -> Iterator[Model]:
    columns = [table.c[name] for name in model.model_fields if name != "record"]
    query = select(*columns).where(condition).order_by(*(table.c[name] for name in order))
    # Not validated: an export must not fail on something that the store once took.
    return (model.model_construct(**dict(row)) for row in connection.execute(query).mappings())


def _of_stream(connection: Connection, stream: Stream) -> Iterator[ExportRecord]:
    series, accepted = schema.series, schema.acceptances
    entries = _rows(connection, records.SeriesEntry, series, series.c.stream_id == stream.id, "slot")
    yield records.StreamRecord(testbed=stream.testbed, suite=stream.suite, series=list(entries))
    yield from _rows(
        connection, records.AcceptanceRecord, accepted, accepted.c.stream_id == stream.id, "pull_number", "slot"
    )
    for change in sorted(changes.of_stream(connection, stream.id), key=lambda change: (change.slot, change.event)):
        yield records.ChangeRecord(**change._asdict())


def _of_run(connection: Connection, stream: Stream, run: StoredRun) -> records.RunRecord:
    table = schema.runs
    own = select(table.c.key, table.c.digest, table.c.context).where(table.c.id == run.id)
    key, digest, context = connection.execute(own).one()
    by_column = results.load(connection, catalog.load(connection, stream), [run], with_attachments=True)
    fields: dict[str, Any] = context | {"results": [result for found in by_column.values() for result in found]}
    return records.RunRecord(
        key=key,
        digest=digest.hex(),
        trusted=run.trusted,
        excluded=run.excluded,
        started=run.started,
        received=run.received,
        run=Run.model_validate(fields),
    )
