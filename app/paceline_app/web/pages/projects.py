"""The list of projects, and a project's own page."""

from fastapi import APIRouter, Request, Response

from paceline_app.analysis import events, suites
from paceline_app.auth.access import Viewer, VisibleProjects
from paceline_app.bot.forge_access import forge_status
from paceline_app.service import ServiceDep
from paceline_app.store import pulls, streams
from paceline_app.store.events import count_open_regressions
from paceline_app.web.rendering import HEADERS, render, templates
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
    return render(
        request,
        "project.html",
        access,
        events=untriaged,
        pulls=pull_lists.reports(service.database, project, open_pulls),
        suites=reports,
        forge=forge,
        shown=_SHOWN,
        service_url=(service.settings.public_url or str(request.base_url)).rstrip("/"),
    )


@router.get("/badge.svg")
def badge(access: Viewer, service: ServiceDep) -> Response:
    """For READMEs: how many regressions on trunk are still open."""
    with service.database.read() as connection:
        has_runs = bool(streams.listed(connection, access.project.id))
        count = count_open_regressions(connection, access.project.id)
    drawing = templates.get_template("badge.svg").render(has_runs=has_runs, count=count)
    return Response(drawing, 200, HEADERS, "image/svg+xml")
