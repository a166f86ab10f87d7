"""What a queued job waits for. It follows the conditions under which leasing.py hands jobs out."""

import shlex
from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel, Field

from paceline.jobs import FIRST_KINDS
from paceline.text import listed, plural, short_sha
from paceline_app.store import jobs, workers
from paceline_app.store.database import Connection
from paceline_app.store.jobs import Job
from paceline_app.store.projects import Project
from paceline_app.workers.pull_plans import has_time_left

_MOST_NAMED = 3


class JobWait(BaseModel):
    cause: Literal["approval", "no-worker", "budget", "busy", "turn"]
    reason: str
    advice: str = Field(description="What would end the wait.")
    command: str | None = Field(None, description="The command for that, with capitals where it must be filled in.")


def of(connection: Connection, project: Project, found: Sequence[Job]) -> dict[int, list[JobWait]]:
    """By id, all that each of the queued jobs among these waits for."""
    if not (queued := [job for job in found if job.state == "queued"]):
        return {}
    queue = _Queue(connection, project)
    return {job.id: queue.obstacles(job) or [queue.turn(job)] for job in queued}


class _Queue:
    def __init__(self, connection: Connection, project: Project) -> None:
        self._name, self._settings = project.name, project.settings.workers
        self._workers = workers.of_project(connection, project.id)
        self._open = jobs.open_by_urgency(connection, project.id)
        self._has_time_left = has_time_left(connection, project)

    def obstacles(self, job: Job) -> list[JobWait]:
        """What no amount of patience, or only a day's, would remove."""
        found = []
        if not job.may_run:
            reason = f"It waits for a maintainer to approve {short_sha(job.approval_of or '')}."
            found.append(JobWait(cause="approval", reason=reason, advice="Read the commit, then approve it."))
        if not self._suited(job):
            reason = f"No live worker offers the suite {job.task.suite} on the testbed {job.testbed}."
            offer = [f"{job.task.suite}=SUITE", "--testbed", job.testbed, "--repo", "PATH_OR_URL"]
            command = shlex.join(["paceline", "worker", *offer, "--project", self._name])
            found.append(JobWait(cause="no-worker", reason=reason, advice="Start one on such a host.", command=command))
        if not self._has_time_left:
            reason = f"The workers have used their {self._settings.daily_minutes:,g} minutes of the last 24 hours."
            advice = "Wait until earlier jobs are a day old, or have the operator allow more."
            command = shlex.join(["paceline", "project", "set", self._name, "workers.daily_minutes=MINUTES"])
            found.append(JobWait(cause="budget", reason=reason, advice=advice, command=command))
        return found

    def turn(self, job: Job) -> JobWait:
        suited = self._suited(job)
        held = {each.worker_id: each for each in self._open if each.state == "running"}
        suites = {suite for worker in suited for suite in worker.suites}
        ready = (each for each in self._open if each.state == "queued" and each.may_run and each.testbed == job.testbed)
        rivals = [each.id for each in ready if each.task.suite in suites]
        ahead = rivals.index(job.id) if job.id in rivals else 0
        place = f" It has {plural(ahead, 'job')} ahead of it in the queue." if ahead else " It is next."
        if idle := [worker.name for worker in suited if worker.id not in held]:
            or_old = "" if job.task.kind in FIRST_KINDS else ", or the worker is too old for this kind of job"
            advice = f"Workers ask every few seconds. If this lasts, see whether the host is in use{or_old}."
            return JobWait(
                cause="turn", reason=f"It waits for {listed(idle, _MOST_NAMED)} to ask.{place}", advice=advice
            )
        busy = listed([f"{worker.name} with job {held[worker.id].id}" for worker in suited], _MOST_NAMED)
        advice = "Wait, stop a job that matters less, or start another worker."
        return JobWait(cause="busy", reason=f"Every worker that offers it is busy: {busy}.{place}", advice=advice)

    def _suited(self, job: Job) -> list[workers.StoredWorker]:
        return [each for each in self._workers if job.stream_key in workers.offered_streams([each], live=True)]
