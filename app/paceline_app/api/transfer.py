"""Exporting a project, and restoring one."""

from typing import Any

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from paceline_app.api.body import SizeLimit, received
from paceline_app.auth.access import Admin
from paceline_app.service import ServiceDep
from paceline_app.transfer.export import export
from paceline_app.transfer.restore import Restored, restore

router = APIRouter(tags=["administration"])

_GZIP = "application/gzip"
_FILE: dict[str, Any] = {"content": {_GZIP: {"schema": {"type": "string", "format": "binary"}}}}
_SENT_FILE = {"required": True, "content": dict.fromkeys((_GZIP, "application/octet-stream"), _FILE["content"][_GZIP])}
_LINE_GROWTH = 8  # An exported run spells out the fields that its upload may have left to their defaults.


@router.get("/export", response_class=StreamingResponse, responses={200: _FILE})
def export_project(access: Admin, service: ServiceDep) -> StreamingResponse:
    """The whole project as of one moment: settings, runs with their samples, triage and log. No token or secret."""
    headers = {
        "Content-Disposition": f'attachment; filename="{access.project.name}.paceline.gz"',
        "Content-Encoding": "identity",  # It is compressed already.
    }
    return StreamingResponse(export(service.database, access.project.id), media_type=_GZIP, headers=headers)


@router.post("/restore", status_code=201, openapi_extra={"requestBody": _SENT_FILE})
async def restore_project(access: Admin, service: ServiceDep, request: Request) -> Restored:
    """Fill this project, which must have no runs, from an export."""
    limit = SizeLimit(service.settings.max_restore_bytes, " (PACELINE_MAX_RESTORE_BYTES)")
    async with received(request, limit) as file:  # The database is not held while a slow client sends.
        longest_line = service.settings.max_body_bytes * _LINE_GROWTH
        return await run_in_threadpool(restore, service.database, access.project, file, longest_line, access.actor)
