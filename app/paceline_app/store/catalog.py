"""A stream's series, and the slots that results are stored under."""

import sys
import threading
from collections.abc import Iterable, Sequence
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np
from cachetools import LRUCache, cached
from sqlalchemy import Connection, bindparam, func, insert, select, update

from paceline.evidence import Series
from paceline.wire import Identity, Result
from paceline_app.errors import InvalidError
from paceline_app.memory import size_within
from paceline_app.store import streams
from paceline_app.store.schema import series as series_table
from paceline_app.store.schema import streams as streams_table
from paceline_app.store.streams import Stream

MAX_STREAM_SERIES = 80_000
MAX_PROPOSED_SERIES = 60_000  # Pull requests must leave room for trunk.
_ENTRY_COST = 10  # What a catalog takes beyond its series, counted in series.
_CACHED_SERIES = MAX_STREAM_SERIES + _ENTRY_COST
_ROWS_AT_ONCE = 2000


class Standing(IntEnum):
    """How firmly a series holds its unit. Only an established one can refuse another."""

    NEVER_MEASURED = 0
    PROPOSED = 1  # Measured only on pull requests, which must not be able to bind trunk.
    ESTABLISHED = 2


class Catalog:
    """A stream's series, in lists indexed by slot. Shared between requests, so never changed."""

    def __init__(self, series: Sequence[Series], standings: Sequence[int], columns: Sequence[int]) -> None:
        self.series = series
        self.standings = standings
        self.columns = np.array(columns, dtype=np.intp)  # A slot's own number, unless it was joined to another.

    def __len__(self) -> int:
        return len(self.series)

    @cached_property
    def slots_by_identity(self) -> dict[Identity, list[int]]:
        """Each identity's slots, the best-established first. There are several only if pull requests tried other
        units.
        """
        found: dict[Identity, list[int]] = {}
        for slot in sorted(range(len(self)), key=lambda slot: -self.standings[slot]):
            found.setdefault(self.series[slot].identity, []).append(slot)
        return found

    @cached_property
    def columns_by_name(self) -> dict[str, set[int]]:
        found: dict[str, set[int]] = {}
        for series, column in zip(self.series, self.columns.tolist(), strict=True):
            found.setdefault(series.identity.name, set()).add(column)
        return found

    def column_of(self, identity: Identity, unit: str) -> int:
        """The column of a series. One identity has several where pull requests tried other units."""
        for slot in self.slots_by_identity.get(identity, ()):
            if self.series[slot].unit == unit:
                return int(self.columns[slot])
        raise LookupError(f"the stream has no series {identity} in {unit!r}")

    def slots_of(self, columns: Iterable[int]) -> list[int]:
        """These columns' own slots, and those of their earlier names."""
        slots: list[int] = np.flatnonzero(np.isin(self.columns, list(columns))).tolist()
        return slots


# The version is random, so it names one content in whichever database, and no replica can see a stale catalog.
@cached(
    LRUCache(_CACHED_SERIES, getsizeof=size_within(_CACHED_SERIES, lambda found: len(found) + _ENTRY_COST)),
    key=lambda _, stream: stream.catalog_version,
    lock=threading.Lock(),
)
def load(connection: Connection, stream: Stream) -> Catalog:
    query = select(series_table).where(series_table.c.stream_id == stream.id).order_by(series_table.c.slot)
    series, standings, columns = [], [], []
    for row in connection.execute(query):
        params = {sys.intern(key): sys.intern(value) for key, value in row.params.items()}
        identity = Identity.of(row.name, params, sys.intern(row.metric))
        series.append(
            Series(identity, sys.intern(row.unit), "higher" if row.better == "higher" else "lower", row.exact)
        )
        standings.append(row.standing)
        columns.append(row.slot if row.joined_to is None else row.joined_to)
    return Catalog(series, standings, columns)


