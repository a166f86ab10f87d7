"""Workers and their jobs, as people and programs read them."""

from collections.abc import Sequence
from datetime import datetime
from typing import Self

from pydantic import BaseModel, Field

from paceline.jobs import JobKind
from paceline_app.store import jobs, workers
from paceline_app.store.database import Connection
from paceline_app.store.jobs import Job, JobState
from paceline_app.store.projects import Project
from paceline_app.workers import waits
from paceline_app.workers.waits import JobWait

_OF_PULL = 20


class WorkerReport(BaseModel):
    name: str
    testbed: str
    suites: list[str]
    live: bool
    heard: datetime
    job: int | None = Field(description="The job that it is running.")


class JobReport(BaseModel):
    id: int
    kind: JobKind
    state: JobState
    testbed: str
    suite: str
    head: str
    base: str | None
    pull_number: int | None
    benchmarks: list[str] = Field(description="Empty for the whole suite.")
    awaits_approval: str | None = Field(description="The commit that a maintainer has yet to approve.")
    requested_by: str | None
    attempts: int
    worker: str | None
    seconds: float
    problem: str | None = Field(description="Why its last attempt ended, or why it was cancelled.")
    stopped_by: str | None = Field(None, description="Who ended it on purpose. Its `state` is then `failed`.")
    waits_for: list[JobWait] = Field([], description="Why it is still queued.")
    run: int | None
    created: datetime
    updated: datetime

    @classmethod
    def of(cls, job: Job, **more: object) -> Self:
        renamed = {
            "benchmarks": [str(benchmark.identity) for benchmark in job.task.benchmarks],
            "awaits_approval": None if job.may_run or not job.is_open else job.approval_of,
            "worker": job.worker_name,
            "run": job.run_id,
            "stopped_by": job.stopped_by,
        }
        return cls.model_validate(vars(job) | dict(job.task) | renamed | more)


class FullJobReport(JobReport):
    log: str


def list_workers(connection: Connection, project: Project) -> list[WorkerReport]:
    running = jobs.running(connection, project.id)
    job_of = {job.worker_id: job.id for job in running}
    return [
        WorkerReport.model_validate(worker._asdict() | {"live": worker.is_live, "job": job_of.get(worker.id)})
        for worker in workers.of_project(connection, project.id)
    ]


def of_jobs(connection: Connection, project: Project, found: Sequence[Job]) -> list[JobReport]:
    waiting = waits.of(connection, project, found)
    return [JobReport.of(job, waits_for=waiting.get(job.id, [])) for job in found]


def of_pull(connection: Connection, project: Project, number: int) -> list[JobReport]:
    return of_jobs(connection, project, jobs.newest(connection, project.id, pull_number=number, limit=_OF_PULL))


def get_job(connection: Connection, project: Project, job_id: int) -> FullJobReport:
    job = jobs.get(connection, project.id, job_id)
    waits_for = waits.of(connection, project, [job]).get(job.id, [])
    return FullJobReport.of(job, waits_for=waits_for, log="".join(jobs.logs(connection, job)))
