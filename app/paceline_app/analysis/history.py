"""One benchmark's values through time."""

import math
import statistics
from collections.abc import Sequence
from datetime import datetime

import numpy as np
from pydantic import BaseModel, Field

from paceline.comparison import SeriesDescription
from paceline.wire import same_commit
from paceline_app.analysis import trunk_ratios
from paceline_app.analysis.series import LocatedSeries, streams_at
from paceline_app.store import catalog, results, runs, trunk
from paceline_app.store.catalog import Catalog
from paceline_app.store.commits import StoredCommit
from paceline_app.store.database import Connection
from paceline_app.store.projects import Project
from paceline_app.store.ratios import Ratio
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


class RatioPoint(BaseModel):
    """A trunk commit, measured in turn with its first parent, or with the last commit that was measured."""

    commit: str
    previous: str
    time: datetime | None
    title: str | None
    change: float | None = Field(description="The commit's value / that of `previous` − 1; null from zero.")
    interval: tuple[float, float] | None = Field(description="The 95% interval of `change`.")
    pairs: int
    proven: bool = Field(description="Whether it is significant and beyond the floor, and so a step.")
    run: int = Field(description="The newest of the runs whose pairs are pooled.")


class SeriesHistory(SeriesDescription):
    points: list[Point]
    failures: list[Failure]
    ratios: list[RatioPoint] = Field([], description="On trunk only. They follow the runs by a few seconds.")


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
    in_turn: bool = False,
) -> list[SeriesHistory]:
    """Every series of that name, oldest commit first. With `in_turn`, those that have only ratios too."""
    found = []
    for stream, known in catalog.named(connection, streams_at(connection, project, testbed, suite), name).items():
        columns = sorted(known.columns_by_name[name])
        columns = [column for column in columns if metric in (None, known.series[column].identity.metric)]
        if columns:
            history = _outline(connection, project, stream, known.slots_of(columns), branch, last)
            own = _of_columns(connection, stream, known, columns, history)
            if branch in (None, project.settings.trunk):
                by_slot = {known.slots[column]: series for column, series in zip(columns, own, strict=True)}
                shown = trunk_ratios.shown(connection, project, stream, list(by_slot), last)
                its_runs = runs.with_ids(connection, project.id, list({ratio.run_id for _, ratio in shown}))
                bases = {run.id: run.paired_with or "" for run in its_runs}
                for commit, ratio in shown:
                    by_slot[ratio.slot].ratios.append(
                        _ratio_point(commit, ratio, bases.get(ratio.run_id, commit.parent or ""))
                    )
            found += own
    return [series for series in found if series.points or series.failures or (in_turn and series.ratios)]


def _ratio_point(commit: StoredCommit, ratio: Ratio, base: str) -> RatioPoint:
    return RatioPoint(
        commit=commit.sha,
        previous=commit.parent if commit.parent and same_commit(commit.parent, base) else base,
        time=commit.when,
        title=commit.title,
        change=ratio.change,
        interval=ratio.interval,
        pairs=ratio.pairs,
        proven=ratio.proof is not None,
        run=ratio.run_id,
    )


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
