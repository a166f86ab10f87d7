"""Writing a run's results, and reading them back as matrices or in full."""

import functools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, Select, insert, select

from paceline.causes.profile import ATTACHMENT, is_profile
from paceline.evidence import RunMatrix, Series, Statement
from paceline.stats import nanstats
from paceline.wire import Result
from paceline_app.store import packing, slot_sets
from paceline_app.store.catalog import Catalog
from paceline_app.store.packing import BLOCK_SIZE
from paceline_app.store.runs import StoredRun, host_of_all, rounds
from paceline_app.store.schema import attachments, samples, summaries
from paceline_app.store.sql import IsAmong

_BLOCKS_AT_ONCE = 1000
_INSERT_SUMMARIES, _INSERT_SAMPLES = insert(summaries), insert(samples)
_SUMMARIES = select(summaries.c.run_id, summaries.c.block, summaries.c.data).where(IsAmong(summaries.c.run_id, "runs"))
_BLOCKS = _SUMMARIES.add_columns(samples.c.counts, samples.c.data, samples.c.details).join(
    samples, (samples.c.run_id == summaries.c.run_id) & (samples.c.block == summaries.c.block)
)
_DETAILS = _BLOCKS.with_only_columns(summaries.c.run_id, summaries.c.block, samples.c.details)


