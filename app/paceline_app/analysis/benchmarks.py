"""Searching a project's series, and how each has fared over trunk's newest commits."""

import math
import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from paceline_app.analysis import series, trunk_window
from paceline_app.analysis.series import LocatedSeries, SeriesReport
from paceline_app.analysis.trunk_window import TrunkWindow
from paceline_app.memory import kept
from paceline_app.store import catalog, slot_sets
from paceline_app.store.database import Connection
from paceline_app.store.projects import Project
from paceline_app.store.streams import Stream

SeriesOrder = Literal["name", "-name", "change", "-change", "noise", "-noise"]

_CACHED_BYTES, _ENTRY_BYTES = 32 * 2**20, 500
_LINE_END = "\0"  # No name can hold it.


class BenchmarkReport(SeriesReport):
    latest: float | None
    change: float | None = Field(description="From the start of `values` to their end.")
    noise: float | None = Field(description="How much it varies from commit to commit, as a fraction.")
    muted: bool
    values: list[float | None] = Field(description="At the newest commits that its suite measured, oldest first.")


class _Index(NamedTuple):
    """A stream's series by name. Each text has a line for each of `slots`, which takes far less memory than a list."""

    slots: NDArray[np.intp]
    labels: str
    sort_keys: str


class Hit(NamedTuple):
    stream: Stream
    slot: int


@dataclass(frozen=True)
class _Hits(Sequence[Hit]):
    """What a search found. A `Hit` is made only of those that are shown, since a project may have 500,000 series."""

    streams: Sequence[Stream]  # One for each of `slots`.
    slots: Sequence[int]
    order: Sequence[int]

    def __len__(self) -> int:
        return len(self.order)

    def __getitem__(self, at: Any) -> Any:
        if isinstance(at, slice):
            return [self[index] for index in range(len(self))[at]]
        return Hit(self.streams[self.order[at]], self.slots[self.order[at]])


def _size_in_bytes(index: _Index) -> int:
    return index.slots.nbytes + sys.getsizeof(index.labels) + sys.getsizeof(index.sort_keys) + _ENTRY_BYTES


@kept(_CACHED_BYTES, _size_in_bytes, key=lambda _, stream: (stream.catalog_version, stream.vouched))
def _index(connection: Connection, stream: Stream) -> _Index:
    """The stream's series that a trusted run has held."""
    vouched = slot_sets.unpack(stream.vouched)
    known = catalog.of_slots(connection, stream, vouched)
    labels = {known.slots[column]: str(known.series[column].identity).lower() for column in known.columns_of(vouched)}
    keys, slots = zip(*sorted((series.natural_order(label), slot) for slot, label in labels.items()), strict=True)
    return _Index(np.array(slots), _LINE_END.join(labels[slot] for slot in slots), _LINE_END.join(keys))


def search(
    connection: Connection, project: Project, query: str, testbed: str | None, suite: str | None, order: SeriesOrder
) -> Sequence[Hit]:
    """The series that hold every word of the query. By `-change`, the one that worsened most comes first."""
    streams: list[Stream] = []
    every: list[int] = []
    ranks: list[Any] = []
    for stream in series.listed_at(connection, project, testbed, suite):
        index = _index(connection, stream)
        lines = _matching(index, f"{stream.testbed}/{stream.suite}/".lower(), query.lower().split())
        slots = index.slots[lines].tolist()
        streams += [stream] * len(slots)
        every += slots
        if order.endswith("name"):
            keys = index.sort_keys.split(_LINE_END)
            ranks += [keys[line] for line in lines]
        elif slots:
            ranks += _ranks(trunk_window.of_stream(connection, project, stream), slots, order)
    return _Hits(streams, every, sorted(range(len(every)), key=ranks.__getitem__, reverse=order == "-name"))


def _matching(index: _Index, prefix: str, words: Sequence[str]) -> list[int]:
    lines = list(range(len(index.slots)))
    texts = [prefix + label for label in index.labels.split(_LINE_END)] if words else []
    for word in words:
        lines = [line for line in lines if word in texts[line]]
    return lines


def _ranks(window: TrunkWindow, slots: Sequence[int], order: SeriesOrder) -> list[float]:
    sign = -1 if order.startswith("-") else 1
    amounts = (window.noise if order.endswith("noise") else window.worsening).tolist()
    own = (amounts[window.column_at(slot)] for slot in slots)
    return [math.inf if math.isnan(amount) else sign * amount for amount in own]


def reports(connection: Connection, project: Project, hits: Sequence[Hit]) -> list[BenchmarkReport]:
    slots_of: dict[Stream, list[int]] = defaultdict(list)
    for stream, slot in hits:
        slots_of[stream].append(slot)
    found = {}
    for stream, slots in slots_of.items():
        window = trunk_window.of_stream(connection, project, stream)
        for slot, located in series.in_slots(connection, stream, slots).items():
            found[Hit(stream, slot)] = _report(project, located, window)
    return [found[hit] for hit in hits]


def _report(project: Project, located: LocatedSeries, window: TrunkWindow) -> BenchmarkReport:
    column = window.column_at(located.slot)
    latest, change, noise = trunk_window.listed(window.latest[column], window.change[column], window.noise[column])
    return BenchmarkReport(
        **vars(located.report()),
        latest=latest,
        change=change,
        noise=noise,
        muted=project.settings.policy.mutes(located.stream.testbed, located.stream.suite, located.identity),
        values=trunk_window.listed(*window.values[:, column].tolist()),
    )
