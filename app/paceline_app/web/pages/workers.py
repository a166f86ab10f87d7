"""Workers, their queue and their logs, and the buttons that give them work."""

from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response

from paceline.policy import Pattern
from paceline.wire import Label, Sha
from paceline_app.api.parameters import Id, PullNumber
from paceline_app.auth.access import Maintainer, Viewer
from paceline_app.service import ServiceDep
from paceline_app.store import jobs
from paceline_app.web import tables
from paceline_app.web.rendering import redirect, render
from paceline_app.web.tables import FormFields, TableQuery
from paceline_app.workers import reports, requests
from paceline_app.workers.reports import JobReport

router = APIRouter()


class PullForm(FormFields):
    pattern: Pattern | None = None


class CommitForm(FormFields):
    commit: Label
    testbed: Label | None = None
    suite: Label | None = None


class ApprovalForm(FormFields):
    commit: Sha


@router.get("/workers")
def workers_page(
    request: Request, access: Viewer, service: ServiceDep, view: Annotated[TableQuery, Query()]
) -> Response:
    project, (limit, offset) = access.project, view.window()
    with service.database.read() as connection:
        ended = jobs.newest(connection, project.id, states=jobs.ENDED_STATES, limit=limit, offset=offset)
        if view.format:
            return tables.export(view, "jobs", map(JobReport.of, ended))
        queue = sorted(jobs.open_by_urgency(connection, project.id), key=lambda job: job.state != "running")
        return render(
            request,
            "workers.html",
            access,
            view=view,
            workers=reports.list_workers(connection, project),
            queue=reports.of_jobs(connection, project, queue[: tables.ROWS]),
            open_count=len(queue),
            paged=tables.page_of_window([JobReport.of(job) for job in ended], view),
            minutes_today=jobs.seconds_today(connection, project.id) / 60,
        )


@router.get("/job/{id}")
def job_page(request: Request, access: Viewer, service: ServiceDep, id: Id) -> Response:
    with service.database.read() as connection:
        return render(request, "job.html", access, job=reports.get_job(connection, access.project, id))


@router.post("/job/{id}/retry")
def retry_job(request: Request, access: Maintainer, service: ServiceDep, id: Id) -> Response:
    requests.retry(service.database, access.project, id)
    return redirect(request, access, f"/job/{id}")


@router.post("/job/{id}/stop")
def stop_job(request: Request, access: Maintainer, service: ServiceDep, id: Id) -> Response:
    requests.stop(service.database, access.project, id, access.actor)
    return redirect(request, access, f"/job/{id}")


@router.post("/workers/measure")
def measure_commit(
    request: Request, access: Maintainer, service: ServiceDep, form: Annotated[CommitForm, Form()]
) -> Response:
    requests.measure_commit(
        service.database, access.project, form.commit.strip(), access.actor, form.testbed, form.suite
    )
    return redirect(request, access, "/workers")


@router.post("/pull/{number}/measure")
def measure_pull(
    request: Request, access: Maintainer, service: ServiceDep, number: PullNumber, form: Annotated[PullForm, Form()]
) -> Response:
    requests.measure_pull(service.database, access.project, number, form.pattern, access.actor)
    return redirect(request, access, f"/pull/{number}")


@router.post("/pull/{number}/approve")
def approve(
    request: Request, access: Maintainer, service: ServiceDep, number: PullNumber, form: Annotated[ApprovalForm, Form()]
) -> Response:
    requests.approve(service.database, access.project, number, form.commit, access.actor)
    return redirect(request, access, f"/pull/{number}")
