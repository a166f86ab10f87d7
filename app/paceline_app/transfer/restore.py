"""Filling an empty project from an export, in one transaction: all of it or nothing."""

import gzip
import zlib
from collections.abc import Hashable, Iterator
from typing import IO

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from paceline.errors import first_problem
from paceline.evidence import Series
from paceline.files import is_gzip
from paceline.text import plural
from paceline_app import triggers
from paceline_app.errors import ConflictError, InvalidError
from paceline_app.store import (
    audit_log,
    commit_graph,
    projects,
    record_tables,
    records,
    results,
    runs,
    streams,
    tags,
    triage,
)
from paceline_app.store.database import Connection, Database
from paceline_app.store.projects import Project
from paceline_app.store.records import ExportRecord


class Restored(BaseModel):
    runs: int = 0
    results: int = 0
    events: int = 0


class _DamagedError(Exception):
    """A record that is well-formed, but does not fit the others."""


def restore(database: Database, project: Project, file: IO[bytes], longest_line: int, actor: str) -> Restored:
    with database.write(project.id) as connection:
        if streams.of_project(connection, project.id):
            raise ConflictError(f"the project {project.name} has runs already; restore into a new one")
        restorer = _Restorer(connection, project)
        for number, record in _read(file, longest_line):
            try:
                restorer.add(record)
            except _DamagedError as error:
                raise InvalidError.at(f"line {number}", str(error)) from None
            except record_tables.DuplicateError:
                raise InvalidError.at(f"line {number}", f"this {record.record} is there already") from None
        commit_graph.rebuild(connection, projects.get(connection, project.id))
        triage.record_unrecorded(connection, project.id)
        for stream in streams.of_project(connection, project.id):
            triggers.trunk_changed(connection, project, stream.id)
        subject = f"{plural(restorer.restored.runs, 'run')} and the settings of {restorer.origin}"
        audit_log.record(connection, project.id, actor, "restored", subject, page="/settings")
        return restorer.restored


def _read(file: IO[bytes], longest_line: int) -> Iterator[tuple[int, ExportRecord]]:
    """The records between the header, which comes too, and the end."""
    number = 0
    lines = _lines(file, longest_line)
    for number, line in enumerate(lines, 1):
        if number == 1:
            _check_header(line)
        try:
            record = records.RECORD.validate_json(line)
        except ValidationError as error:
            # A problem's path begins with the kind of the record.
            raise InvalidError.at(f"line {number}", first_problem(error)) from None
        if isinstance(record, records.EndRecord):
            if record.records != number - 1 or next(lines, None):
                raise InvalidError.at(f"line {number}", f"the export should end here, after {record.records} records")
            return
        yield number, record
    raise InvalidError.at(f"line {number}", "the export is cut off: it has no end record")


def _lines(file: IO[bytes], longest: int) -> Iterator[bytes]:
    is_packed = is_gzip(file.read(2))
    file.seek(0)
    source = gzip.GzipFile(fileobj=file, mode="rb") if is_packed else file
    try:
        while line := source.readline(longest + 1):
            if len(line) > longest:
                raise InvalidError.at("body", f"a line is longer than the limit of {longest:,} bytes")
            if line.strip():
                yield line.removeprefix(b"\xef\xbb\xbf")
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InvalidError.at("body", f"the export is cut off or damaged ({error})") from None


def _check_header(line: bytes) -> None:
    try:
        header = from_json(line)
    except ValueError:
        header = None
    if not isinstance(header, dict) or header.get("record") != "paceline-export":
        raise InvalidError.at("line 1", "this is not a Paceline export")
    if header.get("version") not in range(1, records.VERSION + 1):
        raise InvalidError.at("line 1", f"version {header.get('version')} of the export needs a newer Paceline")


