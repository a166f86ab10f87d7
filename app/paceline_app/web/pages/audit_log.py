"""The page that says who changed what."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from paceline.wire import Text
from paceline_app.auth.access import Insider
from paceline_app.service import ServiceDep
from paceline_app.store import audit_log
from paceline_app.store.audit_log import AuditKind
from paceline_app.web import tables
from paceline_app.web.rendering import render
from paceline_app.web.tables import TableQuery

router = APIRouter()


class LogQuery(TableQuery):
    kind: AuditKind | None = None
    q: Text = ""


@router.get("/log")
def log_page(request: Request, access: Insider, service: ServiceDep, view: Annotated[LogQuery, Query()]) -> Response:
    readable = audit_log.readable_kinds(access.may_administer)
    kinds = [kind for kind in readable if view.kind in (None, kind)]
    limit, offset = view.window()
    with service.database.read() as connection:
        found = audit_log.newest(connection, access.project.id, kinds, view.q, limit=limit, offset=offset)
    if view.format:
        return tables.export(view, "log", found)
    return render(request, "log.html", access, view=view, kinds=readable, paged=tables.page_of_window(found, view))
