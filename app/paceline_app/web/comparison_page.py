"""The rows of a comparison, as a pull request's page and the compare page both show them."""

from typing import Any, Literal

from fastapi import Request, Response

from paceline.comparison import Row, Verdict
from paceline.policy import Policy
from paceline.wire import Label, Text
from paceline_app.analysis.series import SeriesKey
from paceline_app.auth.access import Access
from paceline_app.store.database import Connection
from paceline_app.web import tables
from paceline_app.web.rendering import render
from paceline_app.web.tables import TableQuery
from paceline_app.web.urls import Urls
from paceline_app.web.views import comparison as comparison_view
from paceline_app.web.views import pivots, row_details
from paceline_app.web.views.comparison import ComparisonView, RowOrder
from paceline_report.row_detail import RowDetail

_PIVOTS = 20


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
    seen: Label | None = None  # That row's change, as the table gave it.
    table: Literal["samples", "functions", "operators"] = "samples"  # Which of a row's tables to export.


def comparison_page(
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
        of_pull: dict[str, Any] = {name: context.get(name) for name in ("pull", "is_earlier_push")}
        return render(request, "row.html", access, view=view, key=view.row, detail=detail, **of_pull)
    rows = comparison_view.select(compared, view.q, view.verdict, view.testbed, view.suite, view.sort)
    if view.view == "testbeds":
        context |= _side_by_side(compared, rows, view, access.project.settings.policy)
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
    return render(request, template, access, compared=compared, view=view, matching=rows, **context)


def _side_by_side(compared: ComparisonView, rows: list[Row], view: ComparisonQuery, policy: Policy) -> dict[str, Any]:
    left, right = pivots.two_testbeds(compared.testbeds, view.left, view.right)
    pairs = pivots.side_by_side(compared.comparison.rows, rows, left, right, policy)
    return {"left": left, "right": right, "pairs": pairs, "paged": tables.page_of_all(pairs, view)}


def _table_of(detail: RowDetail, table: str) -> list[Any]:
    if table == "samples":
        sides = detail.by_side
        return [{"side": side, "value": each, "unit": detail.row.unit} for side in sides for each in sides[side]]
    return detail.attached.functions if table == "functions" else detail.attached.operators
