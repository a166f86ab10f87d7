"""A run's profiles, as files for speedscope and Perfetto."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Response

from paceline.causes import exports
from paceline.causes.differences import ProfilePair
from paceline.causes.exports import Viewer as ProfileViewer
from paceline.causes.profile import is_expired
from paceline_app.analysis import run_reports
from paceline_app.analysis.series import SeriesKey, SeriesReport
from paceline_app.api.parameters import Id, Limit, Page, PageCursor, page_at
from paceline_app.auth.access import Viewer
from paceline_app.errors import NotFoundError
from paceline_app.service import ServiceDep
from paceline_app.store import runs

router = APIRouter(tags=["runs"])


@router.get("/runs/{id}/profiles")
def list_profiles(
    access: Viewer, service: ServiceDep, id: Id, limit: Limit = 100, cursor: PageCursor = None
) -> Page[SeriesReport]:
    """The series of which the run holds a profile."""
    offset = cursor or 0
    with service.database.read() as connection:
        found = run_reports.profiled_series(connection, runs.get(connection, access.project.id, id))
    return page_at([each.report() for each in found[offset:][: limit + 1]], offset, limit)


@router.get("/runs/{id}/profiles/{key}", responses={200: {"content": {"application/json": {}}}})
def download_profile(
    access: Viewer,
    service: ServiceDep,
    id: Id,
    key: Annotated[SeriesKey, Path()],
    format: Annotated[ProfileViewer, Query()] = "speedscope",
) -> Response:
    """A result's profile, with its baseline's if it is paired."""
    with service.database.read() as connection:
        result = run_reports.result_at(connection, runs.get(connection, access.project.id, id), key)
    if not (pair := ProfilePair.of(result.baseline, result)):
        why = "retention has dropped the profile" if is_expired(result) else "there is no profile"
        raise NotFoundError(f"{why} of series {key} in run {id}")
    name = str(result.identity)
    headers = {
        "Content-Disposition": f'attachment; filename="{exports.file_name(format, name)}"',
        "X-Content-Type-Options": "nosniff",
    }
    return Response(exports.export(format, name, pair.by_side), headers=headers, media_type="application/json")
