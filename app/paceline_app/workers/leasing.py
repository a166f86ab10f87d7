"""Workers coming and going, and the leases under which they hold jobs."""

import secrets
from collections.abc import Collection
from datetime import timedelta
from typing import get_args

from paceline.jobs import Assignment, JobKind, Offer, Reply
from paceline.policy import Policy
from paceline_app import triggers
from paceline_app.analysis import judged, update_changes
from paceline_app.errors import ConflictError
from paceline_app.service import Service
from paceline_app.store import job_states, jobs, pulls, streams, tasks, workers
from paceline_app.store.database import Connection, Database, now
from paceline_app.store.job_states import AttemptEnd
from paceline_app.store.jobs import Job
from paceline_app.store.projects import Project
from paceline_app.workers import planning
from paceline_app.workers.pull_plans import has_time_left

_FOR_PULLS: tuple[JobKind, ...] = ("confirm", "pull", "baseline")
_HEARTBEATS_PER_LEASE = 6
_FORGE_PATIENCE = timedelta(minutes=1)  # After that, the uploader's word stands.
_NAMED_STREAMS = 5


def lease(database: Database, project: Project, offer: Offer) -> Reply:
    """Give a worker its next job. Outstanding planning is done first, so that an empty answer means no work."""
    with database.write(project.id) as connection:
        _welcome(connection, project, offer)
    with database.read() as connection:
        numbers = set(map(int, tasks.outstanding(connection, project.id, triggers.REFRESH_PULL)))
        trunk_changed = bool(tasks.outstanding(connection, project.id, triggers.ANALYSE))
        has_news = trunk_changed or bool(tasks.outstanding(connection, project.id, triggers.PLAN_TRUNK))
        numbers |= set(jobs.pulls_with_open_jobs(connection, project.id) if trunk_changed else ())
        unsettled = set(judged.unsettled(connection, project) if trunk_changed else ())
        skipped = _of_unknown_origin(connection, project)
    for number in sorted(numbers):
        planning.plan_pull(database, project, number)
    if assignment := _claim(database, project, offer, _FOR_PULLS, skipped):
        return Reply(assignment=assignment)
    for number in sorted(unsettled - numbers):
        planning.plan_pull(database, project, number)
    if trunk_changed:
        update_changes.bring_up_to_date(database, project)
    if has_news:
        planning.plan_trunk(database, project)
    if assignment := _claim(database, project, offer, get_args(JobKind), skipped):
        return Reply(assignment=assignment)
    with database.read() as connection:
        return _no_job(connection, project, offer)


def _of_unknown_origin(connection: Connection, project: Project) -> list[int]:
    """New pull requests of which the forge is about to say whether they come from a fork."""
    asked = (
        pulls.find(connection, project.id, int(n))
        for n in tasks.outstanding(connection, project.id, triggers.SYNC_PULL)
    )
    recently = now(connection) - _FORGE_PATIENCE
    return [pull.number for pull in asked if pull and not pull.forge_head and pull.updated > recently]


def _lease_time(project: Project) -> timedelta:
    return timedelta(seconds=project.settings.workers.lease_seconds)


def _welcome(connection: Connection, project: Project, offer: Offer) -> None:
    known = workers.of_project(connection, project.id)
    workers.note_offer(connection, project.id, offer, _lease_time(project))
    # A worker that asks for a job holds none, so it never got the answer that gave it this one.
    for job in _held_by(connection, project, offer.id):
        end_attempt(connection, project, job, AttemptEnd("The worker asked for another job."))
    _take_back_lapsed(connection, project)
    if any(worker.id == offer.id and worker.is_live for worker in known):
        return
    alike = [worker for worker in known if (worker.testbed, worker.suites) == (offer.testbed, offer.suites)]
    workers.forget(connection, project.id, [each.id for each in alike if not each.live_until and each.id != offer.id])
    tasks.enqueue(connection, project.id, triggers.WATCH_WORKERS, delay=project.settings.workers.lease_seconds / 2)
    offered = {(offer.testbed, suite) for suite in offer.suites}
    if not offered <= workers.offered_streams(known):  # Nothing has been planned for these so far.
        triggers.project_changed(connection, project)
    if not offered <= workers.offered_streams(known, live=True):
        _refresh_waiting_pulls(connection, project)


def _refresh_waiting_pulls(connection: Connection, project: Project) -> None:
    for number in jobs.pulls_with_open_jobs(connection, project.id):
        triggers.pull_changed(connection, project, number)


def _claim(
    database: Database, project: Project, offer: Offer, kinds: Collection[JobKind], skipped_pulls: Collection[int]
) -> Assignment | None:
    if not offer.ready:
        return None
    settings, policy = project.settings.workers, project.settings.policy
    with database.write(project.id) as connection:
        job = jobs.most_urgent(connection, project.id, offer, kinds, skipped_pulls)
        if not job or not has_time_left(connection, project):
            return None
        workers.keep_live(connection, project.id, offer.id, _lease_time(project))  # Planning may have taken a while.
        secret = job_states.start(connection, job, offer)
    return Assignment(
        id=job.id,
        lease=secret,
        task=job.task,
        policy=Policy(floor=policy.floor, floors=policy.floors, ignore=policy.ignore),
        heartbeat_seconds=settings.lease_seconds / _HEARTBEATS_PER_LEASE,
        pairing_seconds=settings.confirm_seconds,
        limit_seconds=settings.job_minutes * 60,
    )


