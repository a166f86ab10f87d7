"""Who changed what in a project."""

from typing import Annotated

from fastapi import APIRouter, Query

from paceline.wire import Text
from paceline_app.api.parameters import Limit, Page, PageCursor, page_at
from paceline_app.auth.access import Insider
from paceline_app.service import ServiceDep
from paceline_app.store import audit_log
from paceline_app.store.audit_log import AuditEntry, AuditKind

router = APIRouter(tags=["administration"])


@router.get("/log")
def list_log(
    access: Insider,
    service: ServiceDep,
    kind: AuditKind | None = None,
    q: Annotated[Text, Query(description="Words that an entry's texts must all have.")] = "",
    limit: Limit = 100,
    cursor: PageCursor = None,
) -> Page[AuditEntry]:
    """The newest first. It needs a role even in a public project, and only admins see members and tokens."""
    offset = cursor or 0
    kinds = [each for each in audit_log.readable_kinds(access.may_administer) if kind in (None, each)]
    with service.database.read() as connection:
        found = audit_log.newest(connection, access.project.id, kinds, q, limit=limit + 1, offset=offset)
    return page_at(found, offset, limit)
