"""Pull requests."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response

from paceline.wire import Sha, same_commit
from paceline_app.analysis import acceptances
from paceline_app.analysis.pushes import newest_head
from paceline_app.api.parameters import PullNumber
from paceline_app.auth.access import Viewer
from paceline_app.errors import NoRunsError
from paceline_app.service import ServiceDep
from paceline_app.store import pulls, runs, workers
from paceline_app.store.database import Connection
from paceline_app.store.projects import Project
from paceline_app.web import tables
from paceline_app.web.comparison_page import ComparisonQuery, comparison_page
from paceline_app.web.rendering import render
from paceline_app.web.tables import TableQuery
from paceline_app.web.views import comparison as comparison_view
from paceline_app.workers import by_hand, pull_lists, reports
from paceline_app.workers.pulls import compare_pull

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
    project = access.project
    with service.database.read() as connection:
        pull = pulls.find(connection, project.id, number)
        is_whole_page = not (view.format or view.row)
        try:
            compared = compare_pull(connection, project, number, view.head)
        except NoRunsError:
            if not (pull and is_whole_page):
                raise
            beside = _beside_rows(connection, project, number)
            return render(
                request, "pull.html", access, view=view, pull=pull, compared=None, head=pull.forge_head, **beside
            )
        newest = newest_head(connection, project, number, compared.push.of_pull)
        context: dict[str, Any] = {"pull": pull, "is_earlier_push": not same_commit(compared.push.head, newest or "")}
        if is_whole_page:
            context |= _beside_rows(connection, project, number) | {
                "head": compared.push.head,
                "pushes": comparison_view.pushes(connection, project, number),
                "by_hand": by_hand.of_pull(connection, project, compared),
                "acceptable": comparison_view.acceptable,
            }
        shown = comparison_view.of_pull(connection, project, compared)
        return comparison_page(request, access, connection, shown, view, "pull.html", **context)


def _beside_rows(connection: Connection, project: Project, number: int) -> dict[str, Any]:
    """What the page shows whether or not there is a comparison."""
    its_runs = runs.newest(connection, project.id, limit=tables.ROWS, pull_number=number)
    return {
        "jobs": reports.of_pull(connection, project, number),
        "has_workers": bool(workers.of_project(connection, project.id)),
        "accepted": acceptances.of_pull(connection, project, number),
        "excluded": [run for run in its_runs if run.excluded],
    }
