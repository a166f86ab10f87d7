"""One benchmark's values through time."""

import math
import statistics
from collections.abc import Sequence
from datetime import datetime

import numpy as np
from pydantic import BaseModel, Field

from paceline_app.analysis.series import LocatedSeries, SeriesDescription, streams_at
from paceline_app.store import catalog, results, trunk
from paceline_app.store.catalog import Catalog
from paceline_app.store.database import Connection
from paceline_app.store.projects import Project
from paceline_app.store.streams import Stream
from paceline_app.store.trunk import MeasuredCommit, Outline


class Point(BaseModel):
    commit: str
    time: datetime
    value: float = Field(description="The median over the commit's runs.")
    title: str | None
    run: int = Field(description="The newest of those runs.")


class Failure(BaseModel):
    commit: str
    time: datetime
    run: int


class SeriesHistory(SeriesDescription):
    points: list[Point]
    failures: list[Failure]


def of_benchmark(
    connection: Connection,
    project: Project,
    name: str,
    *,
    testbed: str | None = None,
    suite: str | None = None,
    metric: str | None = None,
    branch: str | None = None,
    last: int | None = None,
) -> list[SeriesHistory]:
    """Every series of that name, oldest commit first."""
    found = []
    for stream, known in catalog.named(connection, streams_at(connection, project, testbed, suite), name).items():
        columns = sorted(known.columns_by_name[name])
        columns = [column for column in columns if metric in (None, known.series[column].identity.metric)]
        if columns:
            history = _outline(connection, project, stream, known.slots_of(columns), branch, last)
            found += _of_columns(connection, stream, known, columns, history)
    return [series for series in found if series.points or series.failures]


def measured_commits(
    connection: Connection, project: Project, stream: Stream, slots: Sequence[int], branch: str | None, last: int | None
) -> list[MeasuredCommit]:
    """A branch's measured commits, each with its runs that may hold these slots.

    Any other branch than trunk inherits trunk's commits up to its branch point.
    """
    own = trunk.measured(connection, project, stream.id, branch=branch, last=last, slots=slots)
    if not own or branch in (None, project.settings.trunk):
        return own
    junction = trunk.route(connection, project, [own[0].commit.sha]).junction
    inherited = (
        trunk.measured(connection, project, stream.id, trunk.up_to(junction), last=last, slots=slots)
        if junction
        else []
    )
    both = [each for each in inherited if each.commit.sha != own[0].commit.sha] + own
    return both[-last:] if last else both


def _outline(
    connection: Connection, project: Project, stream: Stream, slots: Sequence[int], branch: str | None, last: int | None
) -> list[Outline]:
    if branch in (None, project.settings.trunk):
        return trunk.outline(connection, project, stream.id, slots, last)
    return [
        Outline(commit.sha, commit.title, commit.when or its_runs[-1].started, [run.id for run in its_runs])
        for commit, its_runs in measured_commits(connection, project, stream, slots, branch, last)
        if its_runs
    ]


def _of_columns(
    connection: Connection, stream: Stream, known: Catalog, columns: Sequence[int], history: Sequence[Outline]
) -> list[SeriesHistory]:
    rows = [(commit, run_id) for commit in history for run_id in commit.run_ids]
    matrix = results.of_runs(connection, known, [run_id for _, run_id in rows], columns)
    found = []
    for index, column in enumerate(columns):
        points, values = [], iter(matrix.values[:, index].tolist())
        for sha, title, when, run_ids in history:
            if own := {run_id: value for run_id, value in zip(run_ids, values, strict=False) if not math.isnan(value)}:
                newest, value = own.popitem()
                value = statistics.median([*own.values(), value]) if own else value
                points.append(Point(commit=sha, time=when, value=value, title=title, run=newest))
        failed = [rows[row] for row in np.flatnonzero(matrix.failed[:, index]).tolist()]
        failures = [Failure(commit=commit.sha, time=commit.when, run=run_id) for commit, run_id in failed]
        found.append(
            SeriesHistory(**LocatedSeries(stream, known, column).description(), points=points, failures=failures)
        )
    return found
