"""Comparisons: of a pull request, and of any two commits."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.responses import PlainTextResponse

from paceline.comparison import Comparison
from paceline.wire import Label, Sha
from paceline_app.analysis import judged
from paceline_app.api.parameters import Limit, Page, PageCursor, PullNumber, page_of
from paceline_app.auth.access import Viewer
from paceline_app.bot.comment import comment_on_pull
from paceline_app.links import Links
from paceline_app.service import ServiceDep
from paceline_app.store import pulls
from paceline_app.threads import in_one_trip
from paceline_app.workers import planning, pull_lists
from paceline_app.workers.pull_lists import PullReport
from paceline_app.workers.pulls import compare_pull

router = APIRouter(tags=["comparisons"])

_Revision = Annotated[Label, Query(description="A SHA, a short SHA or a branch.")]
_Head = Annotated[Sha | None, Query(description="Judge this push instead of the newest.")]


class MarkdownResponse(PlainTextResponse):
    media_type = "text/markdown"


@router.get("/compare")
@in_one_trip
def compare(access: Viewer, service: ServiceDep, base: _Revision, head: _Revision) -> Comparison:
    """Head against base, or against the base's nearest measured ancestor."""
    with service.database.read() as connection:
        return judged.of_revisions(connection, access.project, base, head).comparison


@router.get("/pulls")
def list_pulls(access: Viewer, service: ServiceDep, limit: Limit = 100, cursor: PageCursor = None) -> Page[PullReport]:
    """Pull requests, highest number first."""
    with service.database.read() as connection:
        found = pulls.newest(connection, access.project.id, limit + 1, below=cursor)
    return page_of(pull_lists.reports(service.database, access.project, found), limit, lambda pull: pull.number)


@router.get("/pulls/{number}")
def get_pull(access: Viewer, service: ServiceDep, number: PullNumber, head: _Head = None) -> Comparison:
    """The newest head against the merge base, with every run accepted so far."""
    with service.database.read() as connection:
        compared = compare_pull(connection, access.project, number, head)
    if compared.comparison.status == "pending":  # A gate must never wait for a job that nothing queues.
        planning.queue_planned(service.database, access.project, compared.plan)
    return compared.comparison


@router.get("/pulls/{number}/comment", response_class=MarkdownResponse)
def get_comment(access: Viewer, service: ServiceDep, request: Request, number: PullNumber, head: _Head = None) -> str:
    """The bot's comment, as Markdown."""
    with service.database.read() as connection:
        compared = compare_pull(connection, access.project, number, head)
        return comment_on_pull(
            connection, access.project, compared, number, Links.for_request(request, access.project.name)
        )
