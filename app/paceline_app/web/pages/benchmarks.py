"""Every series at a glance: the list, the heat map, the noisiest, and how a benchmark scales."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response

from paceline.wire import Label, Name, Text
from paceline_app.access import Reader
from paceline_app.analysis import benchmarks, series
from paceline_app.analysis.benchmarks import Order
from paceline_app.refusals import NotFoundError
from paceline_app.service import Served
from paceline_app.store import streams
from paceline_app.web import charts, tables
from paceline_app.web.rendering import render
from paceline_app.web.tables import View
from paceline_app.web.urls import Urls

router = APIRouter()

_ORDERS: dict[str, Order] = {"list": "name", "heat": "-change", "noisiest": "-noise"}


class BenchmarksView(View):
    q: Text = ""
    testbed: Label | None = None
    suite: Label | None = None
    sort: Order | None = None
    view: Literal["list", "heat", "noisiest"] = "list"


class ScalingView(View):
    name: Name
    testbed: Label | None = None
    across: Label | None = None
    scale: Literal["log", "linear"] = "log"


@router.get("/benchmarks")
def benchmark_list(
    request: Request, access: Reader, service: Served, view: Annotated[BenchmarksView, Query()]
) -> Response:
    project, order = access.project, view.sort or _ORDERS[view.view]
    with service.database.read() as connection:
        hits = benchmarks.search(connection, project, view.q, view.testbed, view.suite, order)
        every = streams.of_project(connection, project.id)
    if view.format:
        return tables.export(view, "benchmarks", benchmarks.reports(project, hits))
    paged = tables.page_of_all(hits, view)
    return render(
        request,
        "benchmarks.html",
        access,
        view=view,
        order=order,
        streams=every,
        paged=paged,
        reports=benchmarks.reports(project, paged.rows),
        heat=benchmarks.heat_map(paged.rows) if view.view == "heat" else None,
    )


@router.get("/scaling")
def scaling_page(request: Request, access: Reader, service: Served, view: Annotated[ScalingView, Query()]) -> Response:
    with service.database.read() as connection:
        if not (namesakes := series.named(connection, access.project, view.name)):
            raise NotFoundError("the project has no such benchmark")
        chosen = [each for each in namesakes if view.testbed in (None, each.stream.testbed)]
        scaling = benchmarks.scaling(connection, access.project, chosen, view.across)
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
