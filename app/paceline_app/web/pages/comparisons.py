"""Pull requests, and comparisons of any two commits."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, Query, Request, Response

from paceline.comparison import Row, Verdict
from paceline.policy import Pattern
from paceline.wire import Label, Name, Sha, Text
from paceline_app import actions
from paceline_app.analysis.series import SeriesKey
from paceline_app.api.parameters import PullNumber
from paceline_app.auth.access import Access, Maintainer, Viewer
from paceline_app.errors import InvalidError, NoRunsError
from paceline_app.service import ServiceDep
from paceline_app.store import pulls, revisions, workers
from paceline_app.store.database import Connection
from paceline_app.web import tables
from paceline_app.web.rendering import redirect, render
from paceline_app.web.tables import FormFields, TableQuery
from paceline_app.web.urls import Urls
from paceline_app.web.views import comparison as comparison_view
from paceline_app.web.views import pivots, row_details
from paceline_app.web.views.comparison import ComparisonView, RowOrder
from paceline_app.workers import pull_lists, reports
from paceline_report.row_detail import RowDetail

router = APIRouter()

_PIVOTS = 20


class PullsQuery(TableQuery):
    state: Literal["open", "merged", "closed"] | None = None


class ComparisonQuery(TableQuery):
    q: Text = ""
    verdict: list[Verdict] = []  # noqa: RUF012
    testbed: Label | None = None
    suite: Label | None = None
    sort: RowOrder = "verdict"
    view: Literal["rows", "pivot", "testbeds"] = "rows"
    across: Label | None = None
    left: Label | None = None
    right: Label | None = None
    row: SeriesKey | None = None  # Show only what lies behind this row.
    table: Literal["samples", "functions", "operators"] = "samples"  # Which of a row's tables to export.


class PullQuery(ComparisonQuery):
    head: Sha | None = None


class CompareQuery(ComparisonQuery):
    base: Label | None = None
    head: Label | None = None


class AcceptForm(FormFields):
    note: Name
    pattern: Pattern = "*"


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
        return _comparison_page(
            request, access, connection, compared, view, "pull.html", pull=pull, pushes=pushes, **of_workers
        )


@router.post("/pull/{number}/accept")
def accept(
    request: Request, access: Maintainer, service: ServiceDep, number: PullNumber, form: Annotated[AcceptForm, Form()]
) -> Response:
    actions.accept(service.database, access.project, number, form.note, access.actor, form.pattern)
    return redirect(request, access, f"/pull/{number}")


@router.get("/compare")
def compare_page(
    request: Request, access: Viewer, service: ServiceDep, view: Annotated[CompareQuery, Query()]
) -> Response:
    with service.database.read() as connection:
        context: dict[str, Any] = {"suggestions": revisions.newest(connection, access.project.id), "problem": None}
        if not view.base or not view.head:
            return render(request, "compare.html", access, view=view, compared=None, **context)
        try:
            compared = comparison_view.of_revisions(connection, access.project, view.base.strip(), view.head.strip())
        except (NoRunsError, InvalidError) as error:
            if view.format:
                raise
            context["problem"] = str(error)
            return render(request, "compare.html", access, status=error.status, view=view, compared=None, **context)
        return _comparison_page(request, access, connection, compared, view, "compare.html", **context)


def _comparison_page(
    request: Request,
    access: Access,
    connection: Connection,
    compared: ComparisonView,
    view: ComparisonQuery,
    template: str,
    **context: Any,
) -> Response:
    if view.row:
        detail = row_details.of_row(connection, compared, view.row, Urls(request, access.project))
        if view.format:
            return tables.export(view, view.table, _table_of(detail, view.table))
        return render(request, "row.html", access, key=view.row, detail=detail, pull=context.get("pull"))
    rows = comparison_view.select(compared, view.q, view.verdict, view.testbed, view.suite, view.sort)
    if view.view == "testbeds":
        context |= _side_by_side(compared, rows, view)
    if view.format:
        pairs = context.get("pairs")
        return tables.export(view, "comparison", rows if pairs is None else map(pivots.Pair.flat, pairs))
    if view.view == "pivot":
        paged = tables.page_of_all(pivots.by_benchmark(rows), view, _PIVOTS)
        context |= {
            "paged": paged,
            "pivots": [pivots.pivot(group, view.across) for group in paged.rows],
            "parameters": sorted({name for row in compared.comparison.rows for name in row.params}),
        }
    elif view.view == "rows":
        page = tables.page_of_all(rows, view)
        context |= {"paged": page, "histories": comparison_view.histories(connection, compared, page.rows)}
    return render(request, template, access, compared=compared, view=view, **context)


def _side_by_side(compared: ComparisonView, rows: list[Row], view: ComparisonQuery) -> dict[str, Any]:
    left = view.left or next(iter(compared.testbeds), "")
    right = view.right or next((name for name in compared.testbeds if name != left), left)
    pairs = pivots.side_by_side(compared.comparison.rows, rows, left, right)
    return {"left": left, "right": right, "pairs": pairs, "paged": tables.page_of_all(pairs, view)}


def _table_of(detail: RowDetail, table: str) -> list[Any]:
    if table == "samples":
        sides = detail.by_side
        return [{"side": side, "value": each, "unit": detail.row.unit} for side in sides for each in sides[side]]
    return detail.attached.functions if table == "functions" else detail.attached.operators
