"""Workers' jobs: leasing and answering them, reading the queue, and asking for more."""

from typing import Annotated, Self

from fastapi import APIRouter, Depends, Header, Path, Query, Request, Response
from pydantic import Field, model_validator

from paceline.jobs import LEASE_HEADER, Failure, Heartbeat, Offer, Reply, WorkerId
from paceline.policy import Pattern, Policy
from paceline.wire import MAX_PULL_NUMBER, Label, Receipt, Sha, WireModel
from paceline_app.api.body import Upload
from paceline_app.api.parameters import Id, Limit, Page, PageCursor, PullNumber, page_at, page_of
from paceline_app.api.parsing import parse_run
from paceline_app.api.runs import RUN_BODY, STORED_BEFORE
from paceline_app.auth.access import Access, Maintainer, Viewer, requires
from paceline_app.links import Links
from paceline_app.service import ServiceDep
from paceline_app.store import jobs
from paceline_app.store.jobs import JobState
from paceline_app.workers import answers, leasing, reports, requests
from paceline_app.workers.reports import FullJobReport, JobReport, WorkerReport

router = APIRouter(tags=["workers"])

_Worker = Annotated[Access, Depends(requires("worker"))]
_Lease = Annotated[str, Header(alias=LEASE_HEADER, max_length=100)]
# The worker of 0.1.0 refuses a policy with any other key, and measuring needs none of the others.
_SERVICE_ONLY_KEYS = Policy.model_fields.keys() - {"floor", "floors", "ignore", "mute", "gate", "required"}


class JobRequest(WireModel):
    pull: int | None = Field(None, ge=0, le=MAX_PULL_NUMBER, description="Measure its newest push, paired.")
    pattern: Pattern | None = Field(None, description="Default: the suspects, regressions and failures, else all.")
    commit: Label | None = Field(None, description="Measure this trunk commit, with whole suites.")
    testbed: Label | None = Field(None, description="Default: every testbed that has workers.")
    suite: Label | None = Field(None, description="With `commit`. Default: every suite that workers offer.")
    head: Sha | None = Field(None, description="With `pull`: refuse with 409 unless this is still its newest push.")

    @model_validator(mode="after")
    def _names_one_thing(self) -> Self:
        if (self.pull is None) == (self.commit is None) or (self.commit and self.pattern):
            raise ValueError("give either `pull`, with or without `pattern`, or `commit`")
        if self.head if self.commit else self.suite:
            raise ValueError("`head` goes with `pull`, and `suite` with `commit`")
        return self


class Approval(WireModel):
    commit: Sha = Field(description="The head that was reviewed, so that a later push is not approved by mistake.")


@router.post("/leases", response_model_exclude={"assignment": {"policy": _SERVICE_ONLY_KEYS}})
def lease_job(access: _Worker, service: ServiceDep, offer: Offer) -> Reply:
    """Say that a worker is live, and take the most urgent job that suits it."""
    return leasing.lease(service.database, access.project, offer)


@router.post("/jobs/{id}/heartbeat", status_code=204)
def renew_lease(access: _Worker, service: ServiceDep, id: Id, lease: _Lease, heartbeat: Heartbeat) -> None:
    """Keep the job. 409 means that it was cancelled or went to another worker."""
    leasing.renew(service.database, access.project, id, lease, heartbeat.log)


@router.post("/jobs/{id}/run", status_code=201, responses=STORED_BEFORE, openapi_extra={"requestBody": RUN_BODY})
def answer_job(
    access: _Worker, body: Upload, service: ServiceDep, request: Request, response: Response, id: Id, lease: _Lease
) -> Receipt:
    """End the job with its run, which must be of the job's commits, testbed, suite, purpose and benchmarks."""
    run = parse_run(body)
    stored = answers.take_run(service, access.project, id, lease, run)
    response.status_code = 201 if stored.is_new else 200
    url = Links.for_request(request, access.project.name).run(stored.run_id)
    return Receipt(id=stored.run_id, url=url, results=len(run.results))


@router.post("/jobs/{id}/failure", status_code=204)
def fail_job(access: _Worker, service: ServiceDep, id: Id, lease: _Lease, failure: Failure) -> None:
    """End this attempt without a run."""
    answers.take_failure(service.database, access.project, id, lease, failure)


@router.delete("/workers/{id}", status_code=204)
def sign_off(access: _Worker, service: ServiceDep, id: Annotated[WorkerId, Path()]) -> None:
    """Say that a worker is leaving, so that nothing waits for it."""
    leasing.sign_off(service.database, access.project, id)


@router.get("/workers")
def list_workers(
    access: Viewer, service: ServiceDep, limit: Limit = 100, cursor: PageCursor = None
) -> Page[WorkerReport]:
    """The workers heard from in the last month."""
    offset = cursor or 0
    with service.database.read() as connection:
        return page_at(reports.list_workers(connection, access.project)[offset:], offset, limit)


@router.get("/jobs")
def list_jobs(
    access: Viewer,
    service: ServiceDep,
    state: Annotated[list[JobState] | None, Query()] = None,
    pull: Annotated[int | None, Query(ge=0, le=MAX_PULL_NUMBER)] = None,
    limit: Limit = 100,
    cursor: PageCursor = None,
) -> Page[JobReport]:
    """Workers' jobs, newest first."""
    with service.database.read() as connection:
        found = jobs.newest(
            connection, access.project.id, states=state or (), pull_number=pull, below=cursor, limit=limit + 1
        )
        return page_of(reports.of_jobs(connection, access.project, found), limit, lambda job: job.id)


@router.get("/jobs/{id}")
def get_job(access: Viewer, service: ServiceDep, id: Id) -> FullJobReport:
    """A job with its log."""
    with service.database.read() as connection:
        return reports.get_job(connection, access.project, id)


@router.post("/jobs", status_code=201)
def request_jobs(access: Maintainer, service: ServiceDep, asked: JobRequest) -> Page[JobReport]:
    """Have a pull request or a trunk commit measured. Gives a job for each testbed and suite."""
    database, project, actor = service.database, access.project, access.actor
    if asked.pull is not None:
        queued = requests.measure_pull(database, project, asked.pull, asked.pattern, actor, asked.testbed, asked.head)
    else:
        queued = requests.measure_commit(database, project, asked.commit or "", actor, asked.testbed, asked.suite)
    with database.read() as connection:
        return Page(items=reports.of_jobs(connection, project, queued.jobs), next=None)


@router.post("/jobs/{id}/retry", status_code=204)
def retry_job(access: Maintainer, service: ServiceDep, id: Id) -> None:
    """Queue a failed job again."""
    requests.retry(service.database, access.project, id)


@router.post("/jobs/{id}/stop", status_code=204)
def stop_job(access: Maintainer, service: ServiceDep, id: Id) -> None:
    """End a job that waits or runs."""
    requests.stop(service.database, access.project, id, access.actor)


@router.post("/pulls/{number}/approve", status_code=204)
def approve_commit(access: Maintainer, service: ServiceDep, number: PullNumber, approval: Approval) -> None:
    """Let workers run this head of a pull request from a fork, or from a token that may only upload for those."""
    requests.approve(service.database, access.project, number, approval.commit, access.actor)
