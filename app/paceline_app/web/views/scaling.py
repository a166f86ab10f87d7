"""How a benchmark scales: its newest values on trunk against one of its parameters."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from paceline_app.analysis import sizes, trunk_window
from paceline_app.analysis.series import LocatedSeries, SeriesReport
from paceline_app.store.commits import StoredCommit
from paceline_app.store.database import Connection
from paceline_app.store.projects import Project

_FEWEST_TO_SCALE = 2


class Point(NamedTuple):
    series: SeriesReport
    value: float
    commit: StoredCommit


class Curve(NamedTuple):
    series: SeriesReport  # With only the parameters that all its points share.
    points: dict[str, Point]  # By the parameter's value, in the order of the axis.


@dataclass(frozen=True)
class Scaling:
    parameters: list[str]  # Those that it could be drawn against: sizes first, and among them those with most values.
    across: str | None
    places: dict[str, float]  # By the parameter's value: its size, or else its rank among the categories.
    has_sizes: bool
    curves: list[Curve]
    outdated: int  # How many series have no value at trunk's newest commits.


def of_series(
    connection: Connection, project: Project, namesakes: Sequence[LocatedSeries], across: str | None
) -> Scaling:
    points = _newest(connection, project, namesakes)
    values: dict[str, set[str]] = defaultdict(set)
    for point in points:
        for name, text in point.series.params.items():
            values[name].add(text)
    numbers = {name: sizes.as_numbers(own) for name, own in values.items() if len(own) >= _FEWEST_TO_SCALE}
    parameters = sorted(numbers, key=lambda name: (not numbers[name], -len(values[name])))
    outdated = len(namesakes) - len(points)
    if not parameters:
        return Scaling([], None, {}, False, [], outdated)
    across = across if across and across in numbers else parameters[0]
    places = numbers[across] or {text: rank for rank, text in enumerate(sizes.in_order(values[across]))}
    return Scaling(parameters, across, places, bool(numbers[across]), _curves(points, across, places), outdated)


def _newest(connection: Connection, project: Project, namesakes: Sequence[LocatedSeries]) -> list[Point]:
    windows = trunk_window.of_streams(connection, project, (each.stream for each in namesakes))
    points = []
    for each in namesakes:
        window = windows[each.stream]
        if commit := window.commit_of_latest(column := window.column_at(each.slot)):
            points.append(Point(each.report(), window.latest.item(column), commit))
    return points


def _curves(points: Sequence[Point], across: str, places: dict[str, float]) -> list[Curve]:
    by_curve: dict[Hashable, Curve] = {}
    for point in points:
        others = dict(point.series.params)
        if (text := others.pop(across, None)) is not None:
            shared = point.series.model_copy(update={"params": others})
            key = shared.testbed, shared.suite, shared.identity, shared.unit
            by_curve.setdefault(key, Curve(shared, {})).points[text] = point
    return [Curve(shared, {text: own[text] for text in places if text in own}) for shared, own in by_curve.values()]
