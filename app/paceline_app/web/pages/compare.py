"""Comparing any two revisions: the release report, then a row for each series."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from paceline.wire import Label
from paceline_app.analysis import releases
from paceline_app.analysis.releases.ends import End
from paceline_app.auth.access import Access, Viewer
from paceline_app.bot.naming import find_end
from paceline_app.links import Links
from paceline_app.service import ServiceDep
from paceline_app.store import commits, revisions, runs
from paceline_app.store.database import Connection
from paceline_app.web.comparison_page import ComparisonQuery, comparison_page
from paceline_app.web.rendering import render
from paceline_app.web.views import comparison as comparison_view
from paceline_report.release import wording
from paceline_report.release.html import Html
from paceline_report.release.markdown import as_markdown

router = APIRouter()


class CompareQuery(ComparisonQuery):
    base: Label | None = None
    head: Label | None = None


@router.get("/compare")
def compare_page(
    request: Request, access: Viewer, service: ServiceDep, view: Annotated[CompareQuery, Query()]
) -> Response:
    ends = None
    if view.base and view.head:
        ends = find_end(service, access, "base", view.base), find_end(service, access, "head", view.head)
    with service.database.read() as connection:
        context: dict[str, Any] = {"suggestions": revisions.newest(connection, access.project.id), "release": None}
        if not ends:
            return render(request, "compare.html", access, view=view, compared=None, **context)
        base, head = ends
        compared = comparison_view.of_revisions(
            connection,
            access.project,
            _for_rows(connection, access, "base", base),
            _for_rows(connection, access, "head", head),
        )
        if not (view.row or view.format or compared.differences is not None):
            context |= _report(request, access, connection, base, head)
        return comparison_page(request, access, connection, compared, view, "compare.html", **context)


def _for_rows(connection: Connection, access: Access, field: str, end: End) -> str:
    """The commit whose runs are compared. Those may be ones that no history has, such as `ab` uploads."""
    project_id, sha = access.project.id, end.commit
    own = [*runs.at_commit(connection, project_id, sha), *runs.at_pull_head(connection, project_id, sha)]
    # Rows find a base's ancestor themselves, for each suite, if the graph has it.
    if any(run.trusted for run in own) or (field == "base" and commits.find(connection, project_id, sha)):
        return sha
    if not (end.measured or own):
        raise end.unmeasured(field)
    return end.measured or sha


def _report(request: Request, access: Access, connection: Connection, base: End, head: End) -> dict[str, Any]:
    """Nothing for a pull request's commit, which has rows but no place in the history."""
    if base.fork is None or head.fork is None:
        return {}
    report = releases.between(connection, access.project, base, head, Links.for_request(request, access.project.name))
    return {"release": report, "words": wording, "html": Html(report), "markdown": as_markdown(report)}
