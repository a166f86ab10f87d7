"""Writing a project as gzipped JSON lines, from one snapshot and one run at a time."""

import zlib
from collections.abc import Iterator, Mapping

from paceline.wire import Run
from paceline_app.store import (
    catalog,
    changes,
    projects,
    record_tables,
    records,
    results,
    run_contexts,
    runs,
    streams,
    tags,
    triage,
)
from paceline_app.store.database import Connection, Database
from paceline_app.store.records import ExportRecord
from paceline_app.store.runs import StoredRun
from paceline_app.store.streams import Stream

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
    yield from record_tables.commits(connection, project_id)
    yield from (records.TagRecord.model_construct(**dict(tag)) for tag in tags.of_project(connection, project_id))
    yield from record_tables.pulls(connection, project_id)
    yield from record_tables.events(connection, project_id)
    by_id = {stream.id: stream for stream in streams.of_project(connection, project_id)}
    event_numbers = record_tables.event_numbers(connection, project_id)
    for stream in sorted(by_id.values()):
        yield from _of_stream(connection, stream, event_numbers)
    last_id = 0
    while batch := runs.arrived_after(connection, project_id, last_id, _RUNS_AT_ONCE):
        yield from (_of_run(connection, by_id[run.stream_id], run) for run in batch)
        last_id = batch[-1].id
    yield from record_tables.audit_entries(connection, project_id)


def _of_stream(connection: Connection, stream: Stream, event_numbers: Mapping[int, int]) -> Iterator[ExportRecord]:
    by_slot = record_tables.series(connection, stream.id)
    places = {slot: place for place, slot in enumerate(by_slot)}  # They close the gaps that deleted series left.
    for entry in by_slot.values():
        entry.joined_to = None if entry.joined_to is None else places[entry.joined_to]
    yield records.StreamRecord(testbed=stream.testbed, suite=stream.suite, series=list(by_slot.values()))
    for acceptance in record_tables.acceptances(connection, stream.id):
        if acceptance.slot in places:  # Its series may have been deleted while it was being accepted.
            yield acceptance.model_copy(update={"slot": places[acceptance.slot]})
    for event_id, change in changes.with_events(connection, stream.id):
        yield records.ChangeRecord(**change._replace(slot=places[change.slot])._asdict(), event=event_numbers[event_id])
    for triaged in triage.of_stream(connection, stream.id):
        fields = triaged._replace(slot=places[triaged.slot])._asdict()
        yield records.TriagedRecord(event=event_numbers[fields.pop("event_id")], **fields)


def _of_run(connection: Connection, stream: Stream, run: StoredRun) -> records.RunRecord:
    key, digest = record_tables.key_and_digest(connection, run.id)
    by_column = results.load(connection, catalog.of_runs(connection, stream, [run]), [run], with_attachments=True)
    fields = run_contexts.wire_fields(connection, [run.id])[run.id]
    fields["results"] = [result for found in by_column.values() for result in found]
    return records.RunRecord(
        key=key,
        digest=digest.hex(),
        trusted=run.trusted,
        excluded=run.excluded,
        started=run.started,
        received=run.received,
        run=Run.model_validate(fields),
    )
