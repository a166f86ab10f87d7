"""Reading a stream's series: all of them, or only those that a request is about, so that the others cost nothing."""

import sys
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from enum import IntEnum
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, bindparam, select

from paceline.evidence import Series
from paceline.wire import Identity
from paceline_app.memory import kept
from paceline_app.store import joins, slot_sets
from paceline_app.store.runs import StoredRun
from paceline_app.store.schema import series as series_table
from paceline_app.store.slot_sets import SlotSet
from paceline_app.store.sql import IsAmong
from paceline_app.store.streams import Stream

Value = TypeVar("Value")

_CACHED_SERIES = 80_000
_ENTRY_COST = 10  # What a catalog takes beyond its series, counted in series.
_SLOTS_PER_SERIES = 50  # A series takes as much memory as this many entries of the table of slots.
_WORTH_ALL = 4  # All of a stream's series, which are cached, serve whoever asks for a quarter of them.
_MANY = 1000  # Fewer series are read in no time.
_IDENTITY_BITS = 31

_FIELDS = ("slot", "name", "params", "metric", "unit", "better", "exact", "standing")
_OF_STREAM = series_table.c.stream_id == bindparam("stream")
_ROWS = select(*(series_table.c[name] for name in _FIELDS)).where(_OF_STREAM).order_by(series_table.c.slot)
_IN_SLOTS = _ROWS.where(IsAmong(series_table.c.slot, "slots"))
_WITH_CODES = select(series_table.c.slot).where(_OF_STREAM, IsAmong(series_table.c.code, "codes"))
_NAMED = select(series_table.c.stream_id, series_table.c.slot).where(
    IsAmong(series_table.c.stream_id, "streams"), series_table.c.code.between(bindparam("low"), bindparam("high"))
)


class Standing(IntEnum):
    """How firmly a series holds its unit. Only an established one can refuse another."""

    DELETED = -1  # Never stored: it marks a gap among a stream's slots.
    NEVER_MEASURED = 0
    PROPOSED = 1  # Measured only on pull requests, which bind neither trunk nor each other.
    ESTABLISHED = 2


_GAP = Series(Identity("", (), ""), "", "lower", False)


class Catalog:
    """Series of one stream, in lists indexed by column. Shared between requests, so never changed.

    Columns are those of a matrix of runs, and slots are what is stored. Only in the catalog of `load` are they equal.
    """

    def __init__(
        self,
        series: Sequence[Series],
        standings: Sequence[int],
        columns: Sequence[int],
        slots: Sequence[int] | None = None,
    ) -> None:
        self.series = series
        self.standings = standings
        self.columns = np.array(columns, dtype=np.intp)  # A column's own number, unless it was joined to another.
        self.slots = range(len(series)) if slots is None else slots  # Each column's own, in rising order.

    def __len__(self) -> int:
        return len(self.series)

    @cached_property
    def own_columns(self) -> NDArray[np.intp]:
        """By slot, its own column; -1 for one that is not here, and in a last entry that stands for all later ones."""
        found = np.full(self.slots[-1] + 2 if self.slots else 1, -1)
        found[np.array(self.slots, dtype=np.intp)] = np.arange(len(self))
        return found

    def column_at(self, slot: int) -> int | None:
        """A slot's own column, if it is here."""
        column = int(self.own_columns.take(slot, mode="clip"))
        return None if column < 0 or self.standings[column] == Standing.DELETED else column

    @cached_property
    def columns_by_identity(self) -> dict[Identity, list[int]]:
        """Each identity's own columns, the best-established first. There are several only if pull requests proposed
        other units or directions.
        """
        found: dict[Identity, list[int]] = {}
        for column in sorted(range(len(self)), key=lambda column: -self.standings[column]):
            if self.standings[column] != Standing.DELETED:
                found.setdefault(self.series[column].identity, []).append(column)
        return found

    @cached_property
    def columns_by_name(self) -> dict[str, set[int]]:
        found: dict[str, set[int]] = {}
        for series, column in zip(self.series, self.columns.tolist(), strict=True):
            found.setdefault(series.identity.name, set()).add(column)
        return found

    def column_of(self, identity: Identity, unit: str) -> int:
        """The column that holds a series' results."""
        for column in self.columns_by_identity.get(identity, ()):
            if self.series[column].unit == unit:
                return int(self.columns[column])
        raise LookupError(f"the stream has no series {identity} in {unit!r}")

    def by_column(self, by_slot: Mapping[int, Value]) -> dict[int, Value]:
        """What is stored by slot, for those of the slots that are here."""
        return {column: value for slot, value in by_slot.items() if (column := self.column_at(slot)) is not None}

    def columns_of(self, slots: SlotSet) -> NDArray[np.intp]:
        """The columns that hold the results of these slots, in order. All the slots must be here."""
        return np.unique(self.columns[self.own_columns[slot_sets.members(slots)]])

    def slots_of(self, columns: Iterable[int]) -> list[int]:
        """These columns' own slots, and those of their earlier names."""
        return [self.slots[column] for column in np.flatnonzero(np.isin(self.columns, list(columns))).tolist()]