def _no_job(connection: Connection, project: Project, offer: Offer) -> Reply:
    open_jobs = jobs.open_suiting(connection, project.id, offer)
    queued = [job for job in open_jobs if job.state == "queued"]
    if queued and not has_time_left(connection, project):
        return Reply(note="The project's time for today (workers.daily_minutes) is spent.")
    idle_since = now(connection) - timedelta(seconds=offer.idle_seconds)
    # Until another worker gives a sign of life, its job may be about to come back.
    may_come = any(job.may_run if job.state == "queued" else job.updated < idle_since for job in open_jobs)
    unapproved = any(not job.may_run for job in queued)
    note = "A job waits for a maintainer to approve its commit." if unapproved else None
    return Reply(ask_again=may_come, note=note or _unknown_suites(connection, project, offer))


def _unknown_suites(connection: Connection, project: Project, offer: Offer) -> str | None:
    """Why a worker may wait in vain: CI uploads under other names than those that it offers."""
    uploaded = [(stream.testbed, stream.suite) for stream in streams.listed(connection, project.id)]
    unknown = [suite for suite in offer.suites if (offer.testbed, suite) not in uploaded]
    if not (unknown and uploaded):
        return None
    uploaded.sort(key=lambda stream: stream[0] != offer.testbed)
    examples = ", ".join(f"{suite} on {testbed}" for testbed, suite in uploaded[:_NAMED_STREAMS])
    return (
        f"No run has been uploaded for {', '.join(unknown)} on {offer.testbed}, so there is nothing of it to confirm "
        f"or bisect. This project has runs of {examples}. Check --testbed, or offer a suite as NAME=SUITE."
    )


def held(connection: Connection, project: Project, job_id: int, secret: str) -> Job:
    """The job, if it is running under this lease."""
    job = jobs.get(connection, project.id, job_id)
    if job.state == "running" and holds(job, secret):
        return job
    state = "went back to the queue" if job.is_open else f"is {job.shown_state}"
    raise ConflictError(f"job {job.id} is not held under this lease: it {state}")


def holds(job: Job, secret: str) -> bool:
    return job.lease is not None and secrets.compare_digest(job.lease.encode(), secret.encode(errors="replace"))


def renew(database: Database, project: Project, job_id: int, secret: str, log: str | None) -> None:
    with database.write(project.id) as connection:
        job = held(connection, project, job_id, secret)
        job_states.renew(connection, job, log)
        workers.keep_live(connection, project.id, job.worker_id or "", _lease_time(project))


def end_attempt(connection: Connection, project: Project, job: Job, end: AttemptEnd) -> None:
    """Queue the job again, unless this was its last attempt."""
    job_states.end_attempt(connection, job, end, project.settings.workers.attempts)
    job_changed(connection, project, job)


def job_changed(connection: Connection, project: Project, job: Job) -> None:
    if job.task.pull_number is None:
        triggers.trunk_jobs_changed(connection, project)
    else:
        triggers.pull_changed(connection, project, job.task.pull_number)
    if not has_time_left(connection, project):
        _refresh_waiting_pulls(connection, project)


def _held_by(connection: Connection, project: Project, worker_id: str) -> list[Job]:
    return [job for job in jobs.running(connection, project.id) if job.worker_id == worker_id]


def _take_back_lapsed(connection: Connection, project: Project) -> None:
    present, limit = now(connection), timedelta(minutes=project.settings.workers.job_minutes)
    for job in jobs.running(connection, project.id):
        if present - job.updated > _lease_time(project):
            end_attempt(connection, project, job, AttemptEnd("The worker fell silent."))
        elif job.leased and present - job.leased > limit + _lease_time(project):
            end_attempt(connection, project, job, AttemptEnd("It ran past the project's limit (workers.job_minutes)."))


def sign_off(database: Database, project: Project, worker_id: str) -> None:
    """Mark a worker as gone. A job that it still holds goes back to the queue, and the attempt does not count."""
    with database.write(project.id) as connection:
        for job in _held_by(connection, project, worker_id):
            stopped = AttemptEnd("The worker was stopped.", is_reported=True, uses_attempt=False)
            end_attempt(connection, project, job, stopped)
        workers.mark_gone(connection, project.id, [worker_id])
        _refresh_waiting_pulls(connection, project)


def watch_workers(service: Service, project: Project, _subject: str) -> None:
    """Take back lapsed leases, again and again while any worker is live, so that no check waits for a dead one."""
    with service.database.write(project.id) as connection:
        _take_back_lapsed(connection, project)
        known = workers.of_project(connection, project.id)
        if gone := [worker.id for worker in known if worker.live_until and not worker.is_live]:
            workers.mark_gone(connection, project.id, gone)
            _refresh_waiting_pulls(connection, project)
        job_states.forget_old(connection, project.id)
    if any(worker.live_until and worker.id not in gone for worker in known):
        raise tasks.NotYetError(project.settings.workers.lease_seconds / 2)