class _Restorer:
    def __init__(self, connection: Connection, project: Project) -> None:
        self._connection = connection
        self._project = project
        self._commits: set[str] = set()
        self._event_ids: list[int] = []
        self._events_at: dict[tuple[str, str], list[int]] = {}  # Places in that list, by commit and kind.
        self._streams: dict[tuple[str, str], tuple[int, dict[Hashable, int]]] = {}
        self._current_stream, self._current_slots = 0, 0
        self._logged = {entry.model_dump_json() for entry in record_tables.audit_entries(connection, project.id)}
        self.origin = ""
        self.restored = Restored()

    def add(self, record: ExportRecord) -> None:
        match record:
            case records.HeaderRecord():
                projects.save_settings(self._connection, self._project.id, record.settings)
                self.origin = record.project
            case records.CommitRecord():
                self._need_commits(record.parent)
                record_tables.add_commit(self._connection, self._project.id, record)
                self._commits.add(record.sha)
            case records.TagRecord():
                tags.save(self._connection, self._project.id, record)
            case records.PullRecord():
                record_tables.add_pull(self._connection, self._project.id, record)
            case records.EventRecord():
                self._add_event(record)
            case records.StreamRecord():
                self._add_stream(record)
            case records.AcceptanceRecord():
                record_tables.add_acceptance(self._connection, self._stream_with(record.slot), record)
            case records.ChangeRecord():
                self._add_change(record)
            case records.TriagedRecord():
                self._add_triaged(record)
            case records.RunRecord():
                self._add_run(record)
            case records.AuditRecord() if record.model_dump_json() not in self._logged:  # It may be the project's own.
                record_tables.add_audit_entry(self._connection, self._project.id, record)

    def _need_commits(self, *shas: str | None) -> None:
        if absent := [sha for sha in shas if sha and sha not in self._commits]:
            raise _DamagedError(f"no earlier line has the commit {absent[0]}")

    def _stream_with(self, slot: int) -> int:
        if slot >= self._current_slots:
            raise _DamagedError(f"the stream before this line has no series {slot}")
        return self._current_stream

    def _add_event(self, record: records.EventRecord) -> None:
        self._need_commits(record.sha)
        self._events_at.setdefault((record.sha, record.kind), []).append(len(self._event_ids))
        self._event_ids.append(record_tables.add_event(self._connection, self._project.id, record))
        self.restored.events += 1

    def _add_stream(self, record: records.StreamRecord) -> None:
        stream = streams.create(self._connection, self._project.id, record.testbed, record.suite)
        self._current_stream, self._current_slots = stream.id, len(record.series)
        slots: dict[Hashable, int] = {}
        for slot, entry in sorted(enumerate(record.series), key=lambda each: each[1].standing):
            if entry.joined_to is not None:
                self._stream_with(entry.joined_to)
            slots[entry.identity, entry.unit] = slots[entry.identity, entry.unit, entry.better, entry.exact] = slot
        record_tables.add_series(self._connection, stream.id, record.series)
        self._streams[record.testbed, record.suite] = stream.id, slots

    def _add_change(self, record: records.ChangeRecord) -> None:
        self._need_commits(record.previous_sha)
        there = self._events_at.get((record.sha, record.kind), [])
        if not there or record.event not in (None, *there):
            raise _DamagedError(f"no earlier line has an event at {record.sha} for this change")
        event_id = self._event_ids[there[0] if record.event is None else record.event]
        record_tables.add_change(self._connection, self._stream_with(record.slot), event_id, record)

    def _add_triaged(self, record: records.TriagedRecord) -> None:
        self._need_commits(record.previous_sha, record.sha)
        if record.event >= len(self._event_ids):
            raise _DamagedError(f"no earlier line has an event {record.event}")
        if record.before == record.after:
            raise _DamagedError("a change has two different levels")
        stream_id = self._stream_with(record.slot)
        record_tables.add_triaged(self._connection, stream_id, self._event_ids[record.event], record)

    def _add_run(self, record: records.RunRecord) -> None:
        run = record.run
        self._need_commits(None if run.pull else run.commit.sha)
        stream_id, slot_of = self._streams.get((run.testbed.name, run.suite), (0, {}))
        try:
            slots = [slot_of.get(Series.of(each), slot_of[each.identity, each.unit]) for each in run.results]
        except KeyError as error:
            raise _DamagedError(f"no earlier stream has the series {error.args[0][0]}") from None
        digest = bytes.fromhex(record.digest)
        arrival = runs.Arrival(record.key, digest, record.trusted, record.started, record.received, record.excluded)
        run_id = runs.add(self._connection, self._project.id, stream_id, run, arrival, slots)
        results.store(self._connection, run_id, slots, run.results)
        if record.trusted:
            streams.vouch(self._connection, streams.get(self._connection, stream_id), slots)
        self.restored.runs += 1
        self.restored.results += len(slots)
