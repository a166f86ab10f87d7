"""Many series at once: the heat map of recent commits, and how a benchmark scales with a parameter."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from paceline_app.analysis import series, trunk_window
from paceline_app.analysis.benchmarks import Hit
from paceline_app.analysis.series import LocatedSeries, SeriesReport
from paceline_app.store.commits import StoredCommit
from paceline_app.store.database import Connection
from paceline_app.store.projects import Project

_FEWEST_TO_SCALE = 2


@dataclass(frozen=True)
class HeatMap:
    commits: list[StoredCommit]  # Oldest first.
    changes: list[list[float | None]]  # For each series and commit, against the series' first level.


def heat_map(connection: Connection, project: Project, hits: Sequence[Hit]) -> HeatMap:
    windows = trunk_window.of_streams(connection, project, (hit.stream for hit in hits))
    every = {commit.sha: commit for window in windows.values() for commit in window.commits}
    commits = sorted(every.values(), key=lambda commit: (commit.position, commit.sha))[-trunk_window.COMMITS :]
    changes = []
    for hit in hits:
        window = windows[hit.stream]
        own = trunk_window.listed(*window.against_first_level(window.column_at(hit.slot)).tolist())
        by_sha = {commit.sha: change for commit, change in zip(window.commits, own, strict=True)}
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


def scaling(
    connection: Connection, project: Project, namesakes: Sequence[LocatedSeries], across: str | None
) -> Scaling:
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
    windows = trunk_window.of_streams(connection, project, (each.stream for each in namesakes))
    for each in namesakes:
        window = windows[each.stream]
        report, value = each.report(), window.latest.item(window.column_at(each.slot))
        number = series.number_in(report.params.get(across or "", ""))
        if number is not None and not math.isnan(value):
            shared = report.model_copy(update={"params": {k: v for k, v in report.params.items() if k != across}})
            curve = curves.setdefault((each.stream.id, shared.identity, shared.unit), Curve(shared, []))
            curve.points.append((number, value, report))
    for curve in curves.values():
        curve.points.sort(key=lambda point: point[0])
    return Scaling(numeric, across, list(curves.values()))
