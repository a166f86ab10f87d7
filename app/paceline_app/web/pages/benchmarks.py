"""Every series at a glance: the list, the heat map, the noisiest, and how a benchmark scales."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response

from paceline.wire import Label, Name, Text
from paceline_app.analysis import benchmarks, series
from paceline_app.analysis.benchmarks import SeriesOrder
from paceline_app.auth.access import Viewer
from paceline_app.errors import NotFoundError
from paceline_app.service import ServiceDep
from paceline_app.store import streams
from paceline_app.web import charts, tables
from paceline_app.web.rendering import render
from paceline_app.web.tables import TableQuery
from paceline_app.web.urls import Urls
from paceline_app.web.views import benchmarks as benchmark_views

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
        heat = benchmark_views.heat_map(connection, project, paged.rows) if view.view == "heat" else None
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
        scaling = benchmark_views.scaling(connection, access.project, chosen, view.across)
    if view.format:
        points = (point for curve in scaling.curves for point in curve.points)
        return tables.export(view, "scaling", (vars(of) | {"number": x, "value": y} for x, y, of in points))
    drawn = charts.scaling_charts(scaling, Urls(request, access.project), view.scale == "log")
    testbeds = list(dict.fromkeys(each.stream.testbed for each in namesakes))
    return render(
        request,
        "scaling.html",
        access,
        with_plotly=bool(drawn),
        view=view,
        scaling=scaling,
        charts=drawn,
        testbeds=testbeds,
    )
