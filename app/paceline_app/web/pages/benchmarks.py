"""Every series at a glance: the list, the heat map, the noisiest, and how a benchmark scales."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response

from paceline.wire import Label, Name, Text
from paceline_app.analysis import benchmarks, series
from paceline_app.analysis.benchmarks import SeriesOrder
from paceline_app.auth.access import Viewer
from paceline_app.errors import NotFoundError
from paceline_app.service import ServiceDep
from paceline_app.store import streams
from paceline_app.web import tables
from paceline_app.web.charts.scaling import scaling_charts
from paceline_app.web.rendering import render
from paceline_app.web.tables import TableQuery
from paceline_app.web.urls import Urls
from paceline_app.web.views import heat_map, scaling
from paceline_app.web.views.scaling import Scaling

router = APIRouter()

_ORDERS: dict[str, SeriesOrder] = {"list": "name", "heat": "-change", "noisiest": "-noise"}


class BenchmarksQuery(TableQuery):
    q: Text = ""
    testbed: Label | None = None
    suite: Label | None = None
    sort: SeriesOrder | None = None
    view: Literal["list", "heat", "noisiest"] = "list"


class ScalingQuery(TableQuery):
    name: Name
    testbed: Label | None = None
    across: Label | None = None
    scale: Literal["log", "linear"] = "log"


@router.get("/benchmarks")
def benchmark_list(
    request: Request, access: Viewer, service: ServiceDep, view: Annotated[BenchmarksQuery, Query()]
) -> Response:
    project, order = access.project, view.sort or _ORDERS[view.view]
    with service.database.read() as connection:
        hits = benchmarks.search(connection, project, view.q, view.testbed, view.suite, order)
        every = streams.listed(connection, project.id)
        if view.format:
            return tables.export(view, "benchmarks", benchmarks.reports(connection, project, hits))
        paged = tables.page_of_all(hits, view)
        reports = benchmarks.reports(connection, project, paged.rows)
        heat = heat_map.of_series(connection, project, paged.rows, reports) if view.view == "heat" else None
    return render(
        request,
        "benchmarks.html",
        access,
        view=view,
        order=order,
        streams=every,
        paged=paged,
        reports=reports,
        heat=heat,
    )


@router.get("/scaling")
def scaling_page(
    request: Request, access: Viewer, service: ServiceDep, view: Annotated[ScalingQuery, Query()]
) -> Response:
    with service.database.read() as connection:
        if not (namesakes := series.named(connection, access.project, view.name)):
            raise NotFoundError("the project has no such benchmark")
        chosen = [each for each in namesakes if view.testbed in (None, each.stream.testbed)]
        found = scaling.of_series(connection, access.project, chosen, view.across)
    if view.format:
        return tables.export(view, "scaling", _points(found))
    drawn = scaling_charts(found, Urls(request, access.project), view.scale == "log")
    testbeds = list(dict.fromkeys(each.stream.testbed for each in namesakes))
    return render(
        request,
        "scaling.html",
        access,
        with_plotly=True,
        view=view,
        scaling=found,
        charts=drawn,
        testbeds=testbeds,
    )


def _points(found: Scaling) -> Iterator[dict[str, Any]]:
    for curve in found.curves:
        for text, (of, value, commit) in curve.points.items():
            number = found.places[text] if found.has_sizes else None
            yield vars(of) | {"number": number, "value": value, "commit": commit.sha}
