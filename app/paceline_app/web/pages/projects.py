"""The list of projects, and a project's own page."""

from fastapi import APIRouter, Request, Response

from paceline_app.access import Reader, VisibleProjects
from paceline_app.analysis import events, suites
from paceline_app.service import Served
from paceline_app.store import pulls
from paceline_app.web.rendering import render

site_router = APIRouter()
router = APIRouter()

_SHOWN = 8


@site_router.get("/")
def project_list(request: Request, visible: VisibleProjects) -> Response:
    return render(request, "projects.html", projects=visible)


@router.get("")
def project_page(request: Request, access: Reader, service: Served) -> Response:
    project = access.project
    with service.database.read() as connection:
        untriaged = events.list_events(
            connection, project, states=["new"], only_regressions=True, limit=_SHOWN + 1, changes_each=1
        )
        open_pulls = pulls.by_news(connection, project.id, "open", limit=_SHOWN + 1)
        reports = suites.list_suites(connection, project)
    return render(
        request,
        "project.html",
        access,
        events=untriaged,
        pulls=open_pulls,
        suites=reports,
        shown=_SHOWN,
        service_url=(service.settings.public_url or str(request.base_url)).rstrip("/"),
    )
