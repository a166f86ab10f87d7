"""Searching a project's series, and how each has fared over trunk's newest commits."""

import math
import threading
from collections.abc import Sequence
from typing import Literal, NamedTuple

from cachetools import LRUCache, cached
from pydantic import Field

from paceline_app.analysis import series, trunk_window
from paceline_app.analysis.series import LocatedSeries, SeriesReport
from paceline_app.analysis.trunk_window import TrunkWindow
from paceline_app.memory import size_within
from paceline_app.store.catalog import Catalog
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
    column: int
    text: str  # What a search looks in.


class Hit(NamedTuple):
    entry: _Entry
    stream: Stream
    window: TrunkWindow


@cached(
    LRUCache(_CACHED_SERIES, getsizeof=size_within(_CACHED_SERIES, lambda entries: len(entries) + 1)),
    key=lambda stream, _: stream.catalog_version,
    lock=threading.Lock(),
)
def _index(stream: Stream, known: Catalog) -> list[_Entry]:
    labels = {column: str(known.series[column].identity).lower() for column in set(known.columns.tolist())}
    prefix = f"{stream.testbed}/{stream.suite}/".lower()
    return sorted(_Entry(series.natural_order(label), column, prefix + label) for column, label in labels.items())


def search(
    connection: Connection, project: Project, query: str, testbed: str | None, suite: str | None, order: SeriesOrder
) -> list[Hit]:
    """The series that hold every word of the query. By `-change`, the one that worsened most comes first."""
    hits = []
    for stream in series.streams_at(connection, project, testbed, suite):
        newest = trunk_window.of_stream(connection, project, stream)
        entries = _index(stream, newest.catalog)
        for word in query.lower().split():
            entries = [entry for entry in entries if word in entry.text]
        hits += [Hit(entry, stream, newest) for entry in entries]
    if order.endswith("name"):
        return sorted(hits, key=lambda hit: hit.entry.order, reverse=order == "-name")
    sign = -1 if order.startswith("-") else 1

    def rank(hit: Hit) -> float:
        amount = (hit.window.noise if order.endswith("noise") else hit.window.worsening).item(hit.entry.column)
        return math.inf if math.isnan(amount) else sign * amount

    return sorted(hits, key=rank)


def reports(project: Project, hits: Sequence[Hit]) -> list[BenchmarkReport]:
    found = []
    for (_, column, _), stream, newest in hits:
        located = LocatedSeries(stream, newest.catalog, column)
        latest, change, noise = trunk_window.listed(newest.latest[column], newest.change[column], newest.noise[column])
        found.append(
            BenchmarkReport(
                **vars(located.report()),
                latest=latest,
                change=change,
                noise=noise,
                muted=project.settings.policy.mutes(stream.testbed, stream.suite, located.identity),
                values=trunk_window.listed(*newest.values[:, column].tolist()),
            )
        )
    return found
