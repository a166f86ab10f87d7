"""Uploading runs and reading them back."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from paceline import upgrades
from paceline.wire import MAX_PULL_NUMBER, Receipt, Run
from paceline_app import actions
from paceline_app.analysis import run_reports
from paceline_app.analysis.compare_tables import RunTables, TableChoices, TableReport
from paceline_app.analysis.run_reports import FullRunReport, RunReport
from paceline_app.api.body import Upload
from paceline_app.api.parameters import Filter, Id, Limit, Page, PageCursor, page_of
from paceline_app.api.parsing import parse_run
from paceline_app.auth.access import Access, Maintainer, Uploader, Viewer
from paceline_app.ingest import store_run
from paceline_app.links import Links
from paceline_app.service import Service, ServiceDep
from paceline_app.store import runs
from paceline_app.telemetry import metrics
from paceline_app.threads import in_one_trip

router = APIRouter(tags=["runs"])

# The handler validates the bytes itself: that is twice as fast, and happens only once the token has been checked.
RUN_BODY = {"required": True, "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Run"}}}}
STORED_BEFORE: dict[int | str, dict[str, Any]] = {200: {"model": Receipt, "description": "It was stored before."}}


class RunUpdate(BaseModel):
    excluded: bool


@router.post("/runs", status_code=201, responses=STORED_BEFORE, openapi_extra={"requestBody": RUN_BODY})
@in_one_trip
def upload_run(access: Uploader, body: Upload, service: ServiceDep, request: Request, response: Response) -> Receipt:
    """Store a run. It is durable once this answers, and sending it again is safe."""
    return accept_run(parse_run(body), access, service, request, response)


def accept_run(run: Run, access: Access, service: Service, request: Request, response: Response) -> Receipt:
    access.check_upload(run)
    max_series = service.settings.max_series
    stored = store_run(service.database, access.project, run, trusted=access.is_trusted, max_series=max_series)
    metrics.RESULTS.inc(len(run.results) if stored.is_new else 0)
    response.status_code = 201 if stored.is_new else 200
    links = Links.for_request(request, access.project.name)
    url = links.run(stored.run_id)
    if run.paired_with and run.branch == upgrades.BRANCH and upgrades.differences_in(run.testbed.facts) is not None:
        url = links.comparison(run.paired_with, run.commit.sha)  # One side's numbers say nothing of an upgrade.
    return Receipt(id=stored.run_id, url=url, results=len(run.results))


@router.get("/runs")
def list_runs(
    access: Viewer,
    service: ServiceDep,
    request: Request,
    branch: Filter = None,
    commit: Filter = None,
    testbed: Filter = None,
    suite: Filter = None,
    pull: Annotated[int | None, Query(ge=0, le=MAX_PULL_NUMBER)] = None,
    limit: Limit = 100,
    cursor: PageCursor = None,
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
def get_run(access: Viewer, service: ServiceDep, request: Request, id: Id) -> FullRunReport:
    """A run with its results and samples."""
    with service.database.read() as connection:
        run = runs.get(connection, access.project.id, id)
        return run_reports.full(connection, Links.for_request(request, access.project.name), run)


class TablesQuery(TableChoices):
    limit: int = Field(1000, ge=1, le=10_000, description="In rows. A table may go on in the next page.")
    cursor: int = Field(0, ge=0, description="The `next` of the page before.")


@router.get("/runs/{id}/tables")
def get_tables(
    access: Viewer, service: ServiceDep, id: Id, asked: Annotated[TablesQuery, Query()]
) -> Page[TableReport]:
    """A run's results that have params, as torch's `Compare` lays them out, with their ratios to a `reference`."""
    with service.database.read() as connection:
        tables = RunTables(connection, access.project, runs.get(connection, access.project.id, id))
        lines, end = tables.lines(asked), asked.cursor + asked.limit
        filled = tables.filled(lines[asked.cursor : end], asked)
    return Page(items=[each.report for each in filled], next=str(end) if end < len(lines) else None)


@router.patch("/runs/{id}", status_code=204)
def update_run(access: Maintainer, service: ServiceDep, id: Id, update: RunUpdate) -> None:
    """Leave a bad run out of every history and comparison, or bring it back."""
    actions.set_excluded(service.database, access.project, id, update.excluded, access.actor)
