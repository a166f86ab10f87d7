"""Pull requests."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response

from paceline.wire import Sha
from paceline_app.api.parameters import PullNumber
from paceline_app.auth.access import Viewer
from paceline_app.service import ServiceDep
from paceline_app.store import pulls, workers
from paceline_app.web import tables
from paceline_app.web.comparison_page import ComparisonQuery, comparison_page
from paceline_app.web.rendering import render
from paceline_app.web.tables import TableQuery
from paceline_app.web.views import comparison as comparison_view
from paceline_app.workers import pull_lists, reports

router = APIRouter()


class PullsQuery(TableQuery):
    state: Literal["open", "merged", "closed"] | None = None


class PullQuery(ComparisonQuery):
    head: Sha | None = None


@router.get("/pulls")
def pull_list(request: Request, access: Viewer, service: ServiceDep, view: Annotated[PullsQuery, Query()]) -> Response:
    with service.database.read() as connection:
        found = pulls.by_news(connection, access.project.id, view.state, *view.window())
    listed = pull_lists.reports(service.database, access.project, found)
    if view.format:
        rows = (pull._asdict() | report.model_dump() for pull, report in zip(found, listed, strict=True))
        return tables.export(view, "pulls", rows)
    return render(request, "pulls.html", access, view=view, paged=tables.page_of_window(listed, view))


@router.get("/pull/{number}")
def pull_page(
    request: Request, access: Viewer, service: ServiceDep, number: PullNumber, view: Annotated[PullQuery, Query()]
) -> Response:
    with service.database.read() as connection:
        compared = comparison_view.of_pull(connection, access.project, number, view.head)
        pull = pulls.find(connection, access.project.id, number)
        pushes = comparison_view.pushes(connection, access.project, number)
        of_workers = {
            "jobs": reports.of_pull(connection, access.project, number),
            "has_workers": bool(workers.of_project(connection, access.project.id)),
        }
        return comparison_page(
            request, access, connection, compared, view, "pull.html", pull=pull, pushes=pushes, **of_workers
        )
