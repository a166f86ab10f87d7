"""The badge for a project's README."""

from typing import Annotated

from fastapi import APIRouter, Depends, Path, Response

from paceline_app.auth.access import Access, viewer_or_none
from paceline_app.service import ServiceDep
from paceline_app.store import projects, streams
from paceline_app.store.events import count_open_regressions
from paceline_app.web.rendering import HEADERS, templates

router = APIRouter()


@router.get("/badge.svg")
def badge(
    name: Annotated[str, Path(alias="project")],
    access: Annotated[Access | None, Depends(viewer_or_none)],
    service: ServiceDep,
) -> Response:
    """How many regressions on trunk are still open. A hidden project's is that of a project which does not exist."""
    with service.database.read() as connection:
        project = projects.find(connection, name)
        if not project or not (access or project.settings.public_badge):
            return _drawn(404, is_hidden=True)
        has_runs = bool(streams.listed(connection, project.id))
        return _drawn(200, is_hidden=False, has_runs=has_runs, count=count_open_regressions(connection, project.id))


def _drawn(status: int, **context: object) -> Response:
    return Response(templates.get_template("badge.svg").render(context), status, HEADERS, "image/svg+xml")
