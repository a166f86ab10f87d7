"""Workers, their queue and their logs, and the buttons that give them work."""

from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response

from paceline.policy import Pattern
from paceline.text import plural, short_sha
from paceline.wire import Label, Sha
from paceline_app.api.parameters import Id, NonBlank, PullNumber
from paceline_app.auth.access import Maintainer, Viewer
from paceline_app.service import ServiceDep
from paceline_app.store import jobs
from paceline_app.web import forms, tables
from paceline_app.web.rendering import render
from paceline_app.web.tables import FormFields, TableQuery
from paceline_app.web.urls import Urls
from paceline_app.workers import reports, requests
from paceline_app.workers.reports import JobReport
from paceline_app.workers.requests import Queued

router = APIRouter()


class PullForm(FormFields):
    pattern: Pattern | None = None
    head: Sha | None = None  # The push that the page showed.


class CommitForm(FormFields):
    commit: NonBlank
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
    return forms.done(request, f"Queued job {id} again.")


@router.post("/job/{id}/stop")
def stop_job(request: Request, access: Maintainer, service: ServiceDep, id: Id) -> Response:
    requests.stop(service.database, access.project, id, access.actor)
    return forms.done(request, f"Stopped job {id}.")


@router.post("/workers/measure")
def measure_commit(
    request: Request, access: Maintainer, service: ServiceDep, form: Annotated[CommitForm, Form()]
) -> Response:
    project = access.project
    queued = requests.measure_commit(service.database, project, form.commit, access.actor, form.testbed, form.suite)
    address = Urls(request, project).page(f"/job/{queued.jobs[0].id}" if len(queued.jobs) == 1 else "/workers")
    return _say_queued(request, queued, address)


@router.post("/pull/{number}/measure")
def measure_pull(
    request: Request, access: Maintainer, service: ServiceDep, number: PullNumber, form: Annotated[PullForm, Form()]
) -> Response:
    pattern = (form.pattern or "").strip()
    queued = requests.measure_pull(service.database, access.project, number, pattern, access.actor, None, form.head)
    return _say_queued(request, queued)


def _say_queued(request: Request, queued: Queued, to: str | None = None) -> Response:
    say = forms.done if len(queued.jobs) > len(queued.earlier) else forms.nothing_done
    return say(request, f"{str(queued).capitalize()}.", to)


@router.post("/pull/{number}/approve")
def approve(
    request: Request, access: Maintainer, service: ServiceDep, number: PullNumber, form: Annotated[ApprovalForm, Form()]
) -> Response:
    head, is_new, freed = requests.approve(service.database, access.project, number, form.commit, access.actor)
    if not is_new:
        return forms.nothing_done(request, f"{short_sha(head)} was approved already.")
    waited = f"{plural(freed, 'job')} waited for that" if freed else "No job waited for that"
    return forms.done(request, f"Approved {short_sha(head)}. {waited}.")
