"""Uploading runs and reading them back."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel

from paceline.wire import MAX_PULL_NUMBER, Receipt, Run
from paceline_app import curation
from paceline_app.access import Access, Maintainer, Reader, Uploader
from paceline_app.analysis import run_reports
from paceline_app.analysis.run_reports import FullRunReport, RunReport
from paceline_app.api.body import Upload
from paceline_app.api.parameters import Cursor, Filter, Id, Limit, Page, page_of
from paceline_app.api.run_parsing import parse_run
from paceline_app.ingest import store_run
from paceline_app.links import Links
from paceline_app.operations import metrics
from paceline_app.refusals import ForbiddenError
from paceline_app.service import Served, Service
from paceline_app.store import runs
from paceline_app.threads import in_one_trip

router = APIRouter(tags=["runs"])

# The handler validates the bytes itself: that is twice as fast, and happens only once the token has been checked.
RUN_BODY = {"required": True, "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Run"}}}}
STORED_BEFORE: dict[int | str, dict[str, Any]] = {200: {"model": Receipt, "description": "It was stored before."}}


class RunUpdate(BaseModel):
    excluded: bool


@router.post("/runs", status_code=201, responses=STORED_BEFORE, openapi_extra={"requestBody": RUN_BODY})
@in_one_trip
def upload_run(access: Uploader, body: Upload, service: Served, request: Request, response: Response) -> Receipt:
    """Store a run. It is durable once this answers, and sending it again is safe."""
    return accept_run(parse_run(body), access, service, request, response)


def accept_run(run: Run, access: Access, service: Service, request: Request, response: Response) -> Receipt:
    trusted = "upload" in access.scopes
    if not trusted and run.pull is None:
        raise ForbiddenError.at("pull", "the token may upload only the runs of pull requests")
    if not trusted and run.purpose != "regular":
        raise ForbiddenError.at("purpose", "the token may upload only regular runs")
    if access.credential:
        access.credential.check(run)
    stored = store_run(service.database, access.project, run, trusted=trusted, max_series=service.settings.max_series)
    metrics.RESULTS.inc(len(run.results) if stored.is_new else 0)
    response.status_code = 201 if stored.is_new else 200
    url = Links.for_request(request, access.project.name).run(stored.run_id)
    return Receipt(id=stored.run_id, url=url, results=len(run.results))


@router.get("/runs")
def list_runs(
    access: Reader,
    service: Served,
    request: Request,
    branch: Filter = None,
    commit: Filter = None,
    testbed: Filter = None,
    suite: Filter = None,
    pull: Annotated[int | None, Query(ge=0, le=MAX_PULL_NUMBER)] = None,
    limit: Limit = 100,
    cursor: Cursor = None,
) -> Page[RunReport]:
    """Runs without their results, the last to arrive first."""
    project = access.project
    with service.database.read() as connection:
        found = run_reports.search(
            connection,
            project,
            limit + 1,
            below=cursor,
            branch=branch,
            commit=commit,
            testbed=testbed,
            suite=suite,
            pull=pull,
        )
        reports = run_reports.brief(connection, Links.for_request(request, project.name), found)
    return page_of(reports, limit, lambda report: report.id)


@router.get("/runs/{id}")
def get_run(access: Reader, service: Served, request: Request, id: Id) -> FullRunReport:
    """A run with its results and samples."""
    with service.database.read() as connection:
        run = runs.get(connection, access.project.id, id)
        return run_reports.full(connection, Links.for_request(request, access.project.name), run)


@router.patch("/runs/{id}", status_code=204)
def update_run(access: Maintainer, service: Served, id: Id, update: RunUpdate) -> None:
    """Leave a bad run out of every history and comparison, or bring it back."""
    curation.set_excluded(service.database, access.project, id, update.excluded)