def pack_all(slots: Sequence[int], results: Sequence[Result]) -> dict[int, packing.Block]:
    grouped: dict[int, dict[int, Result]] = defaultdict(dict)
    for slot, result in zip(slots, results, strict=True):
        grouped[slot // BLOCK_SIZE][slot % BLOCK_SIZE] = result
    return {number: packing.pack(members) for number, members in sorted(grouped.items())}


def store_blocks(connection: Connection, run_id: int, by_number: Mapping[int, packing.Block]) -> None:
    blocks = by_number.items()
    connection.execute(_INSERT_SUMMARIES, [{"run_id": run_id, "block": n, "data": b.summaries} for n, b in blocks])
    connection.execute(
        _INSERT_SAMPLES,
        [
            {"run_id": run_id, "block": n, "counts": b.counts, "data": b.samples, "details": b.details}
            for n, b in blocks
        ],
    )


def store(connection: Connection, run_id: int, slots: Sequence[int], results: Sequence[Result]) -> None:
    store_blocks(connection, run_id, pack_all(slots, results))
    attached = []
    for slot, result in zip(slots, results, strict=True):
        sides = (result.attachments, result.baseline.attachments if result.baseline else None)
        if any(sides):
            has_profile = any(is_profile(side.get(ATTACHMENT)) for side in sides if side)
            attached.append(
                {"run_id": run_id, "slot": slot, "data": packing.compress(sides), "has_profile": has_profile}
            )
    if attached:
        connection.execute(insert(attachments), attached)


def profiled_slots(connection: Connection, run_id: int) -> list[int]:
    query = select(attachments.c.slot).where(attachments.c.run_id == run_id, attachments.c.has_profile)
    return list(connection.scalars(query.order_by(attachments.c.slot)))


def matrix(
    connection: Connection, catalog: Catalog, rows: Sequence[Sequence[StoredRun]], columns: Sequence[int] | None = None
) -> RunMatrix:
    """One row for each group of runs in `rows`; one column for each of `columns` (default: all of the catalog's).

    Where several runs of a row hold a series, its value is their mean.
    """
    width = len(catalog if columns is None else columns)
    found = RunMatrix.blank([runs[0].sha for runs in rows], [host_of_all(runs) for runs in rows], width)
    row_of = {run.id: index for index, runs in enumerate(rows) for run in runs}
    _fill(connection, catalog, found, row_of, columns, has_repeats=any(map(_has_repeats, rows)))
    return found


def by_commit(
    connection: Connection, catalog: Catalog, rows: Sequence[Sequence[StoredRun]], columns: Sequence[int] | None = None
) -> RunMatrix:
    """As `matrix`, for the runs of each commit. Its value is the median of its rounds."""
    by_row = [rounds(runs) for runs in rows]
    found = matrix(connection, catalog, [each[0] for each in by_row], columns)
    for row, of_commit in enumerate(by_row):
        if len(of_commit) > 1:
            repeats = matrix(connection, catalog, of_commit, columns)
            found.values[row] = nanstats.median(repeats.values)
            found.definitions[row] = repeats.definitions.max(axis=0)
    return found


def _has_repeats(runs: Sequence[StoredRun]) -> bool:
    if len(runs) == 1:
        return False
    return sum(run.result_count for run in runs) > slot_sets.union(run.slots for run in runs).bit_count()


def of_runs(connection: Connection, catalog: Catalog, run_ids: Sequence[int], columns: Sequence[int]) -> RunMatrix:
    """One row for each run, without its commit and host."""
    found = RunMatrix.blank([""] * len(run_ids), [()] * len(run_ids), len(columns))
    _fill(connection, catalog, found, {run_id: index for index, run_id in enumerate(run_ids)}, columns)
    return found


def _fill(
    connection: Connection,
    catalog: Catalog,
    found: RunMatrix,
    row_of: Mapping[int, int],
    columns: Sequence[int] | None,
    has_repeats: bool = False,
) -> None:
    width, slots = found.values.shape[1], None
    output_columns = catalog.columns
    if columns is not None:
        chosen = np.full(len(catalog), -1)
        chosen[list(columns)] = np.arange(len(columns))
        output_columns = chosen[catalog.columns]
    output_column_of = np.append(output_columns, -1)[catalog.own_columns]  # By slot; -1 for one that is not wanted.
    if columns is not None:
        slots = np.flatnonzero(output_column_of >= 0).tolist()
    sums, counts = (np.zeros(found.values.size if has_repeats else 0) for _ in range(2))
    for blocks in _read_blocks(connection, _SUMMARIES, list(row_of), slots):
        run_ids, numbers, data = zip(*blocks, strict=True)
        entries = np.frombuffer(b"".join(data), packing.SUMMARY)
        sizes = [len(each) // packing.SUMMARY.itemsize for each in data]
        held = np.repeat(np.array(numbers) * BLOCK_SIZE, sizes) + entries["offset"]
        output_column = output_column_of.take(held, mode="clip")
        cells = np.repeat([row_of[run_id] * width for run_id in run_ids], sizes) + output_column
        if output_column.min() < 0:
            wanted = np.flatnonzero(output_column >= 0)
            cells, entries = cells[wanted], entries.take(wanted)
        found.values.ravel()[cells] = entries["value"]
        failed = np.isnan(entries["value"])
        found.failed.ravel()[cells[failed]] = True
        found.definitions.ravel()[cells] = entries["definition"]
        if has_repeats:
            np.add.at(sums, cells[~failed], entries["value"][~failed])
            np.add.at(counts, cells[~failed], 1.0)
    if has_repeats:
        np.divide(sums, counts, out=found.values.ravel(), where=counts > 0)
        found.failed.ravel()[counts > 0] = False


def load(
    connection: Connection,
    catalog: Catalog,
    runs: Sequence[StoredRun],
    columns: Sequence[int] | None = None,
    *,
    with_attachments: bool = False,
) -> dict[int, list[Result]]:
    """Full results by column (default: all), one for each run that has the column, in the order of `runs`."""
    slots = None if columns is None else catalog.slots_of(columns)
    offsets: dict[int, list[int]] = defaultdict(list)
    for slot in slots or ():
        offsets[slot // BLOCK_SIZE].append(slot % BLOCK_SIZE)
    by_run: dict[int, dict[int, Result]] = {run.id: {} for run in runs}
    for blocks in _read_blocks(connection, _BLOCKS, list(by_run), slots):
        for run_id, number, *parts in blocks:
            for offset, stored in packing.unpack_models(packing.Block(*parts), offsets.get(number)).items():
                slot = number * BLOCK_SIZE + offset
                by_run[run_id][slot] = _result(catalog.series[_own_column(catalog, slot)], stored)
    if with_attachments:
        _attach(connection, by_run, slots)
    found: dict[int, list[Result]] = {}
    for results in by_run.values():
        for slot, result in sorted(results.items()):
            found.setdefault(int(catalog.columns[_own_column(catalog, slot)]), []).append(result)
    return found


def statements(
    connection: Connection, catalog: Catalog, groups: Sequence[Sequence[StoredRun]]
) -> Iterator[tuple[int, int, Statement]]:
    """Each statement of the catalog's series in these groups of runs, after the number of its group and its column."""
    group_of = {run.id: index for index, runs in enumerate(groups) for run in runs if run.has_statements}
    for blocks in _read_blocks(connection, _DETAILS, list(group_of), None):
        for run_id, number, details in blocks:
            for offset, statement in packing.statements(details).items() if details else ():
                if (own := catalog.column_at(number * BLOCK_SIZE + offset)) is not None:
                    yield group_of[run_id], int(catalog.columns[own]), statement


def _read_blocks(
    connection: Connection, query: Select[*tuple[Any, ...]], run_ids: list[int], slots: Sequence[int] | None
) -> Iterator[Sequence[Row[*tuple[Any, ...]]]]:
    """Blocks in batches, so that memory holds the result and little more."""
    parameters = {"runs": run_ids}
    if slots is not None:
        query, parameters["blocks"] = _of_some_blocks(query), packing.blocks_of(slots)
    if run_ids:
        yield from connection.execute(query, parameters).partitions(_BLOCKS_AT_ONCE)


@functools.cache
def _of_some_blocks(query: Select[*tuple[Any, ...]]) -> Select[*tuple[Any, ...]]:
    return query.where(IsAmong(summaries.c.block, "blocks"))


def _own_column(catalog: Catalog, slot: int) -> int:
    if (column := catalog.column_at(slot)) is None:
        raise LookupError(f"the catalog lacks slot {slot}, which the run holds")
    return column


def _result(series: Series, stored: dict[str, Any]) -> Result:
    identity, unit, better, exact = series
    # It was validated on the way in, and later limits must not make stored data unreadable.
    return Result.model_construct(
        name=identity.name,
        params=dict(identity.params),
        metric=identity.metric,
        unit=unit,
        better=better,
        exact=exact,
        **stored,
    )


def _attach(connection: Connection, by_run: Mapping[int, Mapping[int, Result]], slots: Sequence[int] | None) -> None:
    query = select(attachments.c.run_id, attachments.c.slot, attachments.c.data).where(attachments.c.run_id.in_(by_run))
    for run_id, slot, data in connection.execute(
        query if slots is None else query.where(attachments.c.slot.in_(slots))
    ):
        result = by_run[run_id][slot]
        result.attachments, of_baseline = packing.decompress(data)
        if result.baseline:
            result.baseline.attachments = of_baseline
