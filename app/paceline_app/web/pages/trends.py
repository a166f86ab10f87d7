"""A benchmark through time."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from paceline.wire import MAX_PULL_NUMBER, Label, Name, Sha
from paceline_app.analysis import series
from paceline_app.analysis.series import LocatedSeries, SeriesKey
from paceline_app.auth.access import Viewer
from paceline_app.errors import NotFoundError
from paceline_app.service import ServiceDep
from paceline_app.store.database import MAX_ID, Connection
from paceline_app.store.projects import Project
from paceline_app.web import charts, tables
from paceline_app.web.rendering import render
from paceline_app.web.tables import TableQuery
from paceline_app.web.urls import Urls
from paceline_app.web.views import trends
from paceline_app.web.views.trends import Trend

router = APIRouter()

_MOST_LINES = 24
_FIRST_LINES = 8
_MOST_CHOICES = 200


class TrendQuery(TableQuery):
    name: Name | None = None
    testbed: Label | None = None
    suite: Label | None = None
    series: list[SeriesKey] = Field([], max_length=_MOST_LINES)
    branch: Label | None = None
    last: Annotated[int, Field(ge=2, le=MAX_ID)] | None = None
    axis: Literal["commit", "date"] = "commit"
    scale: Literal["linear", "log"] | None = None
    relative: Sha | None = None
    pull: Annotated[int, Field(ge=0, le=MAX_PULL_NUMBER)] | None = None


@router.get("/trend")
def trend_page(request: Request, access: Viewer, service: ServiceDep, view: Annotated[TrendQuery, Query()]) -> Response:
    project = access.project
    with service.database.read() as connection:
        chosen, namesakes = _choose(connection, project, view)
        trend = trends.of_series(connection, project, chosen, branch=view.branch, last=view.last, pull=view.pull)
    if view.format:
        return tables.export(view, "trend", _points(trend))
    log = view.scale == "log" if view.scale else trend.spans_magnitudes and not view.relative
    relative_to = trend.index_of(view.relative, "relative") if view.relative else None
    drawn = charts.TrendCharts(trend, Urls(request, project), view.axis == "date", log, relative_to, view.pull).all()
    choices = [each.report() for each in {each.key: each for each in namesakes[:_MOST_CHOICES] + chosen}.values()]
    return render(
        request,
        "trend.html",
        access,
        with_plotly=bool(drawn),
        view=view,
        trend=trend,
        log=log,
        charts=drawn,
        choices=list(zip(choices, charts.names_apart(choices), strict=True)),
    )


def _choose(
    connection: Connection, project: Project, view: TrendQuery
) -> tuple[list[LocatedSeries], list[LocatedSeries]]:
    """The series to draw, and all that share their name."""
    chosen = [each.continued() for each in series.with_keys(connection, project, view.series)]
    namesakes = series.named(connection, project, chosen[0].identity.name if chosen else view.name or "")
    if not chosen:
        wanted = (each for each in namesakes if view.testbed in (None, each.stream.testbed))
        chosen = [each for each in wanted if view.suite in (None, each.stream.suite)][:_FIRST_LINES]
    if not chosen:
        raise NotFoundError("the project has no such benchmark")
    return chosen, namesakes


def _points(trend: Trend) -> Iterator[dict[str, Any]]:
    for line in trend.lines:
        own = line.series.model_dump(exclude={"key", "better"})
        for commit_index, value, run in zip(line.at.tolist(), line.values.tolist(), line.runs.tolist(), strict=True):
            commit = trend.commits[commit_index]
            yield own | {"commit": commit.sha, "time": commit.when, "title": commit.title, "value": value, "run": run}
