"""Pull requests, and comparisons of any two commits."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response
from sqlalchemy import Connection

from paceline.comparison import Verdict
from paceline.wire import Label, Sha, Text
from paceline_app.access import Access, Reader
from paceline_app.analysis import sheets
from paceline_app.analysis.sheets import Order, Sheet
from paceline_app.api.parameters import PullNumber
from paceline_app.service import Served
from paceline_app.store import pulls
from paceline_app.web import tables
from paceline_app.web.rendering import render
from paceline_app.web.tables import View

router = APIRouter()


class PullsView(View):
    state: Literal["open", "merged", "closed"] | None = None


class SheetView(View):
    q: Text = ""
    verdict: list[Verdict] = []  # noqa: RUF012
    testbed: Label | None = None
    suite: Label | None = None
    sort: Order = "verdict"


class PullView(SheetView):
    head: Sha | None = None


@router.get("/pulls")
def pull_list(request: Request, access: Reader, service: Served, view: Annotated[PullsView, Query()]) -> Response:
    with service.database.read() as connection:
        found = pulls.by_news(connection, access.project.id, view.state, *view.window())
    if view.format:
        return tables.export(view, "pulls", (pull._asdict() for pull in found))
    return render(request, "pulls.html", access, view=view, paged=tables.page_of_window(found, view))


@router.get("/pull/{number}")
def pull_page(
    request: Request, access: Reader, service: Served, number: PullNumber, view: Annotated[PullView, Query()]
) -> Response:
    with service.database.read() as connection:
        sheet = sheets.of_pull(connection, access.project, number, view.head)
        pull = pulls.find(connection, access.project.id, number)
        pushes = sheets.pushes(connection, access.project, number)
        return _sheet_page(request, access, connection, sheet, view, "pull.html", pull=pull, pushes=pushes)


def _sheet_page(
    request: Request,
    access: Access,
    connection: Connection,
    sheet: Sheet,
    view: SheetView,
    template: str,
    **context: Any,
) -> Response:
    rows = sheets.select(sheet, view.q, view.verdict, view.testbed, view.suite, view.sort)
    if view.format:
        return tables.export(view, "comparison", rows)
    paged = tables.page_of_all(rows, view)
    histories = sheets.histories(connection, sheet, paged.rows)
    return render(request, template, access, sheet=sheet, view=view, paged=paged, histories=histories, **context)
