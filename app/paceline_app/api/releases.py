"""What changed between two releases, and the tags that name them."""

from typing import Annotated

from fastapi import APIRouter, Query, Request

from paceline.release_report import LINEAGE_COMMITS, ReleaseReport, Revision
from paceline.wire import Label, Tags
from paceline_app.analysis import releases, update_changes
from paceline_app.analysis.releases.ends import End
from paceline_app.api.comparisons import MarkdownResponse
from paceline_app.auth.access import Access, Uploader, Viewer
from paceline_app.bot.naming import find_end
from paceline_app.errors import ForbiddenError
from paceline_app.links import Links
from paceline_app.service import Service, ServiceDep
from paceline_app.store import tags
from paceline_report.release.markdown import as_markdown

router = APIRouter(tags=["releases"])

_Revision = Annotated[Label, Query(description="A tag, a branch, a SHA or a short SHA.")]
_Fresh = Annotated[bool, Query(description="Wait for outstanding analysis, unless the reader is anonymous.")]
_Lineage = Annotated[
    str | None,
    Query(
        pattern=rf"^[0-9a-f]{{7,64}}(-[0-9a-f]{{7,64}}){{0,{LINEAGE_COMMITS - 1}}}$",
        description="What a clone knows the name as: its commit, then first-parent ancestors, joined by dashes.",
    ),
]


@router.get("/revision")
def get_revision(access: Viewer, service: ServiceDep, name: _Revision, lineage: _Lineage = None) -> Revision:
    """The commit that a name means in a report, and its nearest measured ancestor."""
    return _end(service, access, "name", name, lineage).revision


@router.get("/report")
def get_report(
    access: Viewer,
    service: ServiceDep,
    request: Request,
    base: _Revision,
    head: _Revision,
    fresh: _Fresh = False,
    base_lineage: _Lineage = None,
    head_lineage: _Lineage = None,
) -> ReleaseReport:
    """What changed between two revisions: each suite overall, then each lasting change."""
    ends = _end(service, access, "base", base, base_lineage), _end(service, access, "head", head, head_lineage)
    if fresh and not access.is_outsider:
        update_changes.bring_up_to_date(service.database, access.project)
    with service.database.read() as connection:
        return releases.between(connection, access.project, *ends, Links.for_request(request, access.project.name))


def _end(service: Service, access: Access, field: str, name: str, lineage: str | None) -> End:
    return find_end(service, access, field, name, lineage.split("-") if lineage else ())


@router.get("/report/markdown", response_class=MarkdownResponse)
def get_release_notes(
    access: Viewer, service: ServiceDep, request: Request, base: _Revision, head: _Revision, fresh: _Fresh = False
) -> str:
    """The report as Markdown, for release notes."""
    return as_markdown(get_report(access, service, request, base, head, fresh))


@router.post("/tags", status_code=204)
def tell_tags(access: Uploader, service: ServiceDep, told: Tags) -> None:
    """Say which commits tags name. One that is known already is moved."""
    if not access.is_trusted:
        raise ForbiddenError("the token may upload only the runs of pull requests")
    access.check_issuing()
    with service.database.read() as connection:
        news = tags.unknown(connection, access.project.id, told.tags)
    if news:  # Seldom, and a write makes every comparison stale.
        with service.database.write(access.project.id) as connection:
            for tag in news:
                tags.save(connection, access.project.id, tag)
