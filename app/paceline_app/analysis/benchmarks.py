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

from paceline.change_text import ChangeText
from paceline_app.analysis import net_changes, series, trunk_window
from paceline_app.analysis.net_changes import Direction, NetChange, NetChanges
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
    latest: float | None = Field(description="The newest of `values`.")
    change: float | None = Field(
        description="From the start of `values` to their end, as measured. It may be hosts' noise: see `direction`."
    )
    noise: float | None = Field(description="How much it varies from commit to commit, as a fraction.")
    muted: bool
    values: list[float | None] = Field(description="At the newest commits that its suite measured, oldest first.")
    direction: Direction | None = Field(
        None, description="How the lasting changes at those commits have left it; null for neither, or with none."
    )
    lasting_change: float | None = Field(None, description="Their net size; null with none, or from zero.")
    lasting_before: float | None = Field(None, description="The level before the first of them.")
    lasting_after: float | None = Field(None, description="The level to which they brought that.")

    @property
    def lasting_text(self) -> ChangeText:
        return ChangeText.between(self.lasting_before, self.lasting_after, self.unit, self.better)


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
    """The series that hold every word of the query. By `-change`, the largest lasting regression comes first."""
    streams: list[Stream] = []
    every: list[int] = []
    ranks: list[Any] = []
    listed = series.listed_at(connection, project, testbed, suite)
    lasting = net_changes.of_streams(connection, project, listed) if order.endswith("change") else {}
    for stream in listed:
        index = _index(connection, stream)
        lines = _matching(index, f"{stream.testbed}/{stream.suite}/".lower(), query.lower().split())
        slots = index.slots[lines].tolist()
        streams += [stream] * len(slots)
        every += slots
        if order.endswith("name"):
            keys = index.sort_keys.split(_LINE_END)
            ranks += [keys[line] for line in lines]
        elif slots:
            ranks += _ranks(trunk_window.of_stream(connection, project, stream), lasting.get(stream), slots, order)
    return _Hits(streams, every, sorted(range(len(every)), key=ranks.__getitem__, reverse=order == "-name"))


def _matching(index: _Index, prefix: str, words: Sequence[str]) -> list[int]:
    lines = list(range(len(index.slots)))
    texts = [prefix + label for label in index.labels.split(_LINE_END)] if words else []
    for word in words:
        lines = [line for line in lines if word in texts[line]]
    return lines


def _ranks(
    window: TrunkWindow, lasting: NetChanges | None, slots: Sequence[int], order: SeriesOrder
) -> list[tuple[float, float]]:
    """By noise; or by the lasting change, and among series with none by the change as measured."""
    sign = -1 if order.startswith("-") else 1
    amounts = (window.noise if order.endswith("noise") else window.worsening).tolist()
    own = ((lasting.worsening(slot) if lasting else 0, amounts[window.column_at(slot)]) for slot in slots)
    return [(sign * first, math.inf if math.isnan(amount) else sign * amount) for first, amount in own]


def located(connection: Connection, hits: Sequence[Hit]) -> list[LocatedSeries]:
    slots_of: dict[Stream, list[int]] = defaultdict(list)
    for stream, slot in hits:
        slots_of[stream].append(slot)
    found = {stream: series.in_slots(connection, stream, slots) for stream, slots in slots_of.items()}
    return [found[stream][slot] for stream, slot in hits]


def reports(connection: Connection, project: Project, hits: Sequence[Hit]) -> list[BenchmarkReport]:
    found = located(connection, hits)
    windows = trunk_window.of_streams(connection, project, (each.stream for each in found))
    lasting = net_changes.of_streams(connection, project, windows)
    return [_report(project, each, windows[each.stream], lasting[each.stream].of(each.slot)) for each in found]


def _report(project: Project, one: LocatedSeries, window: TrunkWindow, net: NetChange | None) -> BenchmarkReport:
    column = window.column_at(one.slot)
    latest, change, noise = trunk_window.listed(window.latest[column], window.change[column], window.noise[column])
    return BenchmarkReport(
        **vars(one.report()),
        latest=latest,
        change=change,
        noise=noise,
        muted=project.settings.policy.mutes(one.stream.testbed, one.stream.suite, one.identity),
        values=trunk_window.listed(*window.values[:, column].tolist()),
        direction=net.direction if net else None,
        lasting_change=net.text.change if net else None,
        lasting_before=net.text.base if net else None,
        lasting_after=net.text.head if net else None,
    )
