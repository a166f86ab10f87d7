"""Comparing any two revisions."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from paceline.wire import Label
from paceline_app.auth.access import Viewer
from paceline_app.errors import InvalidError, NoRunsError
from paceline_app.service import ServiceDep
from paceline_app.store import revisions
from paceline_app.web.comparison_page import ComparisonQuery, comparison_page
from paceline_app.web.rendering import render
from paceline_app.web.views import comparison as comparison_view

router = APIRouter()


class CompareQuery(ComparisonQuery):
    base: Label | None = None
    head: Label | None = None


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
        return comparison_page(request, access, connection, compared, view, "compare.html", **context)
