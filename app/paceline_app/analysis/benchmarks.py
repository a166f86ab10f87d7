"""Searching a project's series, and how each has fared over trunk's newest commits."""

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from cachetools import LRUCache, cached
from pydantic import Field
from sqlalchemy import Connection

from paceline_app.analysis import recent, series
from paceline_app.analysis.recent import Recent
from paceline_app.analysis.series import Located, SeriesReport
from paceline_app.store.catalog import Catalog
from paceline_app.store.commits import Commit
from paceline_app.store.projects import Project
from paceline_app.store.streams import Stream

Order = Literal["name", "-name", "change", "-change", "noise", "-noise"]

_CACHED_SERIES = 80_000
_FEWEST_TO_SCALE = 2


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
    recent: Recent


@cached(
    LRUCache(_CACHED_SERIES, getsizeof=lambda entries: len(entries) + 1),
    key=lambda stream, _: stream.catalog_version,
    lock=threading.Lock(),
)
def _index(stream: Stream, known: Catalog) -> list[_Entry]:
    labels = {column: str(known.series[column].identity).lower() for column in set(known.columns.tolist())}
    place = f"{stream.testbed}/{stream.suite}/".lower()
    return sorted(_Entry(series.natural_order(label), column, place + label) for column, label in labels.items())


def search(
    connection: Connection, project: Project, query: str, testbed: str | None, suite: str | None, order: Order
) -> list[Hit]:
    """The series that hold every word of the query. By `-change`, the one that worsened most comes first."""
    hits = []
    for stream in series.streams_at(connection, project, testbed, suite):
        newest = recent.of_stream(connection, project, stream)
        entries = _index(stream, newest.catalog)
        for word in query.lower().split():
            entries = [entry for entry in entries if word in entry.text]
        hits += [Hit(entry, stream, newest) for entry in entries]
    if order.endswith("name"):
        return sorted(hits, key=lambda hit: hit.entry.order, reverse=order == "-name")
    sign = -1 if order.startswith("-") else 1

    def rank(hit: Hit) -> float:
        amount = (hit.recent.noise if order.endswith("noise") else hit.recent.worsening).item(hit.entry.column)
        return math.inf if math.isnan(amount) else sign * amount

    return sorted(hits, key=rank)


def reports(project: Project, hits: Sequence[Hit]) -> list[BenchmarkReport]:
    found = []
    for (_, column, _), stream, newest in hits:
        located = Located(stream, newest.catalog, column)
        latest, change, noise = recent.listed(newest.latest[column], newest.change[column], newest.noise[column])
        found.append(
            BenchmarkReport(
                **vars(located.report()),
                latest=latest,
                change=change,
                noise=noise,
                muted=project.settings.policy.mutes(stream.testbed, stream.suite, located.identity),
                values=recent.listed(*newest.values[:, column].tolist()),
            )
        )
    return found


@dataclass(frozen=True)
class HeatMap:
    commits: list[Commit]  # Oldest first.
    changes: list[list[float | None]]  # For each series and commit, against the series' first level.


def heat_map(hits: Sequence[Hit]) -> HeatMap:
    windows = {hit.stream.id: hit.recent for hit in hits}
    every = {each.commit.sha: each.commit for window in windows.values() for each in window.measured}
    commits = sorted(every.values(), key=lambda commit: (commit.position, commit.sha))[-recent.COMMITS :]
    changes = []
    for (_, column, _), _, window in hits:
        own = recent.listed(*window.against_first_level(column).tolist())
        by_sha = {each.commit.sha: change for each, change in zip(window.measured, own, strict=True)}
        changes.append([by_sha.get(commit.sha) for commit in commits])
    return HeatMap(commits, changes)


class Curve(NamedTuple):
    series: SeriesReport  # With only the parameters that all its points share.
    points: list[tuple[float, float, SeriesReport]]  # The parameter's number, the newest value, and its series.


@dataclass(frozen=True)
class Scaling:
    numeric: list[str]  # The parameters that it could be drawn against, the one with the most values first.
    across: str | None
    curves: list[Curve]


def scaling(connection: Connection, project: Project, namesakes: Sequence[Located], across: str | None) -> Scaling:
    """A benchmark's newest values on trunk against one of its parameters."""
    numbers: dict[str, set[float]] = {}
    for each in namesakes:
        for name, text in each.identity.params:
            if (number := series.number_in(text)) is not None:
                numbers.setdefault(name, set()).add(number)
    numeric = [
        name for name in sorted(numbers, key=lambda name: -len(numbers[name])) if len(numbers[name]) >= _FEWEST_TO_SCALE
    ]
    across = across if across in numeric else next(iter(numeric), None)
    curves: dict[Any, Curve] = {}
    for each in namesakes:
        report, value = each.report(), recent.of_stream(connection, project, each.stream).latest.item(each.column)
        number = series.number_in(report.params.get(across or "", ""))
        if number is not None and not math.isnan(value):
            shared = report.model_copy(update={"params": {k: v for k, v in report.params.items() if k != across}})
            curve = curves.setdefault((each.stream.id, shared.identity, shared.unit), Curve(shared, []))
            curve.points.append((number, value, report))
    for curve in curves.values():
        curve.points.sort(key=lambda point: point[0])
    return Scaling(numeric, across, list(curves.values()))
