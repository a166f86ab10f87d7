"""Searching a project's series, and how each has fared over trunk's newest commits."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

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

_CACHED_SERIES = 80_000


class BenchmarkReport(SeriesReport):
    latest: float | None
    change: float | None = Field(description="From the start of `values` to their end.")
    noise: float | None = Field(description="How much it varies from commit to commit, as a fraction.")
    muted: bool
    values: list[float | None] = Field(description="At the newest commits that its suite measured, oldest first.")


class _Entry(NamedTuple):
    order: list[str | float]
    slot: int
    text: str  # What a search looks in.


class Hit(NamedTuple):
    stream: Stream
    slot: int


@kept(_CACHED_SERIES, lambda found: len(found) + 1, key=lambda _, stream: (stream.catalog_version, stream.vouched))
def _index(connection: Connection, stream: Stream) -> list[_Entry]:
    """The stream's series that a trusted run has held, in their order."""
    vouched = slot_sets.unpack(stream.vouched)
    known = catalog.of_slots(connection, stream, vouched)
    columns = set(known.columns[known.own_columns[slot_sets.members(vouched)]].tolist())
    labels = {known.slots[column]: str(known.series[column].identity).lower() for column in columns}
    prefix = f"{stream.testbed}/{stream.suite}/".lower()
    return sorted(_Entry(series.natural_order(label), slot, prefix + label) for slot, label in labels.items())


def search(
    connection: Connection, project: Project, query: str, testbed: str | None, suite: str | None, order: SeriesOrder
) -> list[Hit]:
    """The series that hold every word of the query. By `-change`, the one that worsened most comes first."""
    hits: list[Hit] = []
    ranks: list[Any] = []
    for stream in series.listed_at(connection, project, testbed, suite):
        entries = _index(connection, stream)
        for word in query.lower().split():
            entries = [entry for entry in entries if word in entry.text]
        hits += [Hit(stream, entry.slot) for entry in entries]
        if order.endswith("name"):
            ranks += [entry.order for entry in entries]
        elif entries:
            ranks += _ranks(trunk_window.of_stream(connection, project, stream), entries, order)
    return [hits[index] for index in sorted(range(len(hits)), key=ranks.__getitem__, reverse=order == "-name")]


def _ranks(window: TrunkWindow, entries: Sequence[_Entry], order: SeriesOrder) -> list[float]:
    sign = -1 if order.startswith("-") else 1
    amounts = (window.noise if order.endswith("noise") else window.worsening).tolist()
    own = (amounts[window.column_at(entry.slot)] for entry in entries)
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
