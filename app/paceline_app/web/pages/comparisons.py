"""Pull requests, and comparisons of any two commits."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, Query, Request, Response
from sqlalchemy import Connection

from paceline.comparison import Row, Verdict
from paceline.policy import Pattern
from paceline.wire import Label, Name, Sha, Text
from paceline_app import curation
from paceline_app.access import Access, Maintainer, Reader
from paceline_app.analysis import pivots, row_details, sheets
from paceline_app.analysis.row_details import RowDetail
from paceline_app.analysis.series import Key
from paceline_app.analysis.sheets import Order, Sheet
from paceline_app.api.parameters import PullNumber
from paceline_app.fleet import reports
from paceline_app.refusals import InvalidError, NoRunsError
from paceline_app.service import Served
from paceline_app.store import pulls, revisions, workers
from paceline_app.web import tables
from paceline_app.web.rendering import redirect, render
from paceline_app.web.tables import Fields, View

router = APIRouter()

_PIVOTS = 20


class PullsView(View):
    state: Literal["open", "merged", "closed"] | None = None


class SheetView(View):
    q: Text = ""
    verdict: list[Verdict] = []  # noqa: RUF012
    testbed: Label | None = None
    suite: Label | None = None
    sort: Order = "verdict"
    view: Literal["rows", "pivot", "testbeds"] = "rows"
    across: Label | None = None
    left: Label | None = None
    right: Label | None = None
    row: Key | None = None  # Show only what lies behind this row.
    table: Literal["samples", "functions", "operators"] = "samples"  # Which of a row's tables to export.


class PullView(SheetView):
    head: Sha | None = None


class CompareView(SheetView):
    base: Label | None = None
    head: Label | None = None


class AcceptForm(Fields):
    note: Name
    pattern: Pattern = "*"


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
        fleet = {
            "jobs": reports.of_pull(connection, access.project, number),
            "has_workers": bool(workers.of_project(connection, access.project.id)),
        }
        return _sheet_page(request, access, connection, sheet, view, "pull.html", pull=pull, pushes=pushes, **fleet)


@router.post("/pull/{number}/accept")
def accept(
    request: Request, access: Maintainer, service: Served, number: PullNumber, form: Annotated[AcceptForm, Form()]
) -> Response:
    curation.accept(service.database, access.project, number, form.note, access.actor, form.pattern)
    return redirect(request, access, f"/pull/{number}")


@router.get("/compare")
def compare_page(request: Request, access: Reader, service: Served, view: Annotated[CompareView, Query()]) -> Response:
    with service.database.read() as connection:
        context: dict[str, Any] = {"suggestions": revisions.newest(connection, access.project.id), "problem": None}
        if not view.base or not view.head:
            return render(request, "compare.html", access, view=view, sheet=None, **context)
        try:
            sheet = sheets.of_revisions(connection, access.project, view.base.strip(), view.head.strip())
        except (NoRunsError, InvalidError) as error:
            if view.format:
                raise
            context["problem"] = str(error)
            return render(request, "compare.html", access, status=error.status, view=view, sheet=None, **context)
        return _sheet_page(request, access, connection, sheet, view, "compare.html", **context)


def _sheet_page(
    request: Request,
    access: Access,
    connection: Connection,
    sheet: Sheet,
    view: SheetView,
    template: str,
    **context: Any,
) -> Response:
    if view.row:
        detail = row_details.of_row(connection, sheet, view.row)
        if view.format:
            return tables.export(view, view.table, _table_of(detail, view.table))
        return render(request, "row.html", access, sheet=sheet, detail=detail, pull=context.get("pull"))
    rows = sheets.select(sheet, view.q, view.verdict, view.testbed, view.suite, view.sort)
    if view.view == "testbeds":
        context |= _side_by_side(sheet, rows, view)
    if view.format:
        pairs = context.get("pairs")
        return tables.export(view, "comparison", rows if pairs is None else map(pivots.Pair.flat, pairs))
    if view.view == "pivot":
        paged = tables.page_of_all(pivots.by_benchmark(rows), view, _PIVOTS)
        context |= {
            "paged": paged,
            "pivots": [pivots.pivot(group, view.across) for group in paged.rows],
            "parameters": sorted({name for row in sheet.comparison.rows for name in row.params}),
        }
    elif view.view == "rows":
        page = tables.page_of_all(rows, view)
        context |= {"paged": page, "histories": sheets.histories(connection, sheet, page.rows)}
    return render(request, template, access, sheet=sheet, view=view, **context)


def _side_by_side(sheet: Sheet, rows: list[Row], view: SheetView) -> dict[str, Any]:
    left = view.left or next(iter(sheet.testbeds), "")
    right = view.right or next((name for name in sheet.testbeds if name != left), left)
    pairs = pivots.side_by_side(sheet.comparison.rows, rows, left, right)
    return {"left": left, "right": right, "pairs": pairs, "paged": tables.page_of_all(pairs, view)}


def _table_of(detail: RowDetail, table: str) -> list[Any]:
    if table == "samples":
        sides = detail.by_side
        return [{"side": side, "value": each, "unit": detail.row.unit} for side in sides for each in sides[side]]
    return detail.attached.functions if table == "functions" else detail.attached.operators
