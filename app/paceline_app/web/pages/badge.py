"""The badge for a project's README."""

from fastapi import APIRouter, Response

from paceline_app.auth.access import Viewer
from paceline_app.service import ServiceDep
from paceline_app.store import streams
from paceline_app.store.events import count_open_regressions
from paceline_app.web.rendering import HEADERS, templates

router = APIRouter()


@router.get("/badge.svg")
def badge(access: Viewer, service: ServiceDep) -> Response:
    """How many regressions on trunk are still open."""
    with service.database.read() as connection:
        has_runs = bool(streams.listed(connection, access.project.id))
        count = count_open_regressions(connection, access.project.id)
    drawing = templates.get_template("badge.svg").render(has_runs=has_runs, count=count)
    return Response(drawing, 200, HEADERS, "image/svg+xml")
