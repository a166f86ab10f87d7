"""The queries of deleting series, streams and projects. Each needs the project's write lock."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection, Table, delete, func, select, update

from paceline_app.store import packing, slot_sets, streams
from paceline_app.store.packing import BLOCK_SIZE
from paceline_app.store.schema import (
    acceptances,
    attachments,
    changes,
    metadata,
    projects,
    runs,
    samples,
    summaries,
    worker_jobs,
)
from paceline_app.store.schema import streams as streams_table
from paceline_app.store.slot_sets import SlotSet
from paceline_app.store.sql import IsAmong
from paceline_app.store.streams import Stream

_BY_SLOT = [table for table in metadata.sorted_tables if {"stream_id", "slot"} <= set(table.c.keys())]
_BLOCKS = (
    select(summaries.c.block, summaries.c.data, samples.c.counts, samples.c.data, samples.c.details)
    .join(samples, (samples.c.run_id == summaries.c.run_id) & (samples.c.block == summaries.c.block))
    .where(IsAmong(summaries.c.block, "blocks"))
)


class Amounts(NamedTuple):
    """What goes with some series."""

    results: int
    runs: int  # Those that hold nothing else.
    changes: int
    acceptances: int


def amounts(connection: Connection, stream: Stream, slots: SlotSet) -> Amounts:
    alike = select(runs.c.slots, func.count()).where(runs.c.stream_id == stream.id).group_by(runs.c.slots)
    results = emptied = 0
    for stored, count in connection.execute(alike):
        held = slot_sets.unpack(stored)
        results += count * (held & slots).bit_count()
        emptied += count * (not held & ~slots)

    def rows_in(table: Table) -> int:
        query = select(func.count()).where(table.c.stream_id == stream.id, IsAmong(table.c.slot, "slots"))
        return connection.execute(query, {"slots": slot_sets.members(slots)}).scalar_one()

    return Amounts(results, emptied, rows_in(changes), rows_in(acceptances))


def delete_project(connection: Connection, project_id: int) -> None:
    connection.execute(delete(projects).where(projects.c.id == project_id))


def delete_stream(connection: Connection, stream: Stream) -> None:
    connection.execute(delete(streams_table).where(streams_table.c.id == stream.id))


def delete_series(connection: Connection, stream: Stream, slots: SlotSet) -> None:
    """Delete series with their results. Their slots stay empty for good."""
    for run_id, stored in connection.execute(select(runs.c.id, runs.c.slots).filter_by(stream_id=stream.id)).all():
        held = slot_sets.unpack(stored)
        if not held & ~slots:
            connection.execute(delete(runs).where(runs.c.id == run_id))
        elif held & slots:
            _take_out(connection, run_id, held & slots, held & ~slots)
    for table in _BY_SLOT:
        own = delete(table).where(table.c.stream_id == stream.id, IsAmong(table.c.slot, "slots"))
        connection.execute(own, {"slots": slot_sets.members(slots)})
    vouched = slot_sets.pack(slot_sets.unpack(stream.vouched) & ~slots)
    overtaken = {"revision": stream.revision + 1, "analysed_revision": stream.revision + 1}  # An analysis under way.
    connection.execute(update(streams_table).filter_by(id=stream.id).values(vouched=vouched, **overtaken))
    streams.renew_catalog_version(connection, stream.id)


def delete_jobs(connection: Connection, job_ids: Collection[int]) -> None:
    connection.execute(delete(worker_jobs).where(IsAmong(worker_jobs.c.id, "ids")), {"ids": job_ids})


def _take_out(connection: Connection, run_id: int, gone: SlotSet, kept: SlotSet) -> None:
    slots = slot_sets.members(gone)
    numbers = packing.blocks_of(slots)
    failures = 0
    for number, *parts in connection.execute(_BLOCKS.where(summaries.c.run_id == run_id), {"blocks": numbers}).all():
        before = packing.Block(*parts)
        after = packing.only(before, slot_sets.members(kept >> number * BLOCK_SIZE & 2**BLOCK_SIZE - 1))
        failures += packing.failures(before) - packing.failures(after)
        rewritten: dict[Table, dict[str, bytes | None]] = {
            summaries: {"data": after.summaries},
            samples: {"counts": after.counts, "data": after.samples, "details": after.details},
        }
        for table, values in rewritten.items():
            statement = update(table).values(values) if after.summaries else delete(table)
            connection.execute(statement.filter_by(run_id=run_id, block=number))
    attached = delete(attachments).where(attachments.c.run_id == run_id, IsAmong(attachments.c.slot, "slots"))
    connection.execute(attached, {"slots": slots})
    counts = {"result_count": kept.bit_count(), "failed_count": runs.c.failed_count - failures}
    connection.execute(update(runs).where(runs.c.id == run_id).values(slots=slot_sets.pack(kept), **counts))