def code_of(identity: Identity) -> int:
    """A hash by which the database finds a series. Its high bits are the name's. It is stored, so never changed."""
    rest = "\0".join([identity.metric, *(text for param in identity.params for text in param)])
    return zlib.crc32(identity.name.encode()) << _IDENTITY_BITS | zlib.crc32(rest.encode()) >> 32 - _IDENTITY_BITS


def load(connection: Connection, stream: Stream) -> Catalog:
    """All of a stream's series, each in the column of its slot's number."""
    return of_slots(connection, stream, (1 << stream.slot_count) - 1)


def of_runs(connection: Connection, stream: Stream, runs: Iterable[StoredRun]) -> Catalog:
    """The series that these runs hold, with their earlier and later names."""
    return of_slots(connection, stream, slot_sets.union(run.slots for run in runs))


def recurring(connection: Connection, stream: Stream, by_commit: Iterable[Iterable[StoredRun]]) -> SlotSet:
    """The slots that have a history in these commits: those that two of them hold, or one under a joined name."""
    once = twice = 0
    for its_runs in by_commit:
        held = slot_sets.union(run.slots for run in its_runs)
        once, twice = once | held, twice | once & held
    if once == twice:
        return twice
    joined = joins.of_streams(connection, [stream.id])[stream.id]
    return twice | once & slot_sets.of([*joined, *joined.values()])


def with_identities(connection: Connection, stream: Stream, identities: Collection[Identity]) -> Catalog:
    """A catalog that has all the stream's series of these identities, and perhaps others."""
    if len(identities) * _WORTH_ALL >= stream.slot_count:
        return load(connection, stream)
    slots = connection.scalars(_WITH_CODES, {"stream": stream.id, "codes": map(code_of, identities)}).all()
    return of_slots(connection, stream, slot_sets.of(slots))


def with_slots(connection: Connection, stream: Stream, slots: Collection[int]) -> Catalog:
    """A catalog that has the series in these slots, and perhaps others."""
    if len(slots) >= _MANY and len(slots) * _WORTH_ALL >= stream.slot_count:
        return load(connection, stream)
    return of_slots(connection, stream, slot_sets.of([slot for slot in slots if slot < stream.slot_count]))


def named(connection: Connection, streams: Sequence[Stream], name: str) -> dict[Stream, Catalog]:
    """For each of the streams that has any, the series of that name that a trusted run has held, with their earlier
    and later names.
    """
    low = code_of(Identity(name, (), "")) >> _IDENTITY_BITS << _IDENTITY_BITS
    wanted = {"streams": [each.id for each in streams], "low": low, "high": low + 2**_IDENTITY_BITS - 1}
    by_stream = defaultdict(list)
    for stream_id, slot in connection.execute(_NAMED, wanted):
        by_stream[stream_id].append(slot)
    found = {
        stream: of_slots(connection, stream, slots)
        for stream in streams
        if stream.id in by_stream and (slots := slot_sets.of(by_stream[stream.id]) & slot_sets.unpack(stream.vouched))
    }
    return {stream: known for stream, known in found.items() if name in known.columns_by_name}  # Hashes can collide.


def _size_in_series(found: Catalog) -> int:
    return len(found) + _ENTRY_COST + (found.slots[-1] // _SLOTS_PER_SERIES if found.slots else 0)


# The version is random, so it names one content in whichever database, and no replica can see a stale catalog.
@kept(_CACHED_SERIES, _size_in_series, key=lambda _, stream, slots: (stream.catalog_version, slot_sets.pack(slots)))
def of_slots(connection: Connection, stream: Stream, slots: SlotSet) -> Catalog:
    """The series in these slots, with their earlier and later names."""
    joined = joins.of_streams(connection, [stream.id])[stream.id]
    if slots == (1 << stream.slot_count) - 1:
        return _catalog(connection.execute(_ROWS, {"stream": stream.id}), joined, stream.slot_count)
    wanted = sorted(joins.with_relatives(joined, slot_sets.members(slots)))
    return _catalog(connection.execute(_IN_SLOTS, {"stream": stream.id, "slots": wanted}), joined)


def _catalog(rows: Iterable[Sequence[Any]], joined: Mapping[int, int], slot_count: int | None = None) -> Catalog:
    """From rows in the order of their slots. With `slot_count`, a slot that has no row gets a column too."""
    found: dict[int, tuple[Series, int]] = dict.fromkeys(range(slot_count or 0), (_GAP, Standing.DELETED))
    for slot, name, params, metric, unit, better, exact, standing in rows:
        shared = {sys.intern(key): sys.intern(value) for key, value in params.items()}
        identity = Identity.of(name, shared, sys.intern(metric))
        found[slot] = Series(identity, sys.intern(unit), "higher" if better == "higher" else "lower", exact), standing
    slots, last = list(found), joins.last_names(joined)
    columns = np.searchsorted(slots, [last.get(slot, slot) for slot in slots]).tolist()
    return Catalog([each for each, _ in found.values()], [each for _, each in found.values()], columns, slots)
