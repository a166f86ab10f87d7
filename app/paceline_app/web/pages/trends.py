"""A benchmark through time."""

from collections.abc import Iterator
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from paceline.wire import Label, Name, Text
from paceline_app.analysis import series
from paceline_app.analysis.series import SeriesKey
from paceline_app.auth.access import Viewer
from paceline_app.service import ServiceDep
from paceline_app.store.pinned_views import MOST_SERIES, TrendControls
from paceline_app.web import tables
from paceline_app.web.charts.trend import TrendCharts
from paceline_app.web.rendering import render
from paceline_app.web.tables import TableQuery
from paceline_app.web.urls import Urls
from paceline_app.web.views import trend_choices, trends
from paceline_app.web.views.trends import Trend

router = APIRouter()

_LASTS = (50, 200, 1000)


class TrendQuery(TableQuery, TrendControls):
    name: Name | None = None
    testbed: Label | None = None
    suite: Label | None = None
    series: list[SeriesKey] = Field([], max_length=MOST_SERIES)
    q: Text = ""  # Finds series to lay over those that are drawn.


@router.get("/trend")
def trend_page(request: Request, access: Viewer, service: ServiceDep, view: Annotated[TrendQuery, Query()]) -> Response:
    project, url = access.project, Urls(request, access.project)
    with service.database.read() as connection:
        chosen = [each.continued() for each in series.with_keys(connection, project, view.series)]
        chosen = chosen or trend_choices.first_named(connection, project, view.name or "", view.testbed, view.suite)
        trend = trends.of_series(connection, project, chosen, view)
        if view.format:
            return tables.export(view, "trend", _points(trend))
        controls = trends.with_commit_resolved(connection, project, trend, view.controls())
        earlier = trends.measured_earlier(connection, project, chosen, trend, view)
        choices = trend_choices.around(connection, project, chosen, view.q)
    query = view.trend_query([line.series.key for line in trend.lines])
    return render(
        request,
        "trend.html",
        access,
        with_plotly=True,
        view=view,
        trend=trend,
        earlier=earlier,
        charts=TrendCharts(trend, url, controls),
        choices=choices,
        lasts=[(each, f"Newest {each:,}") for each in sorted({*_LASTS, view.last or _LASTS[0]})],
        query=query,
        address=lambda **changes: url.page("/trend", **query | changes),
    )


def _points(trend: Trend) -> Iterator[dict[str, Any]]:
    for line in trend.lines:
        own = line.series.model_dump(exclude={"key", "better"})
        for commit_index, value, run in zip(line.at.tolist(), line.values.tolist(), line.runs.tolist(), strict=True):
            commit = trend.commits[commit_index]
            point = {"commit": commit.sha, "time": commit.when, "title": commit.title, "value": value, "run": run}
            yield own | point | {"runs": list(line.repeats.get(commit_index, [run]))}