def assign_slots(
    connection: Connection, stream: Stream, results: Sequence[Result], from_pull: bool, max_series: int | None = None
) -> list[int]:
    """Each result's slot, adding series as needed. Needs the project's write lock."""
    catalog = load(connection, stream)
    earned = Standing.PROPOSED if from_pull else Standing.ESTABLISHED
    slots = []
    added: list[tuple[int, Result]] = []
    revised: list[dict[str, Any]] = []
    for index, result in enumerate(results):
        slot = _existing_slot(catalog, result, index)
        if slot is None:
            slot = len(catalog) + len(added)
            added.append((slot, result))
        elif revision := _revision(catalog.series[slot], catalog.standings[slot], result, earned):
            revised.append(revision | {"of": slot})
        slots.append(slot)
    if added:
        _check_room(connection, stream, catalog, len(added), from_pull, max_series)
    for start in range(0, len(added), _ROWS_AT_ONCE):
        batch = added[start : start + _ROWS_AT_ONCE]
        rows = [_new_row(result, earned) | {"stream_id": stream.id, "slot": slot} for slot, result in batch]
        connection.execute(insert(series_table), rows)
    if revised:
        own_row = (series_table.c.stream_id == stream.id) & (series_table.c.slot == bindparam("of"))
        connection.execute(update(series_table).where(own_row), revised)
    if added or revised:
        streams.renew_catalog_version(connection, stream.id)
    return slots


def join(connection: Connection, stream: Stream, old: int, new: int) -> None:
    """Let the series in column `new` continue the one in `old`, as after a rename. `old == new` parts it again."""
    catalog = load(connection, stream)
    if catalog.series[old].unit != catalog.series[new].unit:
        raise InvalidError.at("to", f"it is in {catalog.series[new].unit}, not in {catalog.series[old].unit}")
    if old == new:
        slots, target = [old], None
    elif (target := int(catalog.columns[new])) == old:
        raise InvalidError.at("to", "these two are joined already, the other way round")
    else:
        slots = [old, *catalog.slots_of([old])]
    affected = (series_table.c.stream_id == stream.id) & series_table.c.slot.in_(slots)
    connection.execute(update(series_table).where(affected).values(joined_to=target))
    streams.renew_catalog_version(connection, stream.id)


def _check_room(
    connection: Connection, stream: Stream, catalog: Catalog, new: int, from_pull: bool, max_series: int | None
) -> None:
    def check(present: int, limit: int, whose: str) -> None:
        if present + new > limit:
            message = f"{new:,} new series would pass the limit of {limit:,} series {whose}"
            raise InvalidError.at("results", f"{message}; do names or params hold something that differs in every run?")

    check(len(catalog), MAX_STREAM_SERIES, "in one suite on one testbed")
    if from_pull:
        proposed = sum(standing < Standing.ESTABLISHED for standing in catalog.standings)
        check(proposed, MAX_PROPOSED_SERIES, "that only pull requests have measured")
    if max_series is not None:
        size = select(func.max(series_table.c.slot) + 1).where(series_table.c.stream_id == streams_table.c.id)
        total = select(func.sum(size.scalar_subquery())).where(streams_table.c.project_id == stream.project_id)
        room = max_series - max_series // 10 if from_pull else max_series  # The last tenth is kept for trunk.
        check(connection.scalar(total) or 0, room, "in one project (PACELINE_MAX_SERIES)")


def _existing_slot(catalog: Catalog, result: Result, index: int) -> int | None:
    for slot in catalog.slots_by_identity.get(result.identity, ()):
        unit, standing = catalog.series[slot].unit, catalog.standings[slot]
        if unit == result.unit or result.error or standing == Standing.NEVER_MEASURED:
            return slot
        if standing == Standing.ESTABLISHED:
            raise InvalidError.at(
                f"results[{index}].unit",
                f"{result.identity} is stored in {unit!r}, not in {result.unit!r}; use another metric for it",
            )
    return None


def _new_row(result: Result, earned: Standing) -> dict[str, Any]:
    return {
        "name": result.name,
        "params": result.params,
        "metric": result.metric,
        "unit": result.unit,
        "better": result.direction,
        "exact": result.counts_exactly,
        "standing": int(Standing.NEVER_MEASURED if result.error else earned),
    }


def _revision(series: Series, standing: int, result: Result, earned: Standing) -> dict[str, Any] | None:
    """What a result changes about its series. Stating a direction corrects it, but a pull request cannot for trunk."""
    if result.error or earned < standing:
        return None
    restated = result.better not in (None, series.better) or result.exact not in (None, series.exact)
    if earned > standing:
        return _new_row(result, earned)
    return _new_row(result, earned) | {"better": result.better or series.better} if restated else None
