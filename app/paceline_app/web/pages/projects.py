"""The list of projects, and a project's own page."""

from fastapi import APIRouter, Request, Response

from paceline_app.analysis import events, pins, suites
from paceline_app.auth.access import Viewer, VisibleProjects
from paceline_app.bot.forge_access import forge_status
from paceline_app.service import ServiceDep
from paceline_app.store import pulls
from paceline_app.web.rendering import render
from paceline_app.workers import pull_lists

site_router = APIRouter()
router = APIRouter()

_SHOWN = 6


@site_router.get("/")
def project_list(request: Request, visible: VisibleProjects) -> Response:
    return render(request, "projects.html", projects=visible)


@router.get("")
def project_page(request: Request, access: Viewer, service: ServiceDep) -> Response:
    project = access.project
    with service.database.read() as connection:
        untriaged = events.list_events(
            connection, project, states=["new"], only_regressions=True, limit=_SHOWN + 1, changes_each=1
        )
        open_pulls = pulls.by_news(connection, project.id, "open", limit=_SHOWN + 1)
        forge = forge_status(connection, project)
        reports = suites.list_suites(connection, project)
        pinned = pins.reports(connection, project, project.settings.pinned_views)
    return render(
        request,
        "project.html",
        access,
        with_plotly=any(view.series for view in pinned),
        pinned=pinned,
        events=untriaged,
        pulls=pull_lists.reports(service.database, project, open_pulls),
        suites=reports,
        forge=forge,
        shown=_SHOWN,
        service_url=(service.settings.public_url or str(request.base_url)).rstrip("/"),
    )
